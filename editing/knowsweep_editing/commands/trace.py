"""`knowsweep trace`: one prompt's heat maps."""

import io
from pathlib import Path
from typing import Annotated

from matplotlib.figure import Figure
from pydantic import ConfigDict, StringConstraints

from knowsweep.errors import InputError
from knowsweep.io.artefacts import ArtefactCache, Item, compute
from knowsweep.io.outputs import write_outputs
from knowsweep.models.checkpoints import locate
from knowsweep.models.files import BackboneSettings
from knowsweep.settings import Config
from knowsweep_editing.data.cases import Prompt
from knowsweep_editing.data.encoding import FormatSetting, TextSettings, format_for
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.data.subjects import locate_subject
from knowsweep_editing.task import EditingTask
from knowsweep_editing.tracing.spec import TraceSettings, TraceSpec

type Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
# Each panel's title, its index in the trace, and its colours.
_PANELS = (("Hidden state", 2, "Purples"), ("Attention", 0, "Reds"), ("MLP", 1, "Greens"))


class TraceCommand(TraceSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    backbone: BackboneSettings
    prompt: Text
    subject: Text | None
    answer: Text | None
    out: Path | None
    seed: int
    prompt_format: FormatSetting


def trace_and_draw(config: Config) -> None:
    command = TraceCommand.parse(config)
    out = (command.out or Path("trace.png")).expanduser()
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"out={command.out} must end in .png, .pdf or .svg.")
    span, _ = locate_subject(Prompt(text=command.prompt, subject=command.subject), None, "")
    if command.subject and not span:
        raise InputError("The subject does not occur in the prompt.")
    checkpoint = locate(command.backbone)
    text = TextSettings(prompt_format=format_for(command.prompt_format, checkpoint.folder))
    spec = TraceSpec(
        setup=Setup(backbone=checkpoint.fingerprint, text=text, seed=command.seed),
        method=command.trace_settings(),
        prompt=command.prompt,
        span=span,
        answer=command.answer,
        whole=True,
    )
    artefact = spec.artefact()
    item = ArtefactCache().get(artefact, lambda: compute(EditingTask().load(checkpoint), [artefact], {})[0])

    facts = item.facts
    title = (
        f"Probability of {facts['answer']!r}: {facts['clean_probability']:.3g} clean, "
        f"{facts['corrupted_probability']:.3g} with noise on the subject"
    ) + (" (fast estimate)" if command.tracing == "fast" else "")
    heat_maps(item, title).savefig(picture := io.BytesIO(), format=out.suffix[1:].lower(), dpi=130)
    write_outputs({out: picture.getvalue()}, out if command.out else None)
    print(f"Subject: {''.join(facts['tokens'][slice(*facts['subject'])]).strip()}\n{title}\nDrawn in {out}")
    print(f"Prompt format: {text.prompt_format}")


def heat_maps(trace: Item, title: str) -> Figure:
    subject, maps = range(*trace.facts["subject"]), trace.arrays["probabilities"]
    labels = [
        repr(token)[1:-1] + "*" * (index in subject) for index, token in enumerate(trace.facts["tokens"])
    ]
    figure = Figure(figsize=(13, 1.8 + 0.25 * len(labels)), layout="constrained")
    # Users' text is never read as mathematics.
    figure.suptitle(title, parse_math=False)
    figure.supylabel("Restored token (* subject)", fontsize="medium")
    for axes, (name, index, colours) in zip(figure.subplots(1, 3, sharey=True), _PANELS, strict=True):
        image = axes.imshow(maps[index], cmap=colours, aspect="auto", interpolation="nearest")
        axes.set(title=name, xlabel="Layer")
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        figure.colorbar(image, ax=axes)
    return figure
