import io
import json
import random
import tarfile

import pytest

from benchmarks.gate import shipped_prompt
from knowsweep.errors import InputError
from knowsweep.questions.questions import Question
from knowsweep_distill.privacy.gate import KEYWORDS_LABEL
from knowsweep_distill.teacher.imported import ImportedContexts
from knowsweep_distill.teacher.metrics import reply_record
from knowsweep_distill.teacher.parsing import Context, parse_imported, parse_reply, split_relation
from knowsweep_distill.teacher.prompt import read_demonstrations

OPTIONS = ("Iron", "Folate", "None")
PARTS = Context(
    "Cells are large.", ("Iron is a metal. It is unrelated.", "Folate helps.", "No lack."), frozenset({1})
)


@pytest.mark.parametrize(
    "reply",
    [
        "Cells are large.\n(a): Iron is a metal. It is unrelated.\n(b): Folate helps.\n(c): No lack.\n"
        "Therefore, the answer is (b).",
        "Context: Cells are large. (a) Iron is a metal. It is unrelated. (b) Folate helps. (c) No lack. "
        "The answer is B.",
        "Cells are large.\r\n\r\nA) Iron is a metal.\nIt is unrelated.\nB) Folate helps.\nC) No lack.\n"
        "Answer: Folate",
        "The correct answer is (b). Cells are large. (a): Iron is a metal. It is unrelated. (b): Folate "
        "helps. (c): No lack.",
    ],
)
def test_layouts(reply):
    assert parse_reply(reply, OPTIONS) == PARTS


@pytest.mark.parametrize(
    ("sentence", "decision"),
    [
        ("Therefore, the answer is (a) and (c).", {0, 2}),
        ("The answers are A, B.", {0, 1}),
        ("Therefore, the answer is None.", set()),
        ("Therefore, the answer is (c) None.", {2}),
        ("So the answer is B. Folate.", {1}),
        ("The best choice is Folate.", {1}),
        ("The most appropriate option here is B.", {1}),
        ("Thus (b) is the best choice for her.", {1}),
        ("Option B is the correct answer.", {1}),
        ("The answer is a matter of debate.", None),
        ("Therefore, the answer is (e).", None),
    ],
)
def test_decisions_are_read_and_never_kept(sentence, decision):
    assert parse_reply(f"Fact. {sentence}", OPTIONS) == Context("Fact.", ("", "", ""), decision)


@pytest.mark.parametrize(
    "sentence",
    [
        "Allopurinol lowers urate and is the best choice for long-term prevention.",
        "The most appropriate option is surgery once drugs have failed.",
        "A statin is the right choice in vitamin D deficiency with high lipids.",
        "His answers are slow and his speech is slurred.",
        "Surgery is the answer for large tumours.",
        "ANS dysfunction causes fainting.",
        "Overall survival is poor.",
        "So far no vaccine exists.",
    ],
)
def test_an_ordinary_sentence_is_kept(sentence):
    assert parse_reply(f"(a): {sentence}", OPTIONS) == Context("", (sentence, "", ""))
    assert parse_imported(sentence, OPTIONS) == Context(sentence, ("", "", ""))


def test_a_reason_outlives_the_verdict_that_it_leads_to():
    reply = "(a): This is not the best choice.\n(b): Folate makes DNA, so the answer is (b)."
    assert parse_reply(reply, OPTIONS) == Context("", ("", "Folate makes DNA.", ""), frozenset({1}))


def test_a_passing_mention_is_no_marker_and_gaps_are_counted():
    context = parse_reply("Unlike (a), it is slow.\n(a): One, as in (c).\n(c): Three.", OPTIONS)
    assert context == Context("Unlike (a), it is slow.", ("One, as in (c).", "", "Three."))
    assert reply_record(context)["missing"] == ["specific", "decision"]


def test_the_relation_is_the_last_of_several_sentences():
    assert split_relation("It is 2.5 mm, e.g. in E. coli. It is linked.") == (
        "It is 2.5 mm, e.g. in E. coli.",
        "It is linked.",
    )
    assert split_relation("Only this.") == ("Only this.", "")


