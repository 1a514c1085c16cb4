"""Seeded properties of the readers, the span finder and the parser of teachers' replies."""

import csv
import gzip
import io
import json
import re
from contextlib import suppress
from string import ascii_uppercase

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowsweep.errors import InputError
from knowsweep.graphs.sources import GraphSettings, read_graph
from knowsweep.io.rows.objects import MAX_NESTING
from knowsweep.questions.reader import read_questions
from knowsweep_distill.teacher.imported import read_imports
from knowsweep_distill.teacher.parsing import parse_imported, parse_reply
from knowsweep_editing.data.reader import read_cases
from knowsweep_editing.data.subjects import find_subject

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
TRAPS = st.sampled_from(
    ["None", "NA", "007", "0.50", "null", "Ménière", "糖尿病", 'a "b", c; d', "x\ty|z", "=1+1", "a\nb"]
)
TEXT = TRAPS | st.text(st.characters(categories=["L", "N", "P", "Zs"]), min_size=1, max_size=12).map(
    str.strip
).filter(bool)


def graph(path, format="triples"):
    read = read_graph(GraphSettings(name="own", format=format, path=path))
    return [
        [read.names[head], read.relations[relation], read.names[tail]] for head, relation, tail in read.edges
    ]


def questions(path):
    letters = dict(enumerate(ascii_uppercase))  # a question may have no answer
    return [[*each.content, letters.get(each.answer)] for each in read_questions(path, "letter")]


def contexts(path):
    return [[row.id, row.context] for row in read_imports(path)]


# Each reader's header, the row that two texts make, and its result as such rows.
READERS = {
    "cases": (
        ["prompt", "target_new"],
        lambda number, a, b: [a, b],
        lambda path: [[case.request.prompt.text, case.request.target] for case in read_cases(path)],
    ),
    "questions": (
        ["question", "option_a", "option_b", "answer"],
        lambda number, a, b: [a, b, "other", "B"],
        questions,
    ),
    "graphs": (
        ["head", "relation", "tail"],
        lambda number, a, b: [f"{number}a {a}", "treats", f"{number}b {b}"],
        graph,
    ),
    "contexts": (["id", "context"], lambda number, a, b: [f"00{number}", b], contexts),
}


@st.composite
def saved(draw, header, rows):
    """A suffix, and the bytes that some program would write."""
    spell = draw(st.sampled_from([str, str.upper, str.title, lambda name: f" {name.replace('_', ' ')} "]))
    header, line_end = list(map(spell, header)), draw(st.sampled_from(["\n", "\r\n"]))
    if draw(st.booleans()):
        objects = [dict(zip(header, row, strict=True)) for row in rows]
        lines = [
            json.dumps(each, ensure_ascii=draw(st.booleans()))
            for each in draw(st.sampled_from([objects, [objects]]))
        ]
        suffix, text = ".json", (line_end * draw(st.integers(1, 2))).join(lines)
    else:
        blank = st.lists(st.sampled_from([[], [""] * len(header)]), max_size=2)
        table = [*draw(st.sampled_from([[], [["Export of May"], []]])), header]
        table += [line for row in rows for line in (*draw(blank), row)]
        quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        stream = io.StringIO()
        csv.writer(
            stream, delimiter=draw(st.sampled_from(",;\t")), lineterminator=line_end, quoting=quoting
        ).writerows(table)
        suffix, text = ".csv", stream.getvalue()
    return suffix, text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@settings(seeded, max_examples=120)
@given(pairs=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4), data=st.data())
def test_however_a_file_is_saved_it_gives_its_rows(tmp_path, pairs, data):
    header, row_of, read = READERS[data.draw(st.sampled_from(list(READERS)))]
    rows = [row_of(number, *pair) for number, pair in enumerate(pairs)]
    suffix, content = data.draw(saved(header, rows))
    (path := tmp_path / f"file{suffix}").write_bytes(content)
    assert read(path) == rows


NAMES = st.sampled_from(
    [
        "prompt",
        "target",
        "subject",
        "locality",
        "portability",
        "requested_rewrite",
        "target_new",
        "question",
        "options",
        "answer",
        "choices",
        "text",
        "label",
        "exams",
        "data",
        "a",
        "b",
        "head",
        "relation",
        "tail",
        "id",
        "context",
        "rephrase_prompt",
        "paraphrase_prompts",
        "ground_truth",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=5),
    max_leaves=12,
)


