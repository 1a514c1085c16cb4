"""The distill task's settings."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from knowsweep.settings import Settings
from knowsweep.toolkit.choice.planning import ChoiceSettings
from knowsweep.toolkit.graphs.sources import GraphSettings
from knowsweep.toolkit.llm.endpoint import Limits
from knowsweep.toolkit.model_files import BackboneSettings, Precision

SCREEN = "dslim/bert-base-NER"  # the tagger that the screen was tuned and measured with


class Helper(Settings):
    """A model other than the student. It runs on the student's worker."""

    path: str
    revision: str | None = None
    dtype: Precision = "fp32"
    weights: Literal["safetensors", "bin"] = "safetensors"

    def beside(self, student: BackboneSettings) -> BackboneSettings:
        return BackboneSettings(**self.model_dump(include=set(Helper.model_fields)), gpus=student.gpus)


class KeywordSettings(Settings):
    extractor: Literal["phrases", "graph", "tagger", "scispacy"]
    tagger: Helper | None = None
    pipeline: str | None = None
    send: Literal["keywords", "random_words", "random_span"]
    share: Annotated[float, Field(gt=0, le=1)]
    seed: NonNegativeInt

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        if (key := {"tagger": "tagger", "scispacy": "pipeline"}.get(self.extractor)) and not getattr(
            self, key
        ):
            raise ValueError(f"this extractor needs keywords.{key}; start from keywords={self.extractor}")
        return self


class ScreenSettings(Helper):
    enabled: bool


class LocalTeacher(Helper):
    kind: Literal["local"]
    max_tokens: PositiveInt
    batch: PositiveInt


class EndpointTeacher(Settings):
    kind: Literal["endpoint"]
    url: Annotated[str, Field(pattern=r"^https?://")]
    model: str
    max_tokens: PositiveInt
    limits: Limits


class ImportedTeacher(Settings):
    kind: Literal["imported"]
    path: Path


Teacher = Annotated[LocalTeacher | EndpointTeacher | ImportedTeacher, Field(discriminator="kind")]


class StudentSettings(Settings):
    name: str
    context: Literal["all", "none", "overall", "specific"]
    relations: bool
    only_when_right: bool
    max_tokens: Annotated[int, Field(ge=16)] | None
    dropout: Annotated[float, Field(ge=0, lt=1)]
    lora_rank: NonNegativeInt
    lora_alpha: PositiveInt


class BitsSettings(Helper):
    questions: NonNegativeInt


class DistillSettings(ChoiceSettings):
    student: StudentSettings
    teacher: Teacher
    demonstrations: str
    keywords: KeywordSettings
    graph: GraphSettings
    screen: ScreenSettings
    bits: BitsSettings
    dry_run: bool
