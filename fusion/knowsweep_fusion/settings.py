"""The fusion task's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.graphs.sources import GraphSettings
from knowsweep.questions.task import MultipleChoiceSettings
from knowsweep.settings import Settings

type Form = Literal["per_option", "joint"]


class ModelSettings(Settings):
    name: str
    form: Form
    layers: NonNegativeInt
    heads: PositiveInt
    head_width: PositiveInt | None
    dropout: Annotated[float, Field(ge=0, lt=1)]
    max_tokens: Annotated[int, Field(ge=16)]
    unfreeze: NonNegativeInt | Literal["all"]
    question: bool
    concepts: Literal["linked", "none", "shuffled"]
    neighbours: NonNegativeInt
    max_concepts: PositiveInt
    roles: bool
    nodes: Literal["graph", "subgraph", "names"]
    rewired: bool

    @model_validator(mode="after")
    def _concepts_are_read(self) -> Self:
        if not self.layers and self.concepts != "none":
            raise ValueError("with layers=0 nothing reads the concepts. Set fusion.concepts=none")
        return self


class PathSettings(Settings):
    name: str
    hops: Literal[1, 2] | None  # None leaves the graph out
    max_paths: PositiveInt
    rewired: bool
    nearest: NonNegativeInt
    stored_questions: PositiveInt
    ridge: NonNegativeFloat


def _model_settings(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return (PathSettings if "hops" in given else ModelSettings).parse(given, "fusion")


type AnyModel = Annotated[ModelSettings | PathSettings, BeforeValidator(_model_settings)]


class GraphEncoderSettings(Settings):
    lr: PositiveFloat
    steps: PositiveInt
    batch: PositiveInt
    negatives: PositiveInt
    fan_out: tuple[PositiveInt, PositiveInt]
    check_every: PositiveInt
    patience: PositiveInt
    ranked_edges: PositiveInt
    held_out_nodes: Annotated[float, Field(ge=0, le=0.5)]
    seed: NonNegativeInt


class ExplainSettings(Settings):
    questions: NonNegativeInt
    pictures: NonNegativeInt


class FusionSettings(MultipleChoiceSettings):
    fusion: AnyModel
    graph: GraphSettings
    graph_encoder: GraphEncoderSettings
    linker: LinkerSettings
    explain: ExplainSettings
