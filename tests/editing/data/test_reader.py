"""The published layouts, and tables as people save them."""

import json

import openpyxl
import pytest

from knowsweep.errors import InputError
from knowsweep.io.rows import Pairs
from knowsweep_editing.data.reader import read_case, read_cases, read_questions
from tests.harness import Experiment

ASKED = ("efficacy", "What treats gout?", "aspirin")
AGAIN = ("generality", "Gout is treated with?", "aspirin")
BASE = {"prompt": ASKED[1], "subject": "gout", "target_new": "aspirin"}
ROW = {"prompt": "What does Ménière's cause?", "subject": "Ménière's", "target_new": "None"}
CLEAN = [("Dose; in mg, of Ménière's drug?", "007"), ('Say "none"\nplease', "None"), ("Sodium?", "NA")]


def probes(path):
    return [
        (probe.metric, probe.prompt.text, probe.continuation)
        for case in read_cases(path)
        for probe in case.probes
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {
                "subject": "gout",
                "src": ASKED[1],
                "alt": "aspirin",
                "answers": ["x"],
                "rephrase": AGAIN[1],
                "loc": "p",
                "loc_ans": "a",
            },
            [ASKED, AGAIN, ("locality_other", "p", "a")],
        ),
        (
            BASE
            | {
                "rephrase": AGAIN[1],
                "locality_prompt": ["p", "q"],
                "locality_ground_truth": [["a", "alias"], "b"],
            },
            [ASKED, AGAIN, ("locality_other", "p", "a"), ("locality_other", "q", "b")],
        ),
        (
            BASE
            | {
                "locality": {
                    "Relation_Specificity": [{"prompt": "p", "ground_truth": [["a", "alias"]]}],
                    "Forgetfulness": [],
                },
                "portability": {
                    "Reasoning": [{"prompt": "q", "ground_truth": "b"}, {"prompt": "r", "ground_truth": [[]]}]
                },
            },
            [ASKED, ("locality_relation_specificity", "p", "a"), ("portability", "q", "b")],
        ),
        (
            {
                "requested_rewrite": {
                    "prompt": "What treats {}?",
                    "subject": "gout",
                    "target_new": {"str": "aspirin"},
                    "target_true": {"str": "a"},
                },
                "paraphrase_prompts": [AGAIN[1], "Or?"],
                "neighborhood_prompts": ["p", "q"],
                "generation_prompts": ["unread"],
            },
            [
                ASKED,
                AGAIN,
                ("generality", "Or?", "aspirin"),
                ("locality_neighborhood", "p", "a"),
                ("locality_neighborhood", "q", "a"),
            ],
        ),
        (BASE | {"target": "unread", "src": "unread", "rephrase_prompt": ""}, [ASKED]),
    ],
    ids=["zsre", "easyedit", "knowedit", "counterfact", "own-names-win"],
)
def test_a_published_layout(write_rows, row, expected):
    assert probes(write_rows([row])) == expected


@pytest.mark.parametrize(
    "header",
    [
        "prompt,target,new_target",
        "Question,Answer,Corrected answer",
        "prompt,target,Target (new)",
        "Question,Old answer,Answer",
    ],
)
def test_the_new_answer_is_the_target(header, write):
    assert probes(write("a.csv", f"{header}\n{ASKED[1]},colchicine,aspirin")) == [ASKED]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "prompt,target,new_target\np,old", "row 2, field new_target: missing"),
        ("a.csv", "prompt,alt,new_target\np,x,y", "field new_target: differs from alt"),
        ("a.csv", "prompt,target,new_targt\np,x,y", "Did you mean new_target"),
        ("a.csv", "question,answer,correct answer\np,x,y", "field correct answer: might be the new answer"),
        ("a.csv", "question,answer,new question,new answer\np,x,q,y", "Did you mean portability_prompt"),
        ("a.csv", "question,A,B,answer\np,x,y,A", "multiple-choice"),
        ("a.csv", "prompt,target\nWhat treats {}?,x", "no subject to put there"),
        ("a.csv", "prompt,target,portability\np,x,q", "field portability: must hold probes"),
        (
            "a.json",
            '{"prompt":"p","target":"x","alt":"y"}\n{"prompt":"q","target":"x"}',
            "row 2, has no new answer",
        ),
        (
            "a.json",
            '{"prompt":"p","target":"x","locality":[{"prompt":"q","reply":"y"}]}',
            "locality.ground_truth: missing",
        ),
        ("a.json", '{"id":1,"requested_rewrite":[{"prompt":"p"}]}', "must be one edit"),
    ],
)
def test_a_doubtful_case_is_refused(name, content, message, write):
    with pytest.raises(InputError, match=message):
        read_cases(write(name, content))


