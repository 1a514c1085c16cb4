"""`knowsweep distill` through the engine."""

import json
import math
import re
import shutil
import uuid
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.llm.chat import SharedPrompt
from knowsweep.presets import presets
from knowsweep.questions.datasets import SAMPLE
from knowsweep.questions.reader import read_questions
from knowsweep.settings import preset
from knowsweep_distill.api import Student
from knowsweep_distill.students.storage import StudentManifest
from knowsweep_distill.task import DistillTask
from tests import commands
from tests.inline import ask, sweep_of
from tests.servers import completion, scripted

STORED = Path(__file__).parents[1] / "stored"
VALID = {each.id: each for each in read_questions(SAMPLE / "valid.csv")}
REPLY = "All.\n(a): One. Tie.\n(b): Two.\n(c): Three.\n(d): Four.\nTherefore, the answer is (a)."


def remote(server):
    return [
        "teacher=endpoint",
        f"teacher.url={server.url}",
        f"teacher.model=m{uuid.uuid4().hex}",
        "teacher.limits.requests_per_minute=1e6",
    ]


def test_a_local_teacher_and_a_saved_student(distill, local, teacher, tmp_path, monkeypatch, capsys):
    out = distill(*local, "keywords=graph")
    (row,), records = commands.rows(out), commands.records(out, 0)
    logged = [
        json.loads(line)["query"]
        for line in (out / "trials/0/payloads/scored.jsonl").read_text().splitlines()
    ]
    keywords = [re.match("Question Keywords: (.*)", query)[1].replace(",", "") for query in logged]
    total = sum(len(each.text.split()) for each in VALID.values())
    assert float(row["privacy_budget"]) == pytest.approx(100 * len(" ".join(keywords).split()) / total)
    assert 0 < int(row["missing_context"]) < 12

    model, tokenizer = AutoModelForCausalLM.from_pretrained(teacher), AutoTokenizer.from_pretrained(teacher)
    inputs = [tokenizer(text, return_tensors="pt")["input_ids"] for text in keywords[:2]]
    bits = sum(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in inputs) / math.log(2)
    assert float(row["keywords_bits_per_character"]) == pytest.approx(
        bits / len("".join(keywords[:2])), rel=1e-4
    )

    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path / "empty"))
    answers = Student(out / "trials/0/model.safetensors").ask_all(
        [VALID[record["case"]] for record in records]
    )
    assert [each.sent for each in answers] == logged
    for answer, record in zip(answers, records, strict=True):
        assert answer.probabilities == pytest.approx(record["probabilities"], abs=1e-4)
    ask(f"model={out}/trials/0/model.safetensors", "question='Is it gout?'", "options=[yes,no]")
    assert "Question Keywords: gout\n" in capsys.readouterr().out


