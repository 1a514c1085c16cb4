"""The default extractor, which needs no model, and the joining of words into spans."""

import re
from collections.abc import Sequence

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
    joined: list[Span] = []
    for start, end in words:
        end += text[end : end + 1] == "%"
        if joined and _CLOSE.fullmatch(text, joined[-1][1], start):
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined


def count_words(texts: Sequence[str]) -> int:
    return sum(len(text.split()) for text in texts)