def test_any_laid_out_reply_comes_back_and_no_text_raises():
    draw = random.Random(0)

    def prose():
        return " ".join(
            f"{' '.join(draw.choices(['é', 'B12', '5.5', 'a', 'cell', '(rare)'], k=3))} x." for _ in range(2)
        )

    for _ in range(300):
        expected = Context(prose(), (prose(), prose(), prose()), frozenset({at := draw.randrange(3)}))
        parts = [
            f"({letter}){draw.choice([':', ''])} {text}"
            for letter, text in zip("abc", expected.specific, strict=True)
        ]
        reply = draw.choice([" ", "\n", "\n\n"]).join(
            [expected.overall, *parts, f"Therefore, the answer is ({'abc'[at]})."]
        )
        assert parse_reply(reply, OPTIONS) == expected
        pieces = reply.split(" ")
        assert "answer is" not in str(
            parse_imported(" ".join(draw.sample(pieces, len(pieces) // 2)), OPTIONS)
        )


@pytest.mark.parametrize(("name", "count"), [("medical", 5), ("general", 7)])
def test_the_demonstrations_parse_as_written(name, count):
    written = read_demonstrations(name)
    shown = shipped_prompt(name, 100).opening.split(KEYWORDS_LABEL)[1:]
    parsed = [
        parse_reply(text.partition("Context:")[2], each.options)
        for text, each in zip(shown, written.examples, strict=True)
    ]
    assert [(each.overall, list(each.specific)) for each in parsed] == [
        (each.overall, each.specific) for each in written.examples
    ]
    assert len(parsed) == count and {len(each.decision) for each in parsed} == {0, 1, 2}
    assert written.author.startswith("Model-written") and not any(
        each.question in "".join(shown) for each in written.examples
    )


PROSE = (
    "Iron (A) is small.\nFolate is large. Therefore, Folate fits. The most likely cause is Folate (option "
    "B). Ans. b"
)
KEPT = "Iron (A) is small. Folate is large."
QUESTIONS = [
    Question("u-1", "Large  cells?", OPTIONS),
    Question("x_test:2", "Other?", OPTIONS),
    Question("3", "Lost?", OPTIONS),
]


FILES = [("valid", QUESTIONS)]


def test_imports_from_a_table_as_people_save_it(write):
    text = (
        f'Notes\r\n\r\nID;Question; Rationale;Decision\r\n;large cells?;"{PROSE}";A/C\r\n;;;\r\n'
        f"x_test:2;;(a): 1 (b): 2 (c): 007;\r\n"
    )
    assert ImportedContexts(write("c.csv", text, "utf-8-sig"), FILES).contexts(QUESTIONS) == [
        Context(KEPT, ("", "", ""), frozenset({0, 2})),
        Context("", ("1", "2", "007")),
        None,
    ]
    with pytest.raises(InputError, match="has no context for 3"):
        ImportedContexts(write("c.csv", text), FILES).contexts(QUESTIONS[2:])
    with pytest.raises(InputError, match="two contexts for the question 3"):
        ImportedContexts(write("c.csv", "id,context\n3,a\n3,b\n"), FILES)


def archived(path, replies):
    with tarfile.open(path, "w:gz") as archive:
        for name, reply in replies.items():
            member = tarfile.TarInfo(name)
            member.size = len(content := json.dumps([reply]).encode())
            archive.addfile(member, io.BytesIO(content))
    return path


def test_imports_from_an_archive_of_broken_json(tmp_path):
    replies = {
        "a/dev_u-1.json": json.dumps({"step_by_step_thinking": PROSE, "answer_choice": "B"}),
        "a/test_0001.json": '{"step_by_step_thinking": "So-called "iron".",\n "answer_choice": "A. Iron"}',
    }
    found = ImportedContexts(archived(tmp_path / "r.tar.gz", replies), FILES).contexts(QUESTIONS[:2])
    assert [(each.overall, each.decision) for each in found] == [(KEPT, {1}), ('So-called "iron".', {0})]


def test_ids_that_restart_in_each_split(write, tmp_path):
    learnt, scored = Question("1", "Gout?", OPTIONS), Question("1", "Asthma?", OPTIONS)
    files = [("train", [learnt]), ("test", [scored])]
    for path in (
        write("a.csv", "id,question,context\n1,Asthma?,Lungs.\n1,Gout?,Toes.\n"),
        write("b.csv", "id,split,context\n1,test,Lungs.\n1,train,Toes.\n"),
        archived(tmp_path / "c.tgz", {"test_1.json": "Lungs.", "train_1.json": "Toes."}),
    ):
        assert [each.overall for each in ImportedContexts(path, files).contexts([learnt, scored])] == [
            "Toes.",
            "Lungs.",
        ]
    only_one = ImportedContexts(write("d.csv", "id,question,context\n1,Asthma?,Lungs.\n"), files)
    assert only_one.contexts([learnt, scored])[0] is None
    with pytest.raises(InputError, match="one context fits two questions"):
        ImportedContexts(write("e.csv", "id,context\n1,Lungs.\n"), files)
