"""Solving with a covariance C. A worker derives each matrix from C once, and keeps it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from knowsweep.io.artefacts import Item
from knowsweep.models.backbone import Backbone, Weight

# A feature that the corpus never excites would make C singular. This is a share of its median diagonal.
_RIDGE = 1e-6
INVERSE_BYTES = 3 * 8  # for each element of C, in float64: itself, its factors and its inverse


def inverses(backbone: Backbone, weights: Sequence[Weight], moments: Sequence[Item]) -> list[Tensor]:
    """Returns C⁻¹ for each weight, in float64, on its device or else on the host."""

    def invert(moment: np.ndarray, device: torch.device) -> Tensor:
        covariance = torch.tensor(moment, device=device).double()
        covariance.diagonal().add_(_RIDGE * covariance.diagonal().median())
        return covariance.inverse()

    arrays = [each.arrays["second_moment"] for each in moments]
    return kept_for(backbone, weights, arrays, invert, INVERSE_BYTES)


def times(rows: Tensor, matrix: Tensor | None) -> Tensor:
    """Multiplies on the device of the matrix, which is far the larger. None stands for the identity."""
    return rows if matrix is None else (rows.to(matrix) @ matrix).to(rows.device)


def kept_for(
    backbone: Backbone,
    weights: Sequence[Weight],
    arrays: Sequence[np.ndarray],
    make: Callable[[np.ndarray, torch.device], Tensor],
    bytes_an_element: int,
) -> list[Tensor]:
    """Returns `make(array, device)` for each weight, from the worker's store if it has been made before."""
    # Every token of the corpus enters the diagonal, so it tells two matrices apart without hashing gigabytes.
    return backbone.budget.keep(
        {
            (weight.path, array.diagonal().tobytes()): (weight.device, partial(make, array))
            for weight, array in zip(weights, arrays, strict=False)  # there are no arrays for the identity
        },
        bytes_an_element * weights[0].inputs ** 2,
    )


def dual_directions(keys: Tensor, white: Tensor, weight: float) -> Tensor:
    """Returns Kᵀ(λC + KKᵀ)⁻¹ as (λI + KᵀC⁻¹K)⁻¹KᵀC⁻¹, which also holds at λ = 0. `white` is KᵀC⁻¹."""
    return ridge_solve(white @ keys.T, weight, white)


def ridge_solve(gram: Tensor, weight: float, right: Tensor) -> Tensor:
    """Returns (gram + weight·I)⁻¹·right, and changes `gram`."""
    gram.diagonal().add_(weight)
    solved: Tensor = torch.linalg.solve(gram, right)
    return solved
