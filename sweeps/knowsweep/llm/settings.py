"""The `teacher` config group: which chat model is asked."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from knowsweep.llm.endpoint import Limits
from knowsweep.models.files import AuxiliaryModel
from knowsweep.settings import Settings


class LocalTeacher(AuxiliaryModel):
    kind: Literal["local"]
    max_tokens: PositiveInt
    batch: PositiveInt


class EndpointTeacher(Settings):
    kind: Literal["endpoint"]
    url: Annotated[str, Field(pattern=r"^https?://")]
    model: str
    max_tokens: PositiveInt
    limits: Limits
