import numpy as np
import pytest
import torch

from knowsweep.task import Summary
from knowsweep_editing.data.encoding import Encoder, TextSettings
from knowsweep_editing.tracing.spec import TraceSettings, TraceSpec
from knowsweep_editing.tracing.statements import at_statements
from knowsweep_editing.tracing.subjects import guess_subjects
from knowsweep_editing.tracing.tracer import corruptions, trace
from knowsweep_editing.trials.panels import trace_signal
from tests.harness import TINY, Experiment
from tests.reference.plain_editing import PlainModel
from tests.reference.plain_tracing import PlainTracer
from tests.tiny import ARCHITECTURES, MODULE_MAPS, save_tiny_model

pytestmark = pytest.mark.usefixtures("brief")

PROMPTS = [
    ("Which condition does metformin treat?", (21, 30)),
    ("warfarin is", (0, 8)),
    ("It is gout", (6, 10)),
]


def specs(experiment, whole=False, answer=None, prompts=PROMPTS, **method):
    setup, method = experiment.shard.setup, TraceSettings(**method)
    return [
        TraceSpec(setup=setup, method=method, prompt=prompt, span=span, whole=whole, answer=answer)
        for prompt, span in prompts
    ]


@pytest.mark.parametrize(
    ("family", "isolation", "answer"),
    [
        *((family, "window", None) for family in ARCHITECTURES),
        *((family, "sever", "gout") for family in (*MODULE_MAPS, "gemma2")),
    ],
)
def test_exact_maps_equal_one_pass_for_each_site(tiny_folders, family, isolation, answer):
    experiment, plain = Experiment(tiny_folders[family]), PlainModel(tiny_folders[family])
    backbone, method = experiment.backbone, {"isolation": isolation, "window": 3}
    # The plain version takes a pass for each site and sample, so only one family gets them all.
    size = (
        {"noise_samples": 2}
        if family == "llama"
        else {"noise_samples": 1, "prompts": PROMPTS[1:2] if answer else PROMPTS[2:]}
    )
    wholes = specs(experiment, whole=True, answer=answer, **size, **method)
    subjects = trace(backbone, specs(experiment, answer=answer, **size, **method))

    for spec, whole, rows in zip(wholes, trace(backbone, wholes), subjects, strict=True):
        (noised,) = corruptions(backbone, [spec])
        token = plain.tokens(spec.prompt, answer)[1][0] if answer else None
        tracer = PlainTracer(
            plain.model, backbone.architecture, noised.ids, noised.subject, noised.noise, token
        )
        expected = np.stack([tracer.map(part, **method) for part in ("attention", "mlp", "hidden")])
        assert np.ptp(expected) > 0.05 * expected.max()
        np.testing.assert_allclose(whole.arrays["probabilities"], expected, rtol=2e-4)
        np.testing.assert_allclose(rows.arrays["probabilities"], expected[:2, noised.subject], rtol=2e-4)
        assert (
            plain.tokenizer.decode([noised.ids[i] for i in noised.subject]).strip()
            == spec.prompt[slice(*spec.span)]
        )


def test_noise_is_three_deviations_of_the_embeddings(llama):
    experiment = Experiment(llama)
    noised = corruptions(experiment.backbone, specs(experiment))[0]
    assert noised.noise.shape == (10, len(noised.subject), 32)
    assert noised.noise.std().item() == pytest.approx(3 * 0.2, rel=0.1)


def correlations(experiment, **settings):
    exact, fast = (
        trace(experiment.backbone, specs(experiment, tracing=t, **settings)) for t in ("exact", "fast")
    )
    return [
        np.corrcoef(a.sum(0), b.sum(0))[0, 1]
        for one, other in zip(exact, fast, strict=True)
        for a, b in zip(one.arrays["probabilities"], other.arrays["probabilities"], strict=True)
    ]


@pytest.mark.parametrize("settings", [{"window": 4}, {"isolation": "sever"}, {"window": 4, "whole": True}])
def test_fast_profiles_follow_exact_ones(tmp_path, settings):
    experiment = Experiment(save_tiny_model("llama", tmp_path, num_hidden_layers=12, initializer_range=0.1))
    assert np.mean(correlations(experiment, **settings)) > 0.8


