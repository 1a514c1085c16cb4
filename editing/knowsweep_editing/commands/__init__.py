"""The editing task's subcommands."""

from collections.abc import Mapping
from typing import Any

from knowsweep.command import DECODERS, EDITS, ENCODERS, QUESTIONS, Command

type Config = Mapping[str, Any]


def _trace(config: Config) -> None:
    from knowsweep.models.files import BackboneSettings, find_model
    from knowsweep_editing.commands.trace import trace_and_draw
    from knowsweep_editing.data.encoding import format_for

    model = find_model(BackboneSettings.parse(config["backbone"], "backbone"))
    prompt_format = format_for(config["prompt_format"], model.folder)
    trace_and_draw({**config, "prompt_format": prompt_format})
    print(f"Prompt format: {prompt_format}")


def _export(config: Config) -> None:
    from knowsweep_editing.commands.ask import export_edit

    export_edit(config)


def _build(config: Config) -> None:
    from knowsweep_editing.commands.build import build

    build(config)


EDIT = Command(
    "edit facts in a model and score the edits; add -m for a grid or search",
    "edit",
    example="-m editor=lora,memit,scoped dataset.limit=16 out=runs/first",
    offers={
        "backbone": DECODERS,
        "dataset": EDITS,
        "search": "(?!base|fusion|questions)",
        "experiment": "(?!distill_|fusion_)",
    },
)
TRACE = Command(
    "draw the causal trace of one prompt",
    "trace",
    _trace,
    "'prompt=\"What does metformin treat?\"' subject=metformin",
    {"backbone": DECODERS},
)
EXPORT = Command(
    "write a saved edit as a PEFT adapter or a merged model", "export", _export, "edit=FILE out=adapter"
)
BUILD = Command(
    "make an editing benchmark from a graph or from explained questions",
    "build",
    _build,
    "graph=hetionet cases=100 out=mine",
    {"backbone": ENCODERS, "dataset": QUESTIONS},
)
