"""A sweep's trials are scored on the same cases, under a true title, with settings that suit the model."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
import yaml

from knowsweep.engine.plan import SweepPlan
from knowsweep.errors import InputError
from knowsweep.io.files import file_digest
from knowsweep.runs.migrations import VERSION_KEY
from knowsweep.settings import preset
from knowsweep_editing.api import load
from knowsweep_editing.data.builtin_probes import PASSAGES
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.task import EditingTask
from tests.commands import rows
from tests.harness import Experiment
from tests.inline import command_line, edit_sweep, run_inline

QUICK = ["metrics.fluency=false", "metrics.generation=false", "wandb.mode=disabled"]
NO_DRIFT = ["drift.passages=0", "drift.question_limit=0"]


def edits(numbers):
    return [{"prompt": f"What treats {n}?", "target": "rest", "rephrase_prompt": f"{n}?"} for n in numbers]


def plans(model, *arguments):
    found = []
    SweepPlan(edit_sweep([f"backbone.path={model}", *arguments]), found.append)
    return found


def prompts(plan):
    return [case.request.prompt.text for shard in plan.shards for case in shard.cases]


@pytest.mark.parametrize("names", [["mine.json"], ["valid.json", "test.json"]])
def test_all_trials_share_their_cases(llama, write_rows, tmp_path, names):
    files = [write_rows(edits(range(100 * n, 100 * n + 100)), name) for n, name in enumerate(names)]
    path = f"dataset.path={tmp_path if files[1:] else files[0]}"
    lora, mend = plans(llama, path, "editor=lora,mend")
    assert lora.protocol == mend.protocol and prompts(lora) == prompts(mend)
    learnt = {case["request"]["prompt"]["text"] for case in mend.shards[0].shared[0].spec["train"]}
    assert learnt and learnt.isdisjoint(prompts(mend))
    assert len(prompts(*plans(llama, path, "editor=lora"))) == 100 > len(prompts(lora))


def test_mend_learns_no_text_of_a_test_case(llama, write_rows, tmp_path):
    for name, numbers in {"train": range(8), "valid": [6, 10, 11], "test": [0, 1, 11]}.items():
        write_rows(edits(numbers), f"{name}.json")
    (plan,) = plans(llama, f"dataset.path={tmp_path}", "editor=mend", "dataset.split=test")
    spec = plan.shards[0].shared[0].spec
    seen = {probe["prompt"]["text"] for case in spec["train"] + spec["valid"] for probe in case["probes"]}
    assert {int(text.split()[-1][:-1]) for text in seen} == {2, 3, 4, 5, 6, 7, 10}


def test_a_search_never_chooses_on_test_cases(llama, write_rows, tmp_path):
    write_rows(edits(range(6)), "dev.json"), write_rows(edits(range(4, 9)), "test.json")
    arguments = [f"dataset.path={tmp_path}", "editor=lora", "editor.rank=choice(2,4)"]
    *trials, final = plans(llama, *arguments, "search=custom")
    assert (len(prompts(trials[0])), len(prompts(final))) == (4, 5)
    assert set(prompts(trials[0])).isdisjoint(prompts(final))
    with pytest.raises(InputError, match="must not choose its winner on the test split"):
        plans(llama, *arguments, "search=base", "dataset.split=test")
    with pytest.raises(InputError, match="must share their cases"):
        plans(llama, *arguments, "search=base", "dataset.limit=choice(1,2)")


def test_the_winners_config_is_scored_on_the_cases_that_it_won_on(llama, write_rows, tmp_path):
    arguments = [f"backbone.path={llama}", f"dataset.path={write_rows(edits(range(12)))}", "editor=none"]
    search = ["search=custom", "seed=choice(0)", f"out={tmp_path}/run"]
    assert run_inline(edit_sweep([*arguments, *search, *QUICK, *NO_DRIFT]))
    again = EditingTask().plan(yaml.safe_load((tmp_path / "run/best.yaml").read_text())).protocol
    assert (again["content"], again["split"]) == (rows(tmp_path / "run")[0]["protocol.content"], "valid")
    assert "dataset own, split valid" in (tmp_path / "run/report.md").read_text()


def test_a_presets_name_goes_only_with_its_files(llama, write_rows):
    def title(name="medcf", **settings):
        dataset = preset("dataset", name) | settings
        config = {"backbone": {"path": str(llama)}, "dataset": dataset, "editor": preset("editor", "none")}
        protocol = EditingTask().plan(config).protocol
        return protocol["dataset"], protocol["split"]

    mine = write_rows(edits([1]))
    assert title(path=mine) == title("sample", path=mine) == ("own", "all")
    assert title("zsre", path=mine) == ("zsre", "all")
    assert title(path=SAMPLE, checksums={"valid": file_digest(SAMPLE / "valid.json")}) == ("medcf", "valid")


def test_tuned_settings_stay_with_their_model(llama, tmp_path):
    def rates(*arguments):
        return {point.config()["editor"]["lr"] for point in edit_sweep(["editor=ft", *arguments])}

    untuned, small, gpt2 = (
        {preset(*each)["lr"]}
        for each in (("editor", "ft"), ("tuned", "smollm2-135m-ft"), ("tuned", "gpt2-ft"))
    )
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2", "n_layer": 12, "n_embd": 768}))
    assert rates() == rates("backbone.path=HuggingFaceTB/SmolLM2-135M") == small
    assert rates(f"backbone.path={llama}") == rates("backbone.path=HuggingFaceTB/SmolLM2-135M,a/b") == untuned
    assert rates("backbone=gpt2", f"backbone.path={llama}") == untuned
    assert rates("backbone=gpt2", "backbone.path=openai-community/gpt2-xl") == untuned
    assert rates("backbone=gpt2", f"backbone.path={tmp_path}") == gpt2
    assert rates(f"backbone.path={llama}", "tuned@editor=gpt2-ft") == gpt2
    for model in (load(path=llama), load("gpt2", path=llama)):
        assert {model.edit("What treats gout?", "rest", editor="ft", steps=1).editor.lr} == untuned


def test_the_config_that_is_shown_is_the_one_that_runs(llama, capsys):
    command_line("edit", "editor=ft", f"backbone.path={llama}", "--cfg", "job")
    assert yaml.safe_load(capsys.readouterr().out)["editor"] == preset("editor", "ft")


def test_the_format_follows_the_model_and_a_saved_edit_keeps_its_own(llama, teacher, tmp_path):
    inside = shutil.copytree(llama, tmp_path / "inside")
    config = json.loads((inside / "tokenizer_config.json").read_text())
    config["chat_template"] = (teacher / "chat_template.jinja").read_text()
    (inside / "tokenizer_config.json").write_text(json.dumps(config))
    found = plans(f"{llama},{teacher},{inside}", "dataset=sample", "editor=none")
    assert [plan.protocol["prompt_format"] for plan in found] == ["plain", "chat", "chat"]

    plain, model = load(inside, prompt_format="plain"), load(inside)
    plain.edit("What treats gout?", "rest", lr=1e-2, steps=20).save(tmp_path / "edit")
    with model.load_edit(tmp_path / "edit").applied():
        assert (model.prompt_format, model.ask("What treats gout?")) == ("chat", "rest")


def test_a_folder_of_the_first_release_goes_on_as_it_began(tmp_path, monkeypatch):
    """It was begun on a chat model, with settings tuned for another, and a folder that holds one file."""
    shutil.copytree(Path(__file__).parents[2] / "stored/run-1-own-data", tmp_path, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parents[2] / "stored/run-1/model", tmp_path / "model", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (before,) = rows(tmp_path / "run")
    assert run_inline(edit_sweep((tmp_path / "arguments.txt").read_text().split()))
    first, second = rows(tmp_path / "run")
    assert before.items() <= first.items()
    assert all(second[key] == value for key, value in before.items() if key.startswith("protocol."))
    assert VERSION_KEY not in (tmp_path / "run/manifest.json").read_text()


@pytest.mark.parametrize("mode", ["single", "batch"])
def test_a_wrecked_model_shows_without_locality_probes(llama, write_rows, mode):
    def metrics(editor, **settings):
        config = {"mode": mode, "metrics": {"fluency": False, "generation": False}}
        config["drift"] = {"passages": 2, "question_limit": 2}
        dataset = {"path": write_rows(edits(range(2)))}
        experiment = Experiment(llama, editor, dataset=dataset, config=config, **settings)
        return experiment.task.reduce(experiment.run()).metrics

    intact, wrecked = metrics("none"), metrics("lora", lr=0.03, steps=10)
    assert intact["locality"] == 100 and wrecked["locality"] < 20
    assert intact["perplexity"] == intact["before_perplexity"] == pytest.approx(wrecked["before_perplexity"])
    assert wrecked["perplexity"] > 1.2 * wrecked["before_perplexity"]
    assert {"before_perplexity", "before_choice_accuracy"} <= set(wrecked) & set(EditingTask.headline)


def test_perplexity_over_single_edits_is_the_stock_models(llama, write_rows):
    config = {"metrics": {"fluency": False, "generation": False}, "drift": {}}
    experiment = Experiment(llama, "none", dataset={"path": write_rows(edits(range(3)))}, config=config)
    model, losses = load(llama), []
    for passage in PASSAGES:
        ids = torch.tensor(model.tokenizer(passage)["input_ids"])
        start = len(model.tokenizer(" ".join(passage.split()[:8]))["input_ids"])
        logits = model.transformers(ids[None]).logits[0, start - 1 : -1]
        losses += torch.nn.functional.cross_entropy(logits, ids[start:], reduction="none").tolist()
    expected = pytest.approx(math.exp(sum(losses) / len(losses)), rel=1e-4)
    assert experiment.task.reduce(experiment.run()).metrics["perplexity"] == expected
    scores = model.evaluate(model.edit("What treats gout?", "rest", lr=0.03, steps=5), fluency=False)
    assert scores["before_perplexity"] == expected != scores["perplexity"] and scores["locality"] < 100


def test_built_in_probes_avoid_what_is_edited(llama, write_rows):
    asked = ["The capital of France is", *(f"Is Paris in France, {number}?" for number in range(30))]
    path = write_rows([{"prompt": prompt, "target": "no"} for prompt in asked])
    (plan,) = plans(llama, f"dataset.path={path}", "editor=none")
    probes = [probe for case in plan.shards[0].cases for probe in case.probes[1:]]
    assert len(probes) == 4 * 31 and not any("France" in probe.prompt.text for probe in probes)


def test_compare_searches_each_editor_alike_and_tests_every_pair(llama, tmp_path, capsys):
    settings = ["experiment=compare", "editor=ft,lora,none", f"backbone.path={llama}", "dataset=sample"]
    settings += [
        "dataset.limit=2",
        "search.trials=2",
        "search.repeats=2",
        "editor.steps=2",
        "wandb.mode=disabled",
    ]
    settings += ["metrics.fluency=false", "drift.passages=0", "drift.question_limit=0", f"out={tmp_path}"]
    assert run_inline(edit_sweep(settings))
    finals = [row for row in rows(tmp_path) if row["protocol.split"] == "test"]
    assert [(row["editor"], row["seed"]) for row in finals] == [
        (e, s) for e in ("ft", "lora", "none") for s in "01"
    ]
    assert len({row["protocol.content"] for row in finals}) == 1
    assert float(finals[0]["bytes"]) > 0
    first, preset = (
        rows(tmp_path)[0],
        edit_sweep(["editor=ft", f"backbone.path={llama}"])[0].config()["editor"],
    )
    assert (float(first["editor.lr"]), float(first["editor.depth"])) == (preset["lr"], preset["depth"])
    table = capsys.readouterr().out
    assert "correction for 3" in table and "seconds_a_case" in table
