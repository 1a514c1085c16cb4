"""AlphaEdit (Fang et al. 2025): MEMIT in the covariance's near-null space, sparing earlier keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.task import Items
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate, prompt_key
from knowsweep_editing.editors.lazy import linalg, torch
from knowsweep_editing.editors.memit import Memit

if TYPE_CHECKING:
    from knowsweep.models.backbone import Backbone, Weight

EIGEN_BYTES = 4 * 8  # for each element of C, in float64: itself, its vectors and two more


class AlphaEdit(Memit):
    null_threshold: PositiveFloat  # directions of C with a smaller eigenvalue may change
    ridge: PositiveFloat
    covariance_weight: Literal[0] = 0
    covariance_tokens: PositiveInt = 100_000
    after_training: ClassVar[tuple[str, ...]] = (*Memit.after_training, "null_threshold", "ridge")

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        prefixes, *moments = super().shared_needs(setup, checkpoint, splits)
        return [
            prefixes,
            *(Artefact("eigenbasis", {"version": 1}, (each,), compute=eigenbases) for each in moments),
        ]

    def factors(self, context: EditContext, items: Sequence[Item]) -> list[torch.Tensor]:
        """Returns each layer's eigenvectors below the threshold, [inputs, directions]."""
        bases = []
        for eigen in items:
            values = eigen.arrays["values"]  # in rising order
            if values[0] >= self.null_threshold:
                raise InputError(
                    f"editor.null_threshold={self.null_threshold} leaves no direction: "
                    f"the least is {values[0]:.3g}."
                )
            bases.append(eigen.arrays["vectors"][:, : np.count_nonzero(values < self.null_threshold)])
        return linalg.kept_for(
            context.backbone, self.down_weights(context.backbone), bases, _in_float64, 4 + 8
        )

    def directions(
        self,
        factor: torch.Tensor | None,
        weight: Weight,
        keys: torch.Tensor,
        requests: Sequence[Request],
        so_far: MergedUpdate | None,
    ) -> torch.Tensor:
        """Returns Kᵀ(λI + SSᵀ)⁻¹ within the null space, where S holds all keys so far, K among them."""
        assert factor is not None
        inside = linalg.times(keys, factor)
        if so_far is None:
            return linalg.times(inside / (self.ridge + inside.square().sum(-1, keepdim=True)), factor.T)
        # Named by prompt, so that a later edit of the same prompt takes the earlier key's place.
        names = [f"{weight.layer}.{digest(prompt_key(request))[:16]}" for request in requests]
        so_far.state |= {name: key.float().cpu() for name, key in zip(names, keys, strict=True)}
        kept = [key for name, key in sorted(so_far.state.items()) if name.startswith(f"{weight.layer}.")]
        spared = linalg.times(torch.stack(kept).to(keys), factor)
        if len(spared) < spared.shape[1]:  # Woodbury's identity makes the system as small as the keys are few
            overlap = linalg.ridge_solve(spared @ spared.T, self.ridge, spared @ inside.T).T
            return linalg.times((inside - overlap @ spared) / self.ridge, factor.T)
        return linalg.times(linalg.ridge_solve(spared.T @ spared, self.ridge, inside.T).T, factor.T)


def eigenbases(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    def decompose(moment: np.ndarray) -> Item:
        device = backbone.budget.place(backbone.device, EIGEN_BYTES * moment.size)
        values, vectors = torch.linalg.eigh(_in_float64(moment, device))
        return Item({}, {"values": values.cpu().numpy(), "vectors": vectors.float().cpu().numpy()})

    backbone.budget.keep({})
    return [decompose(items[artefact.needs[0].key].arrays["second_moment"]) for artefact in artefacts]


def _in_float64(array: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.tensor(array, device=device).double()
