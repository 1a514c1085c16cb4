"""The `teacher` config group: which chat model is asked."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.models.files import AuxiliaryModel
from knowsweep.settings import Settings


class Limits(Settings):
    concurrency: PositiveInt
    requests_per_minute: PositiveFloat
    tokens_per_minute: PositiveFloat | None
    retries: NonNegativeInt
    timeout_seconds: PositiveFloat
    dollars: NonNegativeFloat
    input_price: NonNegativeFloat  # dollars for a million tokens
    output_price: NonNegativeFloat

    def cost(self, sent: int, received: int) -> float:
        return (sent * self.input_price + received * self.output_price) / 1e6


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
