"""The editing task's subcommands."""

from knowsweep.settings import Config
from knowsweep.task import Command


def _trace(config: Config) -> None:
    from knowsweep_editing.tracing.command import trace_and_draw

    trace_and_draw(config)


def _export(config: Config) -> None:
    from knowsweep_editing.keeping import export_edit

    export_edit(config)


def _build(config: Config) -> None:
    from knowsweep_editing.building.command import build

    build(config)


EDIT = Command("edit facts in a model and score the edits; add -m for a grid or search", "edit")
TRACE = Command("draw the causal trace of one prompt", "trace", _trace)
EXPORT = Command("write a saved edit as a PEFT adapter or a merged model", "export", _export)
BUILD = Command("make an editing benchmark from a graph or from explained questions", "build", _build)
