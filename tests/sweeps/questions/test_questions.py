"""Multiple-choice files in their published layouts and as people save them, and their splits."""

import csv
import io
import json
import random

import openpyxl
import pytest
from pyarrow import Table
from pyarrow.parquet import write_table

from knowsweep.errors import InputError
from knowsweep.questions.datasets import SAMPLE, QuestionLoader, QuestionSettings
from knowsweep.questions.metrics import accuracy
from knowsweep.questions.reader import read_questions

TEXT, OPTIONS = "Which, if any, is “naïve”?", ["None", "007", "NA", "β-blocker"]
LETTERED = dict(zip("ABCD", OPTIONS, strict=True))
COLUMNS = dict(zip(["opa", "opb", "opc", "opd"], OPTIONS, strict=True))
CHOICES = [{"label": label, "text": text} for label, text in LETTERED.items()]
HEAD = {"qid": "1", "qtext": TEXT, "ra": "4", "image": ""}
HEAD["answers"] = [{"aid": place + 1, "atext": text} for place, text in enumerate(OPTIONS)]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read(path, style=None):
    return [(each.text, list(each.options), each.answer) for each in read_questions(path, style)]


@pytest.mark.parametrize(
    "row",
    [
        {"question": TEXT, "options": LETTERED | {"D": "β-blocker\n"}, "answer": "other", "answer_idx": "D"},
        {"question": TEXT, **COLUMNS, "cop": 4, "exp": None, "choice_type": "single"},
        {"exams": {"2015": {"name": "2015", "data": [HEAD]}}, "version": "1.0"},
        {"question": {"stem": TEXT, "choices": CHOICES}, "answerKey": "D"},
        {"question_stem": TEXT, "choices": {"text": OPTIONS, "label": list("ABCD")}, "answerKey": "D"},
        {"question": TEXT, "options": OPTIONS, "answer": "β-Blocker"},
        {"question": TEXT, "options": OPTIONS, "answer": "D. β-blocker", "label": "cardiology"},
        {"question": TEXT, "options": OPTIONS, "answer": "D", "answer_index": 3},
        {
            "question": TEXT,
            "options": [{"letter": k, "content": v} for k, v in LETTERED.items()],
            "label": ["D"],
        },
        {"question": TEXT, "options": [{"key": k, "value": v} for k, v in LETTERED.items()], "answer": "D"},
        {"question": TEXT, "options": [{"text": each, "correct": "β" in each} for each in OPTIONS]},
        {"sent1": TEXT, "sent2": "", **{f"ending{n}": each for n, each in enumerate(OPTIONS)}, "label": 3},
        {
            "data": {
                "Question": TEXT,
                "Options": LETTERED,
                "Correct Answer": OPTIONS[3],
                "Correct Option": "D",
            },
            "id": 1,
        },
        {"question": TEXT, "options": dict(zip("ACDE", OPTIONS, strict=True)), "answer": "E"},
    ],
)
def test_json_layouts(row, write):
    assert read(write("dev.json", json.dumps(row) + "\n")) == [(TEXT, OPTIONS, 3)]


@pytest.mark.parametrize(
    "header", [[], [["A title"], [], [" Question", "Option A", "option_b", "C", "d", "ANSWER"]]]
)
@pytest.mark.parametrize("separator", ",;\t")
def test_tables_with_a_header_and_mmlu_without(header, separator, write):
    text = table([*header, [TEXT, *OPTIONS, "b"], [""] * 6, [TEXT, *OPTIONS, "(D)"]], delimiter=separator)
    assert read(write("q.csv", text, "utf-8-sig")) == [(TEXT, OPTIONS, 1), (TEXT, OPTIONS, 3)]


def test_a_workbook_with_fewer_options_in_one_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["question", *"abcd", "answer"], [TEXT, *OPTIONS, "None"], [TEXT, "x", "y", None, None, "y"]):
        book.active.append(row)
    book.save(tmp_path / "q.xlsx")
    assert read(tmp_path / "q.xlsx") == [(TEXT, OPTIONS, 0), (TEXT, ["x", "y"], 1)]


@pytest.mark.parametrize("between", ["\r", " "])
def test_objects_that_share_a_line_are_all_kept(between, write):
    rows = [json.dumps({"question": text, "options": OPTIONS}) for text in "xyz"]
    assert [text for text, _, _ in read(write("q.jsonl", between.join(rows)))] == ["x", "y", "z"]


def test_any_text_survives_a_table(write):
    draw = random.Random(0)

    def text():
        return "x" + "".join(draw.choices("ab ,;\t\n\"'|=é中0", k=draw.randrange(12))) + "y"

    questions = [(text(), [text() for _ in range(3)], draw.randrange(3)) for _ in range(200)]
    rows = [["question", *"ABC", "answer"]] + [[stem, *options, "ABC"[at]] for stem, options, at in questions]
    assert read(write("q.csv", table(rows, delimiter=";"))) == questions


