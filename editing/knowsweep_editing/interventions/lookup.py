"""Replacing one activation by a stored value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from torch import Tensor, nn

from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.interventions.base import Intervention


@dataclass(frozen=True, eq=False)
class Lookup(Intervention):
    """At one position, a module outputs the value of the key nearest its input, if within its radius."""

    module: nn.Module
    position: int
    keys: Tensor  # [entries, inputs]
    radii: Tensor  # [entries]
    values: Tensor  # [entries, outputs]

    @classmethod
    def hooks(cls, pack: Pack, rows: Mapping[int, Self]) -> Iterator[tuple[nn.Module, Hook]]:
        positions = pack.positions.cpu()
        for row, lookup in rows.items():
            # While an answer is generated, the pack holds only later positions.
            if len(token := ((pack.row_of_token == row) & (positions == lookup.position)).nonzero()[:, 0]):
                yield lookup.module, partial(lookup._replace, token)

    def after(self, tokens: int) -> Self:
        return replace(self, position=self.position + tokens)

    def _replace(self, token: Tensor, source: Tensor, output: Tensor) -> Tensor:
        token, keys, radii = (each.to(output.device) for each in (token, self.keys, self.radii))
        distance, nearest = (keys - source[token].float()).norm(dim=-1).min(0)
        value = self.values.to(output.device)[nearest].to(output.dtype)
        return output.index_copy(0, token, value.where(distance <= radii[nearest], output[token]))
