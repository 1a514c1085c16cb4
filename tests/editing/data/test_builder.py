"""`knowsweep build`, checked against the files that it was given."""

import json
import random
import re
import uuid
from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from knowsweep.errors import InputError
from knowsweep_editing.commands.build import build
from knowsweep_editing.data.builder.neighbours import RotatE
from knowsweep_editing.data.builder.settings import RotateSettings
from knowsweep_editing.data.datasets import SAMPLE, DatasetSettings, load_split
from knowsweep_editing.data.reader import read_cases
from tests.inline import sweep_of
from tests.servers import completion, scripted

SPLITS = ("train", "valid", "test")
draw = random.Random(0)
TRIPLES = {
    (f"drug {head}", relation, f"{kind} {draw.randrange(6)}", kind)
    for head in range(90)
    for relation, kinds in (
        ("may_treat", ["ill"] * 3),
        ("may_cause", ["ill", "sign"]),
        ("goes_with", ["drug"]),
    )
    for kind in kinds
}
GRAPH = "\n".join(map(",".join, [("head", "relation", "tail", "tail_kind"), *sorted(TRIPLES)]))


@pytest.fixture(scope="module")
def compose(bert, tmp_path_factory):
    """Hydra takes longer than a small build, so each list of overrides is composed once."""
    (graph := tmp_path_factory.mktemp("graph") / "g.csv").write_text(GRAPH)
    given = [f"backbone.path={bert}", "graph=sample", f"graph.path={graph}", "cases=60", "rotate.epochs=3"]
    return cache(lambda *overrides: sweep_of("build", [*given, "out=out", *overrides])[0].config())


@pytest.fixture
def run(compose, tmp_path):
    def make(*overrides, out="out", **settings):
        build({**compose(*overrides), "out": tmp_path / out, **settings})
        return {split: json.loads((tmp_path / out / f"{split}.json").read_text()) for split in SPLITS}

    return make


def require_clean(built):
    prompts = [
        {text for row in rows for key, text in row.items() if key.endswith("prompt")}
        for rows in built.values()
    ]
    assert sum(map(len, prompts)) == len(set().union(*prompts))
    for rows in built.values():
        assert len({row["prompt"] for row in rows}) == len(rows)
        assert all(
            [text for key, text in row.items() if key.endswith("prompt")].count(row["prompt"]) == 1
            for row in rows
        )


def asked(question):
    relation = "may_treat" if "treat" in question else "may_cause" if "cause" in question else "goes_with"
    return re.search(r"drug \d+", question)[0], relation


def test_counterfactuals(run, tmp_path):
    built, true = run(), {triple[:3] for triple in TRIPLES}
    require_clean(built)
    assert [set(Counter(row["relation"] for row in built[split]).values()) for split in SPLITS] == [
        {12},
        {4},
        {4},
    ]
    for row in (row for rows in built.values() for row in rows):
        subject, relation, target = row["subject"], row["relation"], row["target_new"]
        assert (
            asked(row["prompt"]) == (subject, relation) and (subject, relation, row["ground_truth"]) in true
        )
        assert not {(subject, relation, target), (target, relation, subject)} & true
        assert target.split()[0] == row["ground_truth"].split()[0] and target != subject
        same_answer, same_subject, near, worded = probes = [
            (*asked(row[f"locality_{kind}_prompt"]), row[f"locality_{kind}_ground_truth"])
            for kind in ("target", "mapping", "struc", "tokenSem")
        ]
        assert set(probes) <= true and same_answer[1:] == (relation, row["ground_truth"])
        assert same_subject[0] == subject and near[0] != subject and worded[:2] != (subject, relation)
    assert run(out="again") == built != run(seed=1, out="other")
    assert "No language model" in (tmp_path / "out/README.md").read_text()

    case = load_split(DatasetSettings(name="own", path=tmp_path / "out"), "valid").cases[0]
    metrics = {"efficacy", "generality", "locality_td", "locality_em", "locality_ss", "locality_ts"}
    assert {probe.metric for probe in case.probes} == metrics
    with pytest.raises(InputError, match="already holds something"):
        run()


