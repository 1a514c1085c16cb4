"""The model, its inputs and its explanations, against plain versions."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.models.embedding import mean_states
from knowsweep.models.tokens import Tokens
from knowsweep.questions.questions import Question
from knowsweep.questions.training import best_weights
from knowsweep.task import CHECKPOINT
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.graph.concepts import NEGATED, NEIGHBOUR, OPTION, QUESTION
from knowsweep_fusion.graph.training import restored
from knowsweep_fusion.model.inputs import examples_of, text_rows
from knowsweep_fusion.model.network import FusionModel
from tests.reference.plain_fusion import plain_read, plain_sage

ASKED = {
    "question": "A man with wheeze, thirst and chest tightness but no pallor. Which drug?",
    "options": ["Salbutamol", "Water", "Metformin"],
    "answer": "A",
}


@pytest.fixture
def asked(trial, write_rows):
    """A trained model, with that one question to evaluate."""

    def make(*changes, rows=(ASKED,)):
        made = trial("dataset.split=test", f"dataset.files.test={write_rows(list(rows))}", *changes)
        made.train()
        made.data, made.found = made.exam.data, made.items(made.exam)
        made.model = FusionModel(made.loaded.backbone, made.data.model).eval()
        made.model.restore(best_weights(made.carried[CHECKPOINT]))
        made.examples = examples_of(made.loaded.backbone, made.data, made.found)
        return made

    return make


def concepts_of(made, row):
    names = Graph.from_item(made.found[made.data.kg.graph.key]).names
    arrays = made.found[made.data.concepts.key].arrays
    return [
        (names[each], role)
        for each, role in zip(arrays["concepts"][row], arrays["roles"][row], strict=True)
        if role
    ]


def plain_inputs(made):
    """For each option: all token states of a stock pass, and its concepts' vectors."""
    _, concepts, visible = made.model.gather(made.examples[:1])
    for row, option in enumerate(ASKED["options"]):
        inputs = made.loaded.backbone.tokenizer(ASKED["question"], option, return_tensors="pt")
        yield made.loaded.backbone.frozen(**inputs).last_hidden_state[0], concepts[row][visible[row]][1:]


def test_one_cached_vector_equals_the_whole_block_on_all_tokens(asked):
    made = asked("fusion.layers=2")
    plain = torch.cat([plain_read(made.model, *each)[0] for each in plain_inputs(made)])
    torch.testing.assert_close(made.model.scores(made.examples)[0], plain, atol=1e-4, rtol=0)


def test_reordering_options_only_reorders_scores_whatever_the_batch(asked):
    other = {"question": "Nothing known", "options": list("vwxyz"), "answer": "A"}
    made = asked("fusion.neighbours=5", rows=[ASKED, other, ASKED | {"options": ASKED["options"][::-1]}])
    found = {
        each.options[0]: chances
        for each, chances in zip(made.data.questions, made.model.probabilities(made.examples), strict=True)
    }
    np.testing.assert_allclose(found["Salbutamol"], found["Metformin"][::-1], atol=1e-5)
    assert len(found["v"]) == 5 and found["Salbutamol"].std() > 1e-3


def test_concepts_their_roles_and_the_cap(asked):
    linked = [("wheeze", QUESTION), ("thirst", QUESTION), ("chest tightness", QUESTION), ("pallor", NEGATED)]
    made = asked("fusion.neighbours=5")
    assert concepts_of(made, 1) == [*linked, ("asthma", NEIGHBOUR)]
    assert concepts_of(made, 2) == [
        ("metformin", OPTION),
        *linked,
        ("type 2 diabetes", NEIGHBOUR),
        ("asthma", NEIGHBOUR),
    ]
    assert concepts_of(asked("fusion.neighbours=5", "fusion.max_concepts=2"), 0) == [
        ("salbutamol", OPTION),
        linked[0],
    ]
    assert concepts_of(asked("fusion=options_only"), 0) == [("salbutamol", OPTION)]


def test_a_subgraph_uses_only_its_own_edges(asked):
    made = asked("fusion=joint", rows=[ASKED | {"question": "Asthma with wheeze and thirst"}])
    names = [name for name, _ in concepts_of(made, 0)]
    assert names == ["salbutamol", "metformin", "asthma", "wheeze", "thirst"]
    dense = torch.zeros(5, 5)
    dense[2, [0, 3]] = dense[[0, 3], 2] = 1
    tokens = [
        made.loaded.backbone.frozen(
            **made.loaded.backbone.tokenizer(name, return_tensors="pt")
        ).last_hidden_state[0]
        for name in names
    ]
    features = torch.stack([each[1:-1].mean(0) for each in tokens])
    np.testing.assert_allclose(mean_states(made.loaded.backbone, names, 64), features, atol=1e-5)
    expected = plain_sage(restored(made.found[made.data.kg.encoder.key]), features, dense)
    np.testing.assert_allclose(
        made.found[made.data.concepts.key].arrays["table"], expected.detach(), atol=1e-4
    )


