"""Each feature as users call it, at two sizes: `python -m benchmarks.interfaces DATA [NAME ...]`.

DATA holds `zsre.json`, `headqa/`, `ddb/` and `hetionet/`. Every run starts with an empty artefact cache.
Memory is the peak of the summed proportional set sizes of the command and its workers.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.commands import BIN, ROOT, TOY

FORCED = (
    "dataset=zsre dataset.path={data}/zsre.json dataset.limit={n} metrics.fluency=false "
    "metrics.generation=false"
)
FT = f"editor=ft backbone=gpt2 {FORCED}"
SMOL = "backbone=custom backbone.path=HuggingFaceTB/SmolLM2-360M-Instruct"
QUESTIONS = (
    "dataset=headqa data={data} dataset.train_limit={n} dataset.valid_limit=8 dataset.limit=8 "
    "training.epochs=1"
)
API = """
from pathlib import Path
from knowsweep_editing.api import load
from knowsweep_editing.data.reader import read_cases
requests = [case.request for case in read_cases(Path('{data}/zsre.json'))[:{n}]]
rows = [dict(prompt=each.prompt.text, target=each.target) for each in requests]
model = load('gpt2')
"""
# A command, and its small size. The large one is ten times that.
WORK = {
    "edit": (f"edit {FT} out=run", 16),
    "edit -m": (f"edit -m {FT} out=run", 16),
    "api edit": (API + "[model.edit(**row, editor='ft') for row in rows]", 16),
    "api edit_each": (API + "model.edit_each(rows, editor='ft')", 16),
    "sequence": (
        f"edit editor=scoped editor.covariance_tokens=0 editor.train_cases=200 mode=sequential "
        f"sequence.checkpoints=2 drift.passages=2 drift.question_limit=2 {SMOL} {FORCED} out=run",
        8,
    ),
    "trace": ("trace backbone=gpt2 tracing=fast subject=gout 'prompt={words} gout is treated with'", 10),
    "fuse": (f"fuse graph=ddb fusion=names explain.questions=8 {QUESTIONS} out=run", 32),
    "distill": (f"distill student=sft {QUESTIONS} out=run", 32),
    "distill -m": (f"distill -m student=sft {QUESTIONS} out=run", 32),
    "build": ("build graph=hetionet data={data} cases={n} out=made", 100),
    "grid": (shlex.join(TOY) + " x=range({n}) out=run", 100),
}


def measure(command, folder):
    environment = os.environ | {"KNOWSWEEP_CACHE": f"{folder}/cache", "PYTHONPATH": str(ROOT)}
    start, peak = time.perf_counter(), 0
    with Path(folder, "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while True:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(each.memory_full_info().pss for each in (process, *process.children(True)))
                )
            with suppress(psutil.TimeoutExpired):
                if process.wait(1):
                    raise subprocess.SubprocessError(Path(folder, "log").read_text()[-2000:])
                return f"{time.perf_counter() - start:.1f} s, {peak / 1e9:.1f} GB"


def main(data, *names):
    for name in names or WORK:
        template, small = WORK[name]
        for size in (small, 10 * small):
            text = template.format(data=Path(data).resolve(), n=size, words="so " * size)
            is_python = name.startswith("api")
            with tempfile.TemporaryDirectory() as folder:
                command = (
                    [sys.executable, "-c", text] if is_python else [BIN / "knowsweep", *shlex.split(text)]
                )
                print(f"{name}, {size}: {measure(command, folder)}", flush=True)
                for after in ("report", "status") if name == "grid" else ():
                    print(
                        f"{after}, {size}: {measure([BIN / 'knowsweep', after, 'run'], folder)}", flush=True
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])