@seeded
@given(
    content=st.dictionaries(NAMES, JSON, max_size=5), noise=st.binary(max_size=30), cut=st.integers(10, 60)
)
def test_any_content_is_read_or_refused_with_a_message(tmp_path, content, noise, cut):
    for header, row_of, read in READERS.values():
        row = dict(zip(header, row_of(0, "a", "b"), strict=True))
        table = f"{','.join(header)}\n".encode()
        files = {
            "a.json": json.dumps([row | content]).encode(),
            "b.csv": table + noise,
            "c.csv.gz": gzip.compress(table * 3)[:cut] + noise,
            "d.xlsx": noise,
        }
        for name, written in files.items():
            (tmp_path / name).write_bytes(written)
            with suppress(InputError):
                assert isinstance(read(tmp_path / name), list)


@pytest.mark.parametrize("depth", [MAX_NESTING, 900, 100_000])
def test_deep_nesting_is_refused_by_name(write, depth):
    path = write("deep.json", '{"prompt": "p", "target": "t", "x": ' + "[" * depth + "]" * depth + "}")
    with pytest.raises(InputError, match=f"limit of {MAX_NESTING} levels"):
        read_cases(path)


WORDS = st.lists(st.text("abéßЖ糖1+(.[\\", min_size=1, max_size=4), max_size=3)


@seeded
@given(
    before=WORDS, subject=WORDS.filter(bool), after=WORDS, gap=st.sampled_from([" ", "  ", "\n", "\u00a0"])
)
def test_the_span_finder_gives_the_first_whole_occurrence(before, subject, after, gap):
    opening = "".join(f"{word} " for word in before)
    text = (
        opening
        + gap.join(word.replace("a", "A").replace("Ж", "ж") for word in subject)
        + " "
        + " ".join(after)
    )
    start, end = find_subject(text, " ".join(subject))
    assert text[start:end].lower().split() == " ".join(subject).lower().split() and start <= len(opening)
    assert not (text[start - 1 : start].isalnum() or text[end].isalnum())
    assert find_subject(f"q{' '.join(subject)}q", " ".join(subject), inside_words=True) is not None


PROSE = st.lists(
    st.sampled_from(["insulin", "lowers", "glucose", "β-cell", "Ménière", "(rare)", "5 mg", "None"]),
    min_size=2,
    max_size=5,
)
SENTENCE = PROSE.map(lambda words: f"It {' '.join(words)}.")


@seeded
@given(overall=SENTENCE, parts=st.lists(SENTENCE, min_size=2, max_size=5), data=st.data())
def test_a_reply_is_parsed_into_its_parts_and_never_keeps_the_decision(overall, parts, data):
    chosen = data.draw(st.integers(0, len(parts) - 1))
    marker = data.draw(st.sampled_from(["({}): ", "{}) ", "- ({}): "]))
    verdict = data.draw(
        st.sampled_from(["Therefore, the answer is ({}).", "Answer: ({})", "The correct option is {}."])
    )
    spell = data.draw(st.sampled_from([str.lower, str.upper]))
    lines = [marker.format(spell("abcde"[place])) + part for place, part in enumerate(parts)]
    reply = data.draw(st.sampled_from(["\n", "\r\n", "\n\n"])).join(
        [overall, *lines, verdict.format(spell("abcde"[chosen]))]
    )
    context = parse_reply(reply, [f"choice {place}" for place in range(len(parts))])
    assert (context.overall, context.specific, context.decision) == (overall, tuple(parts), {chosen})


@seeded
@given(
    pieces=st.lists(
        st.text(max_size=6)
        | st.sampled_from(["(a):", "(b)", "\n", ". ", "The answer is ", "(z)", "İ", "B and C"])
    )
)
def test_any_reply_gives_a_context_for_each_option_and_no_announcement(pieces):
    for parse in (parse_reply, parse_imported):
        context = parse("".join(pieces), ["one", "two"])
        assert len(context.specific) == 2 and (context.decision or set()) <= {0, 1}
        assert not any(re.search(r"\bThe answer is\b", text) for text in (context.overall, *context.specific))
