"""Which file holds which split, for questions and edits alike."""

import pytest

from knowsweep.errors import InputError
from knowsweep.io.splits import SPLITS, find_splits, source_of
from knowsweep.questions.datasets import QuestionLoader, QuestionSettings
from knowsweep_fusion.task import FusionTask
from tests.inline import sweep_of

TEXTS = [f"question {number}" for number in range(100)]


def questions(numbers, **changes):
    return [{"question": f"Q{n}?", "options": ["yes", "no"], "answer": "yes"} | changes for n in numbers]


def held(folder, split, hold_out=()):
    source = source_of(split, find_splits(folder), hold_out)
    return {(source.file.name, text) for text in TEXTS if source.holds(text)}


@pytest.mark.parametrize(
    "names",
    [
        ["train.csv"],
        ["test.json"],
        ["val_test.csv"],
        ["train.csv", "val_test.csv"],
        ["train_val.csv", "test.csv"],
        ["dev.json", "test.json"],
        ["train.csv", "test.csv"],
        ["train.jsonl.gz", "validation-00000-of-00001.parquet", "test.xlsx"],
    ],
    ids=" ".join,
)
def test_every_record_is_in_just_one_split(write, tmp_path, names):
    for name in names:
        write(name, "")
    parts = [held(tmp_path, split, SPLITS) for split in SPLITS]
    assert all(parts)
    assert sum(map(len, parts)) == len(set().union(*parts)) == 100 * len(names)


def test_a_file_of_valid_and_test_is_halved(write, tmp_path):
    write("train.csv", ""), write("val_test.csv", "")
    assert 40 <= len(held(tmp_path, "valid")) == 100 - len(held(tmp_path, "test")) <= 60


@pytest.mark.parametrize(
    ("name", "split"), [("test.json", "test"), ("dev.json", "valid"), ("mine.csv", "all")]
)
def test_an_only_file_is_used_whole_under_its_own_name(write, tmp_path, name, split):
    file = write(name, "")
    for path in [file, tmp_path][: 1 if split == "all" else 2]:
        for asked in SPLITS:
            assert (len(held(path, asked)), source_of(asked, find_splits(path), ()).split) == (100, split)


def test_no_file_loses_in_silence(write, tmp_path, capsys):
    write("valid.json", ""), write("valid_old.json", ""), write("~$valid.xlsx", "")
    assert find_splits(tmp_path) == {"valid": tmp_path / "valid.json"}
    assert "not valid_old.json" in capsys.readouterr().err
    write("valid.csv", "")
    with pytest.raises(InputError, match=r"both valid\.csv and valid\.json"):
        find_splits(tmp_path)


def test_no_question_is_learnt_or_chosen_on_and_then_tested(write_rows, tmp_path):
    write_rows(questions(range(6)) + questions([9], options=["up", "down"], answer="up"), "train.json")
    write_rows(questions([5, 6, 7]), "valid.json")
    write_rows(questions([7, 9]) + questions([0], question="q0?", options=["No", "yes"]), "test.json")
    dataset, library = QuestionSettings(name="own", path=tmp_path, split="test"), QuestionLoader()
    splits = (*library.for_training(dataset), library.for_scoring(dataset))
    assert [sorted(each.text for each in split.questions) for split in splits] == [
        ["Q1?", "Q2?", "Q3?", "Q4?", "Q9?"],
        ["Q5?", "Q6?"],
        ["Q7?", "Q9?", "q0?"],
    ]
    write_rows(questions([5, 6, 7]), "test.json")
    with pytest.raises(InputError, match="3 of 3 valid questions are also in the test split"):
        QuestionLoader().for_training(dataset)


def test_the_title_counts_the_questions_with_answers(write_rows, tmp_path, bert):
    write_rows(questions(range(20)), "train.json")
    write_rows(questions([20, 21], answer=None) + questions([22, 23]), "test.json")
    arguments = [
        f"backbone.path={bert}",
        f"dataset.path={tmp_path}",
        "dataset.split=test",
        "fusion=text_only",
    ]
    protocol = FusionTask().plan(sweep_of("fuse", arguments)[0].config()).protocol
    assert protocol.items() >= {"dataset": "own", "split": "test", "cases": 2, "unanswered": 2}.items()
