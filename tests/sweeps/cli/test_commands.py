"""Help, misspellings, the dry run, status, the cache and users' own presets."""

import os
import re
import subprocess
import sys
import time

import hydra
import pytest
import yaml
from omegaconf import OmegaConf

from knowsweep.cli import all_commands
from knowsweep.cli.help import offered_presets
from knowsweep.engine.worker import InlinePool
from knowsweep.io.artefacts import PAID, Artefact, ArtefactCache, Item
from knowsweep.presets import CONF, presets
from knowsweep.runs.folder import Pace
from knowsweep.settings import flatten, preset
from tests import toy
from tests.commands import TOY
from tests.inline import command_line


@pytest.fixture
def run(capsys):
    def finish(*arguments, code=0):
        capsys.readouterr()
        assert command_line(*arguments) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return finish


def test_help_lists_the_presets_and_imports_nothing_slow():
    program = (
        "import sys, contextlib; from knowsweep.cli import main\n"
        f"for words in {[[], ['report'], ['submit', 'edit'], *([name] for name in all_commands())]}:\n"
        "    sys.argv = ['knowsweep', *words, '--help']\n"
        "    with contextlib.suppress(SystemExit): main()\n"
        "print('slow:', *sorted({'numpy', 'pydantic', 'hydra', 'torch', 'rich'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.endswith("slow:\n")
    first, fuse = (
        next(each for each in printed.split("usage: knowsweep ") if each.startswith(name))
        for name in ("[", "fuse")
    )
    assert re.search(r"editor= .*medlasa\* .*\s*.*scoped", first)
    assert "medqa" in fuse and "medcf" not in fuse and "explain:" in fuse


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("edti", "There is no command edti. Did you mean edit?"),
        ("edit editor=lorra", "There is no editor lorra. Did you mean lora?"),
        ("edit -m editor=ft,lorra", "There is no editor lorra. Did you mean lora?"),
        ("edit edtor=lora", "There is no setting edtor here. Did you mean editor?"),
        ("edit -m editor.rnak=2,4", "There is no setting editor.rnak here. Did you mean editor.rank?"),
        ("edit +editor.rnak=2", "editor.rnak=2: there is no such setting. Did you mean rank?"),
        ("edit mode=sequencial", "mode=sequencial: not a choice. Did you mean sequential?"),
        ("edit editor=lora,ft", "Add -m to sweep over the values"),
        ("edit dataset=zsre", "Point dataset.path at your copy of zsre."),
        ("edit --config-dir=/no/such/folder", "The config folder /no/such/folder does not exist."),
        ("fuse grahp.path=x", "There is no setting grahp.path here. Did you mean graph.path?"),
        ("distill teacher=endpoint", "Give teacher.url a value"),
        ("trace promt=a", "There is no setting promt here. Did you mean prompt?"),
        ("trace a", "Cannot read a."),
        ("edit -m hydra.sweep.dir=there", "hydra.sweep.dir has no effect, since knowsweep runs"),
        ("trace prompt=a hydra.run.dir=there", "Name the output with out=."),
        ("edit -m hydra/launcher=joblib", "with cluster= and workers=."),
        ("edit -m hydra/launcher=submitit_slurm", "add cluster=slurm."),
        ("edit -m editor=glob(zz*)", "matches no preset"),
        ("edit -m +hydra.job.env_set.A=1", "Set the variable in your shell."),
        ("edit +steps=3", "Nothing reads the setting steps. Did you mean editor.steps?"),
        ("edit -m mode=single,batch sequence.step=2", "sequence.step has no effect with mode!=sequential"),
        ("edit editor=rome editor.layers=[1] editor.depth=0.5", "editor.depth has no effect"),
        ("edit cluster=ray cluster.runs=there", "cluster.runs has no effect without submit"),
        ("fuse fusion=text_only graph=umls", "graph has no effect with fusion.concepts=none"),
        ("distill student=sft keywords.share=0.5", "keywords.share has no effect with student.context=none"),
        ("distill student=sft teacher.max_tokens=9", "with student.context=none and teacher.kind!=imported"),
        ("export edit=a out=b backbone.path=c", "backbone.path has no effect with format=peft"),
        ("trace prompt=a isolation=sever window=3", "window has no effect with isolation=sever"),
        ("status /no/such/folder", "is not a run folder"),
    ],
)
def test_a_mistake_gets_one_line_before_any_model_is_sought(run, monkeypatch, arguments, message):
    monkeypatch.setattr("knowsweep.models.files._download", lambda *_: pytest.fail("too late"))
    (line,) = run(*arguments.split(), code=2).splitlines()
    assert line.startswith("knowsweep: ") and message in line


