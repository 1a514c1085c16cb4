"""The stacked engine, mostly through LoRA."""

from unittest import mock

import numpy as np
import pytest
import torch

from knowsweep.errors import InputError
from knowsweep.models.packing import Pack
from knowsweep_editing import training
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.interventions import WeightUpdate, hooks_for
from knowsweep_editing.interventions.products import LoopedProducts
from knowsweep_editing.training.losses import token_losses
from knowsweep_editing.training.updates import new_stack
from tests.harness import TINY, Experiment

pytestmark = pytest.mark.usefixtures("brief")

QUICK = {"rank": 4, "lr": 3e-3, "steps": 6}


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_a_diverged_case_is_counted_and_leaves_its_batch_mates_alone(llama, monkeypatch, dtype):
    experiment = Experiment(llama, dataset={"limit": 4}, backbone={"dtype": dtype}, **QUICK)
    healthy, new_stack = experiment.run(), training.new_stack

    def poisoned(ranks, seeds):
        stack = new_stack(ranks, seeds)
        stack.branches[0].a[0] = torch.inf
        return stack

    monkeypatch.setattr(training, "new_stack", poisoned)
    records = experiment.run()
    (diverged,) = [record for record in records if record["diverged"]]
    assert set(diverged["after"].values()) == {0}
    assert [each for each in records if each is not diverged] == [
        each for each in healthy if each["case"] != diverged["case"]
    ]
    assert experiment.task.reduce(records).metrics["diverged"] == 1


def test_an_fp16_overflow_repeats_the_step_at_a_lower_scale(llama, monkeypatch):
    experiment = Experiment(llama, dataset={"limit": 3}, backbone={"dtype": "fp16"}, **QUICK)
    usual = experiment.run()
    monkeypatch.setattr("knowsweep_editing.training.backward._FP16_SCALED_LOSS", 2.0**30)
    for record, other in zip(experiment.run(), usual, strict=True):
        assert record["losses"] == pytest.approx(other["losses"], rel=0.02)


def test_rows_of_different_stacks_and_unedited_rows_share_a_pass(llama):
    backbone = Experiment(llama).backbone
    stacks = [
        training.new_stack(dict.fromkeys(backbone.weights(["v", "up"], [1, 2]), r), [1, 2]) for r in (2, 3)
    ]
    torch.manual_seed(0)
    for stack in stacks:
        for branch in stack.branches:
            branch.b.normal_()
    alphas = np.ones((2, 4))
    applied = [WeightUpdate(stacks[1], 1, alphas), None, WeightUpdate(stacks[0], 1, alphas)]
    applied += [WeightUpdate(stacks[1], 0, alphas), WeightUpdate(stacks[1], 1, 2 * alphas)]

    def last_logits(interventions):
        pack = Pack([[5, 6, 7]] * len(interventions), backbone.device)
        return backbone.logits(pack, pack.ends - 1, hooks_for(pack, interventions))

    together = last_logits(applied)
    torch.testing.assert_close(together, torch.cat([last_logits([each]) for each in applied]))
    assert len({round(row[0].item(), 3) for row in together}) == len(applied)


def test_the_memory_estimate_covers_what_training_keeps(any_folder):
    backbone = Experiment(any_folder).backbone
    ranks = dict.fromkeys(backbone.weights(backbone.architecture.weights, range(4)), 8)
    example, stack = Encoded(list(range(2, 30)), [3, 4, 5], []), training.new_stack(ranks, [0])
    frozen = {parameter.untyped_storage().data_ptr() for parameter in backbone.model.parameters()}
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        training.train(backbone, stack, [example], [np.ones((2, 4))], 1e-3, 1)
    used = sum(tensor.untyped_storage().nbytes() for key, tensor in kept.items() if key not in frozen)
    used += 4 * sum(branch.a.nbytes + branch.b.nbytes for branch in stack.branches)
    assert used <= training.training_bytes(backbone, ranks, example) <= 2 * used


def test_an_edit_is_learnt_and_no_edit_changes_nothing(llama):
    edited = Experiment(llama, lr=1e-2, steps=40)
    metrics = edited.task.reduce(edited.run()).metrics
    assert (metrics["efficacy"], metrics["exact_match"], metrics["before_exact_match"]) == (100, 100, 0)
    assert metrics["locality"] < 100

    control = Experiment(llama, "none")
    metrics = control.task.reduce(control.run()).metrics
    assert metrics["locality"] == 100
    assert (metrics["efficacy"], metrics["fluency"]) == (
        metrics["before_efficacy"],
        metrics["before_fluency"],
    )


