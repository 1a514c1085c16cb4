"""What identifies a trace."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Artefact
from knowsweep.io.words import COMMON_WORDS, Span
from knowsweep.settings import Settings
from knowsweep_editing.data.setup import Setup

# An answer leads up to its fact with these, as in "is a type of medication used to treat".
FILLERS = COMMON_WORDS | frozenset(
    """
    called category class commonly condition disease disorder drug drugs generally group kind known
    medication medications medicine often primarily similar treat treats type typically used usually
    """.split()  # noqa: SIM905
)


class TraceSettings(Settings):
    tracing: Literal["exact", "fast"] = "exact"
    traced: Literal["next_token", "statement"] = "next_token"
    isolation: Literal["window", "sever"] = "window"
    window: PositiveInt = 10
    noise: PositiveFloat = 3.0  # in standard deviations of the embeddings
    noise_samples: PositiveInt = 10

    def trace_settings(self) -> TraceSettings:
        """Returns these fields alone, without those of a subclass."""
        return TraceSettings(**{name: getattr(self, name) for name in TraceSettings.model_fields})


class TraceSpec(Settings):
    """The item's `probabilities` are [attention and MLP, subject tokens, layers].

    With `whole`, they are [attention, MLP and hidden state, all tokens, layers].
    """

    version: Literal[2] = 2  # raise it with any change to what tracing computes
    setup: Setup
    method: TraceSettings
    prompt: str
    span: Span | None  # of the subject; guessed if absent
    answer: str | None = None  # its first token is traced; by default, the model's own next token
    whole: bool = False

    def artefact(self) -> Artefact:
        # An exact trace fills large passes by itself; a fast one needs company to.
        batch_size = 16 if self.method.tracing == "fast" else 1
        compute = f"{__package__}.tracer.traces"
        return Artefact("trace", self.model_dump(mode="json"), batch_size=batch_size, compute=compute)
