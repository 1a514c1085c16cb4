"""The path model and the links by abbreviation and by vector, against plain versions."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from knowsweep.errors import InputError
from knowsweep.graphs.linking.mentions import Mention
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.embedding import unit
from knowsweep.questions.datasets import SAMPLE
from knowsweep.questions.reader import read_questions
from knowsweep_fusion.api import Model
from knowsweep_fusion.graph.concepts import as_item, mentions_of
from knowsweep_fusion.graph.similar import similar_links, with_abbreviations
from knowsweep_fusion.paths.datastore import Datastore, datastore
from knowsweep_fusion.paths.search import PathFinder
from knowsweep_fusion.sentences import embedded
from tests import commands
from tests.inline import run_inline, sweep_of

STORED = Path(__file__).parents[1] / "stored"


def computed(function, spec, *items):
    needs = [Artefact(str(place), {}) for place in range(len(items))]
    trainer = type("Trainer", (), {"backbone": None})
    return function(
        trainer, [Artefact("", spec, tuple(needs))], {a.key: b for a, b in zip(needs, items, strict=True)}
    )[0]


def test_paths_equal_a_walk_over_every_edge():
    drawn = np.random.default_rng(0).integers([25, 3, 25], size=(90, 3), dtype=np.int32)
    edges = np.unique(drawn[drawn[:, 0] != drawn[:, 2]], axis=0)
    steps = [(h, 2 * r + 1, t) for h, r, t in edges.tolist()] + [
        (t, 2 * r + 2, h) for h, r, t in edges.tolist()
    ]
    question = [
        Mention(0, 1, 1),
        Mention(0, 1, 2, True),
        Mention(0, 1, 3, True),
        Mention(0, 1, 3),
        Mention(0, 1, 30),
    ]
    options = [[1, 7], [9], [], [30]]
    found = PathFinder(edges).between(question, [[Mention(0, 1, each) for each in ends] for ends in options])
    for ends, paths in zip(options, found, strict=True):
        walks = [(start, 0, 0, 0, start) for start in (1, 2, 3, 30)]
        walks += [(a, step, 0, 0, b) for a, step, b in steps]
        walks += [(a, one, b, two, d) for a, one, b in steps for c, two, d in steps if b == c and a != d]
        expected = [(*each, each[0] == 2) for each in walks if each[0] in (1, 2, 3, 30) and each[4] in ends]
        assert sorted(map(tuple, paths.tolist())) == sorted(expected)
    assert len(found[0]) >= 10


def test_neighbours_vote_as_in_a_plain_loop_and_never_for_themselves():
    texts = ["gout toe pain", "toe pain at night", "wheeze at night", "thirst and gout", "a cough"]
    counts, answers = [2, 3, 2, 4, 2], [0, 2, 1, 3, 0]
    vectors = unit(np.random.default_rng(0).normal(size=(5 + sum(counts), 4))).astype(np.float32)
    part = Item({}, {"vectors": vectors, "counts": np.array([n for count in counts for n in (1, count)])})
    questions, stored = embedded([part]), computed(datastore, {"texts": texts, "answers": answers}, part)
    seen = Counter(word for text in texts for word in text.split())
    words = unit(
        np.array([[math.log(6 / (1 + n)) * (w in t.split()) for w, n in seen.items()] for t in texts])
    )
    means = np.array([each.sentences[0] for each in questions])
    means = unit(means - means.mean(0))
    for own, votes in enumerate(Datastore(stored).votes(texts, questions, 2, are_stored=True)):
        similar = {
            j: max(0, words[own] @ words[j] + 0.3 * means[own] @ means[j]) ** 3 for j in range(5) if j != own
        }
        near = sorted(similar, key=similar.get)[-2:]
        for option, vote in zip(questions[own].options, votes[:, 0], strict=True):
            expected = sum(
                similar[j] * max(0, option @ other) ** 3 * ((place == answers[j]) - 1 / counts[j])
                for j in near
                for place, other in enumerate(questions[j].options)
            )
            assert vote == pytest.approx(expected / (sum(map(similar.get, near)) or 1), abs=1e-5)


def test_an_abbreviation_takes_the_concept_that_defines_or_spells_it():
    content = ["Pulmonary embolism (PE) after deep vein thrombosis. No DVT or MRI.", "PE"]
    found = [[Mention(0, 18, 1), Mention(20, 22, 9), Mention(30, 50, 2)], [Mention(0, 2, 9)]]
    question, option = with_abbreviations(content, found)
    assert [(content[0][each.start : each.end], each.concept, each.negated) for each in question[1::2]] == [
        ("PE", 1, False),
        ("DVT", 2, True),
    ]
    assert len(question) == 4 and option == [Mention(0, 2, 1)]


def test_only_an_unlinked_option_takes_a_name_and_only_a_near_one():
    names = Item({}, {"vectors": np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])})
    vectors = unit(np.array([[1.0, 0, 0], [0.1, 1, 0], [0.1, 0.1, 1], [1, 0, 0]]))
    links = as_item([[[], [], [], [Mention(0, 1, 3)]]])
    spec = {"questions": [["q", "near", "far", "linked"]], "threshold": 0.6, "name_parts": 1}
    found = computed(
        similar_links, spec, links, names, Item({}, {"vectors": vectors, "counts": np.array([1, 3])})
    )
    assert mentions_of(found) == [[[], [Mention(0, 4, 2)], [], [Mention(0, 1, 3)]]]


def test_the_default_learns_from_the_graph_and_answers_alike_when_saved(bert, tmp_path, monkeypatch):
    settings = [
        f"backbone.path={bert}",
        "wandb.mode=disabled",
        "explain.pictures=1",
        f"out={tmp_path / 'out'}",
    ]
    assert run_inline(sweep_of("fuse", [*settings, "fusion=paths,paths_text_only,paths_rewired,linear"]))
    paths, text_only, rewired, linear = (float(row["accuracy"]) for row in commands.rows(tmp_path / "out"))
    assert min(paths, linear) > 70 and max(text_only, rewired) < 45
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path / "empty"))
    questions = {each.id: each for each in read_questions(SAMPLE / "valid.csv")}
    for trial in range(4):
        model = Model(tmp_path / f"out/trials/{trial}/model.safetensors")
        for record in commands.records(tmp_path / "out", trial)[:3]:
            answer = model.ask(questions[record["case"]].text, questions[record["case"]].options)
            assert answer.probabilities == pytest.approx(record["probabilities"], abs=1e-4)
    answer = model.ask("What helps a man with gout?", ["Insulin", "Allopurinol"])
    assert answer.chosen == 1 and answer.ranked()[0][0] == "gout ←treats- allopurinol"


def test_a_stored_path_model_of_format_2_still_answers():
    model = Model(STORED / "fusion-2.safetensors", path=str(STORED / "bert"))
    stored = json.loads((STORED / "fusion-2.json").read_text())
    found = model.ask(stored["question"], stored["options"]).probabilities
    assert found == pytest.approx(stored["probabilities"], abs=1e-4)


def test_a_graph_without_a_path_is_refused(bert, write, tmp_path):
    graph = write("graph.csv", "head,relation,tail\nzebra,eats,grass\n")
    settings = [f"backbone.path={bert}", "wandb.mode=disabled", "linker=alias", f"out={tmp_path / 'out'}"]
    assert not run_inline(sweep_of("fuse", [*settings, f"graph.path={graph}"]))
    assert "No path of the graph" in commands.rows(tmp_path / "out")[0]["error"]


def test_a_run_that_was_begun_with_the_former_defaults_keeps_them(small, tmp_path):
    common = [
        *(each for each in small if each != "linker=alias"),
        "dataset.train_limit=4",
        f"out={tmp_path / 'out'}",
    ]
    assert run_inline(sweep_of("fuse", [*common, "fusion=cma", "linker=alias"]))
    assert run_inline(sweep_of("fuse", common))
    with pytest.raises(InputError, match="Choose another out"):
        run_inline(sweep_of("fuse", [*common, "linker=embedding"]))