def test_a_long_question_loses_its_beginning_and_never_the_option(trial):
    backbone = trial().loaded.backbone
    question = Question("q", "filler " * 300 + "the end </s>", ("first", "second option"))
    rows = text_rows(Tokens(backbone, 40), [question], "per_option", True)
    assert [len(row.ids) for row in rows] == [40, 40] and rows[1].ids.count(1) == 2
    assert backbone.tokenizer.decode(rows[1].ids).endswith("the end </s></s>second option</s>")
    with pytest.raises(InputError, match="options of question q"):
        text_rows(Tokens(backbone, 40), [replace(question, options=("x y " * 40, "z"))], "per_option", True)


def test_only_the_top_layers_are_unfrozen(asked):
    made = asked("fusion.unfreeze=1")
    trained = {
        name.removeprefix("backbone.") for name in made.model.trained() if name.startswith("backbone.")
    }
    assert trained and all(name.startswith("encoder.layer.1.") for name in trained)
    name = "encoder.layer.1.output.dense.weight"
    assert not torch.equal(
        made.model.backbone.get_parameter(name), made.loaded.backbone.frozen.get_parameter(name)
    )


def test_faithfulness_equals_really_deleting_concepts(asked):
    made = asked()
    inputs = list(plain_inputs(made))
    outputs = [plain_read(made.model, *each) for each in inputs]
    scores = torch.cat([score for score, _ in outputs]).detach()
    chosen = int(scores.argmax())
    tokens, concepts = inputs[chosen]

    def chance(kept):
        changed = scores.clone()
        changed[chosen] = plain_read(made.model, tokens, concepts[list(kept)])[0].detach()
        return 100 * float(changed.softmax(0)[chosen])

    order = outputs[chosen][1][1:].argsort(descending=True).tolist()
    sizes, whole = [math.ceil(len(order) * share) for share in (0.01, 0.05, 0.1, 0.2, 0.5)], chance(order)
    bare = torch.cat([plain_read(made.model, each, concepts[:0])[0] for each, _ in inputs]).softmax(0)
    drops = [whole - chance(set(order) - {each}) for each in order]
    by_drop = [order[place] for place in np.argsort(drops)[::-1]]
    signs = [np.sign(first - second) for place, first in enumerate(drops) for second in drops[place + 1 :]]
    expected = {
        "comprehensiveness_attention": np.mean([whole - chance(order[size:]) for size in sizes]),
        "sufficiency_attention": np.mean([whole - chance(order[:size]) for size in sizes]),
        "comprehensiveness_leave_one_out": np.mean([whole - chance(by_drop[size:]) for size in sizes]),
        "leave_one_out_agreement": np.mean(signs),
        "graph_reliance": whole - 100 * bare[chosen].item(),
        "null_attention": 100 * outputs[chosen][1][0].item(),
    }
    measures = Deletions(made.model, made.examples[0]).measures(np.random.default_rng(0))
    assert {name: measures[name] for name in expected} == pytest.approx(expected, abs=2e-3)
    assert abs(expected["comprehensiveness_attention"]) > 0.02


def test_pickled_weights_are_read_only_when_asked_for(trial, bert, tmp_path):
    shutil.copytree(bert, tmp_path / "old", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(weights := load_file(bert / "model.safetensors"), tmp_path / "old/pytorch_model.bin")
    with pytest.raises(InputError, match=r"backbone\.weights=bin"):
        trial(f"backbone.path={tmp_path}/old")
    loaded = trial(f"backbone.path={tmp_path}/old", "backbone.weights=bin").loaded.backbone.frozen
    torch.testing.assert_close(loaded.pooler.dense.weight, weights["pooler.dense.weight"])


def test_a_graph_that_no_question_mentions_is_refused(trial, write):
    path = write("g.csv", "head,relation,tail\nzebra,eats,grass\n")
    with pytest.raises(InputError, match="No training question mentions"):
        trial(f"graph.path={path}", "fusion=names").train()
