"""The one place where a question becomes something that a teacher may see."""

import math
import random
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from knowsweep.errors import InputError
from knowsweep.io.files import seed_from
from knowsweep.io.words import NEGATIONS, Span, word_spans
from knowsweep.questions.questions import Question
from knowsweep.questions.task import lettered
from knowsweep.settings import Settings
from knowsweep_distill.keywords.phrases import adjoining, count_words
from knowsweep_distill.privacy.neighbours import apart_from_names
from knowsweep_distill.privacy.numbers import age_bands
from knowsweep_distill.privacy.terms import Piece, hidden, recognise, term_spans
from knowsweep_distill.privacy.text import offsets, plain
from knowsweep_distill.privacy.vocabulary import Vocabulary
from knowsweep_distill.settings import KeywordSettings

KEYWORDS_LABEL = "Question Keywords:"
WITHHELD = "[withheld]"
_NEGATION_CUES = NEGATIONS | {"denies", "denied", "except"}
_FOREIGN_SIGN = re.compile(r"""[^\s.,;:?!'"()/%+=<>\u2191\u2192\u2193\u2264\u2265-]""")
_IN_KEYWORD = re.compile(r"'? ?|[-/]|: | ?[<>=] ?")  # what may lie between two pieces of one keyword
_ALSO_NAMES = ("a", "an", "do", "he", "i", "I", "so", "to")  # beside a withheld word, as in Wu An
_SAMPLED = 64
_LEAST_KNOWN = 0.1  # of a question's characters; a few Latin abbreviations in Chinese text stay below it

type Flagged = Sequence[Sequence[Span]]  # by the screen: in a question's text, then in each of its options


class Payload(Settings):
    keywords: list[str]
    options: list[str]
    withheld_words: int  # of the keywords

    @property
    def query(self) -> str:
        keywords = ", ".join(self.keywords)
        return f"{KEYWORDS_LABEL} {keywords}\nCandidate Answers: {lettered(self.options)}\nContext:"

    @property
    def is_empty(self) -> bool:
        """No teacher is asked about such a question."""
        return not (self.keywords or any(word_spans(each.replace(WITHHELD, "")) for each in self.options))


def admit(
    content: Sequence[str],
    keywords: Sequence[Span],
    flagged: Flagged,
    settings: KeywordSettings,
    vocabulary: Vocabulary,
) -> Payload:
    """Returns what may be sent of `content`, which is a question's `plain` text and then its options."""
    (text, *options), (in_text, *in_options) = content, flagged
    pieces = _pieces(text, in_text, vocabulary)
    found = _keywords(text, keywords, pieces, vocabulary)
    sent = _choose_words(found, pieces, settings, seed_from(settings.seed, list(content)))
    flat = [piece for each in sent for piece in each]
    if flat and all(any(each.start <= at < each.end for each in flat) for at, _ in word_spans(text)):
        # A terse question may be all keywords, and the whole of one is never sent.
        shortest = min(flat, key=lambda piece: piece.end - piece.start)
        sent = [[piece for piece in each if piece != shortest] for each in sent]
    offered = count_words([text[slice(*span)] for span in keywords])
    return Payload(
        keywords=[_joined(text, run) for each in sent for run in adjoining(text, each, _IN_KEYWORD)],
        options=[admit_prose(*pair, vocabulary) for pair in zip(options, in_options, strict=True)],
        withheld_words=max(0, offered - count_words([_joined(text, each) for each in found])),
    )


def admit_prose(text: str, flagged: Sequence[Span], vocabulary: Vocabulary) -> str:
    """Passes text word by word, with one mark in place of each run of words that is withheld."""
    pieces = _pieces(text, flagged, vocabulary)
    edges = [0, *(at for piece in pieces for at in (piece.start, piece.end)), len(text)]
    gaps = [_gap(text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    spellings = [
        WITHHELD if _is_part_of_name(piece, *around) else piece.spelling
        for piece, around in zip(pieces, pairwise(gaps), strict=True)
    ]
    prose = "".join(part for pair in zip(gaps, [*spellings, ""], strict=True) for part in pair)
    prose = re.sub(rf"({re.escape(WITHHELD)})(?:\W?{re.escape(WITHHELD)})+", r"\1", " ".join(prose.split()))
    return re.sub(r"(?:^|(?<=\w\w[.?!] ))[a-z]+\b", lambda word: word[0].capitalize(), prose)


def _is_part_of_name(piece: Piece, before: str, after: str) -> bool:
    if piece.spelling in _ALSO_NAMES:
        return WITHHELD in before + after
    is_between = before.endswith(f"{WITHHELD} ") and after.startswith(f" {WITHHELD}")
    return is_between and not piece.is_term and piece.spelling not in _NEGATION_CUES


def refuse_if_little_passes(questions: Sequence[Question], vocabulary: Vocabulary) -> None:
    """Checks the first few questions, before any request is paid for."""
    sample = questions[:_SAMPLED]
    mute = []
    for question in sample:
        text = plain(" ; ".join(question.content))
        known = sum(piece.end - piece.start for piece in recognise(text, vocabulary) if piece.is_medical)
        mute += [question.id] * (known < _LEAST_KNOWN * len(text))
    if 2 * len(mute) > len(sample):
        raise InputError(
            f"The privacy gate would send next to nothing of {len(mute)} of the first {len(sample)} "
            f"questions, such as {mute[0]}, so the teacher was not asked. Its vocabulary is medical English. "
            "Add your own terms as graph.path, or everyday English as keywords.vocabulary=general; or supply "
            "the contexts."
        )


def _pieces(text: str, flagged: Sequence[Span], vocabulary: Vocabulary) -> list[Piece]:
    """What the screen found is hidden first, so that no word passes on the strength of a hidden one."""
    bands = [Piece(*span, band, True) for span, band in age_bands(text)]
    rest = hidden(text, [*flagged, *((band.start, band.end) for band in bands)])
    pieces = sorted(recognise(rest, vocabulary) + bands, key=lambda piece: piece.start)
    kept = {*apart_from_names(text, pieces, vocabulary), *bands}
    return [piece for piece in pieces if piece in kept]


def _keywords(
    text: str, offered: Sequence[Span], pieces: Sequence[Piece], vocabulary: Vocabulary
) -> list[list[Piece]]:
    """Returns the whole terms that the extractor touched, with the medical words that adjoin them."""
    chosen = offsets(offered)
    for span in term_spans(text, vocabulary):
        chosen.update(() if chosen.isdisjoint(range(*span)) else range(*span))
    # Without its negation, a finding that is denied would read as present.
    cues = [piece._replace(is_term=True) for piece in pieces if piece.spelling in _NEGATION_CUES]
    touched = [each for each in pieces if each.is_medical and chosen & offsets([each[:2]])]
    kept = {piece.start: piece for piece in (*touched, *cues)}
    runs = adjoining(text, [kept[start] for start in sorted(kept)], _IN_KEYWORD)
    found = [run for run in runs if any(piece.is_term for piece in run)]
    return found if any(piece.is_term for piece in touched) else []


def _joined(text: str, run: Sequence[Piece]) -> str:
    return run[0].spelling + "".join(text[a.end : b.start] + b.spelling for a, b in pairwise(run))


def _gap(text: str) -> str:
    """Withholds the words that lie between two pieces, with whatever lies among them."""
    if words := word_spans(text):
        return _gap(text[: words[0][0]]) + WITHHELD + _gap(text[words[-1][1] :])
    return _FOREIGN_SIGN.sub(" ", text)


def _choose_words(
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