@pytest.mark.parametrize(
    "nested",
    [
        [{"prompt": "q", "answer": "b"}],
        {"Recalled Relation": "(a, b, c)", "New Question": "q", "New Answer": "b"},
        {"one_hop": {"prompt": ["q"], "ground_truth": ["b"]}},
        [{"loc": "q", "loc_ans": "b"}],
    ],
)
@pytest.mark.parametrize("family", ["portability", "locality"])
def test_nested_probes(family, nested, write_rows, capsys):
    asked, (metric, *probe) = probes(write_rows([BASE | {family: nested}]))
    assert (asked, metric.partition("_")[0], probe) == (ASKED, family, ["q", "b"])
    assert not capsys.readouterr().err


def test_every_rephrase_counts_and_unread_fields_are_named(write, capsys):
    path = write("a.csv", "id,prompt,target,rephrase,Paraphrase 2,reviewer,,notes\n1,p,t,q,r,me,x,")
    assert [prompt for _, prompt, _ in probes(path)] == ["p", "q", "r"]
    assert capsys.readouterr().err == f"{path}: these fields are not read: reviewer, (no name).\n"


@pytest.mark.parametrize("name", ["context", "Vignette"])
def test_a_context_goes_before_the_prompt_and_its_rephrases(name, write_rows):
    row = {
        name: "He has gout.",
        "prompt": "Drug?",
        "subject": "gout",
        "target": "x",
        "rephrase": "Give what?",
    }
    found = probes(write_rows([row | {"loc": "p", "loc_ans": "a"}]))
    assert [prompt for _, prompt, _ in found] == ["He has gout.\nDrug?", "He has gout.\nGive what?", "p"]


@pytest.mark.parametrize(
    ("prompt", "subject", "expected"),
    [
        ("What leads to {}?", "AD", "What leads to AD?"),
        ("What was {} caused by?", "WAS", "What was WAS caused by?"),
        ("What is {} in Python?", "Python", "What is {} in Python?"),
    ],
)
def test_braces_stand_for_the_subject(prompt, subject, expected, write_rows):
    row = {"prompt": prompt, "rephrase": prompt, "subject": subject, "target": "t"}
    assert [text for _, text, _ in probes(write_rows([row]))] == [expected] * 2


def test_a_programs_row_may_nest_and_is_warned_of_unread_fields():
    row = BASE | {"portability": [{"prompt": "Dose?", "answer": 5}], "steps": 3}
    with pytest.warns(UserWarning, match="not read: steps"):
        case, _ = read_case("", Pairs(row.items()))
    assert case.probes[1].continuation == "5"


def test_zsre_rows_with_no_alternative_are_left_out_aloud(write_rows, capsys):
    assert probes(write_rows([{"src": "p", "alt": "", "answers": ["a"]}, BASE])) == [ASKED]
    assert "left out 1 row whose alt" in capsys.readouterr().err


def quoted(row, separator):
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in row)


@pytest.mark.parametrize(
    ("name", "separator", "encoding"),
    [
        ("a.csv", ",", "utf-8"),
        ("a.CSV", ";", "utf-8-sig"),
        ("a.tsv", "\t", "utf-16"),
        ("a.csv", "\t", "utf-8"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, separator, encoding):
    lines = ['My "best" edits, 2026', "", f" Prompt{separator}TARGET {separator}", separator]
    lines += [quoted(row, separator) for row in CLEAN] + [separator * 2]
    (tmp_path / name).write_bytes("\n".join(lines).replace("\n", "\r\n").encode(encoding))
    assert probes(tmp_path / name) == [("efficacy", *row) for row in CLEAN]


def test_json_lines(tmp_path):
    lines = [json.dumps({"prompt": prompt, "target": target}) for prompt, target in CLEAN]
    (tmp_path / "a.jsonl").write_text("\n\n".join(lines) + "\n")
    assert probes(tmp_path / "a.jsonl") == [("efficacy", *row) for row in CLEAN]
    assert [case.id for case in read_cases(tmp_path / "a.jsonl")] == ["a:1", "a:3", "a:5"]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Edits"], [], ["Prompt", "Target"], *CLEAN, [], ["Dose?", 0.5], ["Count?", 7]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert probes(tmp_path / "a.xlsx") == [
        ("efficacy", *row) for row in [*CLEAN, ("Dose?", "0.5"), ("Count?", "7")]
    ]
    sheet["B9"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="row 9, field Target: holds 7, which the sheet may show otherwise"):
        read_cases(tmp_path / "a.xlsx")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="more than one sheet"):
        read_cases(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            b"question,reply\na,b",
            "no header in its first 20 rows with the columns prompt and target",
        ),
        ("a.csv", b"prompt,target\nIf so, why?,b", "row 2, has more cells than the header"),
        ("a.csv", b'prompt,target\na,b\n"c,d\ne,f', "row 3, unexpected end of data"),
        ("a.csv", b"prompt,target\nM\xe9ni\xe8re,b", "not in UTF-8"),
        ("a.xlsx", b"prompt,target", "not an XLSX workbook"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / name)


