"""FT-M, ROME, MEMIT and MEND give what plain implementations give, on every module map."""

import random

import pytest
import torch

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact
from knowsweep_editing.covariance.moments import corpus_rows
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.editors.mend.meta_training import MetaTrainer, meta_train
from knowsweep_editing.editors.mend.spec import MendSpec
from knowsweep_editing.interventions import Branch
from knowsweep_editing.training import gradient_factors
from tests.harness import TINY, Experiment
from tests.reference import plain_rivals
from tests.reference.plain_editing import PlainModel
from tests.tiny import MODULE_MAPS

pytestmark = pytest.mark.usefixtures("brief")

CORPUS = SAMPLE / "valid.json"


def update(branch: Branch, slot):
    return branch.b[slot].T if branch.a is None else branch.b[slot].T @ branch.a[slot]


def compare(experiment, edit_plainly):
    (records, edits), plain = experiment.run_keeping_edits(), PlainModel(experiment.checkpoint.folder)
    branches = edits[0].stack.branches
    modules = [plain.model.get_submodule(branch.weight.path) for branch in branches]
    for case, record, edit in zip(experiment.cases, records, edits, strict=True):
        with plain_rivals.changed(modules) as changes:
            assert record["losses"] == pytest.approx(edit_plainly(plain, modules, case.request), rel=2e-3)
            for branch, expected in zip(branches, changes(), strict=True):
                assert (update(branch, edit.slot) - expected).norm() <= 0.02 * expected.norm()
            assert record["after"]["efficacy"] == pytest.approx(
                plain.accuracy(case.request.prompt.text, case.request.target)
            )
    return records


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((each, {"stop_loss": 3.5}) for each in MODULE_MAPS),
        ("gpt2", {"bound": 0.02, "weight_decay": 0.5}),
        ("gpt2", {"bound": 0.02, "objective": "last_token"}),
    ],
)
def test_ft(tiny_folders, family, options):
    each_map = tiny_folders[family]
    experiment = Experiment(each_map, "ft", dataset={"limit": 4}, layers=[1, 3], lr=0.01, steps=20, **options)
    settings = experiment.shard.editor
    records = compare(
        experiment,
        lambda plain, modules, request: plain_rivals.fine_tune(
            plain, modules, request.prompt.text, request.target, settings
        ),
    )
    assert (len({len(record["losses"]) for record in records}) > 1) == ("stop_loss" in options)


@pytest.mark.parametrize(
    ("family", "editor", "options"),
    [
        ("gpt2", "rome", {"layers": [1]}),
        *((each, "memit", {"layers": [0, 1, 2], "covariance_weight": 20}) for each in MODULE_MAPS),
        ("llama", "alphaedit", {"layers": [1, 2], "null_threshold": 0.1, "ridge": 1}),
    ],
)
def test_rome_and_memit(tiny_folders, family, editor, options):
    each_map = tiny_folders[family]
    options |= {
        "prefixes": 2,
        "steps": 6,
        "stop_loss": 6.3,
        "max_norm": 1,
        "corpus": CORPUS,
        "covariance_tokens": 900,
    }
    experiment = Experiment(each_map, editor, dataset={"limit": 3}, **options)
    settings, backbone = experiment.shard.editor, experiment.backbone
    rows, unedited = corpus_rows(backbone, CORPUS.read_text(), 900), PlainModel(each_map)
    paths = [weight.path for weight in backbone.weights(["down"], settings.layers)]
    moments = [
        plain_rivals.second_moment(unedited, unedited.model.get_submodule(path), rows) for path in paths
    ]

    def edit_plainly(plain, modules, request):
        prefixes = experiment.items[experiment.shard.shared[0].key].facts["texts"]
        assert [prefix[:3] for prefix in prefixes] == ["The"] * 2
        texts = [request.prompt.text, *(f"{prefix}. {request.prompt.text}" for prefix in prefixes)]
        arguments = (texts, request.prompt.subject, request.target, settings)
        if editor == "rome":
            return plain_rivals.rome(plain, modules[0], moments[0], *arguments)
        earlier = {} if editor == "alphaedit" else None
        block = plain.model.get_submodule(f"{backbone.architecture.blocks}.2")
        return plain_rivals.memit(plain, modules, moments, block, [arguments[:3]], settings, earlier)

    compare(experiment, edit_plainly)


