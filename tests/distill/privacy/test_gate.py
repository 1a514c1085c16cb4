"""Keywords, the gate, and the screen with its real tagger."""

import pytest

from benchmarks.gate import load_tagger, load_vocabulary, payloads
from benchmarks.identifiers import MARKED, leaked
from knowsweep.errors import InputError
from knowsweep_distill.keywords.phrases import count_words
from knowsweep_distill.privacy.screen import screen
from knowsweep_distill.students.data import DryRun
from tests.tiny import save_tiny_reader

CASE = (
    "A 45-year-old man has chest pain and no fever. His pulse is 110/min, with chest pain and a low "
    "vitamin A."
)


@pytest.fixture(scope="module")
def vocabulary():
    return load_vocabulary()


@pytest.fixture(scope="module")
def tagger():
    return load_tagger()


@pytest.fixture
def sent(vocabulary):
    return lambda text, *options, **changes: next(payloads([[text, *options]], vocabulary, **changes))


def test_keywords_keep_order_repeats_values_and_negations(sent):
    payload = sent(CASE, "Call 555-010-4477 now", "ASPIRIN\n")
    assert payload.query == (
        "Question Keywords: middle-aged man, chest pain, no fever, pulse, 110/min, chest pain, "
        "low vitamin A\n"
        "Candidate Answers: (a) Call [withheld] now (b) Aspirin\nContext:"
    )


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
def test_every_representation_has_the_same_budget_and_passes_the_gate(share, sent):
    text = f"{CASE} Spoke to niece hope at NYU on 3/11 about his Wilson disease and what is to be done."
    for seed in range(10):
        kinds = [
            sent(text, send=send, share=share, seed=seed).keywords
            for send in ("keywords", "random_words", "random_span")
        ]
        assert len({count_words(each) for each in kinds}) == 1
        assert not leaked("{45 hope NYU 3/11 Wilson}", str(kinds).replace("Wilson disease", ""))


def test_a_question_that_is_all_keywords_is_not_sent_whole(sent):
    assert sent("Fever, cough, dyspnea?").keywords == ["cough", "dyspnea"]


def leaks(notes, vocabulary, tagger=None):
    """Each note stands in a question and is an option too."""
    texts = [MARKED.sub(r"\1", note) for note in notes]
    found = payloads([[f"It is gout. {text}. Why?", text] for text in texts], vocabulary, tagger)
    return [(note, each.query) for note, each in zip(notes, found, strict=True) if leaked(note, each.query)]


def test_the_vocabulary_alone_stops_what_it_does_not_know(vocabulary):
    notes = [
        "spoke to niece {hope}",
        "PT {WU AN} ADMITTED",
        "{Wilson} lab results",
        "seen at {NYU}",
        "works for {UPS}",
        "discharged {3/11}",
        "subject {CD-907}",
        "record {four seven one two}",
        "reached {94} years",
        "a {one hundred and two} year old",
        "{Mei Lung} and {Blood}, {Nathaniel} and {Angina Patel}",
        "{Dow Chemical} and {44 71 90} mg",
        "{Colon} and {Iris} rang",
        "{Wil\u00adson} or {\uff28\uff4f\uff50\uff45} or {王芳}",
        "write to {bone.pain@example.org}",
        "pulse {3/11} and {555 0104} mg",
    ]
    assert leaks(notes, vocabulary) == []


def test_the_screen_stops_medical_words_that_are_used_as_names(vocabulary, tagger):
    notes = [
        "Mr {Bone} and Mrs {Rash} came, and {Rash} is worried",
        "Mrs {Bell's} palsy",
        "her daughter {Melena}",
        "works at {General Dynamics}",
        "from {Heart} Hospital",
        "bed {B12}",
        "a week in {New York}",
        "{Bone} says so",
        "seen by: {Cheek}",
        "embryo {E7}",
        "a place at {Turning Leaf}",
    ]
    assert len(leaks(notes, vocabulary)) == len(notes)
    assert leaks(notes, vocabulary, tagger) == []


def test_a_name_past_the_taggers_window_is_found(vocabulary, tagger, monkeypatch):
    monkeypatch.setattr(tagger.tokenizer, "model_max_length", 64)
    text = "it hurts, " * 25 + "and a cousin in lisbon called."
    ((flagged,),) = screen(tagger, [[text]], vocabulary)
    assert "lisbon" in [text[slice(*span)] for span in flagged]


