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
FEW_QUESTIONS = "explain.questions=0 " + QUESTIONS.replace("{n}", "8")
ASK = """
from pathlib import Path
from knowsweep.questions.reader import read_questions
from knowsweep_{package}.api import {kind}
model = {kind}(next(Path('run').glob('trials/0/*.safetensors')))
for each in read_questions(Path('{{data}}/headqa/dev_HEAD_EN.json'))[:{{n}}]:
    model.ask(each.text, each.options)
"""
SAVED_EDIT = API.replace("{n}", "40") + (
    "model.edit(**rows[0], steps=1).save('edit.safetensors')\n"
    "lines = ['prompt', *(row['prompt'].replace(',', '') for row in rows[:{n}])]\n"
    "Path('questions.csv').write_text('\\n'.join(lines))"
)
# What must be there first, and is not timed.
BEFORE = {
    **dict.fromkeys(["ask", "export", "export merged"], SAVED_EDIT),
    "api fusion": f"fuse graph=ddb fusion=names linker=alias {FEW_QUESTIONS} out=run",
    "api distill": "distill student=sft training.epochs=1 out=run",
}
# A command, and its small size. The large one is ten times that, if it has a size.
WORK = {
    "edit": (f"edit {FT} out=run", 16),
    "edit -m": (f"edit -m {FT} out=run", 16),
    "api edit": (API + "[model.edit(**row, editor='ft') for row in rows]", 16),
    "api edit_each": (API + "model.edit_each(rows, editor='ft')", 16),
    "sequence": (
        f"edit editor=scoped mode=sequential "
        f"sequence.checkpoints=2 drift.passages=2 drift.question_limit=2 {SMOL} {FORCED} out=run",
        8,
    ),
    "trace": ("trace backbone=gpt2 tracing=fast subject=gout 'prompt={words} gout is treated with'", 10),
    "fuse": (f"fuse graph=ddb fusion=names linker=alias explain.questions=8 {QUESTIONS} out=run", 32),
    "distill": (f"distill student=sft {QUESTIONS} out=run", 32),
    "distill -m": (f"distill -m student=sft {QUESTIONS} out=run", 32),
    "teacher": (
        f"distill teacher=smollm2-135m teacher.max_tokens=40 bits.questions=2 {QUESTIONS} out=run",
        2,
    ),
    "graph": (
        f"fuse fusion=cma linker=alias graph=ddb graph_encoder.steps={{n}} {FEW_QUESTIONS} out=run",
        10,
    ),
    "ask": ("ask edit=edit.safetensors questions=questions.csv max_tokens=16", 4),
    "export": ("export edit=edit.safetensors out=made", 1),
    "export merged": ("export edit=edit.safetensors format=merged out=made", 1),
    "api fusion": (ASK.format(package="fusion", kind="Model"), 10),
    "api distill": (ASK.format(package="distill", kind="Student"), 10),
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


def command_of(template, data, size):
    text = template.format(data=Path(data).resolve(), n=size, words="so " * size)
    return [sys.executable, "-c", text] if "import" in text else [BIN / "knowsweep", *shlex.split(text)]


def main(data, *names):
    for name in names or WORK:
        template, small = WORK[name]
        for size in (small, 10 * small) if small > 1 else (small,):
            with tempfile.TemporaryDirectory() as folder:
                if name in BEFORE:
                    measure(command_of(BEFORE[name], data, size), folder)
                print(f"{name}, {size}: {measure(command_of(template, data, size), folder)}", flush=True)
                for after in ("report", "status") if name == "grid" else ():
                    taken = measure([BIN / "knowsweep", after, "run"], folder)
                    print(f"{after}, {size}: {taken}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
