"""The distill task's settings."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from knowsweep.graphs.sources import GraphSettings
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import AuxiliaryModel
from knowsweep.questions.task import MultipleChoiceSettings
from knowsweep.settings import Settings

SCREEN = "dslim/bert-base-NER"  # the tagger that the screen was tuned and measured with


class KeywordSettings(Settings):
    extractor: Literal["phrases", "graph", "tagger", "scispacy"]
    tagger: AuxiliaryModel | None = None
    pipeline: str | None = None
    send: Literal["keywords", "random_words", "random_span"]
    share: Annotated[float, Field(gt=0, le=1)]
    seed: NonNegativeInt
    vocabulary: Literal["medical", "general"] = "medical"

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        key = {"tagger": "tagger", "scispacy": "pipeline"}.get(self.extractor)
        if key and not getattr(self, key):
            raise ValueError(f"this extractor needs keywords.{key}; start from keywords={self.extractor}")
        return self


class ScreenSettings(AuxiliaryModel):
    enabled: bool


class ImportedTeacher(Settings):
    kind: Literal["imported"]
    path: Path


class StudentSettings(Settings):
    name: str
    context: Literal["all", "none", "overall", "specific"]
    relations: bool
    only_when_right: bool
    max_tokens: Annotated[int, Field(ge=16)] | None
    dropout: Annotated[float, Field(ge=0, lt=1)]
    lora_rank: NonNegativeInt
    lora_alpha: PositiveInt


class BitsSettings(AuxiliaryModel):
    questions: NonNegativeInt


class DistillSettings(MultipleChoiceSettings):
    student: StudentSettings
    teacher: Annotated[LocalTeacher | EndpointTeacher | ImportedTeacher, Field(discriminator="kind")]
    demonstrations: str
    structured_replies: bool
    keywords: KeywordSettings
    graph: GraphSettings
    screen: ScreenSettings
    bits: BitsSettings
    dry_run: bool

    @property
    def uses_graph(self) -> bool:
        """A user's own graph adds to the gate's vocabulary, whichever the extractor."""
        return self.keywords.extractor == "graph" or self.graph.path is not None
