"""The gate's first layer finds the parts of a text that the vocabulary knows. Nothing else is sent."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from knowsweep.io.words import COMMON_WORDS, Span, stem, word_spans
from knowsweep_distill.keywords.phrases import adjoining
from knowsweep_distill.privacy.numbers import values
from knowsweep_distill.privacy.text import JOINT, bare, key, offsets
from knowsweep_distill.privacy.vocabulary import LONGEST_TERM, Vocabulary

_DETERMINER = re.compile(r"\b(?:the|an?|his|her|their|both) $")
_PREFIX = re.compile(
    r"(?:non|anti|hyper|hypo|over|under|pre|post|peri|intra|trans|micro|pseudo|sub|un|re)(.{6,})"
)
_ENDING = re.compile(r"(?:s|ed|ing)$")
_GLUE = re.compile(r"[-_.@'+&#\\]*")  # makes one name, code or address of two words


class Piece(NamedTuple):
    """A word, or words that may be sent only together."""

    start: int
    end: int
    spelling: str
    is_term: bool = False  # or part of one; any other word of a question is sent only beside a term
    is_medical: bool = True


def term_spans(text: str, vocabulary: Vocabulary) -> Iterator[Span]:
    """Yields the longest term of several words that begins at each word."""
    for run in adjoining(text, word_spans(text), JOINT):
        words = [text[slice(*span)] for span in run]
        for first, (start, _) in enumerate(run):
            for last in range(min(len(run), first + LONGEST_TERM) - 1, first, -1):
                if key(words[first : last + 1]) in vocabulary.terms:
                    yield start, run[last][1]
                    break


def recognise(text: str, vocabulary: Vocabulary) -> list[Piece]:
    """Returns the known words and values of `plain` text."""
    in_terms = offsets(term_spans(text, vocabulary))
    numbers = [Piece(*span, each, True) for span, each in values(text) if not offsets([span]) <= in_terms]
    rest = _words(hidden(text, [(piece.start, piece.end) for piece in numbers]), vocabulary)
    return _without_fragments(text, sorted(numbers + rest, key=lambda piece: piece.start))


def hidden(text: str, spans: Iterable[Span]) -> str:
    """Overwrites the spans with a letter that no term holds, so that offsets and word ends stay."""
    letters = list(text)
    for start, end in spans:
        letters[start:end] = re.sub(r"\S", "\u4e00", text[start:end])
    return "".join(letters)


def _words(text: str, vocabulary: Vocabulary) -> list[Piece]:
    spans = word_spans(text)
    words = [text[slice(*span)] for span in spans]
    firsts, lasts = ({span[side]: at for at, span in enumerate(spans)} for side in (0, 1))
    pieces = [_alone(text, *span, vocabulary) for span in spans]
    is_free = [bool(piece and piece.is_medical) for piece in pieces]
    tied: set[int] = set()  # words that go only with the next

    def admit(first: int, last: int, is_medical: bool = True) -> None:
        if not all(pieces[first : last + 1]) or (is_medical and not all(is_free[first : last + 1])):
            tied.update(range(first, last))
        listed = vocabulary.spellings.get(text[spans[first][0] : spans[last][1]], "")
        written = [listed[slice(*span)] for span in word_spans(listed)]
        for at in range(first, last + 1):
            if is_medical or not pieces[at]:
                spelling = written[at - first] if written else _spelling(words[at], vocabulary)
                pieces[at] = Piece(*spans[at], spelling, is_medical, is_medical)

    for start, end in term_spans(text, vocabulary):
        admit(firsts[start], lasts[end])
    for at in range(len(spans) - 1):
        pair, gap = words[at : at + 2], text[spans[at][1] : spans[at + 1][0]]
        if not JOINT.fullmatch(text, spans[at][1], spans[at + 1][0]) or (pieces[at] and pieces[at + 1]):
            continue
        # A number makes a pair only as in 21-hydroxylase.
        fits = all(not word[0].isdigit() or (gap == "-" and len(word) < 3) for word in pair)
        if fits and key(pair) in vocabulary.pairs and any(is_free[at : at + 2]):
            admit(at, at + 1)
        elif " ".join(pair) in vocabulary.ordinary:
            admit(at, at + 1, is_medical=False)
    for at, (start, _) in enumerate(spans):
        # "The colon" is no person, though Colon is a surname.
        is_noun = vocabulary.spellings.get(words[at], "").islower() and stem(words[at]) in vocabulary.terms
        has_determiner = _DETERMINER.search(text, max(0, start - 7), start)
        if not pieces[at] and is_noun and len(words[at]) > 2 and has_determiner:
            admit(at, at)
    return _merged(text, pieces, tied)


def _alone(text: str, start: int, end: int, vocabulary: Vocabulary) -> Piece | None:
    word = text[start:end]
    is_plural = len(word) > 3 and word not in vocabulary.names and word[:-1] == stem(word) in vocabulary.words
    if word in vocabulary.words or is_plural:
        return Piece(start, end, _spelling(word, vocabulary), stem(word) in vocabulary.terms)
    if word in vocabulary.ordinary:
        return Piece(start, end, _spelling(word, vocabulary), is_medical=False)
    if word in vocabulary.names or not vocabulary.spellings.get(word, word).islower():
        return None
    if (prefixed := _PREFIX.fullmatch(word)) and prefixed[1] in vocabulary.words:
        return Piece(start, end, word, stem(prefixed[1]) in vocabulary.terms)
    root = _ENDING.sub("", word)
    if len(root) > 3 and not vocabulary.ordinary.isdisjoint([root, f"{root}e"]):
        return Piece(start, end, _spelling(word, vocabulary), is_medical=False)
    return None


def _spelling(word: str, vocabulary: Vocabulary) -> str:
    """A plural or a possessive keeps its ending."""
    known = bare(word) if bare(word) in vocabulary.spellings else stem(word)
    return vocabulary.spellings.get(known, known) + word[len(known) :]


def _merged(text: str, pieces: list[Piece | None], tied: set[int]) -> list[Piece]:
    merged: list[Piece] = []
    for at, piece in enumerate(pieces):
        if piece and at - 1 in tied:
            last = merged.pop()
            spelling = last.spelling + text[last.end : piece.start] + piece.spelling
            piece = last._replace(end=piece.end, spelling=spelling, is_term=last.is_term or piece.is_term)
        merged += [piece] if piece else []
    return merged


def _without_fragments(text: str, pieces: list[Piece]) -> list[Piece]:
    """What is glued to an unknown word is part of it: the "bone" of bone.j@example.org."""
    known = offsets(piece[:2] for piece in pieces)
    compounds = adjoining(text, word_spans(text), _GLUE)
    spoilt = {at for each in compounds if any(start not in known for start, _ in each) for at, _ in each}
    return [piece for piece in pieces if spoilt.isdisjoint(range(piece.start, piece.end))]


def recased(text: str, vocabulary: Vocabulary) -> str:
    """Capitalises `plain` text as the vocabulary does, for models that read capitals. Offsets stay."""
    letters = list(text)
    for start, end in word_spans(text):
        word = bare(text[start:end])
        spelling = vocabulary.spellings.get(word, word.capitalize())
        is_name = word in vocabulary.names and word not in COMMON_WORDS
        if spelling.islower() and (is_name or not start or text.endswith((". ", "? ", "\n"), 0, start)):
            spelling = word.capitalize()
        if len(spelling) == len(word):
            letters[start : start + len(word)] = word if word == "a" else spelling
    return "".join(letters)
