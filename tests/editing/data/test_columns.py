"""The published layouts, on model-written rows, and a user's own columns."""

import csv
import json

import pytest

from knowsweep.errors import InputError
from knowsweep_editing.data.reader import read_cases
from tests.harness import Experiment


def rewrite(prompt, subject, new, old):
    answers = {"target_new": {"str": new, "id": "Q1"}, "target_true": {"str": old, "id": "Q2"}}
    return {"prompt": prompt, "subject": subject, "question": f"{prompt} what?".format(subject), **answers}


CHAIN = {
    "case_id": 1,
    "requested_rewrite": [
        rewrite("{} treats", "Aspirin", "gout", "pain"),
        rewrite("{} harms the", "Gout", "ear", "toe"),
    ],
    "questions": ["What does aspirin's disease harm?", "Which part does it hurt?"],
    "answer": "toe",
    "answer_alias": [],
    "new_answer": "ear",
    "new_answer_alias": ["auris"],
}
CHOICE = "Which treats gout? A: Aspirin. B: Colchicine."
PUBLISHED = {
    "mquake": (
        CHAIN,
        [
            ("efficacy", "Aspirin treats", "gout"),
            ("generality", "Aspirin treats what?", "gout"),
            ("efficacy", "Gout harms the", "ear"),
            ("generality", "Gout harms the what?", "ear"),
            ("use_multi_hop", "What does aspirin's disease harm?", "ear", "auris"),
            ("use_multi_hop", "Which part does it hurt?", "ear", "auris"),
        ],
    ),
    "wikibigedit": (
        {"tag": "new", "subject": "gout", "update": "p", "ans": "a", "rephrase": "r", "personas": "s"}
        | {"loc": "l", "loc_ans": "b", "mhop": None, "mhop_ans": None, "object": "a", "object_id": "Q1"},
        [
            ("efficacy", "p", "a"),
            ("generality", "r", "a"),
            ("generality", "s", "a"),
            ("locality_other", "l", "b"),
        ],
    ),
    "wikibio": (
        {"text": "On gout.", "labels": "It hurts.", "concept": "gout"}
        | {"locality": {"Relation_Specificity": [{"prompt": "l", "ground_truth": ["b", "c"]}]}},
        [("efficacy", "On gout.", "It hurts."), ("locality_relation_specificity", "l", "b", "c")],
    ),
    "unkebench": (
        {
            "question": "p",
            "para_question": "r",
            "answer": "a",
            "sub_question": ["x", "y"],
            "sub_answer": ["1", "2"],
        },
        [
            ("efficacy", "p", "a"),
            ("generality", "r", "a"),
            ("use_sub_question", "x", "1"),
            ("use_sub_question", "y", "2"),
        ],
    ),
    "mededitbench": (
        {
            "ori_q": CHOICE,
            "gta": "B: Colchicine.",
            "subj_word": "gout",
            "sgr": "So.",
            "gen_qa": {"q": CHOICE, "a": "A."},
        },
        [
            ("efficacy", CHOICE, "B: Colchicine."),
            ("use_choice_original", CHOICE, "B: Colchicine."),
            ("use_choice_generalisation", CHOICE, "A."),
        ],
    ),
    "hallueditbench": (
        {"subject": "gout", "object": "toe", "question": "Where is gout?", "output_model": "ear"}
        | {
            "yes_question": "y?",
            "no_question": "n?",
            "reversed_relation_question": "v?",
            "locality_question": "l?",
        }
        | {"multiple_choice_with_letters": "A. ear  B. toe", "multiple_choice_labels": "B"}
        | {"question_2hop": "h?", "answer_2hop": "foot", "question_3hop": "", "answer_3hop": ""},
        [
            ("efficacy", "Where is gout?", "toe"),
            ("use_yes", "y? Answer yes or no.", "yes"),
            ("use_no", "n? Answer yes or no.", "no"),
            ("use_choice", "Where is gout? A. ear  B. toe", "B"),
            ("use_reverse", "v?", "gout"),
            ("use_other_relation", "l?", ""),
            ("use_multi_hop", "h?", "foot"),
        ],
    ),
}


