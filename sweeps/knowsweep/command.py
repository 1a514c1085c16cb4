"""The contract for a subcommand. Every command is imported at start-up, so this imports little."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Command:
    """A subcommand, registered under the entry point group `knowsweep.commands`.

    `config` is a primary Hydra config. Unless `action` takes it, it names a `task` for the engine to run.
    """

    summary: str
    config: str
    # It returns False if it failed. A dotted name in its place is imported only when the command runs.
    action: Callable[[Mapping[str, Any]], bool | None] | str | None = None
    example: str = ""
