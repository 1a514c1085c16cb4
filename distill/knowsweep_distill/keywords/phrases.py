"""The default extractor, which needs no model, and the joining of words into spans."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from knowsweep.io.words import FUNCTION_WORDS, NARRATIVE_WORDS, Span, word_spans

_FILLERS = FUNCTION_WORDS | NARRATIVE_WORDS
# What may lie between two words of one keyword.
_CLOSE = re.compile(r" ?|[-/.,:°^\u2010-\u2013]| ?[<>=] ?|% ")


def phrases(texts: Sequence[str]) -> list[list[Span]]:
    """Finds the runs of words between function words and punctuation, as RAKE does (Rose et al. 2010)."""
    return [runs(text, [span for span in word_spans(text) if not _is_filler(text, *span)]) for text in texts]


def _is_filler(text: str, start: int, end: int) -> bool:
    is_joined = "-" in (text[start - 1 : start], text[end : end + 1])
    return text[start:end].lower() in _FILLERS and not is_joined


def runs(text: str, words: Sequence[Span]) -> list[Span]:
    """Joins the words that lie close together. A per cent sign stays with its number."""
    signed = [(start, end + (text[end : end + 1] == "%")) for start, end in words]
    return [(run[0][0], run[-1][1]) for run in adjoining(text, signed, _CLOSE)]


def adjoining[Part: tuple[Any, ...]](
    text: str, parts: Iterable[Part], joint: re.Pattern[str]
) -> list[list[Part]]:
    """Groups the `(start, end, ...)` parts of `text` that have only a `joint` between them."""
    groups: list[list[Part]] = []
    for part in parts:
        if groups and joint.fullmatch(text, groups[-1][-1][1], part[0]):
            groups[-1].append(part)
        else:
            groups.append([part])
    return groups


def count_words(texts: Sequence[str]) -> int:
    return sum(len(text.split()) for text in texts)