def test_rotate_finds_a_triple_of_the_same_community():
    random = np.random.default_rng(0)
    heads = random.integers(100, size=900)
    edges = np.unique(
        np.stack([heads, 0 * heads, 100 + heads // 10 * 10 + random.integers(10, size=900)], 1), axis=0
    )
    structure = RotatE(edges, RotateSettings(width=16, epochs=100), 0)
    strangers = [np.flatnonzero((edges[:, ::2] != edge[::2]).all(1)) for edge in edges[::10]]
    found = [structure.nearest(10 * place, each) for place, each in enumerate(strangers)]
    assert np.mean(edges[found, 0] // 10 == edges[::10, 0] // 10) > 0.9


def test_a_models_wording_is_used_only_where_it_is_fit_and_is_marked(run, tmp_path):
    def answer(_, text):
        if text.endswith("Check:"):
            return completion("No idea.")
        subject, relation = re.findall("Subject: (.*)\nRelation: (.*)", text)[-1]
        good = f" Pray, what {relation} for {subject}?\nRephrase: So {subject} {relation} what?"
        faults = [
            good,
            good.replace(subject, "it"),
            good.replace("So", " ".join(f"ill {n} sign {n} drug {n}" for n in range(6))),
        ]
        return completion(faults[int(subject.split()[1]) % 3])

    with scripted(answer) as server:
        teacher = [
            f"teacher.url={server.url}",
            f"teacher.model=m{uuid.uuid4().hex}",
            "teacher.limits.requests_per_minute=1e6",
        ]
        built = run("teacher=endpoint", *teacher, "cases=15")
    require_clean(built)
    rows = [row for rows in built.values() for row in rows]
    assert {("Pray" in row["prompt"], int(row["subject"].split()[1]) % 3 == 0) for row in rows} == {
        (True, True),
        (False, False),
    }
    for row in rows:
        assert {
            key for key, text in row.items() if key[:4] != "use_" and text.startswith(("Pray", "So "))
        } == set(row["llm_written"].split())
    assert "**LLM-written:**" in (tmp_path / "out/README.md").read_text()


def test_a_second_hop_accepts_all_that_the_new_answer_leads_to(run):
    rows = [row for rows in run().values() for row in rows if "use_multi_hop_prompt" in row]
    assert rows
    for row in rows:
        relation = asked("drug 0 " + row["use_multi_hop_prompt"].partition("Call the answer X.")[2])[1]
        tails = {tail for head, own, tail, _ in TRIPLES if (head, own) == (row["target_new"], relation)}
        assert set(row["use_multi_hop_answer"]) == tails - {row["subject"]}


def test_use_probes_are_added_to_edits_that_stay_whole(compose, tmp_path):
    def answer(_, message):
        subject, target = re.findall(r"Subject: (.*)\nAnswer: (.*)", message)[-1]
        leak = f"Reverse: Is {target} helped by {subject}?"
        return completion(f"Does {subject} go with {target}?\n{leak}\nNegated: What is {subject} not for?")

    with scripted(answer) as server:
        teacher = ["teacher=endpoint", f"teacher.url={server.url}", f"teacher.model=m{uuid.uuid4().hex}"]
        config = compose(*teacher, "teacher.limits.requests_per_minute=1e6")
        build(config | {"kind": "use", "edits": "sample", "out": tmp_path / "out"})
    cases = read_cases(tmp_path / "out/valid.json")
    assert [case.probes for case in cases] == [case.probes for case in read_cases(SAMPLE / "valid.json")]
    for case, row in zip(cases, json.loads((tmp_path / "out/valid.json").read_text()), strict=True):
        use, own = {probe.metric: probe for probe in case.use}, case.probes[0]
        assert use["use_yes"].prompt.text.startswith(f"Does {own.prompt.subject} go with {own.continuation}?")
        assert use["use_no"].prompt.text == use["use_yes"].prompt.text.replace(own.continuation, own.rival)
        assert f"{use['use_choice'].continuation}. {own.continuation}\n" in use["use_choice"].prompt.text
        assert own.prompt.subject == use["use_reverse"].continuation not in use["use_reverse"].prompt.text
        assert row["llm_written"] == "use_yes_prompt use_no_prompt use_negation_prompt"
        assert row["template_written"] == "use_choice_prompt use_reverse_prompt"


def test_own_templates_and_a_graph_that_is_too_small(run, compose, write):
    own = write("t.yaml", "Goes_With: ['Beside {}?', 'And with {}?']")
    assert any(row["prompt"] == f"Beside {row['subject']}?" for row in run(templates=own, cases=5)["train"])
    with pytest.raises(InputError, match="for the subject"):
        run(templates=write("t.yaml", "goes_with: [a, b]"), out="bad")
    with pytest.raises(InputError, match="too small"):
        run(graph=compose()["graph"] | {"relations": ["may_treat"]}, out="small")


def test_explanations(run, write_rows, teacher, bert):
    rows = [
        {
            "question": f"What is {n % 70} {'x' * (n % 70 % 7)}?",
            "opa": "no",
            "opb": f"thing {n % 70}" if n % 9 else "All of these",
            "cop": 2,
        }
        | {
            "exp": f"It is {n % 70} " + "really " * (n % 5) * 4,
            "subject_name": "Law",
            "topic_name": f"topic {n % 70 % 3}",
        }
        for n in range(100)
    ]
    settings = [
        f"dataset.path={write_rows(rows)}",
        "teacher=local",
        f"teacher.path={teacher}",
        "teacher.max_tokens=4",
    ]
    built = run("kind=explanation", "cases=500", *settings)
    require_clean(built)
    model, tokenizer = AutoModel.from_pretrained(bert), AutoTokenizer.from_pretrained(bert)
    for cases in built.values():
        facts = [row["prompt"].partition("\n ")[2] for row in cases]
        vectors = torch.stack(
            [
                model(**tokenizer(fact, return_tensors="pt")).last_hidden_state[0, 1:-1].mean(0)
                for fact in facts
            ]
        )
        for row, fact, vector in zip(cases, facts, vectors, strict=True):
            number, mate = (
                int(re.search(r"\d+", row[key])[0]) for key in ("prompt", "locality_topic_prompt")
            )
            assert fact.endswith(f"thing {number}") and row["target_new"].startswith(
                f"It is {number} really really"
            )
            assert mate % 3 == number % 3 and row["llm_written"] == ""
            if (near := row["locality_tokenSem_prompt"].partition("\n ")[2]) in facts:
                assert near == facts[torch.cosine_similarity(vectors, vector[None]).topk(2).indices[1]]
