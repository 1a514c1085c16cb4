"""The intervention contract, and the hooks that send each row of a pass through its own."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Self

from torch import nn

from knowsweep.errors import InputError
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.data.cases import Prompt


class Intervention:
    """Changes the model's input text, its activations or both, for one input.

    It is saved attribute by attribute, unless it has `to_tensors()` and `from_tensors(backbone, tensors)`.
    """

    def rewrite(self, prompt: str) -> str:
        """Returns the text that the model reads in place of `prompt`."""
        return prompt

    @classmethod
    def hooks(cls, pack: Pack, rows: Mapping[int, Self]) -> Iterable[tuple[nn.Module, Hook]]:
        """Returns the hooks that apply `rows[i]` to row i of `pack`, and leave the other rows alone."""
        return ()

    def prefix_key(self) -> Hashable:
        """Rows with equal keys compute their common first tokens once. By default no two are equal.

        The hooks must then change each token in the same way, wherever the row goes on or ends.
        """
        return object()

    def after(self, tokens: int) -> Self:
        """Returns what it becomes when that many tokens go before the input, as in a conversation."""
        return self

    def intervention(self, prompt: Prompt) -> Self:
        """An intervention is also an edit, one that does the same for every input."""
        return self


def checked(applied: object) -> Intervention | None:
    if applied is None or isinstance(applied, Intervention):
        return applied
    raise InputError(
        f"An edit gave a {type(applied).__name__}, which nothing can apply. It must give an Intervention, "
        "such as a WeightUpdate, a Lookup or a Preface, or None."
    )


def prefix_key(applied: Intervention | None) -> Hashable:
    return None if applied is None else applied.prefix_key()


def hooks_for(pack: Pack, interventions: Sequence[Intervention | None]) -> list[tuple[nn.Module, Hook]]:
    """Returns the hooks for `Backbone.logits` that send row i through `interventions[i]`."""
    by_kind: dict[type[Intervention], dict[int, Intervention]] = {}
    for row, each in enumerate(interventions):
        if each is not None:
            by_kind.setdefault(type(each), {})[row] = each
    return [hook for kind, rows in by_kind.items() for hook in kind.hooks(pack, rows)]
