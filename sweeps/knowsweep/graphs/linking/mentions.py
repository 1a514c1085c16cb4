"""What a linker finds, and the linkers' settings."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from knowsweep.settings import Settings


class Mention(NamedTuple):
    start: int
    end: int
    concept: int  # its number in the graph
    negated: bool = False


type Linker = Callable[[Sequence[str]], list[list[Mention]]]


class LinkerSettings(Settings):
    name: Literal["alias", "scispacy", "semrep"] = "alias"
    path: Path | None = None  # SemRep's output
    pipeline: str = "en_core_sci_sm"
    threshold: float = Field(0.9, ge=0, le=1)
