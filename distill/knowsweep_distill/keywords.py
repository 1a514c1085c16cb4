"""Which spans of a question stand for it: keywords, or as many words picked at random."""

import math
import random
import re
from collections.abc import Sequence

from knowsweep.toolkit.words import (
    FUNCTION_WORDS,
    NARRATIVE_WORDS,
    NEGATIONS,
    Span,
    longest_first,
    word_spans,
)
from knowsweep_distill.settings import KeywordSettings

_FILLERS = FUNCTION_WORDS | NARRATIVE_WORDS
_CLOSE = re.compile(
    r" ?|[-/.,:°^\u2010-\u2013]| ?[<>=] ?|% "
)  # what may lie between two words of one keyword


def phrases(texts: Sequence[str]) -> list[list[Span]]:
    """Runs of words between function words and punctuation, as in RAKE (Rose et al. 2010)."""
    return [runs(text, [span for span in word_spans(text) if not _is_filler(text, *span)]) for text in texts]


def _is_filler(text: str, start: int, end: int) -> bool:
    word = text[start:end]
    is_label = word.isupper() and (
        len(word) > 1 or re.search(r"\w $", text[max(0, start - 2) : start])
    )  # vitamin A
    is_joined = "-" in (text[start - 1 : start], text[end : end + 1])
    return word.lower() in _FILLERS and not (is_label or is_joined)


def runs(text: str, words: Sequence[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in words:
        end += text[end : end + 1] == "%"
        if joined and _CLOSE.fullmatch(text, joined[-1][1], start):
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined


def with_negations(text: str, spans: Sequence[Span]) -> list[Span]:
    """Without them, a finding that is denied would read as present. Overlaps go to the longest."""
    cues = NEGATIONS | {"denies", "denied", "except"}
    return longest_first([*spans, *(span for span in word_spans(text) if text[slice(*span)].lower() in cues)])


def count_words(texts: Sequence[str]) -> int:
    return sum(len(text.split()) for text in texts)


def represent(
    text: str, keywords: Sequence[Span], allowed: Sequence[Span], settings: KeywordSettings, seed: int
) -> list[Span]:
    """A share of the keywords; or as many words as that has, drawn from the `allowed` ones."""
    draw = random.Random(seed)
    kept = sorted(draw.sample(list(keywords), math.ceil(settings.share * len(keywords))))
    count = min(len(allowed), count_words([text[slice(*span)] for span in kept]))
    if settings.send == "keywords" or not count:
        return kept
    if settings.send == "random_words":
        return sorted(draw.sample(list(allowed), count))
    first = draw.randrange(len(allowed) - count + 1)
    return [(allowed[first][0], allowed[first + count - 1][1])]
