"""A user's own task or editor, changed between two commands."""

import json
import re
import sys
from types import SimpleNamespace

import pytest

from knowsweep.cluster.pool import RayPool
from knowsweep.errors import InputError
from knowsweep.io.own_code import code_digests
from knowsweep.runs.report import report
from tests.commands import ROOT, rows
from tests.inline import command_line

TASK = """
from knowsweep.io.artefacts import Item
from tests.toy import Toy

class Mine(Toy):
    def prepare(self, loaded, artefacts, items):
        from own_value import VALUE
        return [Item({"value": VALUE}) for _ in artefacts]
"""
MINE = ["task=own_task.Mine", "x=2"]


@pytest.fixture
def save(write, tmp_path, monkeypatch):
    """Writes a module, which the next command imports afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def save_module(name, text):
        write(name, text)
        sys.path_importer_cache.pop(str(tmp_path), None)
        for module in ("own_task", "own_value", "reminder"):
            sys.modules.pop(module, None)

    save_module("own_task.py", TASK)
    save_module("own_value.py", "VALUE = 1")
    return save_module


def test_a_changed_task_gets_neither_its_old_scores_nor_its_old_artefacts(sweeps, save, tmp_path):
    assert sweeps.run(*MINE)
    save("own_value.py", "# A comment changes nothing.\nVALUE = (1)")
    assert sweeps.run(*MINE) and sweeps.events()["run"] == 3
    save("own_value.py", "VALUE = 7")
    with pytest.raises(InputError, match=r"trial 0 ran on other code of own_task\.Mine"):
        sweeps.run(*MINE)
    assert sweeps.run(*MINE, f"out={tmp_path}/new")
    assert (sweeps.rows("score"), rows(tmp_path / "new")[0]["score"]) == ([("1.0",)], "7.0")
    report([sweeps.out, tmp_path / "new"], tmp_path / "both.html")
    assert "| code |" in (tmp_path / "both.md").read_text()


def test_an_unfinished_trial_is_not_finished_by_other_code(sweeps, save):
    sweeps.interrupt(1, *MINE)
    save("own_value.py", "VALUE = 7")
    with pytest.raises(InputError, match="other code"):
        sweeps.run(*MINE)


def test_a_mended_trial_keeps_no_shard_of_the_faulty_code(sweeps, save):
    run = "\n    def run(self, loaded, shard, items):\n        return [dict(score={}, cost=0)]"
    save("own_task.py", TASK + run.format("100 / (2 - shard.cases[0])"))
    assert not sweeps.run(*MINE)
    save("own_task.py", TASK + run.format("5"))
    assert sweeps.run(*MINE) and sweeps.rows("score") == [("5.0",)]


def test_a_worker_that_starts_after_a_change_gets_no_job(save):
    pool = RayPool(None, None, [], None, print, code_digests(["own_task.Mine"]))
    save("own_value.py", "VALUE = 7")
    with pytest.raises(InputError, match="changed since the sweep began"):
        pool.submit(SimpleNamespace(has_worked=False), None)


def test_a_folder_without_a_hash_resumes_and_is_bound_from_then_on(sweeps, save):
    sweeps.interrupt(1, *MINE)
    manifest = json.loads((file := sweeps.out / "manifest.json").read_text())
    del manifest["code"]
    file.write_text(json.dumps(manifest))
    assert sweeps.run(*MINE) and sweeps.events()["done"] == 3
    save("own_value.py", "VALUE = 7")
    with pytest.raises(InputError, match="other code"):
        sweeps.run(*MINE)


def test_the_manuals_editor_is_mended_beside_a_finished_one_but_not_changed(
    save, llama, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/guides/write-an-editor.md").read_text()
    files = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL))
    save("editor/reminder.yaml", files["editor/reminder.yaml"])
    command = ["edit", "-m", "--config-dir=.", "editor=none,reminder", f"backbone.path={llama}", "out=run"]
    command += ["dataset=sample", "dataset.limit=1", "metrics.fluency=false", "metrics.generation=false"]
    for repeats, code in [("self.repaets", 1), ("self.repeats", 0), ("2", 2)]:
        save("reminder.py", files["reminder.py"].replace("self.repeats", repeats))
        assert command_line(*command, "wandb.mode=disabled") == code
    assert "trial 1 ran on other code of reminder.Reminder" in capsys.readouterr().err


@pytest.mark.parametrize("root", ["project", "site-packages"])
def test_the_hash_follows_a_packages_imports(tmp_path, monkeypatch, root):
    (package := tmp_path / root / "own_package").mkdir(parents=True)
    monkeypatch.syspath_prepend(package.parent)
    sources = {"__init__": "", "task": "from . import a\nimport torch", "a": "from .b import B", "b": ""}
    for name, text in (sources | {"unused": ""}).items():
        (package / f"{name}.py").write_text(text)
    seen = [code_digests(["own_package.task:Task", "knowsweep_editing.task.EditingTask"])]
    assert list(seen[0]) == ["own_package.task:Task"]
    for name in (*sources, "unused"):
        (package / f"{name}.py").write_text(sources.get(name, "") + "\nCHANGED = True")
        now = code_digests(seen[0])
        assert (now in seen) == (name == "unused" and root == "project")
        seen.append(now)
    assert "own_package" not in sys.modules
