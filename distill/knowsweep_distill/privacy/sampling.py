"""Chooses which of the allowed words are sent: keywords, or as many words picked at random."""

import math
import random
from collections.abc import Sequence
from itertools import accumulate

from knowsweep_distill.keywords.phrases import count_words
from knowsweep_distill.privacy.terms import Piece
from knowsweep_distill.settings import KeywordSettings


def choose_words(
    keywords: Sequence[list[Piece]], allowed: Sequence[Piece], settings: KeywordSettings, seed: int
) -> list[list[Piece]]:
    """Returns a share of the keywords, or as many words as that share has, drawn from `allowed`."""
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
