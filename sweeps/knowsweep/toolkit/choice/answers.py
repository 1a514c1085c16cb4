"""What a column of answers means. It is decided for a whole file, and never guessed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from knowsweep.errors import InputError
from knowsweep.toolkit.choice.questions import LETTERS
from knowsweep.toolkit.fields import refuse_rows

type AnswerStyle = Literal["letter", "text", "from_0", "from_1"]
type Written = tuple[str, Sequence[str]]  # an answer as typed, and the options


def _place(label: str, labels: Sequence[str]) -> int | None:
    label = label.strip("().: ").lower().removesuffix(".0")
    return labels.index(label) if label in labels else None


def _by_text(answer: str, options: Sequence[str]) -> int | None:
    if answer in options:
        return options.index(answer)
    alike = [place for place, option in enumerate(options) if option.casefold() == answer.casefold()]
    return alike[0] if len(alike) == 1 else None


_READINGS: dict[AnswerStyle, Callable[[str, Sequence[str]], int | None]] = {
    "letter": lambda answer, options: _place(answer, list(LETTERS[: len(options)])),
    "text": _by_text,
    "from_0": lambda answer, options: _place(answer, [str(n) for n in range(len(options))]),
    "from_1": lambda answer, options: _place(answer, [str(n + 1) for n in range(len(options))]),
}


def places(path: Path, written: Mapping[int, Written], style: AnswerStyle | None) -> dict[int, int | None]:
    """The place of each row's answer, under the one reading that fits every row."""
    readings = {
        name: {number: read(*row) for number, row in written.items()}
        for name, read in _READINGS.items()
        if style in (None, name)
    }
    misfits = {name: [row for row, place in read.items() if place is None] for name, read in readings.items()}
    best = min(misfits, key=lambda name: len(misfits[name]))
    fault = f"field answer: names no option, with answers read as {best}"
    refuse_rows(path, [(number, fault) for number in misfits[best]])
    if rivals := [name for name in readings if not misfits[name] and readings[name] != readings[best]]:
        raise InputError(
            f"The answers in {path} can be read in more than one way. Say which is meant: "
            f"{' or '.join(f'dataset.answers={name}' for name in [best, *rivals])}."
        )
    return readings[best]
