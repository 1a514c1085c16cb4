"""A name is withheld whole: a medical word that touches one may be its other half, as in Mei Lung."""

import re
from collections.abc import Sequence
from itertools import pairwise

from knowsweep.io.words import COMMON_WORDS, word_spans
from knowsweep_distill.privacy.terms import Piece, term_spans
from knowsweep_distill.privacy.text import bare, offsets
from knowsweep_distill.privacy.vocabulary import Vocabulary

_LONGEST_NAME = 9
_INFLECTED = re.compile(r".{3,}(?:ed|ing|ly|[^aeiou']s|es|tion|ment|ness|ful|ous|able)")


def apart_from_names(text: str, pieces: Sequence[Piece], vocabulary: Vocabulary) -> list[Piece]:
    """Returns the `pieces` of `text` that touch no withheld name or number."""
    piece_at = {at: piece for piece in pieces for at in range(piece.start, piece.end)}
    in_terms = offsets(term_spans(text, vocabulary))
    lost = set()
    for first, second in pairwise(word_spans(text)):
        gap = text[first[1] : second[0]]
        for own, other in ((first, second), (second, first)):
            piece, word = piece_at.get(own[0]), text[slice(*other)]
            if not piece or not piece.is_medical or other[0] in piece_at or gap not in (" ", ", ", " & "):
                continue
            if word[0].isdigit():
                # One more group of a record number.
                is_part = gap == " " and piece.spelling[0].isdigit()
            else:
                is_word = piece.spelling.isalnum() and piece.start not in in_terms
                is_part = is_word and len(piece.spelling) <= _reach(word, piece, gap, vocabulary)
            lost.update([piece] * is_part)
    return [piece for piece in pieces if piece not in lost]


def _reach(word: str, piece: Piece, gap: str, vocabulary: Vocabulary) -> int:
    """Returns the length of the longest piece that the withheld `word` takes with it."""
    spelling = vocabulary.spellings.get(bare(word), "")
    is_listed = bare(word) in vocabulary.names
    if word in COMMON_WORDS or (word.endswith("'s") and piece.is_term):
        return 0
    if spelling.islower():  # an everyday word, which is a name only now and then
        return _LONGEST_NAME * (is_listed and gap == " " and not piece.is_term)
    if gap == ", ":  # Surname, First; or Town, State
        return 6 * (is_listed or len(word) == 2)
    return _LONGEST_NAME * (is_listed or not _INFLECTED.fullmatch(word))
