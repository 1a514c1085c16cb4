"""Editors that work on the MLPs of a few neighbouring layers."""

from abc import ABC
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.editors.base import Editor, check_layers


class Layered(Editor, ABC):
    """Without `layers`, `span` layers from `depth` up are chosen, so one space suits every backbone."""

    layers: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    depth: Annotated[float, Field(ge=0, le=1)]
    span: PositiveInt = 1
    stop_token: bool = True

    def check(self, checkpoint: Checkpoint) -> None:
        checkpoint.require("down", self.name)
        check_layers(self.layers, checkpoint)

    def chosen(self, layers: int) -> list[int]:
        first = max(0, min(int(self.depth * layers), layers - self.span))
        return sorted(set(self.layers or range(first, min(layers, first + self.span))))
