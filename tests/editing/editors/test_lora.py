"""From the same initial weights, the stacked path gives what stock PEFT gives one edit at a time."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from knowsweep_editing.editors.lora import initial_seed
from knowsweep_editing.evaluation.scoring import fluency_draws
from knowsweep_editing.training.updates import new_stack
from tests.harness import Experiment
from tests.reference.plain_editing import PlainModel, edit_and_score
from tests.reference.plain_tracing import PlainTracer

pytestmark = pytest.mark.usefixtures("brief")

ROLES = ("q", "k", "v", "o", "up", "down", "gate")


def compare(experiment, roles, ranks_by_layer, alphas_by_layer, frozen=None, tolerance=2e-4, first=0):
    """The two `by_layer` functions give [attention and MLP, layers]; the second takes a case and a prompt."""
    (records, edits), shard, backbone = experiment.run_keeping_edits(), experiment.shard, experiment.backbone
    plain, architecture = PlainModel(experiment.checkpoint.folder), backbone.architecture
    places = {
        f"{architecture.blocks}.{layer}.{path}": (int(role in ROLES[4:]), layer)
        for layer in range(backbone.layers)
        for role, path in architecture.weights.items()
        if role in roles
    }
    ranks = {path: ranks_by_layer[place] for path, place in places.items() if ranks_by_layer[place]}
    settings = SimpleNamespace(**shard.editor.model_dump(), generation=True)

    for case, record, edit in list(zip(shard.cases, records, edits, strict=True))[first:]:
        weights = {branch.weight: branch.a.shape[1] for branch in edit.stack.branches}
        assert {weight.path: rank for weight, rank in weights.items()} == ranks
        initial = new_stack(weights, [initial_seed(0, case.request)])

        def alphas_for(prompt, case=case):
            by_layer = alphas_by_layer(case, prompt)
            return {path: float(by_layer[places[path]]) for path in ranks}

        expected = edit_and_score(
            plain,
            case,
            ranks,
            alphas_for,
            settings,
            fluency_draws(0, case),
            {branch.weight.path: branch.a[0] for branch in initial.branches},
            {path: rows for path in ranks for end, rows in (frozen or {}).items() if path.endswith(end)},
        )
        assert record["losses"] == pytest.approx(expected["losses"], rel=tolerance, abs=1e-5)
        assert record["losses"][-1] < record["losses"][0]
        assert {name: record["after"][name] for name in expected["scores"]} == pytest.approx(
            expected["scores"]
        )
        assert record["before"]["fluency"] == pytest.approx(expected["before_fluency"])
        assert record["answer_after"] == expected["answer"]
        for branch in edit.stack.branches:
            a, b = expected["factors"][branch.weight.path]
            update = branch.b[edit.slot].T @ branch.a[edit.slot]
            assert (update - b @ a).norm() <= 50 * tolerance * (b @ a).norm()


def constant(experiment, rank, alpha):
    shape = (2, experiment.backbone.layers)
    return np.full(shape, rank).astype(object), lambda case, prompt: np.full(shape, alpha)


def test_lora(any_folder):
    experiment = Experiment(any_folder, rank=4, alpha=8, lr=3e-3, steps=3, dataset={"limit": 2})
    compare(experiment, ROLES, *constant(experiment, 4, 8), first=1)  # the case in the second slot


@pytest.mark.parametrize(
    ("name", "module", "keys"),
    [
        ("gpt2", "c_attn", [False] * 32 + [True] * 32 + [False] * 32),
        ("gpt_neox", "query_key_value", ([False] * 8 + [True] * 8 + [False] * 8) * 4),
    ],
)
def test_q_and_v_of_a_fused_weight_leave_k_alone(tiny_folders, name, module, keys):
    experiment = Experiment(
        tiny_folders[name], weights=["q", "v"], rank=4, alpha=8, lr=3e-3, steps=5, dataset={"limit": 2}
    )
    compare(experiment, ("q", "v"), *constant(experiment, 4, 8), frozen={module: torch.tensor(keys)})


@pytest.mark.release
def test_lora_on_a_real_model(monkeypatch):
    monkeypatch.undo()  # answers of full length
    experiment = Experiment("HuggingFaceTB/SmolLM2-135M", weights="qv_up_down", steps=3, dataset={"limit": 1})
    compare(experiment, ("q", "v", "up", "down"), *constant(experiment, 24, 32), tolerance=1e-3)


@pytest.mark.parametrize(
    ("editor", "floor", "isolation"), [("medlasa", 0.5, "window"), ("medlasa_paper", 0, "sever")]
)
def test_medlasa_takes_ranks_from_the_dataset_and_alpha_from_each_input(llama, editor, floor, isolation):
    from knowsweep_editing.tracing.spec import TraceSpec
    from knowsweep_editing.tracing.tracer import corruptions

    settings = {
        "rank": 7,
        "alpha": 12,
        "lr": 3e-3,
        "steps": 8,
        "window": 2,
        "noise_samples": 3,
        "profile_cases": 3,
        "tracing": "exact",  # as the reference is
    }
    experiment = Experiment(llama, editor, dataset={"limit": 2, "split": "test"}, **settings)
    validation = Experiment(llama, "none", dataset={"limit": 3}).cases
    plain, shard = PlainModel(llama), experiment.shard

    def profile(case, prompt):
        (need,) = shard.editor.input_needs(shard.setup, case.request, prompt)
        (noised,) = corruptions(experiment.backbone, [TraceSpec.parse(need.spec)])
        tracer = PlainTracer(
            plain.model, experiment.backbone.architecture, noised.ids, noised.subject, noised.noise
        )
        return np.array(
            [
                [sum(tracer.site(part, t, layer, isolation, 2) for t in noised.subject) for layer in range(4)]
                for part in ("attention", "mlp")
            ]
        )

    def shares(total):
        return np.array([np.maximum((row - row.min()) / np.ptp(row), floor) for row in total])

    by_dataset = shares(sum(profile(case, case.request.prompt) for case in validation))
    ranks = np.array([[math.ceil(7 * share) for share in row] for row in by_dataset], dtype=object)
    assert ranks.min() == (4 if floor else 0)
    compare(experiment, ROLES, ranks, lambda case, prompt: 12 * shares(profile(case, prompt)), tolerance=2e-3)