# In Llama the MLP follows the attention, and in GPT-J it is beside it.
@pytest.mark.parametrize(("architecture", "prefixes"), [("llama", 0), ("gptj", 1)])
def test_pmet(tiny_folders, write_rows, architecture, prefixes):
    folder = tiny_folders[architecture]
    rows = [within_reach(PlainModel(folder), subject) for subject in ("gout", "acne")]
    options = {"layers": [2, 3], "prefixes": prefixes, "steps": 15, "kl_weight": 0.1, "stop_token": False}
    options |= {"stop_kl": 0.3, "covariance_weight": 20, "corpus": CORPUS, "covariance_tokens": 900}
    experiment = Experiment(folder, "pmet", dataset={"path": write_rows(rows)}, **options)
    backbone, architecture = experiment.backbone, experiment.backbone.architecture

    def edit_plainly(plain, modules, request):
        corpus, prompt = corpus_rows(backbone, CORPUS.read_text(), 900), request.prompt
        moments = [plain_rivals.second_moment(plain, each, corpus) for each in modules]
        openings = experiment.items[experiment.shard.shared[0].key].facts["texts"]
        texts = [prompt.text, *(f"{each}. {prompt.text}" for each in openings)]
        attention = plain.model.get_submodule(f"{architecture.blocks}.3.{architecture.attention}")
        arguments = (texts, prompt.subject, request.target, experiment.shard.editor)
        return plain_rivals.pmet(plain, modules, moments, attention, *arguments)

    curves = [record["losses"] for record in compare(experiment, edit_plainly)]
    assert any(len(curve) < 15 and curve[-1] < 0.2 * curve[0] for curve in curves)  # it was predicted


def within_reach(plain, subject):
    """A case whose target is a word that the random model nearly predicts."""
    prompt = f"Which drug treats {subject}"
    ranked = (
        plain.model(plain.tensor(plain.tokenizer(prompt).input_ids)).logits[0, -1].argsort(descending=True)
    )
    words = ((token, plain.tokenizer.decode(token).strip()) for token in ranked[1:].tolist())
    target = next(
        word for token, word in words if word.isalpha() and plain.tokens(prompt, word)[1] == [token]
    )
    return {"prompt": prompt, "subject": subject, "target_new": target}


@pytest.mark.release
def test_a_subject_that_is_the_first_token_can_be_edited(write_rows):
    path = write_rows([{"prompt": "Google is headquartered in", "subject": "Google", "target_new": "Berlin"}])
    settings = {"layers": [6], "prefixes": 0, "steps": 10, "covariance_tokens": 0, "stop_token": False}
    config = {"metrics": {"fluency": False, "generation": False}}
    (record,) = Experiment(
        "openai-community/gpt2", "rome", dataset={"path": path}, config=config, **settings
    ).run()
    assert (record["before"]["efficacy"], record["after"]["efficacy"]) == (0, 100)


def test_a_missing_subject_is_guessed(llama, write_rows):
    path = write_rows([{"prompt": "Which condition does metformin treat?", "target_new": "gout"}])
    (record,) = Experiment(llama, "rome", dataset={"path": path}, **TINY["rome"]).run()
    assert record["losses"][-1] < record["losses"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": [1, 2]}, "ROME edits one layer"),
        ({"corpus": SAMPLE.parents[3] / ".python-version"}, "and this backbone's covariance needs 96"),
        ({"corpus": "/no/corpus.txt"}, "editor.corpus=/no/corpus.txt"),
    ],
)
def test_rome_refuses_what_cannot_work(llama, settings, message):
    with pytest.raises(InputError, match=message):
        Experiment(llama, "rome", dataset={"limit": 1}, **settings).run()


