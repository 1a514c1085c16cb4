"""The real W&B client: offline runs are read back, and online it meets servers on loopback."""

import json
import socket

import psutil
import pytest
from safetensors.numpy import load, load_file

from knowsweep.errors import InputError
from tests.commands import rows, wandb_logs
from tests.inline import edit_sweep, run_inline
from tests.wandb_server import wandb_server

SEARCH = ["search=base", "x=range(0,3)", "cases=8", "shard_cases=8", "wandb.mode=offline"]


def runs(folder):
    found = {}
    for log in wandb_logs(folder):
        entries = [json.loads(line) for line in log.splitlines()]
        (run,) = [entry["run"] for entry in entries if "run" in entry]
        assert run["display_name"] not in found
        found[run["display_name"]] = {"run": run, "text": log, "entries": entries}
    return found


def tables(folder):
    return [json.loads(file.read_text()) for file in folder.glob("wandb/offline-run-*/files/**/*.table.json")]


def test_one_run_a_trial_with_its_true_status_even_across_an_interruption(sweeps):
    arguments = [*SEARCH, "fault=null,raise"]
    sweeps.interrupt(2, *arguments)
    assert not sweeps.run(*arguments)
    logged = runs(sweeps.out)
    assert {status for (status,) in sweeps.rows("status")} == {"complete", "pruned", "failed"}
    assert set(logged) == {f"out-{trial}" for (trial,) in sweeps.rows("trial")} | {"out-summary"}
    assert {each["run"]["run_group"] for each in logged.values()} == {"out"}
    for trial, status, score in sweeps.rows("trial", "status", "score"):
        run = logged[f"out-{trial}"]
        (ending,) = [entry["exit"] for entry in run["entries"] if "exit" in entry]
        assert (run["run"]["tags"], ending.get("exit_code", 0)) == ([status], int(status == "failed"))
        assert ('"score"' in run["text"], '"loss"' in run["text"]) == (bool(score), status != "failed")
        assert not any(
            text in run["text"]
            for text in ("patient", "unlucky", str(sweeps.folder), f'"{socket.gethostname()}"')
        )
    (table,) = [each for each in tables(sweeps.out) if "rank" not in each["columns"]]
    assert [tuple(row[:2]) for row in table["data"]] == sweeps.rows("trial", "status")
    assert "x" in table["columns"]
    assert "fault" not in table["columns"]


def test_cases_and_the_host_are_sent_when_asked_for(sweeps):
    assert sweeps.run("wandb.mode=offline", "wandb.cases=true", "wandb.host=true")
    assert socket.gethostname() in runs(sweeps.out)["out-0"]["text"]
    assert sum("a patient's words" in row for table in tables(sweeps.out) for row in table["data"]) == 3


def test_a_server_that_hangs_neither_stalls_nor_fails_the_sweep(sweeps, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("WANDB_CONFIG_DIR", str(sweeps.folder))
        monkeypatch.setenv("NETRC", str(sweeps.folder / "netrc"))
        monkeypatch.delenv("WANDB_API_KEY", raising=False)
        with pytest.raises(InputError, match="needs a key"):
            sweeps.run("x=1,2", "wandb.mode=online")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        before = set(psutil.Process().children(recursive=True))
        assert sweeps.run("x=1,2", "wandb.mode=online", "wandb.patience_seconds=4")
    assert sweeps.rows("status") == [("complete",)] * 2
    assert "W&B has not taken 3 runs" in capsys.readouterr().err
    assert set(psutil.Process().children(recursive=True)) <= before
    assert sweeps.run("x=1,2", "wandb.mode=offline")
    assert set(runs(sweeps.out)) == {"out-0", "out-1", "out-summary"}


def test_a_server_gets_tags_the_leaderboard_and_the_best_edit_but_no_text(
    llama, write, tmp_path, monkeypatch, capsys
):
    file = write("ward.csv", "prompt,target\nMrs Quillfeather takes,zebramycin\n")
    settings = [
        f"backbone.path={llama}",
        f"dataset.path={file}",
        "editor=lora",
        "editor.steps=1,30",
        "editor.lr=0.01",
    ]
    settings += [
        "metrics.fluency=false",
        "metrics.generation=false",
        "drift.passages=0",
        "drift.question_limit=0",
    ]
    settings += [
        "wandb.mode=online",
        "wandb.tags=[paper,2027]",
        "wandb.group=ablation",
        "wandb.best_edit=true",
    ]
    with wandb_server() as server:
        own = {"WANDB_CONFIG_DIR": tmp_path, "NETRC": tmp_path / "netrc", "WANDB_API_KEY": "0" * 40}
        for name, value in (own | {"WANDB_BASE_URL": server.url}).items():
            monkeypatch.setenv(name, str(value))
        assert run_inline(edit_sweep([*settings, "save_edits=true", f"out={tmp_path / 'out'}"]))
    assert "W&B" not in capsys.readouterr().err
    begun = {
        each["displayName"]: each
        for name, each in server.operations
        if name == "UpsertBucket" and each.get("displayName")
    }
    assert set(begun) == {"out-0", "out-1", "out-summary"}
    assert {(each["groupName"], *each["tags"]) for each in begun.values()} == {
        ("ablation", "complete", "paper", "2027")
    }
    best = max(rows(tmp_path / "out"), key=lambda row: float(row["avg"]))["trial"]
    assert json.loads(server.uploads["/artifacts/leaderboard.table.json"])["data"][0][:2] == [1, best]
    sent, kept = (
        load(server.uploads["/artifacts/factors-0.safetensors"]),
        load_file(*tmp_path.glob(f"out/trials/{best}/edits/*")),
    )
    assert sent.keys() == kept.keys() and all(
        (sent[name] == kept[name]).all() for name in sent if name.endswith(".a")
    )
    assert not any(
        word in body for word in (b"Quillfeather", b"zebramycin", b"ward.csv") for body in server.everything
    )