@pytest.mark.parametrize(
    ("options", "answers", "style", "expected"),
    [
        (OPTIONS, [0, 2], None, [0, 2]),
        (OPTIONS, [4, 2], None, [3, 1]),
        (OPTIONS, [1, 2], None, "dataset.answers=from_0 or dataset.answers=from_1"),
        (OPTIONS, [1, 2], "from_1", [0, 1]),
        (OPTIONS, [0, 0, 4], None, "row 3, field cop: names no option"),
        (["B", "A", "AB", "O"], ["A"], None, "dataset.answers=letter or dataset.answers=text"),
        (["B", "A", "AB", "O"], ["A", "O"], None, [1, 3]),
        (["2", "4", "6", "8"], [4], None, "dataset.answers=text or dataset.answers=from_1"),
        (OPTIONS, [-1, -1], None, [None, None]),
    ],
)
def test_answers_are_never_guessed(options, answers, style, expected, write_rows):
    path = write_rows([{"question": TEXT, "options": options, "cop": answer} for answer in answers])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(path, style)
    else:
        assert [answer for _, _, answer in read(path, style)] == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"options": {"A": "x", "C": "y", "D": "z"}, "answer": "C"}, 1),
        ({"options": {"A": "x", "C": "y", "D": "z"}, "answer": "B"}, "names no option"),
        ({"options": {"A": "x", "C": "y", "D": "z"}, "answer": 0}, "names no option"),
        ({"options": CHOICES[::-1], "answer": "A"}, 3),
        ({"options": [CHOICES[0]] * 2, "answer": "A"}, "a label of its own"),
        ({"options": {"text": OPTIONS, "label": ["A", "B"]}}, "differ in length"),
        ({"options": OPTIONS, "answer": "D", "label": 0}, "row 1, fields answer and label: name different"),
        ({"options": OPTIONS, "answer": "B", "label": 2}, 1),
        ({"options": OPTIONS, "answer": "\uff22"}, 1),
        ({"options": ["x", "5\u00a0mg"], "answer": "5 mg"}, 1),
        ({"options": {"A": "x", "B": "x"}, "answer_idx": "B", "answer": "x"}, 1),
        ({"options": {"A": "B", "B": "A"}, "answer_idx": "A"}, 0),
        ({"a": "x", "option_a": "y", "b": "z"}, "the same option"),
    ],
)
def test_no_label_or_answer_is_overruled(fields, expected, write_rows):
    path = write_rows([{"question": TEXT} | fields])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(path)
    else:
        assert read(path)[0][2] == expected


def test_a_vignette_goes_before_its_question_and_other_columns_are_named(write, capsys):
    path = write("q.csv", "Vignette,question,A,B,answer,labs\nHe has gout.,Drug?,x,y,B,Na 140")
    assert read(path) == [("He has gout.\nDrug?", ["x", "y"], 1)]
    assert "not read: labs" in capsys.readouterr().err


def test_a_row_of_options_that_look_like_names_is_no_header(write):
    path = write("q.csv", "id,question,A,B,answer\n1,What holds a flower up?,root,stem,B")
    assert read(path) == [("What holds a flower up?", ["root", "stem"], 1)]


def test_parquet_as_the_hub_ships_it(tmp_path):
    rows = [{"question": TEXT, "choices": OPTIONS, "answer": answer} for answer in (1, 2)]
    features = {"answer": {"_type": "ClassLabel", "names": list("ABCD")}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    write_table(Table.from_pylist(rows, metadata=metadata), path := tmp_path / "test-00000-of-00001.parquet")
    assert read(path) == [(TEXT, OPTIONS, 1), (TEXT, OPTIONS, 2)]
    rows = [{"question": "q", "options": each, "answer": "B"} for each in (LETTERED, {"A": "x", "B": "y"})]
    write_table(Table.from_pylist(rows), path)
    assert read(path) == [("q", OPTIONS, 1), ("q", ["x", "y"], 1)]


def test_ids_are_distinct_and_images_flagged(write):
    exams = {"a": {"data": [HEAD]}, "b": {"data": [HEAD | {"image": "1.png"}]}}
    found = read_questions(write("h.json", json.dumps({"exams": exams})))
    assert [(each.id, each.needs_image) for each in found] == [("a:1", False), ("b:1", True)]


def test_all_bad_rows_are_listed(write):
    rows = [
        ["question", *"abc", "answer"],
        ["", "x", "y", "z", "a"],
        ["q", "x", "", "z", "a"],
        ["q", "x", "", "", "a"],
    ]
    with pytest.raises(InputError) as raised:
        read(write("q.csv", table(rows)))
    faults = [
        "row 2, field question: missing",
        "row 3, field c: follows an empty",
        "row 4, field options: needs 2",
    ]
    assert [fault in str(raised.value) for fault in faults] == [True] * 3


def test_splits_are_found_by_name_or_cut_apart(tmp_path):
    def splits(**settings):
        dataset = QuestionSettings(name="own", split="test", **settings)
        return [
            {each.text for each in split.questions}
            for split in (*QuestionLoader().for_training(dataset), QuestionLoader().for_scoring(dataset))
        ]

    for name, published in (
        ("train", "train_rand_split"),
        ("valid", "no_exclude_dev"),
        ("test", "test_HEAD_EN"),
    ):
        (tmp_path / f"{published}.csv").write_bytes((SAMPLE / f"{name}.csv").read_bytes())
    assert splits(path=tmp_path) == splits()
    train, valid, test = splits(path=SAMPLE / "train.csv")
    assert train | valid | test == splits()[0] and len(train) + len(valid) + len(test) == 40
    first, second = (splits(train_limit=10, train_seed=seed)[0] for seed in (0, 1))
    assert first != second and first < splits(train_limit=20)[0]


def test_unlabelled_questions_cannot_train(write_rows):
    path = write_rows([{"question": str(number), "options": OPTIONS} for number in range(20)])
    with pytest.raises(InputError, match="Training needs answers"):
        QuestionLoader().for_training(QuestionSettings(name="own", path=path))


def test_questions_without_answers_are_counted_apart():
    summary = accuracy(
        [{"case": str(n), "answer": each, "chosen": 0} for n, each in enumerate([0, None, 1, None])]
    )
    assert summary.metrics == {"accuracy": 50, "unanswered": 2}
    assert summary.notes["unanswered"].startswith("2 of the 4 questions have no answer")
