"""Run folders that earlier releases wrote."""

import json
import shutil

import pytest

from knowsweep.engine.plan import preflight
from knowsweep.runs.manifest import open_run
from tests.commands import ROOT, rows
from tests.inline import command_line, edit_sweep, run_inline

STORED = ROOT / "tests/stored"


def test_an_interrupted_search_of_the_first_release_resumes(tmp_path, monkeypatch):
    """Its trial 1 was stopped between shards, which were cut without rungs."""
    shutil.copytree(STORED / "run-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    before = rows(tmp_path / "run")
    shard = json.loads((tmp_path / "run/trials/1/shards/0.json").read_text())["values"]
    assert run_inline(edit_sweep((tmp_path / "arguments.txt").read_text().split()))
    after = rows(tmp_path / "run")
    assert before[0].items() <= after[0].items()
    assert [(row["status"], row["cases"]) for row in after] == [("complete", "8")] * 4
    cases = [json.loads(line) for line in (tmp_path / "run/trials/1/cases.jsonl").read_text().splitlines()]
    assert cases[: len(shard)] == shard
    assert len({case["case"] for case in cases}) == 8


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """Interrupted runs from when Memit was in `editors.rome` and search spaces had files of their own."""
    shutil.copytree(STORED / "run-2", tmp_path, dirs_exist_ok=True)
    shutil.copytree(STORED / "run-1/model", tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("name", "trials"), [("grid", 4), ("search", 3), ("auto", 4)])
def test_a_folder_resumes_after_its_editor_has_moved(second_release, name, trials):
    folder, arguments = second_release / name, (second_release / f"{name}.txt").read_text().split()
    before, manifest = rows(folder), (folder / "manifest.json").read_text()
    assert "editors.rome.Memit" in manifest
    assert run_inline(edit_sweep(arguments))
    assert [row["status"] for row in rows(folder)] == ["complete"] * trials
    assert rows(folder)[0]["seconds"] == before[0]["seconds"]
    assert (folder / "manifest.json").read_text() == manifest


def test_a_winners_config_names_the_class_where_it_is_now(second_release):
    assert command_line("edit", "--config-dir=search", "--config-name=best", "out=again") == 0
    settings = json.loads((second_release / "again/manifest.json").read_text())["settings"]
    assert settings["editor._target_"] == "knowsweep_editing.editors.memit.Memit"


@pytest.mark.parametrize(
    ("begun_with", "traced"), [(["editor.tracing=exact"], ["exact", "exact"]), ([], ["fast", "exact"])]
)
def test_a_folder_keeps_the_tracing_that_it_began_with(tmp_path, llama, begun_with, traced):
    """With `exact`, the manifest is as the earlier default made it."""
    grid = [f"backbone.path={llama}", "dataset=sample", "editor=medlasa,medlasa_paper", f"out={tmp_path}"]
    with preflight(edit_sweep([*grid, *begun_with])) as (_, _, identity), open_run(tmp_path, identity):
        (tmp_path / "trials").mkdir()
    with preflight(resumed := edit_sweep(grid)) as (_, _, identity), open_run(tmp_path, identity):
        assert [point.config()["editor"]["tracing"] for point in resumed] == traced
