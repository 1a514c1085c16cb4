"""The settings of `knowsweep build`, and what a builder gives."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, PositiveInt

from knowsweep.graphs.sources import GraphSettings
from knowsweep.io.splits import SplitName
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import BackboneSettings
from knowsweep.questions.datasets import QuestionSettings
from knowsweep.settings import Settings

type Row = dict[str, Any]  # in the published layout


class RotateSettings(Settings):
    width: PositiveInt
    epochs: PositiveInt


class BuildSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Literal["counterfactual", "explanation", "use"]
    out: Path
    cases: Annotated[int, Field(ge=5, le=100_000)]
    seed: int
    data: str
    edits: str | None = None
    graph: GraphSettings
    templates: Path | None
    text_pool: PositiveInt
    rotate: RotateSettings
    dataset: QuestionSettings
    backbone: BackboneSettings
    teacher: Annotated[LocalTeacher | EndpointTeacher, Field(discriminator="kind")] | None = None

    def quota(self, split: SplitName) -> int:
        return self.cases - 2 * (self.cases // 5) if split == "train" else self.cases // 5


class Benchmark(NamedTuple):
    rows: dict[str, list[Row]]  # by the name of their file
    groups: list[str]  # each case's relation or subject
    source: str
    method: list[str]  # paragraphs for the data card