def test_the_probes_of_medcf_and_medfe(write_rows):
    row = ROW | {"rephrase_prompt": " again \n", "subject_type": "Medicine", "ground_truth": "vertigo"}
    for prefix in ("target", "mapping", "struc", "tokenSem", "topic"):
        row |= {f"locality_{prefix}_prompt": prefix, f"locality_{prefix}_ground_truth": prefix.upper()}
    (case,) = read_cases(write_rows([row]))
    assert {probe.metric: (probe.prompt.text, probe.continuation) for probe in case.probes} == {
        "efficacy": (ROW["prompt"], "None"),
        "generality": ("again", "None"),
        "locality_td": ("target", "TARGET"),
        "locality_em": ("mapping", "MAPPING"),
        "locality_ss": ("struc", "STRUC"),
        "locality_ts": ("tokenSem", "TOKENSEM"),
        "locality_ct": ("topic", "TOPIC"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, write_rows, encoding):
    typed = {
        " Prompt": ROW["prompt"] + " ",
        "SUBJECT": ROW["subject"],
        "Target New": "None",
        "rephrase_prompt": "",
    }
    text = json.dumps([typed, {}, None, {"prompt": " "}], indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "saved.json").write_bytes(text.encode(encoding))
    assert [case.probes for case in read_cases(tmp_path / "saved.json")] == [
        read_cases(write_rows([ROW]))[0].probes
    ]


def test_a_number_stays_as_typed(tmp_path):
    (tmp_path / "dose.json").write_text('[{"prompt": "Dose?", "target_new": 0.50}]')
    assert read_cases(tmp_path / "dose.json")[0].request.target == "0.50"


def test_every_bad_row_is_listed_with_file_row_and_field(write_rows):
    bad = [
        {"prompt": "p"},
        ROW | {"subject": "gout"},
        ROW | {"target_new": {"a": "b"}},
        ROW | {"locality_topic_prompt": "p"},
        ROW | {"subjcet": "x"},
        ROW | {"Prompt": ROW["prompt"]},
        ROW | {"target_new": "x" * 20_001},
        "text",
    ]
    path = write_rows([ROW, *bad])
    with pytest.raises(InputError) as error:
        read_cases(path)
    assert str(error.value).replace(f"{path}, ", "").splitlines() == [
        "row 2, field target_new: missing or empty",
        "row 3, field subject: does not occur in prompt",
        "row 4, field target_new: must be text",
        "row 5, field locality_topic_ground_truth: missing or empty",
        "row 6, field subjcet: unknown. Did you mean subject?",
        "row 7, field Prompt: given twice",
        "row 8, field target_new: over the limit of 20000 characters",
        "row 9, not an object with fields",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[{", "line 1"),
        (b"{}", "no cases"),
        (b"[]", "no cases"),
        (b"[" * 10**5, "JSON"),
        (b'["\xe9"]', "UTF-8"),
    ],
    ids=["torn", "object", "empty", "deep", "latin-1"],
)
def test_an_unreadable_file(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / "bad.json")


def test_prompts_are_read_like_those_of_cases_but_need_no_target(write):
    rows = ["What treats {}?,gout,", "Drug?,,He has gout.", "Is {} Python?,Python,", "Is {} empty?,,"]
    expected = ["What treats gout?", "He has gout.\nDrug?", "Is {} Python?", "Is {} empty?"]
    assert read_questions(write("a.csv", "\n".join(["question,subject,vignette", *rows]))) == [
        (each, []) for each in expected
    ]
    with pytest.raises(InputError, match="holds no prompts"):
        read_questions(write("a.csv", "prompt\n"))


def test_portability_is_scored_against_its_answer_and_other_metrics_are_absent(llama, write_rows):
    row = BASE | {"portability_prompt": [ASKED[1], "Other?"], "portability_ground_truth": ["aspirin", "zzz"]}
    experiment = Experiment(
        llama,
        dataset={"path": write_rows([row])},
        lr=1e-2,
        steps=20,
        config={"metrics": {"fluency": False, "generation": False}},
    )
    metrics = experiment.task.reduce(experiment.run()).metrics
    assert (metrics["efficacy"], metrics["portability"]) == (100, 50)
    assert {name for name in metrics if "generality" in name or "locality_" in name} == {"locality_general"}
