"""`knowsweep build`: writes a benchmark's splits and its data card."""

import json
from collections import Counter
from importlib import import_module
from importlib.metadata import version

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.llm.endpoint import LOG
from knowsweep.settings import Config
from knowsweep_editing.data.builder.settings import Benchmark, BuildSettings

# Each kind's builder, which imports torch and so is loaded by name, and the published layout that it writes.
_KINDS = {
    "counterfactual": ("counterfactuals", "MedCF"),
    "explanation": ("explanations", "MedFE"),
    "use": ("uses", "MedCF"),
}
_DISJOINT = "No probe equals its case's prompt, and no prompt is in two splits, as an edit or as a probe."


def build(config: Config) -> None:
    settings = BuildSettings.parse(config)
    out = settings.out.expanduser()
    # The request log is what a build leaves when it stops at its spending cap.
    if out.is_file() or any(file.name != LOG for file in out.glob("*")):
        raise InputError(f"out={out} already holds something. Choose another folder.")
    # Missing files are reported before the wait for torch.
    if settings.kind != "use":
        settings.graph.files() if settings.kind == "counterfactual" else settings.dataset.split_files()
    builder, layout = _KINDS[settings.kind]
    benchmark = import_module(f"knowsweep_editing.data.builder.{builder}").build_benchmark(settings)
    for split, rows in benchmark.rows.items():
        write_atomically(out / f"{split}.json", json.dumps(rows, indent=1, ensure_ascii=False))
    write_atomically(out / "README.md", _card(settings, benchmark, layout))
    is_short = settings.kind != "use" and len(benchmark.groups) < settings.cases
    short, files = f", of the {settings.cases} asked for" * is_short, list(benchmark.rows)
    path = out if files[1:] else out / f"{files[0]}.json"
    print(f"Wrote {len(benchmark.groups)} cases{short}. Edit them with:")
    print(f"knowsweep edit dataset={layout.lower()} dataset.name=own dataset.path={path}")


def _card(settings: BuildSettings, benchmark: Benchmark, layout: str) -> str:
    sizes = ", ".join(f"{len(rows)} {split}" for split, rows in benchmark.rows.items())
    groups = Counter(benchmark.groups).most_common()
    lines = [
        f"# {settings.kind.capitalize()} edits",
        f"Built by knowsweep {version('knowsweep')} with seed {settings.seed}, in the layout of {layout} "
        f"(Xu et al., CIKM 2024). Cases: {sizes}. It is for testing model editors, and is no medical advice.",
        f"The source, whose licence and credit apply, is {benchmark.source}.",
        *([] if settings.kind == "use" else [_DISJOINT]),
        *benchmark.method,
        "\n".join(f"- {count} cases: {' '.join(group.split())}" for group, count in groups),
    ]
    return "\n\n".join(lines) + "\n"