def test_letter_case_changes_nothing(vocabulary, tagger):
    content = [
        f"{CASE} Mr Bone (Straße 5, İzmir) told Hope of his MRI and 5 µg.",
        "Wilson disease",
        "Ask Will",
    ]
    cased = [list(map(change, content)) for change in (str, str.upper, str.lower, str.title, str.swapcase)]
    (query,) = {each.query for each in payloads(cased, vocabulary, tagger, share=0.9)}
    assert "MRI" in query and "(a) Wilson disease (b) Ask [withheld]" in query


def test_medicine_passes_whole(vocabulary, tagger):
    options = [
        "St John's wort",
        "Crohn's disease",
        "Tetralogy of Fallot",
        "Kayser-Fleischer rings",
        "Small cell carcinoma of the colon",
        "Blood pressure 120/80 mm Hg, a 3/6 murmur, pH 7.35, 37.2°C",
        "Platelets 150,000/mm3, sodium 135-145 mEq/L",
        "Give 500 mg every 8 hours for 3 weeks",
        "Trisomy 21",
    ]
    (payload,) = payloads([["He takes st john's WORT for Wilson's disease.", *options]], vocabulary, tagger)
    assert payload.options == options
    assert payload.keywords == ["takes St John's wort", "Wilson's disease"]


@pytest.mark.parametrize(
    ("age", "band"),
    [
        ("3-day-old", "newborn"),
        ("18 months old", "infant"),
        ("twelve-year-old", "child"),
        ("13 y/o", "adolescent"),
        ("44 years of age", "adult"),
        ("aged ninety-four", "very elderly"),
    ],
)
def test_ages_go_as_bands(age, band, sent):
    assert sent(f"She is {age}, with a fever.").keywords == [band, "fever"]


def first_keywords(trial, path, *settings):
    made = trial(f"dataset.files.test={path}", "dataset.split=test", *settings)
    items = made.items(DryRun(made.exam.data))
    return made.exam.data.payloads(items)[0].keywords


def test_a_graph_adds_terms_but_cannot_free_a_name(trial, write):
    graph = write("g.csv", "head,relation,tail\nzorbicillum,treats,Wilson\nUPS,treats,Central Lisbon\n")
    path = write(
        "q.csv", "question,A,B,answer\nIs zorbicillum for Wilson or UPS in Central Lisbon or gout?,x,y,A\n"
    )
    for settings, expected in (([], ["gout"]), ([f"graph.path={graph}"], ["zorbicillum", "gout"])):
        assert first_keywords(trial, path, *settings) == expected


def test_questions_of_which_nothing_can_be_sent_are_refused_when_planned(trial, write_rows):
    path = write_rows(
        [
            {
                "question": "患者发热三天。CT 示肺部阴影。最可能的诊断是",
                "options": ["肺炎", "哮喘"],
                "answer": "a",
            }
        ]
    )
    with pytest.raises(InputError, match="next to nothing of 1 of the first 1 questions"):
        trial(f"dataset.files.test={path}", "dataset.split=test")


def test_every_extractor_passes_the_gate(trial, tmp_path, write_rows):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns(
        [{"label": "ENTITY", "pattern": "Wilson"}, {"label": "ENTITY", "pattern": "pallor"}]
    )
    pipeline.to_disk(tmp_path / "spacy")
    labels = {"id2label": {0: "B-TERM", 1: "I-TERM"}, "label2id": {"B-TERM": 0, "I-TERM": 1}}
    tags_everything = save_tiny_reader("tagger", tmp_path / "tagger", **labels)
    path = write_rows(
        [{"question": "WILSON HAS WHEEZE, BUT NO PALLOR OR ACNE.", "options": ["x", "y"], "answer": "a"}]
    )
    for settings, expected in (
        (["keywords=graph"], ["wheeze", "no pallor"]),
        (["keywords=scispacy", f"keywords.pipeline={tmp_path}/spacy"], ["no pallor"]),
        (["keywords=tagger", f"keywords.tagger.path={tags_everything}"], ["wheeze", "no pallor", "acne"]),
    ):
        assert first_keywords(trial, path, *settings) == expected
