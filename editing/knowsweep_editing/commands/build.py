"""`knowsweep build`: writes a benchmark's splits and its data card."""

import json
from collections import Counter
from importlib.metadata import version

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.llm.endpoint import LOG
from knowsweep.models.files import find_model
from knowsweep.settings import Config
from knowsweep_editing.data.builder.settings import BuildSettings, Built


def build(config: Config) -> None:
    settings = BuildSettings.parse(config)
    out = settings.out.expanduser()
    # The request log is what a build leaves when it stops at its spending cap.
    if out.is_file() or any(file.name != LOG for file in out.glob("*")):
        raise InputError(f"out={out} already holds something. Choose another folder.")
    is_from_graph = settings.kind == "counterfactual"
    settings.graph.files() if is_from_graph else settings.dataset.split_files()  # before the wait for torch

    from knowsweep.models.pretrained import Pretrained
    from knowsweep_editing.data.builder.counterfactuals import counterfactuals
    from knowsweep_editing.data.builder.explanations import explanations

    built = (counterfactuals if is_from_graph else explanations)(
        settings, Pretrained(find_model(settings.backbone))
    )
    for split, rows in built.rows.items():
        write_atomically(out / f"{split}.json", json.dumps(rows, indent=1, ensure_ascii=False))
    write_atomically(out / "README.md", _card(settings, built))
    short = f", of the {settings.cases} asked for" * (len(built.groups) < settings.cases)
    print(f"Wrote {len(built.groups)} cases{short}. Edit them with:")
    print(
        f"knowsweep edit dataset={'medcf' if is_from_graph else 'medfe'} dataset.name=own dataset.path={out}"
    )


def _card(settings: BuildSettings, built: Built) -> str:
    sizes = ", ".join(f"{len(rows)} {split}" for split, rows in built.rows.items())
    layout = "MedCF" if settings.kind == "counterfactual" else "MedFE"
    lines = [
        f"# {settings.kind.capitalize()} edits",
        f"Built by knowsweep {version('knowsweep')} with seed {settings.seed}, in the layout of {layout} "
        f"(Xu et al., CIKM 2024). Cases: {sizes}. It is for testing model editors, and is no medical advice.",
        f"The source, whose licence and credit apply, is {built.source}.",
        "No probe equals its case's prompt, and no prompt is in two splits, as an edit or as a probe.",
        *built.method,
        "\n".join(
            f"- {count} cases: {' '.join(group.split())}"
            for group, count in Counter(built.groups).most_common()
        ),
    ]
    return "\n\n".join(lines) + "\n"
