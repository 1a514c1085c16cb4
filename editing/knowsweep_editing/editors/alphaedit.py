"""AlphaEdit (Fang et al. 2025): MEMIT in the covariance's near-null space, sparing earlier keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.context import Setup, Workbench
from knowsweep_editing.editors.edits import question_of
from knowsweep_editing.editors.rome import Memit

if TYPE_CHECKING:
    from torch import Tensor

    from knowsweep.models.backbone import Weight
    from knowsweep_editing.many.merged import Merged


class AlphaEdit(Memit):
    null_threshold: PositiveFloat  # directions of C with a smaller eigenvalue may change
    ridge: PositiveFloat
    covariance_weight: Literal[0] = 0
    covariance_tokens: PositiveInt = 100_000

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        prefixes, *moments = super().shared_needs(setup, checkpoint, splits)
        return [prefixes, *(Artefact("eigenbasis", {"version": 1}, (moment,)) for moment in moments)]

    def factors(self, bench: Workbench, weights: Sequence[Weight], items: Sequence[Item]) -> list[Tensor]:
        from knowsweep_editing.covariance.linalg import null_bases

        return null_bases(bench.backbone, weights, items, self.null_threshold)

    def directions(
        self,
        factor: Tensor | None,
        weight: Weight,
        keys: Tensor,
        requests: Sequence[Request],
        so_far: Merged | None,
    ) -> Tensor:
        import torch

        from knowsweep_editing.covariance.linalg import times
        from knowsweep_editing.editors.memit.solver import primal_directions

        assert factor is not None
        inside = times(keys, factor)
        if so_far is None:
            return times(inside / (self.ridge + inside.square().sum(-1, keepdim=True)), factor.T)
        # Named by question, so that a later edit of the same prompt takes the earlier key's place.
        names = [f"{weight.layer}.{digest(question_of(request))[:16]}" for request in requests]
        so_far.aside |= {name: key.float().cpu() for name, key in zip(names, keys, strict=True)}
        kept = [key for name, key in sorted(so_far.aside.items()) if name.startswith(f"{weight.layer}.")]
        spared = times(torch.stack(kept).to(keys), factor)
        return times(primal_directions(inside, spared, self.ridge), factor.T)
