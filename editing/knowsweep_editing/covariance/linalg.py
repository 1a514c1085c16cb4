"""What the solvers derive from a covariance C. A worker does so once, and keeps the result."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.models.backbone import Backbone, Weight

# A feature that the corpus never excites would make C singular. This is a share of its median diagonal.
_RIDGE = 1e-6
# For each element of C, in float64: itself, its factors and its inverse; itself, its vectors and two more.
INVERSE_BYTES, EIGEN_BYTES = 3 * 8, 4 * 8


def inverses(backbone: Backbone, weights: Sequence[Weight], moments: Sequence[Item]) -> list[Tensor]:
    """C⁻¹ for each weight, in float64, on its device or else on the host."""

    def invert(moment: np.ndarray, device: torch.device) -> Tensor:
        covariance = torch.tensor(moment, device=device).double()
        covariance.diagonal().add_(_RIDGE * covariance.diagonal().median())
        return covariance.inverse()

    arrays = [each.arrays["second_moment"] for each in moments]
    return _kept(backbone, weights, arrays, invert, INVERSE_BYTES)


def null_bases(
    backbone: Backbone, weights: Sequence[Weight], eigens: Sequence[Item], threshold: float
) -> list[Tensor]:
    """For each weight, the eigenvectors below the threshold, [features, directions], placed as `inverses`."""
    arrays = []
    for eigen in eigens:
        values = eigen.arrays["values"]  # in rising order
        if values[0] >= threshold:
            raise InputError(
                f"editor.null_threshold={threshold} leaves no direction: the least is {values[0]:.3g}."
            )
        arrays.append(eigen.arrays["vectors"][:, : np.count_nonzero(values < threshold)])
    return _kept(
        backbone, weights, arrays, lambda basis, device: torch.tensor(basis, device=device).double(), 12
    )


def times(rows: Tensor, matrix: Tensor | None) -> Tensor:
    """The rows travel to the matrix, which is far larger. None stands for the identity."""
    return rows if matrix is None else (rows.to(matrix) @ matrix).to(rows.device)


def eigenbasis(backbone: Backbone, moment: Item) -> Item:
    array = moment.arrays["second_moment"]
    backbone.budget.keep({})
    device = backbone.budget.place(backbone.device, EIGEN_BYTES * array.size)
    values, vectors = torch.linalg.eigh(torch.tensor(array, device=device).double())
    return Item({}, {"values": values.cpu().numpy(), "vectors": vectors.float().cpu().numpy()})


def _kept(
    backbone: Backbone,
    weights: Sequence[Weight],
    arrays: Sequence[np.ndarray],
    make: Callable[[np.ndarray, torch.device], Tensor],
    bytes_an_element: int,
) -> list[Tensor]:
    # Every token of the corpus enters the diagonal, so it tells two matrices apart without hashing gigabytes.
    return backbone.budget.keep(
        {
            (weight.path, array.diagonal().tobytes()): (weight.device, partial(make, array))
            for weight, array in zip(weights, arrays, strict=False)  # there are no arrays for the identity
        },
        bytes_an_element * weights[0].inputs ** 2,
    )