@pytest.fixture
def meta(each_map):
    experiment = Experiment(each_map, "mend", **TINY["mend"])
    spec = MendSpec.parse(experiment.shard.shared[0].spec)
    trainer = MetaTrainer(experiment.backbone, spec)
    return trainer, spec, [trainer.episode(case, spec.train, random.Random(0)) for case in spec.train[:2]]


def test_untrained_and_unnormalised_mend_is_one_gradient_step(meta, each_map):
    trainer, spec, episodes = meta
    examples, network, plain = [episode.edit for episode in episodes], trainer.network, PlainModel(each_map)
    stack = network(
        gradient_factors(trainer._forced(examples), network.weights), [len(each.inputs) for each in examples]
    )
    modules = [plain.model.get_submodule(weight.path).requires_grad_() for weight in network.weights]
    for slot, case in enumerate(spec.train[:2]):
        loss = plain_rivals.target_loss(plain, case.request.prompt.text, case.request.target)
        gradients = torch.autograd.grad(loss, [module.weight for module in modules])
        for branch, module, gradient in zip(stack.branches, modules, gradients, strict=True):
            expected = gradient if plain_rivals.matrix(module) is module.weight else gradient.T
            torch.testing.assert_close(
                update(branch, slot) / -spec.settings.lr, expected, atol=1e-4, rtol=1e-3
            )


def test_the_meta_gradient_matches_finite_differences(meta):
    trainer, _, episodes = meta
    trainer.measure_statistics(episodes)
    parameters, generator = list(trainer.network.parameters()), torch.Generator().manual_seed(0)
    for parameter in parameters:  # away from the kink at which the networks start
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)
    trainer.loss(episodes, learn=True)
    length = torch.cat([parameter.grad.flatten() for parameter in parameters]).norm().item()

    def moved(distance):
        for parameter in parameters:
            parameter.data += distance * parameter.grad / length
        return trainer.loss(episodes, learn=False)

    assert (moved(0.002) - moved(-0.004)) / 0.004 == pytest.approx(length, rel=0.05)


def test_mend_never_learns_from_a_probe_that_is_the_edits_own_prompt(meta):
    trainer, spec, _ = meta
    case = spec.train[0]
    repeated = case.probes[0].model_copy(update={"metric": "locality_em"})
    case = case.model_copy(update={"probes": (*case.probes, repeated)})
    episodes = [trainer.episode(case, spec.train, random.Random(seed)) for seed in range(30)]
    assert all(episode.probe.prompt != episode.edit.prompt for episode in episodes)


def test_meta_training_lowers_the_validation_loss(llama):
    # A random model has nothing that would carry over to other cases, so both splits hold the same ones.
    training = {"meta_steps": 40, "meta_batch": 4, "meta_lr": 0.003, "validate_every": 20}
    experiment = Experiment(llama, "mend", dataset={"limit": 1}, train_cases=4, **TINY["mend"] | training)
    spec = MendSpec.parse(experiment.shard.shared[0].spec)
    same = Artefact("mend", spec.model_copy(update={"valid": spec.train}).model_dump())
    (trained,) = meta_train(experiment.backbone, [same], {})
    losses = trained.facts["validation_losses"]
    assert min(losses) < 0.95 * losses[0]


def test_covariances_keep_to_their_budget_and_serve_every_editor_seed_and_format(llama):
    settings = {"layers": [1], "covariance_tokens": 640, "corpus": CORPUS, "dataset": {"limit": 1}}
    experiment = Experiment(llama, "rome", **settings)
    experiment.prepare(experiment.shard.needs)
    key = experiment.shard.shared[1].key
    assert experiment.items[key].facts["tokens"] == 640 + 10  # each row of 64 begins with BOS
    config = {"seed": 1, "prompt_format": "qa"}
    assert Experiment(llama, "memit", config=config, **settings).shard.shared[1].key == key
    for change in ({"layers": [2]}, {"covariance_tokens": 641}, {"corpus": None}):
        assert Experiment(llama, "rome", **settings | change).shard.shared[1].key != key