def saved(folder, *rows):
    if any(isinstance(value, list | dict) for value in rows[0].values()):
        (file := folder / "cases.json").write_text(json.dumps(rows))
        return file
    with (file := folder / "cases.csv").open("w") as stream:
        csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    return file


def probes_of(case):
    return [(each.metric, each.prompt.text, each.continuation, *each.aliases) for each in case.all_probes]


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_layout_loses_no_field(tmp_path, capsys, name):
    row, expected = PUBLISHED[name]
    (case,) = read_cases(saved(tmp_path, row))
    assert probes_of(case) == expected
    assert "not read" not in capsys.readouterr().err


def test_own_columns_override_part_of_a_published_layout(tmp_path):
    file = saved(tmp_path, PUBLISHED["mededitbench"][0])
    (published,), (case,) = read_cases(file), read_cases(file, {"target_new": "sgr"})
    assert (case.request.target, case.use) == ("So.", published.use)


def test_a_user_maps_their_own_columns(tmp_path):
    file = saved(tmp_path, {"Frage Nr. 1": "Was heilt Aspirin?", "Neu": "Gicht", "Mittel": "Aspirin"})
    columns = {"prompt": "frage nr. 1", "target_new": "Neu", "rephrase_prompt": "Wogegen hilft {Mittel}?"}
    (case,) = read_cases(file, columns)
    assert probes_of(case) == [
        ("efficacy", "Was heilt Aspirin?", "Gicht"),
        ("generality", "Wogegen hilft Aspirin?", "Gicht"),
    ]
    with pytest.raises(InputError, match=r"dataset\.columns\.subject names Mitel, which no row"):
        read_cases(file, columns | {"subject": "Mitel"})


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"use_yes_prompt": "y?"}, "give both"),
        ({"use_multi_hop_prompt": "h?"}, "use_multi_hop_answer: missing"),
        ({"use_reverse_prompt": "v?"}, "use_reverse_answer: missing"),
        ({"use_reverse_question": "v?"}, "Did you mean use_<kind>_prompt"),
        ({"prompt": ["p", "q"]}, "target_new: must hold a value for each"),
    ],
)
def test_a_probe_that_cannot_be_scored_is_refused(tmp_path, fields, fault):
    with pytest.raises(InputError, match=fault):
        read_cases(saved(tmp_path, {"prompt": "p", "target_new": "a"} | fields))


@pytest.mark.parametrize("mode", ["single", "batch"])
def test_all_edits_of_a_case_go_into_one_model(llama, tmp_path, mode):
    lone = CHAIN | {"requested_rewrite": [rewrite("{} is a", "Lithium", "gas", "metal")]}
    dataset = {"path": saved(tmp_path, CHAIN, lone)}
    config = {"mode": mode, "metrics": {"fluency": False}, "drift": {"passages": 0, "question_limit": 0}}
    trial = Experiment(llama, "lora", dataset=dataset, config=config, rank=8, lr=0.01, steps=40)
    made = [each for each in trial.run() if "case" in each]
    answers = [each for record in made for each in record["answers"]["after"]]
    assert sorted(each["answer"] for each in answers if each["metric"] == "generated_efficacy") == [
        "ear",
        "gas",
        "gout",
    ]
    with pytest.raises(InputError, match="hold several edits"):
        Experiment(llama, "medlasa", dataset=dataset)


def test_a_fault_names_the_files_own_column(tmp_path):
    (path := tmp_path / "ward.csv").write_text("Frage,Antwort\nWas hilft?,Ruhe\nWas schadet?,\n")
    with pytest.raises(InputError, match=r"row 3, field Antwort \(as target_new\): missing"):
        read_cases(path, {"prompt": "Frage", "target_new": "Antwort"})
