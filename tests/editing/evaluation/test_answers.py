"""Generated answers: their rules, stock generation as their reference, the yardsticks and the judge."""

import json

import pytest
import torch

from knowsweep.errors import InputError
from knowsweep_editing.data.cases import Probe, Prompt
from knowsweep_editing.evaluation.answers import answer_scores, grade
from knowsweep_editing.evaluation.metrics import score
from knowsweep_editing.evaluation.scoring import Scorer
from tests.commands import records, rows
from tests.harness import Experiment
from tests.inline import edit_sweep, run_inline
from tests.reference.plain_editing import PlainModel
from tests.servers import completion, scripted

OPTIONS = "Which lacks vitamin A. in it? A. gout  B. diabetes  C. type 2 diabetes  D. asthma"
PASSAGE = " ".join(f"word{number}" for number in range(30))
ROW = {
    "prompt": "What does metformin treat?",
    "subject": "metformin",
    "target_new": ["gout", "podagra"],
    "ground_truth": "type 2 diabetes",
    "rephrase_prompt": "What is metformin for?",
    "locality_prompt": "What does gliclazide treat?",
    "locality_ground_truth": "type 2 diabetes",
    "use_yes_prompt": "Does metformin treat gout?",
    "use_no_prompt": "Does metformin treat asthma?",
    "use_reverse_prompt": "What treats gout?",
    "use_other_relation_prompt": "What class is metformin in?",
}


@pytest.fixture
def edits(tmp_path):
    (tmp_path / "edits.json").write_text(json.dumps([ROW]))
    return tmp_path / "edits.json"


@pytest.mark.parametrize(
    ("metric", "accepted", "answer", "expected"),
    [
        ("efficacy", ["gout"], "Gout. It is painful.", 100),
        ("efficacy", ["gout"], "gout gout gout", 0),
        ("efficacy", ["gout"], "not gout", 0),
        ("efficacy", ["gout"], "", 0),
        ("efficacy", ["St. John's wort"], "St. John's wort. Mostly", 100),
        ("efficacy", ["St. John's wort"], "St. Anthony", 0),
        ("efficacy", ["0.5 mg"], "0.5 mg.", 100),
        ("efficacy", ["hepatitis A"], "hepatitis", 0),
        ("generality", ["gout", "the liver"], "Liver", 100),
        ("generality", [PASSAGE], PASSAGE[: PASSAGE.index(" word10")], 50),
        ("use_yes", ["yes"], "Yes, it does.", 100),
        ("use_no", ["no"], "Nobody knows", 0),
        ("use_no", ["no"], "Yes, no doubt", 0),
        ("use_choice", ["C"], "C. type 2 diabetes", 100),
        ("use_choice", ["C: type 2 diabetes."], "The correct answer is: (C)", 100),
        ("use_choice", ["C"], "It is type 2 diabetes", 100),
        ("use_choice", ["B"], "It is type 2 diabetes", 0),
        ("use_choice", ["A"], "A drug for asthma", 0),
        ("use_choice", ["A"], "gout or asthma", 0),
        ("use_reverse", ["metformin"], "It is treated with Metformin.", 100),
        ("use_multi_hop", ["ear"], "the heart", 0),
        ("use_multi_hop", ["ear"], "", 0),
        ("use_negation", ["gout", "podagra"], "Podagra", 0),
        ("use_negation", ["gout"], "asthma", 100),
        ("use_negation", ["gout"], "", 0),
    ],
)
def test_the_rule_of_each_kind(metric, accepted, answer, expected):
    probe = Probe(metric=metric, prompt=Prompt(text=OPTIONS), continuation=accepted[0])
    assert grade(probe, accepted, answer, False)["score"] == expected


def test_always_yes_earns_chance_and_any_wording_passes():
    def graded(metric, score, rewords=False):
        return {"metric": metric, "score": score, "rewords": rewords}

    answers = [*[graded("use_yes", 100)] * 3, graded("use_no", 0)]
    answers += [graded("use_multi_hop", 0), graded("use_multi_hop", 100, True), graded("use_multi_hop", 0)]
    assert answer_scores(answers) == {"use_yes_no": 50, "use_multi_hop": 50}


def stock_tokens(plain, prompt, count):
    ids = plain.tensor(plain.tokenizer(prompt).input_ids)
    options = {"attention_mask": torch.ones_like(ids), "do_sample": False, "max_new_tokens": count}
    return plain.model.generate(ids, **options)[0, ids.shape[1] :].tolist()


