"""The editing task's subcommands."""

from knowsweep.command import Command

EDIT = Command(
    "edit facts in a model and score the edits; add -m for a grid or search",
    "edit",
    example="-m editor=lora,memit,scoped dataset.limit=16 out=runs/first",
)
TRACE = Command(
    "draw the causal trace of one prompt",
    "trace",
    f"{__name__}.trace.trace_and_draw",
    "'prompt=\"What does metformin treat?\"' subject=metformin",
)
UPDATE = Command(
    "keep a set of edits in one file: make it, add to it and retract from it",
    "update",
    f"{__name__}.update.update",
    "edit=ward.safetensors add=sheet.csv",
)
LIST = Command(
    "show the edits in a saved file, with their ids", "list", f"{__name__}.listing.list_edits", "edit=FILE"
)
SERVE = Command(
    "answer through a saved edit at an OpenAI-compatible chat endpoint",
    "serve",
    f"{__name__}.serve.serve",
    "edit=FILE port=8000",
)
EXPORT = Command(
    "write a saved edit as a PEFT adapter or a merged model",
    "export",
    f"{__name__}.export.export_edit",
    "edit=FILE out=adapter",
)
BUILD = Command(
    "make an editing benchmark from a graph or explained questions, or add use probes to one",
    "build",
    f"{__name__}.build.build",
    "graph=hetionet cases=100 out=mine",
)
CONVERT = Command(
    "turn one of EasyEdit's hparams files into an editor's preset",
    "convert",
    f"{__name__}.convert.convert",
    "hparams=hparams/ROME/gpt2-xl.yaml out=presets/editor/rome_xl.yaml",
)
