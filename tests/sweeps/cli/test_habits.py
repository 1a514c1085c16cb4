"""What users of Hydra and of a shell expect."""

import os
import subprocess

import pytest

from knowsweep.cli.completion import SETUP
from knowsweep.engine.worker import InlinePool
from knowsweep.errors import InputError
from knowsweep.runs.folder import RunFolder
from tests.commands import BIN
from tests.inline import command_line, edit_sweep, run_inline


def test_glob_sweeps_over_the_presets_that_match():
    sweep = edit_sweep(["editor=glob([medlasa*,rome],exclude=*paper)"])
    assert [point.config()["editor"]["name"] for point in sweep] == ["medlasa", "rome"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("knowsweep ed", ["edit "]),
        ("knowsweep submit fu", ["fuse "]),
        ("knowsweep edit -m editor=ft,ro", ["ft,rome"]),
        ("knowsweep edit editor=grace editor.ra", ["editor.radius="]),
        ("knowsweep fuse fusion.ho", ["fusion.hops="]),
        ("knowsweep edit wandb.ta", ["wandb.tags="]),
        ("knowsweep edit out=ru", []),
    ],
)
def test_completion(line, words, monkeypatch, capsys):
    monkeypatch.setenv("COMP_LINE", line)
    assert command_line("complete", "knowsweep", "x", "y") == 0
    assert list(filter(None, capsys.readouterr().out.splitlines())) == words


def test_bash_takes_the_completion_and_a_closed_pipe_is_quiet():
    script = f'eval "$({BIN}/knowsweep complete)"; complete -p knowsweep'
    assert sorted(subprocess.check_output(["bash", "-c", script], text=True).split()) == sorted(SETUP.split())
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([BIN / "knowsweep", "edit", "--help"], stdout=writer, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        *((text, text) for text in ("In gout, what's first (or ${second})?", "5", "[Draft] dose: 2 = 1\\")),
        ("'quoted, as before'", "quoted, as before"),
        ("[one,two]", ["one", "two"]),
    ],
)
def test_a_prompt_is_taken_as_typed(typed, read, monkeypatch):
    monkeypatch.setattr("knowsweep.cli.ask.ask", (seen := []).append)
    assert command_line("ask", "edit=file", f"prompt={typed}") == 0
    assert seen[0]["prompt"] == read


def test_submit_shows_what_it_would_send(llama, write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("ward.csv", "prompt,target\nGout is treated with,rest\n")
    common = [
        "submit",
        "edit",
        "--dry-run",
        f"backbone.path={llama}",
        "dataset.path=ward.csv",
        "editor=ft",
        "out=run",
    ]
    assert command_line(*common, "cluster=slurm", "cluster.partition=long") == 0
    script = capsys.readouterr().out
    assert script.startswith("#!/bin/bash\n") and "#SBATCH --partition=long\n" in script
    assert command_line(*common, "cluster=ray", "cluster.address=http://127.0.0.1:9") == 0
    listed = capsys.readouterr().out
    assert "\n  ward.csv " in listed and "\n  knowsweep_editing " in listed
    assert not (tmp_path / "run").exists()


def test_a_search_without_its_probes_is_refused_before_any_trial(llama, write, tmp_path):
    file = write(
        "ward.csv",
        "prompt,target,rephrase\n" + "".join(f"Drug {n} treats,gout,It is {n}\n" for n in range(80)),
    )
    common = ["search=ft", f"backbone.path={llama}", f"dataset.path={file}", f"out={tmp_path / 'run'}"]
    with pytest.raises(InputError, match="needs portability, but the cases have no portability probes"):
        run_inline(edit_sweep([*common, "search.objective=portability"]))
    assert not (tmp_path / "run").exists()


def test_progress_is_weighed_by_cost(llama, tmp_path, monkeypatch):
    monkeypatch.setattr("knowsweep.engine.driver._SECONDS_BETWEEN_PACES", 0)

    class Stopping(InlinePool):
        def submit(self, worker, job):
            if RunFolder(tmp_path).statuses:
                raise KeyboardInterrupt
            super().submit(worker, job)

    settings = [
        "editor=none,lora",
        "editor.steps=169",
        "dataset=sample",
        "dataset.limit=1",
        "wandb.mode=disabled",
    ]
    settings += [
        "metrics.fluency=false",
        "metrics.generation=false",
        f"backbone.path={llama}",
        f"out={tmp_path}",
    ]
    with pytest.raises(KeyboardInterrupt):
        run_inline(edit_sweep(settings), Stopping())
    assert RunFolder(tmp_path).state().pace.done == pytest.approx(0.1)