def test_only_the_chosen_layers_get_a_branch(llama):
    (record,) = Experiment(llama, layers=[2], weights="down", dataset={"limit": 1}, **QUICK).run()
    assert record["ranks"] == {"mlp": [0, 0, 4, 0]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": ["up", "gate"]}, "has no gate"),
        ({"weights": "atention"}, "Did you mean attention"),
        ({"layers": [4]}, "layers 0 to 3"),
        ({"layers": []}, "editor.layers"),
        ({"rank": 0}, "editor.rank=0"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tiny_folders, settings, message):
    with pytest.raises(InputError, match=message):
        Experiment(tiny_folders["gpt2"], **settings)


def test_a_case_past_the_context_length_is_named(llama, write_rows):
    path = write_rows([{"prompt": "a", "target_new": "b"}, {"prompt": "x y z " * 60, "target_new": "b"}])
    with pytest.raises(InputError, match=r"128 positions: cases cases:2\."):
        Experiment(llama, dataset={"path": path}).run()


def test_token_losses_match_torch_with_their_gradients():
    logits, labels, whole = (
        torch.randn(5, 7, requires_grad=True),
        torch.tensor([1, 6, 0, 0, 3]),
        torch.tensor([4, 1]),
    )
    ours = token_losses(logits, labels, whole)
    theirs = (
        torch.nn.functional.cross_entropy(logits, labels, reduction="none"),
        logits.log_softmax(-1)[whole],
    )
    weights = [torch.randn_like(each) for each in theirs]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits, weights) for each in (ours, theirs)))


def test_each_update_lives_on_its_own_modules_device(llama):
    backbone = Experiment(llama).backbone
    backbone.blocks[2].to("meta")
    stack = new_stack(dict.fromkeys(backbone.weights(["down"], [1, 2]), 2), [0])
    assert [factor.device.type for factor in stack.factors] == ["cpu", "cpu", "meta", "meta"]


@pytest.mark.parametrize("editor", ["lora", "ft", "rome"])
def test_the_prompt_format_holds_for_editing_and_scoring_alike(llama, write_rows, editor):
    settings = TINY[editor] | ({"prefixes": 0, "kl_weight": 0} if editor == "rome" else {})

    def run(frame, prompt_format):
        row = {"prompt": frame.format("What treats gout?"), "subject": "gout", "target": "aspirin"}
        row["rephrase_prompt"] = frame.format("Gout needs what?")
        row |= {"locality_prompt": frame.format("What treats acne?"), "locality_ground_truth": "soap"}
        config = {"prompt_format": prompt_format, "metrics": {"fluency": False}}
        config["drift"] = {"passages": 0, "question_limit": 0}
        (record,) = Experiment(
            llama, editor, dataset={"path": write_rows([row])}, config=config, **settings
        ).run()
        # LoRA's first weights are drawn from the prompt as typed, so only its first loss can agree.
        return (
            (record["losses"][0], record["before"])
            if editor == "lora"
            else record | {"prompt": "", "answers": ""}
        )

    assert run("{}", "qa") == run("Question: {}\nAnswer:", "plain") != run("{}", "plain")


@pytest.mark.parametrize(
    ("editor", "family", "settings"),
    [("lora", "llama", {}), ("lora", "gemma3", {}), ("ft", "gpt2", {"layers": [0, 2], "stop_loss": 3.5})],
)
def test_long_rows_run_one_by_one_to_the_same_result(tiny_folders, monkeypatch, editor, family, settings):
    experiment = Experiment(tiny_folders[family], editor, dataset={"limit": 4}, **TINY[editor] | settings)
    monkeypatch.setattr("knowsweep.models.packing._LONG_ROW", 10**6)
    padded = experiment.run()
    monkeypatch.setattr("knowsweep.models.packing._LONG_ROW", 1)
    monkeypatch.setattr(
        LoopedProducts,
        "outer",
        outer := mock.create_autospec(LoopedProducts.outer, side_effect=LoopedProducts.outer),
    )
    for found, expected in zip(experiment.run(), padded, strict=True):
        assert found["losses"] == pytest.approx(expected["losses"], rel=1e-3)
        assert found["after"] == pytest.approx(expected["after"])
    assert outer.called
    assert editor == "lora" or len({len(record["losses"]) for record in padded}) > 1