def test_a_student_asks_for_structured_replies_also_once_saved(distill):
    fields = {"context": "It hurts.", "answer": "(b)."} | {
        f"candidate_{each}": f"About {each}." for each in "abcd"
    }
    with scripted(lambda *_: completion(json.dumps(fields))) as server:
        out = distill(*remote(server))
        answer = Student(out / "trials/0/model.safetensors", server.url).ask("Is it gout?", ["yes", "no"])
    assert float(commands.rows(out)[0]["well_formed"]) == 100
    assert (answer.context.specific, answer.context.decision) == (("About a.", "About b."), {1})
    schema = server.bodies[-1]["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["context", "candidate_a", "candidate_b", "answer"]


def test_a_stored_student_of_format_1_still_answers():
    student = Student(STORED / "student-1.safetensors", path=str(STORED / "bert"))
    stored = json.loads((STORED / "student-1.json").read_text())
    answer = student.ask(stored["question"], stored["options"], stored["context"])
    assert answer.probabilities == pytest.approx(stored["probabilities"], abs=1e-4)


def test_what_reaches_an_endpoint_is_what_the_dry_run_showed_and_nothing_else(distill, write_rows, capsys):
    secret = "The zebra keeper, Mrs Hale, was seen on 03/14/2019 with the gout of {}. Which is it?"
    rows = [
        {
            "question": secret.format(f"{n} hours"),
            "options": ["Ring 555-010-4477", "b", "c", "d"],
            "answer": "A",
        }
        for n in range(2, 14)
    ]
    with scripted(lambda *_: completion(REPLY)) as server:
        settings = [*remote(server), f"dataset.path={write_rows(rows)}", "screen.enabled=true"]
        dry = distill(*settings, "dry_run=true", "dataset.split=test", out="dry")
        assert not server.bodies and "gout" in capsys.readouterr().out
        out = distill(*settings, "dataset.split=test", "wandb.mode=offline", "wandb.cases=true")
        prompt = SharedPrompt.model_validate_json((dry / "trials/0/payloads/briefing.json").read_text())
        shown = {str(prompt.messages(record["query"])) for record in commands.records(dry, 0)}
        assert shown == {str(body["messages"]) for body in server.bodies} and len(server.bodies) == len(shown)
        assert int(commands.rows(dry)[0]["prompt_tokens"]) > 12 * 100
        assert not re.search("zebra|Hale|2019|4477", str(server.bodies) + (out / "sent.jsonl").read_text())
        everything = [file.read_text(errors="ignore") for file in out.rglob("*") if file.is_file()]
        assert not any("was seen" in each for each in [*everything, *capsys.readouterr()])
        assert "probabilities" in str(everything) and "zebra" not in str(commands.wandb_logs(out))
        assert commands.rows(out)[0]["teacher_accuracy"] == "100.0"

        file = out / "trials/0/model.safetensors"
        with pytest.raises(InputError, match=r"teacher\.url"):
            Student(file)
        assert (
            Student(file, server.url).ask("Has Mr Bone a new rash?", list("abcd")).context.overall == "All."
        )
        assert "bone" not in str(server.bodies[-1]).lower() and "new rash" in str(server.bodies[-1])


def test_a_users_demonstrations_pass_the_gate_and_an_empty_question_is_not_asked(distill, write, write_rows):
    example = {
        "question": "Hope has gout. Why?",
        "options": ["Ask Wilson", "Aspirin"],
        "overall": "Mrs Rash has gout.",
        "specific": ["Seen at NYU.", "It inhibits platelets."],
        "answer": "(b), says Priya",
    }
    own = write("own.json", json.dumps({"author": "", "role": "You help Tanaka.", "examples": [example]}))
    rows = [
        {"question": text, "options": ["x", "y"], "answer": "a"} for text in ("Is it gout?", "最可能的诊断是")
    ]
    with scripted(lambda *_: completion(REPLY)) as server:
        few = ["dataset.train_limit=1", "dataset.valid_limit=1", "dataset.split=test", "screen.enabled=true"]
        out = distill(
            *remote(server), *few, f"demonstrations={own}", f"dataset.files.test={write_rows(rows)}"
        )
    assert len(server.bodies) == 3 and commands.rows(out)[0]["missing_context"] == "1"
    system, asked = (message["content"] for message in server.bodies[0]["messages"])
    shown = system + asked.rpartition("Question Keywords:")[0]
    assert not re.search("hope|wilson|mrs|rash|nyu|priya|tanaka", shown, re.IGNORECASE)
    assert "(b): It inhibits platelets.\nTherefore, the answer is (b)." in shown


def test_the_prompt_of_a_student_from_before_the_vocabulary_passes_the_gate(tmp_path):
    saved = Item.read(STORED / "student-1.safetensors", StudentManifest.label)
    example = (
        "Question Keywords: {}\nCandidate Answers: (a) Naproxen (b) {}\nContext: {} has gout.\n"
        "(a): Vancomycin is an antibiotic. No relationship can be found.\n(b): No.\n"
        "Therefore, the answer is (a).\n\n"
    )
    opening = "Each item.\n\n" + example.format("Tanaka, arthritis", "Hope", "Tanaka")
    with scripted(lambda *_: completion(REPLY)) as server:
        teacher = preset("teacher", "endpoint") | {"url": server.url, "model": uuid.uuid4().hex}
        facts = saved.facts | {
            "teacher": teacher,
            "briefing": {
                "system": "Help.",
                "opening": opening,
                "max_tokens": 9,
                "stop": "Question Keywords:",
            },
            "keywords": {"extractor": "phrases", "send": "keywords", "share": 1.0, "seed": 0},
        }
        (file := tmp_path / "old.safetensors").write_bytes(
            Item(facts, saved.arrays).to_bytes(StudentManifest.label)
        )
        student = Student(file, server.url, path=str(STORED / "bert"))
        answer = student.ask("Has Wilson a wheeze?", ["Salbutamol", "Metformin"])
        with pytest.raises(InputError, match="next to nothing"):
            student.ask("最可能的诊断是", ["肺炎", "哮喘"])
    (body,) = server.bodies
    assert answer.context.overall == "All." and "Keywords: wheeze\n" in answer.sent
    assert body["messages"][-1]["content"].partition("\n\n")[2] == (
        example.format("arthritis", "[withheld]", "[withheld]") + answer.sent
    )


def test_the_cap_stops_a_trial_and_a_higher_one_resumes_it(distill):
    with scripted(lambda number, _: completion(REPLY, "stop" if number % 2 else "length")) as server:
        settings = [*remote(server), "dataset.train_limit=1", "teacher.limits.concurrency=1"]
        out = distill(*settings, "teacher.limits.dollars=0.045", succeeds=False)
        assert "teacher.limits.dollars" in commands.rows(out)[0]["error"] and 0 < len(server.bodies) < 13
        (row,) = commands.rows(distill(*settings))
    assert len(server.bodies) == 13 and row["missing_context"] == "6"


@pytest.fixture
def imported(write_rows):
    questions = [each for name in ("train", "valid") for each in read_questions(SAMPLE / f"{name}.csv")]
    return [
        "teacher=imported",
        f"teacher.path={write_rows([{'id': each.id, 'context': REPLY} for each in questions])}",
    ]


@pytest.mark.parametrize(
    ("setting", "overall", "first"),
    [
        ("student=ftc", "All.", "One. Tie."),
        ("student=sft", "", ""),
        ("student.relations=false", "All.", "One."),
        ("student.context=overall", "All.", ""),
        ("student.context=specific", "", "One. Tie."),
    ],
)
def test_what_a_student_reads(setting, overall, first, trial, imported):
    student_contexts = trial(*imported, setting).epoch.train.student_contexts({}, training=True)
    assert {(each.overall, each.specific[0], each.decision) for each in student_contexts} == {
        (overall, first, None)
    }


def test_ftcr_blanks_a_wrong_teacher_in_training_only(trial, imported):
    made = trial(*imported, "student=ftcr", "dataset.train_limit=40")
    right = [each.answer == 0 for each in made.epoch.train.questions]
    assert [bool(each.overall) for each in made.epoch.train.student_contexts({}, training=True)] == right
    assert made.run()[1:] and len(set(right)) == 2
    assert all(each.overall for each in made.exam.data.student_contexts({}))
    assert made.plan.protocol["contexts"] == "imported, not privacy-preserving"


def test_a_student_learns_from_context(distill, write_rows):
    """The questions say nothing, and each option's context says whether it is right."""
    rows = [
        {"id": str(n), "question": f"{n}?", "options": ["x", "x", "x"], "answer": "abc"[n % 3]}
        for n in range(150)
    ]
    notes = [
        {
            "id": row["id"],
            "context": " ".join(f"({each}): {'yes' if each == row['answer'] else 'no'}" for each in "abc"),
        }
        for row in rows
    ]
    settings = [
        f"dataset.path={write_rows(rows)}",
        "teacher=imported",
        f"teacher.path={write_rows(notes, 'notes.json')}",
    ]
    out = distill(
        *settings, "student=sft,ftc", "dataset.train_limit=90", "training.epochs=2", "dataset.split=test"
    )
    sft, ftc = (float(row["accuracy"]) for row in commands.rows(out))
    assert sft < 60 and ftc == 100


SIZES = {
    "comparison": 3,
    "few_shot": 12,
    "transfer": 6,
    "context": 4,
    "representation": 3,
    "share": 4,
    "general": 4,
}


@pytest.fixture
def data(tmp_path):
    for name in ("medqa", "headqa", "medmcqa", "commonsenseqa", "openbookqa"):
        shutil.copytree(SAMPLE, tmp_path / name)
    for ours, theirs in (("train", "dev"), ("valid", "val"), ("test", "test")):
        (tmp_path / "mmlu" / theirs).mkdir(parents=True)
        shutil.copy(SAMPLE / f"{ours}.csv", tmp_path / f"mmlu/{theirs}/professional_medicine_{theirs}.csv")
    return f"data={tmp_path}"


@pytest.mark.release
@pytest.mark.parametrize("name", [name for name in presets("experiment") if name.startswith("distill_")])
def test_every_point_of_an_experiment_plans_and_differs(name, small, local, data):
    task, unlimited = DistillTask(), [each for each in small if "train_limit" not in each]
    # One seed stands for an experiment's three, except where the seed also picks the questions.
    seeds = "seed=0,1" if "few_shot" in name else "seed=0"
    points = sweep_of("distill", [f"experiment={name}", *unlimited, *local, data, seeds])
    plans = [task.plan(point.config()) for point in points]
    distinct = {str((plan.settings, plan.protocol)) for plan in plans}
    assert len(distinct) == len(plans) == SIZES[name.removeprefix("distill_")]
    if "few_shot" in name:
        assert {plan.settings["dataset"]["train_seed"] for plan in plans} == {0, 1}


def test_a_transfer_set_never_holds_training_questions(trial):
    same = ["+dataset@transfer.same=questions", f"transfer.same.path={SAMPLE}/train.csv"]
    made = trial("student=sft", f"dataset.path={SAMPLE}/train.csv", "dataset.train_limit=40", *same)
    assert not {*made.epoch.train.questions} & {*made.plan.shards[-1].data.questions}


def test_an_experiment_has_a_dry_run(distill, local):
    out = distill("experiment=distill_comparison", "seed=0", "dry_run=true", *local)
    assert [row["requests"] for row in commands.rows(out)] == ["", "28", "28"]


def test_transfer_and_the_privacy_curve(distill, local, data):
    (row,) = commands.rows(distill("experiment=distill_transfer", "dataset=medmcqa", "student=sft", data))
    assert row["accuracy_medmcqa"] == row["accuracy"] and row["accuracy_mmlu"] == row["accuracy_medqa"] != ""
    out = distill(
        "experiment=distill_share",
        "keywords.share=0.25,1.0",
        "dataset.limit=3",
        "dataset.valid_limit=2",
        *local,
        out="share",
    )
    low, high = (float(each["privacy_budget"]) for each in commands.rows(out))
    assert low < high and (out / "figure.png").exists()
    assert "The privacy curve" in (out / "report.html").read_text()
