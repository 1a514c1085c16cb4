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
