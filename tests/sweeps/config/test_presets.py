"""Presets and search spaces, the shipped ones and a user's own."""

import hydra
import pytest
import yaml

from knowsweep.config.composition import resolved
from knowsweep.config.identity import identity_of
from knowsweep.config.space import settings_from
from knowsweep.errors import InputError
from knowsweep.presets import CONF, OWN_FOLDER, preset_files, read_yaml
from knowsweep.settings import preset
from tests.commands import ROOT
from tests.inline import command_line, edit_sweep, sweep_of


def test_every_point_is_what_hydra_would_compose():
    axes = [
        "editor=lora,medlasa",
        "editor.weights=[q,v],all",
        "editor.layers=null,[1]",
        "+note='a,b',${seed}",
    ]
    sweep = edit_sweep(axes)
    assert len(sweep) == 16
    with hydra.initialize_config_dir(str(CONF)):
        for point in list(sweep)[::3]:
            lines = [f"{'+' * (key == 'note')}{key}={label}" for key, label in point.swept.items()]
            assert point.config() == resolved(hydra.compose("edit", lines))


def test_presets_are_composed_once_however_large_the_grid():
    assert len(edit_sweep(["editor=lora,medlasa", "seed=range(0,5000)"]).compositions) == 2


def test_each_editor_gets_its_own_space():
    sweep = edit_sweep(["search=auto", "editor=none,lora,medlasa", "editor.floor=interval(0,1)"])
    shared = {"editor.rank", "editor.alpha", "editor.weights", "editor.lr"}
    assert [set(point.composition.space) for point in sweep] == [set(), shared, {*shared, "editor.floor"}]


def test_the_command_line_pins_and_extends_a_search_space():
    arguments = ["editor.rank=8", "editor.weights=choice([q,v],mlp)", "editor.steps=range(5,8)"]
    (point,) = edit_sweep(["search=medlasa", *arguments, "+search.space.editor.floor='interval(0,1)'"])
    space = point.composition.space
    assert set(space) == {"editor.alpha", "editor.lr", "editor.weights", "editor.steps", "editor.floor"}
    assert space["editor.lr"].log
    assert space["editor.steps"].choices == (5, 6, 7)
    choices = [settings_from({"editor.weights": label}) for label in space["editor.weights"].choices]
    assert [point.config(choice)["editor"]["weights"] for choice in choices] == [["q", "v"], "mlp"]


@pytest.fixture
def own(write, tmp_path):
    write("editor/gentle.yaml", "defaults: [lora, _self_]\nsearch_space:\n  lr: null\n  steps: choice(1, 2)")
    write("editor/bare.yaml", "_target_: knowsweep_editing.editors.none.NoEditor\nname: bare")
    write("editor/orphan.yaml", "defaults: [lorra, _self_]")
    return tmp_path


def test_a_users_editor_is_searched_over_its_own_space(own, llama, capsys):
    command = ["edit", "-m", f"--config-dir={own}", f"backbone.path={llama}", "dataset=sample", "--dry-run"]
    assert command_line(*command, "search=gentle", "editor.weights=qv") == 0
    varied = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("  editor")]
    assert varied == ["editor.rank", "editor.alpha", "editor.steps"]
    assert command_line(*command, "search=auto", "editor=bare") == 2
    assert "give the editor's preset a search_space" in capsys.readouterr().err


def test_a_search_space_binds_a_folder_only_where_it_is_searched():
    def identity(*arguments):
        return identity_of(edit_sweep(["editor=lora", *arguments]))

    change = "editor.search_space.rank='choice(1, 2)'"
    assert identity() == identity(change)
    assert identity("search=auto") != identity("search=auto", change)


def test_hydra_composes_a_preset_that_extends_another_even_inside_another_app(own, monkeypatch):
    monkeypatch.setenv(OWN_FOLDER, str(own))
    with hydra.initialize_config_dir(str(own)):
        assert (
            preset("editor", "gentle")["search_space"].keys()
            > preset("editor", "lora")["search_space"].keys()
        )
        assert hydra.compose("editor/bare").editor.name == "bare"
    with pytest.raises(InputError, match="lorra"):
        preset("editor", "orphan")


@pytest.mark.parametrize("group", ["editor", "backbone", "dataset", "tuned", "tuned/by_dataset"])
def test_the_python_api_reads_our_presets_without_hydra(group):
    assert not any("defaults" in read_yaml(file) for file in preset_files(group).values())


def test_the_config_folder_is_known_to_the_python_api_while_a_command_runs(own, monkeypatch):
    seen = []
    monkeypatch.setattr("knowsweep.cli.ask.ask", lambda _: seen.append(preset("editor", "gentle")["rank"]))
    assert command_line("ask", f"--config-dir={own}") == 0
    assert seen == [24] and "gentle" not in preset_files("editor")


def test_the_kuberay_jobs_command_composes():
    _, job = yaml.safe_load_all((ROOT / "deploy/rayjob.yaml").read_text())
    _, command, _, *overrides = job["spec"]["entrypoint"].split()
    config = sweep_of(command, overrides)[0].config()
    assert config["cluster"]["address"] == "auto" and config["out"].startswith("/data/")