def test_the_table_of_unused_settings_names_only_real_ones():
    chosen = {"edit": ["editor=rome", "editor=medlasa"], "distill": ["student=ftc"], "export": ["out=a"]}
    chosen["fuse"] = ["fusion=cma", "fusion=paths"]
    for primary, table in yaml.safe_load((CONF / "unused.yaml").read_text()).items():
        extra = ["cluster=ray"] * (primary in ("sweep", "doctor")) + ["search=base"] * (primary == "sweep")
        with hydra.initialize_config_dir(str(CONF)):
            configs = [hydra.compose(primary, [*extra, *each.split()]) for each in chosen.get(primary, [""])]
        names = [f"{name}." for config in configs for name in flatten(OmegaConf.to_container(config))]
        tested = re.findall(r"([\w.]+)!?=", str(table))
        for key in [*table, *tested]:
            assert any(name.startswith(f"{key}.") for name in names), (primary, key)


def test_a_setting_that_some_trial_reads_is_accepted(run, sweeps):
    search = [*TOY, *sweeps.settings, "search=base", "x=interval(0,1)", "search.prune=0.2", "--dry-run"]
    run(*search, "search.sampler=gp", code=2)
    run(*search, "search.sampler=gp,tpe")


def test_a_users_hydra_section_is_heeded_or_refused(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = ["run", "--config-dir=.", "--config-name=own", f"hydra.searchpath=[file://{toy.CONF}]", "x=1,2"]
    (tmp_path / "own.yaml").write_text("defaults: [toy, _self_]\nhydra: {mode: MULTIRUN}")
    assert "Trials: 2" in run(*own, "--dry-run")
    (tmp_path / "own.yaml").write_text("defaults: [toy, _self_]\nhydra: {sweep: {dir: there}}")
    assert "hydra.sweep.dir has no effect" in run(*own, "-m", code=2)
    assert [each.name for each in tmp_path.iterdir()] == ["own.yaml"]


def test_a_dry_run_refuses_what_the_run_would(run, sweeps):
    sweeps.run("x=1")
    assert "x was 1, not 2" in run(*TOY, *sweeps.settings, "x=2", "--dry-run", code=2)
    (sweeps.out / "manifest.json").write_text('{"format_version": 1, "name": "my own"}')
    assert "is not a run" in run(*TOY, *sweeps.settings, "x=1", "--dry-run", code=2)
    (sweeps.out / "manifest.json").unlink()
    assert "not a run" in run(*TOY, *sweeps.settings, "x=1", "--dry-run", code=2)


def test_nothing_is_left_after_a_search_is_extended_and_keeps_its_winner(run, sweeps):
    search = ["search=base", "y=interval(0,1)", "+search.final.split=test", "cases=1"]
    for trials in (2, 4):
        assert sweeps.run(*search, f"search.trials={trials}")
        assert "Not running.\n" in run("status", sweeps.out)
    assert len(sweeps.rows()) == 5


def test_a_dry_run_says_what_is_left_and_writes_no_run(run, llama, tmp_path, monkeypatch):
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path / "cache"))
    grid = [
        "edit",
        "-m",
        "editor=ft,rome",
        "editor.steps=1",
        "editor.covariance_tokens=600",
        "editor.prefixes=1",
        "metrics.fluency=false",
        "metrics.generation=false",
    ]
    grid += [
        f"backbone.path={llama}",
        "dataset=sample",
        "dataset.limit=3",
        f"out={tmp_path}/run",
        "wandb.mode=disabled",
    ]
    plan = run(*grid, "--dry-run")
    assert "Trials: 2\n  0  editor=ft\n  1  editor=rome\n" in plan and f"for {llama.name}: 1 CPU" in plan
    assert "Artefacts to compute: 3 baselines, 2 samples, 1 covariance\n" in plan
    assert not (tmp_path / "run").exists()
    run(*grid)
    assert re.search(r"baseline +3 items.*covariance +1 items.*sample +2 items", run("cache"), re.DOTALL)
    assert "editor=rome  (done)\nArtefacts to compute: none" in run(*grid, "--dry-run")
    search = run(*TOY, "--dry-run", "search=base", "search.trials=7", "x=tag(log,interval(1,5))")
    assert "Search: up to 7 trials, drawn by tpe\n  x  1 to 5, on a log scale\n" in search


