"""The driver with a toy task, and one inline worker in place of Ray."""

import csv
import json
from collections import Counter
from contextlib import nullcontext

import optuna
import pytest
from filelock import FileLock
from omegaconf import OmegaConf

from knowsweep.engine import driver
from knowsweep.engine.store import RunFolder
from knowsweep.engine.sweep import expand
from knowsweep.engine.worker import InlinePool
from knowsweep.errors import InputError

SEARCH = ["search={trials:12,startup_trials:4,select:{split:valid},final:{split:test}}", "x=interval(-5,5)"]


class Sweeps:
    def __init__(self, folder):
        self.out, self.diary = folder / "out", folder / "diary"

    def run(self, *arguments):
        base = {"task": "tests.toy.Toy", "x": 0, "y": 0, "split": "valid", "diary": str(self.diary)}
        base |= {"out": str(self.out), "wandb": {"mode": "disabled"}}

        def compose(overrides):
            lines = [line.replace(":", ": ") for line in overrides]
            return OmegaConf.merge(base, OmegaConf.from_dotlist(lines))

        return driver.run_sweep(expand(arguments, compose), multirun=True)

    def rows(self):
        with (self.out / "results.csv").open() as stream:
            return list(csv.DictReader(stream))

    def events(self):
        return Counter(self.diary.read_text().split())


@pytest.fixture
def sweeps(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "local_pool", lambda *_: nullcontext(InlinePool()))
    return Sweeps(tmp_path)


def test_a_grid_loads_once_and_computes_each_artefact_once(sweeps):
    assert sweeps.run("x=1,2,4", "y=range(0,2)")
    assert [(row["x"], row["y"], row["score"]) for row in sweeps.rows()] == [
        (x, y, score) for x, score in [("1", "3"), ("2", "6"), ("4", "-6")] for y in "01"
    ]
    assert sweeps.events() == {"load": 1, "base": 1, "offset": 3, "run": 18}
    lines = (sweeps.out / "trials/2/cases.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == [{"case": case, "score": case + 1} for case in range(3)]


def test_a_failed_trial_is_recorded_and_the_sweep_goes_on(sweeps):
    assert not sweeps.run("x=13,2")
    assert [(row["status"], row["error"]) for row in sweeps.rows()] == [
        ("failed", "ValueError: unlucky"),
        ("complete", ""),
    ]


def test_a_search_selects_on_one_split_and_scores_its_winner_once_on_the_other(sweeps, capsys):
    assert sweeps.run(*SEARCH)
    *trials, final = sweeps.rows()
    best = max(trials, key=lambda row: float(row["score"]))
    assert [row["protocol.split"] for row in trials] == ["valid"] * 12
    assert (final["trial"], final["x"], final["protocol.split"]) == (
        f"{best['trial']}-final",
        best["x"],
        "test",
    )
    assert abs(float(best["x"]) - 2) < 1
    study = optuna.load_study(study_name="search", storage=RunFolder(sweeps.out).journal())
    assert [trial.value for trial in study.trials] == [float(row["score"]) for row in trials]
    assert capsys.readouterr().out.count("\nsplit ") == 2


def test_a_grid_and_a_search_make_one_study_a_point(sweeps):
    assert sweeps.run(*SEARCH, "y=0,1")
    assert Counter((row["y"], row["protocol.split"]) for row in sweeps.rows()) == {
        (y, split): count for y in "01" for split, count in [("valid", 12), ("test", 1)]
    }


@pytest.mark.parametrize(("arguments", "trials"), [(["x=1,2,3"], 3), (SEARCH, 13)])
def test_an_interrupted_run_continues_without_repeating_a_shard(sweeps, arguments, trials):
    stop = sweeps.diary.with_suffix(".stop")
    stop.write_text("4")
    with pytest.raises(KeyboardInterrupt):
        sweeps.run(*arguments)
    stop.unlink()
    for _ in range(2):
        assert sweeps.run(*arguments)
        assert [row["status"] for row in sweeps.rows()] == ["complete"] * trials
        assert sweeps.events()["run"] == 3 * trials + 1


def test_a_folder_is_never_overwritten(sweeps):
    sweeps.out.mkdir()
    (sweeps.out / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not a run"):
        sweeps.run("x=1")
    (sweeps.out / "results.csv").unlink()
    sweeps.run("x=1")
    with pytest.raises(InputError, match="x was 1, not 2"):
        sweeps.run("x=2")
    with FileLock(sweeps.out / ".lock"), pytest.raises(InputError, match="Another knowsweep"):
        sweeps.run("x=1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x=range(3,3)"], "no values"),
        (["x=interval(0,1)"], "needs a search"),
        (["x=range(0,1000)", "y=range(0,1000)"], "over the limit"),
        ([SEARCH[0]], "nothing to vary"),
        ([SEARCH[0], "x=interval(2,1)"], r"x=interval\(2,1\)"),
        ([SEARCH[0], "splitt=interval(1,2)"], "Did you mean split"),
        ([*SEARCH, "split=test"], "selects with split=valid"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(sweeps, arguments, message):
    with pytest.raises(InputError, match=message):
        sweeps.run(*arguments)
    assert not sweeps.out.exists()


def test_text_stays_text_in_the_page_and_the_csv(sweeps):
    from knowsweep.report.page import render_page
    from knowsweep.report.tables import results_csv

    sweeps.run("x=1")
    result = RunFolder(sweeps.out).results["0"].model_copy(update={"swept": {"a": "=1+<b>", "b": "-1"}})
    assert "=1+&lt;b&gt;" in render_page("run", [result], ["score"])
    assert ",'=1+<b>,-1," in results_csv([result], ["score"])
