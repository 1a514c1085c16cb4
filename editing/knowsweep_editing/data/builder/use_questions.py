"""Questions that need a new fact to be used, from templates or a chat model."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from knowsweep.io.files import seed_from
from knowsweep.io.words import folded
from knowsweep_editing.data.builder.settings import BuildSettings, Row
from knowsweep_editing.data.builder.teacher import ask_teacher
from knowsweep_editing.data.subjects import find_subject

_REVERSE = "use_reverse_prompt"
_LABELS = ("Check:", "Reverse:", "Negated:")
_EXAMPLES = """From a question and its answer, write a yes or no question that checks the answer, a question \
that gives the answer and asks for the subject, and the first question negated. Keep names exactly as given.

Question: With which drug can warfarin interact?
Subject: warfarin
Answer: fluconazole
Check: Can warfarin interact with fluconazole?
Reverse: Which drug can interact with fluconazole?
Negated: With which drug does warfarin not interact?

Question: What spreads Lyme disease?
Subject: Lyme disease
Answer: ticks
Check: Is Lyme disease spread by ticks?
Reverse: Which disease is spread by ticks?
Negated: What does not spread Lyme disease?

"""


class Fact(NamedTuple):
    prompt: str
    subject: str
    target: str
    wrong: Sequence[str]  # one to three other answers, the old one first


def use_fields(settings: BuildSettings, facts: Sequence[Fact]) -> list[Row]:
    """Returns each fact's probes, with the names of the fields that a model or a template worded."""
    queries = [
        f"Question: {_line(each.prompt)}\nSubject: {each.subject}\nAnswer: {each.target}\nCheck:"
        for each in facts
    ]
    replies = ask_teacher(settings, _EXAMPLES, queries)
    worded = [
        (_templated(fact, settings.seed), _written(fact, lines))
        for fact, lines in zip(facts, replies, strict=True)
    ]
    reverses = Counter((templated | written).get(_REVERSE) for templated, written in worded)
    rows = []
    for templated, written in worded:
        if reverses[(row := templated | written).get(_REVERSE)] > 1:  # it would have several right answers
            row.pop(_REVERSE, None)
        prompts = [name for name in row if name.endswith("_prompt")]
        row["llm_written"] = " ".join(name for name in prompts if name in written)
        row["template_written"] = " ".join(name for name in prompts if name not in written)
        rows.append(row)
    return rows


def with_fields(row: Row, more: Row) -> Row:
    marks = {
        name: f"{row.get(name, '')} {more.get(name, '')}".strip()
        for name in ("llm_written", "template_written")
    }
    return row | more | marks


def _templated(fact: Fact, seed: int) -> Row:
    asked, options = _asked(fact.prompt), [fact.target, *fact.wrong]
    random.Random(seed_from(seed, fact.prompt)).shuffle(options)
    listed = "".join(f"\n{letter}. {_line(text)}" for letter, text in zip("ABCD", options, strict=False))
    row: Row = {
        "use_yes_prompt": _yes_or_no(f"{asked} Is the answer {fact.target}?"),
        "use_no_prompt": _yes_or_no(f"{asked} Is the answer {fact.wrong[0]}?"),
        "use_choice_prompt": f"{asked}{listed}\nWhich option is right?",
        "use_choice_answer": "ABCD"[options.index(fact.target)],
        "use_negation_prompt": f"{asked} Give an answer that is not right.",
    }
    if fact.subject and (span := find_subject(fact.prompt, fact.subject)):
        hidden = _asked(f"{fact.prompt[: span[0]]}X{fact.prompt[span[1] :]}")
        if not find_subject(hidden, fact.subject):
            row[_REVERSE] = f"{hidden} The answer is {fact.target}. What is X?"
    return row


def _written(fact: Fact, lines: Sequence[str]) -> Row:
    """A teacher's question counts only if it names what it must, and does not give its answer away."""
    texts = (line.removeprefix(label).strip() for line, label in zip(lines, _LABELS, strict=False))
    check, reverse, negated = [*(text * text.endswith("?") for text in texts), "", "", ""][:3]

    def names(text: str) -> tuple[bool, bool]:
        return bool(fact.subject and find_subject(text, fact.subject)), bool(find_subject(text, fact.target))

    row: Row = {}
    if names(check) == (True, True) and (span := find_subject(check, fact.target)):
        row["use_yes_prompt"] = _yes_or_no(check)
        row["use_no_prompt"] = _yes_or_no(check[: span[0]] + fact.wrong[0] + check[span[1] :])
    if fact.subject and names(reverse) == (False, True):
        row[_REVERSE] = reverse
    if names(negated) == (True, False) and " not " in folded(negated):
        row["use_negation_prompt"] = negated
    return row


def _asked(prompt: str) -> str:
    return prompt if prompt.endswith("?") else f'How does this go on: "{prompt} ..."?'


def _yes_or_no(question: str) -> str:
    return f"{question} Answer yes or no."


def _line(text: str) -> str:
    return " ".join(text.split())
