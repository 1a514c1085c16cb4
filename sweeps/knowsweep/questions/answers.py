"""Works out which option each answer names. One style must fit a whole column, so nothing is guessed."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from unicodedata import normalize

from knowsweep.errors import InputError
from knowsweep.io.fields import refuse_rows
from knowsweep.io.rows.values import print_note
from knowsweep.io.words import folded
from knowsweep.questions.options import Options
from knowsweep.questions.questions import LETTERS

type AnswerStyle = Literal["letter", "text", "from_0", "from_1"]

_STYLES: tuple[AnswerStyle, ...] = get_args(AnswerStyle.__value__)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])[.:)]\s+(.+)", re.DOTALL)
_MAX_COLUMNS = 6  # every combination of their styles is tried


class Answer(NamedTuple):
    text: str
    is_key: bool  # its column holds labels, so one of the options' own is read as that label


class _Parse(NamedTuple):
    """The options that one column names when it is read in one style."""

    column: str
    style: AnswerStyle
    indices: dict[int, int | None]  # by row

    @property
    def unmatched(self) -> list[int]:
        return [row for row, place in self.indices.items() if place is None]


def resolve_answers(
    path: Path,
    options: Mapping[int, Options],
    columns: Mapping[str, Mapping[int, Answer]],
    style: AnswerStyle | None,
) -> dict[int, int | None]:
    """Return the index of each row's answer, in the one style per column that fits all rows and agrees."""
    if len(columns) > _MAX_COLUMNS:
        raise InputError(f"{path} has answers in {', '.join(columns)}. Keep one.")

    def parse_as(name: str, tried: AnswerStyle) -> _Parse:
        indices = {row: _index_of(each, options[row], tried, style) for row, each in columns[name].items()}
        return _Parse(name, tried, indices)

    parses = {name: [parse_as(name, each) for each in _STYLES] for name in columns}
    for each in parses.values():
        each.sort(key=lambda parse: (len(parse.unmatched), parse.style != style))  # the best fit first
    # A column that matches no row is about something else, such as a `label` that holds the speciality.
    unrelated = [name for name, each in parses.items() if len(each[0].unmatched) == len(columns[name])]
    for name in unrelated if len(unrelated) < len(parses) else ():
        print_note(path, f"the field {name} names no option, and is not read")
        del parses[name]
    for best, *_ in parses.values():
        fault = f"field {best.column}: names no option, with answers read as {best.style}"
        refuse_rows(path, [(row, fault) for row in best.unmatched])
    fitting = [[parse for parse in each if not parse.unmatched] for each in parses.values()]
    marked = {row: each.marked for row, each in options.items() if each.marked is not None}
    fitting += [[_Parse("correct", "from_0", dict(marked))]] * bool(marked)

    candidates = [(choice, _disagreements(choice, options)) for choice in product(*fitting)]
    refuse_rows(path, min((faults for _, faults in candidates), key=len))
    agreed = [choice for choice, faults in candidates if not faults]
    stated = [choice for choice in agreed if style in [parse.style for parse in choice]]
    if style and parses and not stated:
        raise InputError(f"No column of answers in {path} can be read as dataset.answers={style}.")

    def texts(choice: Sequence[_Parse]) -> dict[int, str]:
        return {row: options[row].texts[place or 0] for row, place in _merged(choice).items()}

    first, *others = stated or agreed
    if conflicting := [choice for choice in others if texts(choice) != texts(first)]:
        styles = dict.fromkeys(choice[0].style for choice in [first, *conflicting])
        raise InputError(
            f"The answers in {path} can be read in more than one way. Say which is meant: "
            f"{' or '.join(f'dataset.answers={name}' for name in styles)}."
        )
    return _merged(first)


def _disagreements(choice: Sequence[_Parse], options: Mapping[int, Options]) -> list[tuple[int, str]]:
    return [
        (row, f"fields {one.column} and {other.column}: name different options. Remove or rename one")
        for one, other in combinations(choice, 2)
        for row in sorted(one.indices.keys() & other.indices.keys())
        if options[row].texts[one.indices[row] or 0] != options[row].texts[other.indices[row] or 0]
    ]


def _merged(choice: Sequence[_Parse]) -> dict[int, int | None]:
    """Combine the columns. Options may repeat a text, so a label wins over a text."""
    in_order = sorted(choice, key=lambda parse: parse.style != "text")
    return {row: place for parse in in_order for row, place in parse.indices.items()}


def _index_of(answer: Answer, options: Options, style: AnswerStyle, stated: AnswerStyle | None) -> int | None:
    label, own = _normalised(answer.text).strip("().: ").removesuffix(".0"), options.labels
    if answer.is_key and label in own and not (style == stated and label.isdigit() and "from" in style):
        return own.index(label)
    if style == "text":
        return _by_text(answer.text, options.texts)
    count = len(options.texts)
    by_place = list(LETTERS[:count]) if style == "letter" else [str(n + int(style[-1])) for n in range(count)]
    if both := _LETTER_AND_TEXT.fullmatch(answer.text):  # "B. Insulin"
        place = _index_of(Answer(both[1], False), options, style, stated)
        return place if place == _by_text(both[2], options.texts) else None
    if own and own[0].isdigit() == label.isdigit() and (style == "letter" or style != stated):
        return own.index(label) if label in own else None
    # Beside the options A, C and D, the second might be B or C.
    has_gap = all(len(each) == 1 and each in LETTERS for each in own) and not set(own) <= set(LETTERS[:count])
    return by_place.index(label) if label in by_place and not has_gap else None


def _normalised(text: str) -> str:
    return folded(normalize("NFKC", text))


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    if answer in options:
        return options.index(answer)
    alike = [place for place, option in enumerate(options) if _normalised(option) == _normalised(answer)]
    return alike[0] if len(alike) == 1 else None
