"""The installed command, with real Hydra, Ray, Optuna and W&B."""

import csv
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml

from knowsweep.engine.sweep import expand, resolved
from knowsweep.settings import CONF
from knowsweep_editing.datasets import SAMPLE
from knowsweep_editing.task import EditingTask

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]


def knowsweep(folder, *arguments, code=0):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [BIN / "knowsweep", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == code, done.stderr
    return done


def rows(folder):
    with (folder / "results.csv").open() as stream:
        return list(csv.DictReader(stream))


def scores(trial):
    return [json.loads(line)["after"] for line in (trial / "cases.jsonl").read_text().splitlines()]


def test_a_search_from_end_to_end(tmp_path, llama):
    settings = [f"backbone.path={llama}", "dataset=sample", "dataset.limit=4", "editor.steps=4"]
    settings += ["editor.tracing=fast", "editor.window=2", "editor.profile_cases=2"]
    done = knowsweep(
        tmp_path, "edit", "-m", "search=medlasa", "search.trials=3", "workers=2", "out=run", *settings
    )
    out = tmp_path / "run"
    *trials, final = rows(out)
    best = next(row for row in trials if final["trial"] == f"{row['trial']}-final")
    assert float(best["avg"]) == max(float(row["avg"]) for row in trials)
    assert [row["protocol.split"] for row in (*trials, final)] == ["valid", "valid", "valid", "test"]
    assert "split test" in done.stdout
    assert [entry.name for entry in tmp_path.iterdir()] == ["run"]
    assert json.loads((out / "manifest.json").read_text())["format_version"] == 1
    assert yaml.safe_load((out / "trials/0/config.yaml").read_text())["editor"]["lr"] == float(
        trials[0]["editor.lr"]
    )
    assert final["trial"] in (out / "report.html").read_text()

    environment = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment["WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"] = "http://127.0.0.1:9"
    logs = [
        subprocess.check_output([BIN / "wandb", "leet", "inspect", "--json", run], env=environment, text=True)
        for run in out.glob("wandb/offline-run-*")
    ]
    assert len(logs) == 4
    for row in (*trials, final):
        (log,) = [log for log in logs if f'"run-{row["trial"]}"' in log]
        assert row["editor.weights"] in log
        assert row["fluency"][:8] in log
        assert not any(
            private in log for private in ("Which condition", str(llama.parent), f'"{socket.gethostname()}"')
        )

    # The winner scores the same on an inline worker, in shards of another size.
    winner = [f"{key}={value}" for key, value in best.items() if key.startswith("editor.")]
    knowsweep(tmp_path, "edit", *settings, *winner, "shard_cases=1", "out=again", "wandb.mode=disabled")
    assert scores(tmp_path / "again/trials/0") == scores(out / "trials" / best["trial"])


def test_a_grid_over_editors_and_lists(tmp_path, llama):
    grid = ["editor=lora,medlasa", "editor.weights=[q,v],[up,down]", "editor.steps=2", "dataset.limit=1"]
    knowsweep(
        tmp_path, "edit", "-m", f"backbone.path={llama}", "dataset=sample", "workers=1", "out=run", *grid
    )
    assert [(row["editor"], row["editor.weights"], row["status"]) for row in rows(tmp_path / "run")] == [
        (editor, weights, "complete") for editor in ("lora", "medlasa") for weights in ("[q,v]", "[up,down]")
    ]


def test_a_dead_worker_fails_its_trial_and_is_replaced(tmp_path):
    toy = ["task=tests.toy.Toy", f"+diary={tmp_path}/diary", "+split=valid", "+x=66,2", "wandb.mode=disabled"]
    knowsweep(tmp_path, "edit", "-m", *toy, "workers=2", "out=run", code=1)
    dead, alive = rows(tmp_path / "run")
    assert (dead["status"], alive["status"], alive["score"]) == ("failed", "complete", "6")
    assert "worker died" in dead["error"]


def test_a_bad_test_row_stops_a_search_before_it_starts(tmp_path, write_rows, llama):
    write_rows([{"prompt": "p", "target_new": "t"}], "valid.json")
    write_rows([{"prompt": "p"}], "test.json")
    done = knowsweep(
        tmp_path, "edit", "-m", "search=lora", f"backbone.path={llama}", "dataset.path=.", code=2
    )
    assert done.stderr == f"knowsweep: {tmp_path}/test.json, row 1, field target_new: missing or empty\n"
    assert not (tmp_path / "runs").exists()


def test_trace_draws_heat_maps(tmp_path, llama):
    prompt = r"prompt='Does $x^{\bad$ treat gout?'"
    done = knowsweep(tmp_path, "trace", f"backbone.path={llama}", prompt, "subject=GOUT", "out=maps/t.svg")
    assert "Subject: gout" in done.stdout
    assert all(
        title in (tmp_path / "maps/t.svg").read_text() for title in ("Hidden state", "Attention", "MLP")
    )


def test_planning_imports_no_torch(llama):
    program = (
        "import sys; from tests.harness import EditingTask, preset; import knowsweep.engine.driver;"
        f"EditingTask().plan(dict(backbone=dict(path={str(llama)!r}), dataset=preset('dataset', 'sample'),"
        "editor=preset('editor', 'medlasa'))); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    "choice", [f"{file.parent.name}={file.stem}" for file in sorted(CONF.glob("*/*.yaml"))]
)
def test_every_preset_composes_and_plans(choice, llama):
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        config = resolved(hydra.compose("edit", [choice, f"backbone.path={llama}", f"dataset.path={SAMPLE}"]))
    assert len(EditingTask().plan(config).shards) == 1


def test_the_command_line_pins_and_extends_a_search_space():
    arguments = [
        "search=medlasa",
        "editor.rank=8",
        "editor.weights=choice([q,v],mlp)",
        "editor.steps=range(5,8)",
    ]
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        (point,) = expand(arguments, lambda overrides: hydra.compose("edit", overrides))
    assert set(point.space) == {"editor.alpha", "editor.lr", "editor.weights", "editor.steps"}
    assert point.space["editor.lr"].log
    assert point.space["editor.steps"].choices == (5, 6, 7)
    choices = [point.values({"editor.weights": label}) for label in point.space["editor.weights"].choices]
    assert [point.config(choice)["editor"]["weights"] for choice in choices] == [["q", "v"], "mlp"]
