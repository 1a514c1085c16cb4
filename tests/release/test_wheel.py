"""What users install: the package, built and installed into a clean environment outside the checkout.

`KNOWSWEEP_SOURCE` names something else to install, such as `git+file:///path/to/clone`.
"""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.commands import ROOT, rows

pytestmark = pytest.mark.release


def test_an_installed_wheel_sweeps_each_task(tmp_path, llama, bert, teacher):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def run(program, *arguments):
        done = subprocess.run(
            [program, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, knowsweep = find_uv_bin(), tmp_path / "clean/bin/knowsweep"
    run(uv, "venv", "--python", sys.executable, "clean")
    if not (source := os.environ.get("KNOWSWEEP_SOURCE")):
        run(uv, "build", "--wheel", "--out-dir=dist", ROOT)
        (source,) = tmp_path.glob("dist/*.whl")
    run(uv, "pip", "install", "--python=clean", "--constraint", ROOT / "constraints.txt", source)
    assert "medlasa*" in run(knowsweep, "--help")

    training = [f"backbone.path={bert}", "training.epochs=1", "dataset.train_limit=8", "dataset.limit=2"]
    teaching = [f"teacher.path={teacher}", "teacher.max_tokens=8", "screen.enabled=false", "bits.questions=0"]
    sweeps = {
        "edit": [
            "editor=lora,ft",
            f"backbone.path={llama}",
            "dataset=sample",
            "dataset.limit=2",
            "editor.steps=2",
        ],
        "fuse": ["fusion=cma,paths", *training, "graph_encoder.steps=2", "explain.pictures=1"],
        "distill": ["student=ftc,sft", *training, *teaching],
    }
    for task, settings in sweeps.items():
        run(knowsweep, task, "-m", "workers=1", f"out={task}", *settings)
        assert [row["status"] for row in rows(tmp_path / task)] == ["complete"] * 2
        assert "from the best" in (tmp_path / task / "report.html").read_text()