def test_status_gives_progress_the_best_so_far_and_the_time_left(run, sweeps, monkeypatch):
    monkeypatch.setattr("knowsweep.engine.driver._SECONDS_BETWEEN_PACES", 0)
    seen = []

    class Watched(InlinePool):
        def submit(self, worker, job):
            if job.shards and job.shards[0].config["x"] == 4:
                seen.append(run("status", sweeps.out))
                raise KeyboardInterrupt
            super().submit(worker, job)

    with pytest.raises(KeyboardInterrupt):
        sweeps.run("x=1,2,3,4,5", pool=Watched())
    assert "3 complete, 0 pruned, 0 failed\nRunning: 2 to go, about 0:00:0" in seen[0]
    assert re.search(r"Best so far \(split valid\):\n  trial 1, x 2, score", seen[0])
    assert "Not running, with 2 to go" in run("status", sweeps.out)


def test_the_time_left_follows_the_pace_or_the_budget():
    pace = Pace(started=(now := time.time()) - 100, measured=now - 20, trials_left=3, done=0.25)
    assert pace.seconds_left() == pytest.approx(220, abs=5)
    assert pace.model_copy(update={"deadline": now + 60}).seconds_left() == pytest.approx(60, abs=5)
    assert pace.model_copy(update={"done": 0}).seconds_left() is None


def test_cleaning_spares_paid_replies_and_other_files_unless_named(run, tmp_path, monkeypatch):
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path))
    cache, mine = ArtefactCache(), tmp_path / "datasets/mine/train.json"
    mine.parent.mkdir(parents=True)
    mine.write_text("[]")
    old, new, paid = Artefact("trace", {"n": 1}), Artefact("trace", {"n": 2}), Artefact(PAID, {})
    for artefact in (old, new, paid):
        cache[artefact] = Item({})
    os.utime(next(tmp_path.rglob(f"{old.key}*")), (0, time.time() - 3 * 86_400))
    assert "Did you mean trace?" in run("cache", "clean", "traces", code=2)
    assert re.fullmatch(r"trace +1 items.*\n.*\n", run("cache", "list", "trace", "--older-than", 2))
    run("cache", "clean", "--older-than", 2)
    assert [each in cache for each in (old, new, paid)] == [False, True, True]
    assert "Kept what was paid for" in run("cache", "clean")
    assert [each in cache for each in (new, paid)] == [False, True] and mine.exists()
    run("cache", "clean", PAID)
    assert paid not in cache


@pytest.mark.parametrize("by_flag", [True, False])
def test_own_presets_work_from_any_directory(run, llama, tmp_path, monkeypatch, by_flag):
    (tmp_path / "mine/editor").mkdir(parents=True)
    (tmp_path / "mine/editor/gentle.yaml").write_text("defaults: [lora, _self_]\nrank: 3\nsteps: 1\n")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("HOME", str(tmp_path))
    if not by_flag:
        monkeypatch.setenv("KNOWSWEEP_CONFIG_DIR", "~/mine")
        assert "gentle" in run("edit", "--help") and preset("editor", "gentle")["alpha"] == 32
    small = [f"backbone.path={llama}", "dataset=sample", "dataset.limit=1", "wandb.mode=disabled", "out=run"]
    small += ["metrics.fluency=false", "metrics.generation=false", "drift.passages=1"]
    run("edit", *["--config-dir", "~/mine"] * by_flag, "-m", "editor=gentle", *small)
    assert "rank: 3" in (tmp_path / "elsewhere/run/trials/0/config.yaml").read_text()


def test_each_shipped_preset_is_in_some_tasks_help():
    offered = [offered_presets(command) for name, command in all_commands().items() if name != "run"]
    for group in ("backbone", "dataset", "experiment"):
        assert {name.rstrip("*") for each in offered for name in each.get(group, ())} == set(presets(group))