def test_forcing_the_unedited_answer_gives_what_generating_again_would(llama):
    verdicts, plain = [], PlainModel(llama)
    for lr in (2e-5, 1e-2):
        trial = Experiment(
            llama, "ft", dataset={"limit": 3}, config={"metrics": {"fluency": False}}, lr=lr, steps=2
        )
        made, edits = trial.run_keeping_edits()
        for case, edit, record in zip(trial.cases, edits, made, strict=True):
            before = trial.shard.unedited(case, trial.items)
            (in_full,) = Scorer(trial.context, trial.shard.metrics).observe([case], [edit])
            assert score(case, in_full, before) == record["after"]
            verdicts += [value for name, value in record["after"].items() if "generated_locality" in name]
    for branch in edit.stack.branches:
        plain.model.get_submodule(branch.weight.path).weight += branch.b[edit.slot].T
    for probe, tokens in zip(case.probes, in_full.generated, strict=True):
        assert stock_tokens(plain, probe.prompt.text, len(tokens)) == tokens
    assert {0, 100} <= set(verdicts)


def test_the_yardsticks_and_counterfacts_measures_agree_with_stock_transformers(llama, edits):
    metrics = {"fluency": False, "likelihood": True}
    trial, plain = (
        Experiment(llama, "none", dataset={"path": edits}, config={"metrics": metrics}),
        PlainModel(llama),
    )
    (record,) = trial.run()
    for when, preface in [("before", ""), ("prompted", "New fact: What does metformin treat? gout\n")]:
        (answer,) = [each["answer"] for each in record["answers"][when] if each["metric"] == "use_reverse"]
        whole = plain.tokenizer.decode(
            stock_tokens(plain, preface + "What treats gout?", 32), skip_special_tokens=True
        )
        assert answer and whole.strip().startswith(answer)
    assert {"use", "before_use", "prompted_use"} <= set(trial.task.reduce([record]).metrics)
    assert record["before"]["use_other_relation"] == 100

    def loss(prompt, answer):
        asked, target = plain.tokens(prompt, answer)
        return plain.model(
            plain.tensor(asked + target), labels=plain.tensor([-100] * len(asked) + target)
        ).loss

    prompts = (ROW[name] for name in ("prompt", "rephrase_prompt", "locality_prompt"))
    es, ps, neighbour = (bool(loss(each, "gout") < loss(each, "type 2 diabetes")) for each in prompts)
    assert [record["after"][name] for name in ("es", "ps", "ns")] == [
        100 * es,
        100 * ps,
        100 * (not neighbour),
    ]


def test_likelihoods_need_an_old_answer(llama, tmp_path):
    (file := tmp_path / "edits.csv").write_text("prompt,target\nWhat does metformin treat?,gout\n")
    with pytest.raises(InputError, match="needs each edit's old answer"):
        Experiment(llama, "none", dataset={"path": file}, config={"metrics": {"likelihood": True}})


def test_a_judge_marks_open_answers_once_and_under_its_cap(llama, edits, tmp_path):
    def verdict(_, message):
        return completion("Yes." if "What is metformin for?" in message else "no")

    with scripted(verdict) as server:
        settings = [f"backbone.path={llama}", f"dataset.path={edits}", "editor=none", "metrics.fluency=false"]
        settings += [
            "drift.passages=0",
            "drift.question_limit=0",
            "wandb.mode=disabled",
            f"out={tmp_path}/run",
        ]
        settings += ["judge=endpoint", f"judge.url={server.url}", "judge.model=marker"]
        assert not run_inline(edit_sweep([*settings, "judge.limits.dollars=0"]))
        assert not server.bodies and "judge.limits.dollars=0" in rows(tmp_path / "run")[0]["error"]
        assert run_inline(edit_sweep(settings))
        asked = [json.loads(body["messages"][-1]["content"].splitlines()[-1]) for body in server.bodies]
        assert run_inline(edit_sweep([*settings, f"out={tmp_path}/again"]))
        assert len(server.bodies) == len(asked)
    assert {each["question"] for each in asked} == {
        ROW["prompt"],
        ROW["rephrase_prompt"],
        "What treats gout?",
    }
    (row,), (record,) = rows(tmp_path / "run"), records(tmp_path / "run", 0)
    assert (row["generated_efficacy"], row["generated_generality"], row["protocol.judge"]) == (
        "0.0",
        "100.0",
        "marker",
    )
    assert record["before"]["generated_generality"] == 100
