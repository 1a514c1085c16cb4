"""Keywords, the gate, and the screen with its real tagger."""

import pytest

from knowsweep.toolkit.choice.datasets import SAMPLE
from knowsweep.toolkit.choice.reader import read_questions
from knowsweep_distill.keywords import count_words, phrases
from knowsweep_distill.privacy.gate import admit
from knowsweep_distill.privacy.patterns import shaped_identifiers
from knowsweep_distill.privacy.screen import screen
from tests.benchmarks.identifier_forms import FORMS
from tests.benchmarks.identifiers import KEYWORDS, load_tagger, passing, payloads, planted
from tests.tiny import save_tiny_reader

CASE = (
    "A 45-year-old man has chest pain and no fever. His pulse is 110/min, with chest pain and a low "
    "vitamin A."
)


def sent(text, options=("x",), **changes):
    content = [text, *options]
    return admit(
        content, phrases([text])[0], shaped_identifiers(content), KEYWORDS.model_copy(update=changes)
    )


def test_keywords_keep_form_order_repeats_numbers_and_negations():
    payload = sent(CASE, ["Call 555-010-4477 now", "Aspirin\n"])
    assert payload.query == (
        "Question Keywords: man, chest pain, no fever, pulse, 110/min, chest pain, low vitamin A\n"
        "Candidate Answers: (a) Call [withheld] now (b) Aspirin\nContext:"
    )
    assert payload.withheld_words == 1


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
def test_every_representation_has_the_same_budget_and_is_screened(share):
    for seed in range(20):
        kinds = [
            sent(CASE, send=send, share=share, seed=seed).keywords
            for send in ("keywords", "random_words", "random_span")
        ]
        assert len({count_words(each) for each in kinds}) == 1 and "45" not in str(kinds)
        assert len(kinds[0]) == {0.25: 2, 0.5: 4, 1: 7}[share] and len(kinds[2]) <= 2


def test_a_question_that_is_all_keywords_is_not_sent_whole():
    assert sent("Vitamin C deficiency causes:").keywords == ["Vitamin", "deficiency causes"]


@pytest.mark.parametrize(
    "text",
    [
        "blood pressure 120/80 mm Hg, a 3/6 murmur, pH 7.35, 37.2°C (99.0°F)",
        "platelets 150,000/mm3, leukocytes 11000/mm3, 2000 mL, 1000mg, sodium 135-145",
        "G2P1001 at 32 weeks, HLA-B27, t(9;22), CYP3A4, for 3 years, she may march",
    ],
)
def test_clinical_numbers_are_no_identifiers(text):
    assert shaped_identifiers([text, "0.25", "150/200"]) == [[], [], []]


@pytest.fixture(scope="module")
def tagger():
    return load_tagger()


def test_planted_identifiers_are_stopped(tagger):
    questions = read_questions(SAMPLE / "valid.csv")
    cases = [
        case
        for forms in FORMS.values()
        for case in planted(questions[:4], forms, lambda _, forms=forms: list(forms), 0)
    ]
    contents = [content for content, _ in cases]
    assert len(passing(cases, [[[]] * len(each) for each in contents])) > 0.9 * 6 * len(cases)
    assert passing(cases, screen(tagger, contents)) == []


def test_eponyms_survive_and_namesakes_do_not(tagger):
    text = (
        "Mr. Addison has Crohn's disease, Cushing syndrome and Kayser-Fleischer rings. Harris's tests show "
        "Salmonella."
    )
    content = [
        text,
        "Wilson disease",
        "Tetralogy of Fallot",
        "Guillain-Barré syndrome",
        "Speak to Mrs Cushing",
    ]
    (payload,) = payloads([content], screen(tagger, [content]))
    assert payload.options == [*content[1:4], "Speak to [withheld]"]
    assert payload.keywords[-5:] == [
        "Crohn's disease",
        "Cushing syndrome",
        "Kayser-Fleischer rings",
        "tests",
        "Salmonella",
    ]
    assert "Addison" not in payload.query


def test_a_name_past_the_taggers_window_is_found(tagger):
    content = ["It hurts, " * 175 + "and a cousin from Lisbon called.", "x"]
    assert "Lisbon" not in payloads([content], screen(tagger, [content]))[0].query


def test_other_extractors(trial, tmp_path, write_rows):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "ENTITY", "pattern": "cat"}])
    pipeline.to_disk(tmp_path / "spacy")
    labels = {"id2label": {0: "B-TERM", 1: "I-TERM"}, "label2id": {"B-TERM": 0, "I-TERM": 1}}
    tags_everything = save_tiny_reader("tagger", tmp_path / "tagger", **labels)
    path = write_rows(
        [{"question": "A cat has wheeze, but no pallor.", "options": ["x", "y"], "answer": "a"}]
    )
    for settings, expected in (
        (["keywords=graph"], ["wheeze", "no", "pallor"]),
        (["keywords=scispacy", f"keywords.pipeline={tmp_path}/spacy"], ["cat", "no"]),
        (["keywords=tagger", f"keywords.tagger.path={tags_everything}"], ["cat has wheeze", "but no pallor"]),
    ):
        made = trial(f"dataset.files.test={path}", "dataset.split=test", *settings)
        assert made.exam.material.payloads(made.items(made.exam))[0].keywords == expected
