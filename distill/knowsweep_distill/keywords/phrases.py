"""Which spans of a question stand for it: keywords, or as many words picked at random."""

import math
import random
import re
from collections.abc import Sequence
from itertools import accumulate

from knowsweep.io.words import (
    FUNCTION_WORDS,
    NARRATIVE_WORDS,
    NEGATIONS,
    Span,
    word_spans,
)
from knowsweep_distill.privacy.terms import Piece
from knowsweep_distill.settings import KeywordSettings

NEGATION_CUES = NEGATIONS | {"denies", "denied", "except"}
_FILLERS = FUNCTION_WORDS | NARRATIVE_WORDS
_CLOSE = re.compile(
    r" ?|[-/.,:°^\u2010-\u2013]| ?[<>=] ?|% "
)  # what may lie between two words of one keyword


def phrases(texts: Sequence[str]) -> list[list[Span]]:
    """Runs of words between function words and punctuation, as in RAKE (Rose et al. 2010)."""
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


def represent(
    keywords: Sequence[list[Piece]], allowed: Sequence[Piece], settings: KeywordSettings, seed: int
) -> list[list[Piece]]:
    """A share of the keywords; or as many words as that has, drawn from the `allowed` ones."""
    draw = random.Random(seed)
    places = sorted(draw.sample(range(len(keywords)), math.ceil(settings.share * len(keywords))))
    kept = [keywords[place] for place in places]
    budget = count_words([piece.spelling for each in kept for piece in each])
    if settings.send == "keywords" or not budget:
        return kept
    if settings.send == "random_words":
        drawn = _within(budget, draw.sample(allowed, len(allowed)))
        return [[piece] for piece in allowed if piece in drawn]
    left = list(accumulate(count_words([piece.spelling]) for piece in reversed(allowed)))
    return [_within(budget, allowed[draw.randrange(sum(each >= budget for each in left)) :])]


def _within(budget: int, pieces: Sequence[Piece]) -> list[Piece]:
    """A piece is never split, so one that would overrun the budget is passed over."""
    taken = []
    for piece in pieces:
        if (size := count_words([piece.spelling])) <= budget:
            taken.append(piece)
            budget -= size
    return taken
