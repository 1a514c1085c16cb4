import errno
import resource

import pytest
from filelock import FileLock
from optuna.trial import TrialState

from knowsweep.errors import InputError
from tests.inline import edit_sweep, run_inline

SEARCH = ["search=base", "search.trials=8", "search.startup_trials=3", "x=interval(-5,5)"]
SEARCH += ["+search.final.split=test", "cases=16", "shard_cases=4", "noise=1"]
COLUMNS = ("trial", "status", "x", "cases", "score")


@pytest.mark.parametrize(("arguments", "stops"), [(["x=1,2,3"], [4]), (SEARCH, [2, 6, 11])])
def test_a_resumed_run_gives_the_results_of_an_uninterrupted_one(sweeps, other_sweeps, arguments, stops):
    assert other_sweeps.run(*arguments)
    for shards in stops:
        sweeps.interrupt(shards, *arguments)
    for _ in range(2):
        assert sweeps.run(*arguments)
        assert sweeps.rows(*COLUMNS) == other_sweeps.rows(*COLUMNS)
        assert sweeps.events()["done"] == other_sweeps.events()["done"]


@pytest.mark.parametrize("lost_bytes", [1, 30, 200, 450, 700])
def test_a_torn_journal_is_mended(sweeps, lost_bytes):
    sweeps.interrupt(9, *SEARCH)
    journal = sweeps.out / "optuna.journal"
    journal.write_bytes(journal.read_bytes()[:-lost_bytes])
    (sweeps.out / "optuna.journal.lock").symlink_to(journal)
    assert sweeps.run(*SEARCH)
    told = sweeps.study().get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    assert [(str(trial.number), str(trial.params["x"])) for trial in told] == sweeps.rows("trial", "x")[:-1]
    assert len(told) == 8


def test_a_full_disk_loses_nothing(sweeps, other_sweeps, capsys):
    arguments = [*SEARCH, "diary=null"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (3000, limits[1])
    )  # the system cuts the journal short, as if full
    try:
        with pytest.raises(OSError) as raised:
            sweeps.run(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, (sweeps.out / "optuna.journal").stat().st_size) == (errno.EFBIG, 3000)
    kept = {file: file.read_bytes() for file in sweeps.out.glob("trials/*/result.json")}
    assert kept
    assert sweeps.run(*arguments)
    assert len(sweeps.rows()) == 9
    assert all(file.read_bytes() == content for file, content in kept.items())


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
    assert sweeps.run("x=1", "workers=3", "limits.same_failures=9", "cluster=ray")


@pytest.mark.parametrize("change", ["search.sampler=random", "search.prune=0", "+search.at_least.score=1"])
def test_a_changed_search_is_refused_by_name(sweeps, change):
    sweeps.interrupt(2, *SEARCH)
    with pytest.raises(InputError, match=change.strip("+").partition("=")[0] + " was"):
        sweeps.run(*SEARCH, change)


def test_a_change_in_a_later_preset_is_named(tmp_path, llama):
    arguments = [f"backbone.path={llama}", f"out={tmp_path}/run", "dataset.limit=1", "wandb.mode=disabled"]
    arguments += ["dataset=sample", "editor=none,lora", "metrics.fluency=false", "metrics.generation=false"]
    sweep = edit_sweep(arguments)
    sweep[1].composition.config.editor.steps = 1
    assert run_inline(sweep)
    with pytest.raises(InputError, match=r"editor.steps \(with editor=lora\) was 1, not 25"):
        run_inline(edit_sweep(arguments))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "ValueError: unlucky"),
        ("diverge", "The metric score is NaN or infinite."),
        ("leak", "ValueError: refused <HF_TOKEN>"),
    ],
)
def test_a_failed_trial_is_recorded_and_the_sweep_goes_on(sweeps, fault, cause, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_notarealtoken")
    assert not sweeps.run(f"fault={fault},null")
    assert sweeps.rows("status", "error") == [("failed", cause), ("complete", "")]
    assert "notarealtoken" not in (sweeps.out / "trials/0/result.json").read_text()


def test_the_same_failure_stops_the_sweep_and_the_next_command_gets_past_it(sweeps, capsys):
    arguments = ["fault=raise,null", "x=range(0,6)"]
    assert not sweeps.run(*arguments)
    assert sweeps.rows("status") == [("failed",)] * 5
    assert "Stopped early" in capsys.readouterr().out
    assert not sweeps.run(*arguments)
    assert sweeps.rows("status") == [("failed",)] * 6 + [("complete",)] * 6


def test_a_backbone_that_cannot_train_stops_the_sweep_at_once(sweeps):
    with pytest.raises(InputError, match=r"Raise backbone\.gpus"):
        sweeps.run("model=huge", "x=range(0,3)")
    assert sweeps.run("model=a", "x=range(0,3)")  # nothing was stored, so the folder takes the mended command
