"""The `teacher` config group: which chat model is asked."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from knowsweep.settings import Settings
from knowsweep.toolkit.llm.endpoint import Limits
from knowsweep.toolkit.model_files import Helper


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
