"""What the columns of answers mean. It is decided for a whole file, and never guessed."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from unicodedata import normalize

from knowsweep.errors import InputError
from knowsweep.io.fields import refuse_rows
from knowsweep.io.rows.values import remark
from knowsweep.io.words import folded
from knowsweep.questions.options import Options
from knowsweep.questions.questions import LETTERS

type AnswerStyle = Literal["letter", "text", "from_0", "from_1"]

_STYLES: tuple[AnswerStyle, ...] = get_args(AnswerStyle.__value__)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])[.:)]\s+(.+)", re.DOTALL)
_MAX_COLUMNS = 6  # each way of reading them together is tried


class Answer(NamedTuple):
    text: str
    is_key: bool  # its column holds labels, so one of the options' own needs no other reading


class _Reading(NamedTuple):
    column: str
    style: AnswerStyle
    places: dict[int, int | None]  # by row

    @property
    def misfits(self) -> list[int]:
        return [row for row, place in self.places.items() if place is None]


def places(
    path: Path,
    options: Mapping[int, Options],
    columns: Mapping[str, Mapping[int, Answer]],
    style: AnswerStyle | None,
) -> dict[int, int | None]:
    """The place of each row's answer, under the one reading of each column that fits every row and agrees."""
    if len(columns) > _MAX_COLUMNS:
        raise InputError(f"{path} has answers in {', '.join(columns)}. Keep one.")
    readings = {name: _readings(name, answers, options, style) for name, answers in columns.items()}
    # Such as a `label` that holds the speciality.
    unrelated = [name for name, each in readings.items() if len(each[0].misfits) == len(columns[name])]
    for name in unrelated if len(unrelated) < len(readings) else ():
        remark(path, f"the field {name} names no option, and is not read")
        del readings[name]
    fitting = [_fitting(path, each) for each in readings.values()]
    marked = {row: each.marked for row, each in options.items() if each.marked is not None}
    fitting += [[_Reading("correct", "from_0", dict(marked))]] * bool(marked)

    ways = [(way, _disagreements(way, options)) for way in product(*fitting)]
    refuse_rows(path, min((faults for _, faults in ways), key=len))
    agreed = [way for way, faults in ways if not faults]
    stated = [way for way in agreed if style in [reading.style for reading in way]]
    if style and readings and not stated:
        raise InputError(f"No column of answers in {path} can be read as dataset.answers={style}.")

    def texts(way: Sequence[_Reading]) -> dict[int, str]:
        return {row: options[row].texts[place or 0] for row, place in _merged(way).items()}

    first, *others = stated or agreed
    if rivals := [way for way in others if texts(way) != texts(first)]:
        styles = dict.fromkeys(way[0].style for way in [first, *rivals])
        raise InputError(
            f"The answers in {path} can be read in more than one way. Say which is meant: "
            f"{' or '.join(f'dataset.answers={name}' for name in styles)}."
        )
    return _merged(first)


def _readings(
    column: str, answers: Mapping[int, Answer], options: Mapping[int, Options], stated: AnswerStyle | None
) -> list[_Reading]:
    """The best first."""
    readings = [
        _Reading(
            column, style, {row: _place(each, options[row], style, stated) for row, each in answers.items()}
        )
        for style in _STYLES
    ]
    return sorted(readings, key=lambda reading: (len(reading.misfits), reading.style != stated))


def _fitting(path: Path, readings: Sequence[_Reading]) -> list[_Reading]:
    best = readings[0]
    fault = f"field {best.column}: names no option, with answers read as {best.style}"
    refuse_rows(path, [(row, fault) for row in best.misfits])
    return [reading for reading in readings if not reading.misfits]


def _disagreements(way: Sequence[_Reading], options: Mapping[int, Options]) -> list[tuple[int, str]]:
    return [
        (row, f"fields {one.column} and {other.column}: name different options. Remove or rename one")
        for one, other in combinations(way, 2)
        for row in sorted(one.places.keys() & other.places.keys())
        if options[row].texts[one.places[row] or 0] != options[row].texts[other.places[row] or 0]
    ]


def _merged(way: Sequence[_Reading]) -> dict[int, int | None]:
    """Options may repeat a text, so a label has the last word."""
    in_order = sorted(way, key=lambda reading: reading.style != "text")
    return {row: place for reading in in_order for row, place in reading.places.items()}


def _place(answer: Answer, options: Options, style: AnswerStyle, stated: AnswerStyle | None) -> int | None:
    label, own = _even(answer.text).strip("().: ").removesuffix(".0"), options.labels
    if answer.is_key and label in own and not (style == stated and label.isdigit() and "from" in style):
        return own.index(label)
    if style == "text":
        return _by_text(answer.text, options.texts)
    count = len(options.texts)
    by_place = list(LETTERS[:count]) if style == "letter" else [str(n + int(style[-1])) for n in range(count)]
    if both := _LETTER_AND_TEXT.fullmatch(answer.text):  # "B. Insulin"
        place = _place(Answer(both[1], False), options, style, stated)
        return place if place == _by_text(both[2], options.texts) else None
    if own and own[0].isdigit() == label.isdigit() and (style == "letter" or style != stated):
        return own.index(label) if label in own else None
    # Beside the options A, C and D, the second might be B or C.
    has_gap = all(len(each) == 1 and each in LETTERS for each in own) and not set(own) <= set(LETTERS[:count])
    return by_place.index(label) if label in by_place and not has_gap else None


def _even(text: str) -> str:
    return folded(normalize("NFKC", text))


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    if answer in options:
        return options.index(answer)
    alike = [place for place, option in enumerate(options) if _even(option) == _even(answer)]
    return alike[0] if len(alike) == 1 else None
