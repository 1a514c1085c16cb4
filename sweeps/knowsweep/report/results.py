"""What is kept of a finished trial."""

from typing import Any, Literal

from knowsweep.settings import Settings


class Result(Settings):
    trial: str
    status: Literal["complete", "pruned", "failed"]
    swept: dict[str, Any]
    protocol: dict[str, Any]
    cases: int
    seconds: float  # workers' time on its shards, without loading and shared artefacts
    metrics: dict[str, int | float]
    intervals: dict[str, tuple[float, float]]
    error: str | None

    @property
    def cause(self) -> str:
        """The error without its traceback."""
        return (self.error or "").partition("\n")[0]