@pytest.mark.parametrize("tracing", ["exact", "fast"])
def test_a_flat_profile_gives_full_rank(llama, tracing):
    # Every window of ten layers covers all four.
    (record,) = Experiment(llama, "medlasa", tracing=tracing, steps=1, dataset={"limit": 1}).run()
    assert record["ranks"] == {"attention": [24] * 4, "mlp": [24] * 4}


@pytest.mark.release
def test_fast_profiles_follow_exact_ones_on_a_real_model():
    prompts = [("Insulin is made in the organ called the", (0, 7)), ("The usual drug for gout is", (19, 23))]
    assert np.mean(correlations(Experiment("openai-community/gpt2"), prompts=prompts, window=4)) > 0.85


@pytest.mark.release
def test_subjects_are_guessed_on_a_real_model():
    backbone = Experiment("openai-community/gpt2").backbone
    encoder = Encoder(backbone.tokenizer, TextSettings(instruction="Explain Xylographically:"))
    subjects = {
        "What side effect is caused by Azacitidine?": "Azacitidine",
        "Explain Xylographically: Pheochromocytoma is a cause of high blood pressure": "Pheochromocytoma",
        "Why?": "Why?",
    }
    spans = guess_subjects(backbone, encoder, list(subjects))
    assert {prompt: prompt[slice(*span)] for prompt, span in zip(subjects, spans, strict=True)} == subjects


def test_each_route_to_a_subject_is_reported(llama):
    experiment = Experiment(llama, "medlasa", steps=1, noise_samples=1, profile_cases=1, dataset={"limit": 2})
    metrics = experiment.task.reduce(experiment.run()).metrics
    assert (metrics["subject_given"], metrics["subject_edit"], metrics["subject_guessed"]) == (25, 50, 25)


def test_a_trace_key_covers_its_inputs_and_not_the_training_settings(tiny_folders):
    def key(model="llama", **settings):
        return Experiment(tiny_folders[model], "medlasa", **settings).shard.shared[0].key

    assert key() == key(rank=2, alpha=1, lr=1.0, floor=0.0, backbone={"batch_gb": 1})
    changed = [
        key("qwen2"),
        key(tracing="exact"),
        key(isolation="sever"),
        key(backbone={"dtype": "bf16"}),
        key(config={"seed": 1}),
        key(config={"prompt_format": "qa"}),
    ]
    assert len({key(), *changed}) == 1 + len(changed)


@pytest.mark.release
def test_the_statement_is_traced_where_the_next_token_says_nothing():
    experiment = Experiment("HuggingFaceTB/SmolLM2-135M-Instruct", "none")
    prompts = [("What is the capital of France?", (23, 29))]
    method = {"tracing": "fast", "noise_samples": 2, "window": 2}
    traced = [
        specs(experiment, prompts=prompts, traced=each, **method)[0] for each in ("next_token", "statement")
    ]
    first, stated = (item.facts for item in trace(experiment.backbone, traced))
    assert (first["answer"], stated["answer"]) == ("The", " Paris")
    assert "".join(stated["tokens"]) == "The capital of France is"

    def share(facts):
        effect = 1 - facts["corrupted_probability"] / facts["clean_probability"]
        return trace_signal(
            [{"prompt": prompts[0][0], "traced_token": facts["answer"], "traced_effect": effect}]
        )

    assert share(first).notes and share(stated) == Summary({"traces_with_signal": 100})


def test_a_shuffled_profile_has_the_same_shares_in_other_layers(llama):
    made = [
        Experiment(llama, "medlasa", dataset={"limit": 1}, **TINY["medlasa"], shuffle_profile=each)
        for each in (False, True)
    ]
    traced, shuffled = (each.edits()[0].intervention(each.cases[0].request.prompt).alphas for each in made)
    assert np.array_equal(np.sort(traced), np.sort(shuffled)) and not np.array_equal(traced, shuffled)


@pytest.mark.release
def test_the_fact_is_traced_and_not_the_words_before_it():
    experiment = Experiment("HuggingFaceTB/SmolLM2-360M-Instruct", "none")
    prompts = [("Which condition does alendronate treat?", (21, 32))]
    chosen = corruptions(experiment.backbone, specs(experiment, prompts=prompts))
    with torch.no_grad():
        (stated,) = at_statements(experiment.backbone, chosen)
    assert experiment.backbone.tokenizer.decode(stated.answer) == " osteoporosis"
