"""The paper's experiments, and the settings that come with a backbone."""

import numpy as np
import pytest

from knowsweep.presets import presets
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.editors.base import editor_preset
from knowsweep_editing.task import EditingTask
from tests.harness import TINY, Experiment
from tests.inline import edit_sweep

pytestmark = pytest.mark.usefixtures("brief")

SIZES = {"controls": 3, "comparison": 12, "profiles": 7, "ablation": 10, "rank": 6, "alpha": 6, "weights": 9}


@pytest.mark.release
@pytest.mark.parametrize("name", [name for name in presets("experiment") if name.startswith("editing_")])
def test_every_point_of_an_experiment_plans_and_differs(name, llama):
    task = EditingTask()
    sweep = edit_sweep([f"experiment={name}", f"backbone.path={llama}", f"dataset.path={SAMPLE}"])
    plans = [task.plan(point.config()) for point in sweep]
    assert (
        len({str((plan.settings, plan.protocol)) for plan in plans}) == SIZES[name.removeprefix("editing_")]
    )


def test_hydra_and_the_api_give_a_backbone_the_same_settings():
    tuned = ["backbone=chatdoctor-13b", "editor=lora,medlasa_paper", "dataset=medcf,medfe"]
    searched = ["backbone=gpt2,smollm2-135m", "editor=memit,grace"]
    found = {}
    for point in (point for grid in (tuned, searched) for point in edit_sweep([*grid, "backbone.path=x"])):
        chosen = {"backbone": "chatdoctor-13b", "dataset": "medcf"} | point.swept
        backbone, editor, dataset = (chosen[key] for key in ("backbone", "editor", "dataset"))
        found[backbone, editor, dataset] = point.config()["editor"]
        assert found[backbone, editor, dataset] == editor_preset(editor, backbone, dataset)
    published = found["chatdoctor-13b", "lora", "medfe"]
    assert [published[key] for key in ("alpha", "lr", "steps", "weights")] == [32, 5e-5, 40, ["up", "down"]]


def scales(llama, editor="medlasa", **settings):
    """The first case's record, its ranks, and the α of two of its inputs."""
    experiment = Experiment(llama, editor, dataset={"limit": 1}, **TINY[editor] | {"rank": 16} | settings)
    (record,), (edit,) = experiment.run_keeping_edits()
    alphas = [edit.intervention(probe.prompt).alphas for probe in experiment.cases[0].probes[:2]]
    return record, np.array(list(record["ranks"].values())), np.array(alphas)


def test_each_ablation_flattens_only_its_own_scale(llama):
    _, ranks, alphas = scales(llama)
    assert (ranks.min(), alphas.min()) == (8, 16)
    _, flat_ranks, same_alphas = scales(llama, scale_rank=False)
    _, same_ranks, flat_alphas = scales(llama, scale_alpha=False)
    assert (flat_ranks == 16).all() and (flat_alphas == 32).all()
    assert (same_ranks == ranks).all() and same_alphas == pytest.approx(alphas, rel=1e-3)
    assert scales(llama, scale_rank=False, scale_alpha=False)[0] == scales(llama, "lora")[0]


def test_random_profiles_differ_by_draw_and_by_input(llama):
    (_, ranks, alphas), (_, other_ranks, _), (_, _, again) = (
        scales(llama, random_profile=n) for n in (1, 2, 1)
    )
    assert (ranks != other_ranks).any() and (alphas[0] != alphas[1]).any() and (alphas == again).all()
    assert (alphas.min(), alphas.max()) == (16, 32)
