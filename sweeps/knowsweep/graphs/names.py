"""Decides when two spellings name one concept."""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache

from knowsweep.io.words import folded

_WORD = re.compile(r"[^\W_]+")
_LONGEST_SYMBOL = 4
_LONGEST_ABBREVIATION = 6


def _is_symbol(word: str) -> bool:
    return len(word) <= _LONGEST_SYMBOL or not word.isalpha()


def is_abbreviation(name: str) -> bool:
    return name.isupper() and name.isalpha() and len(name) <= _LONGEST_ABBREVIATION


def _normalised(text: str) -> str:
    """Undo what a keyboard or system adds unasked: other spaces, full-width letters and loose accents."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u2019", "'").split())


@lru_cache
def relation_key(name: str) -> str:
    return _normalised(name).casefold().rstrip(".") or name


@lru_cache
def name_key(name: str) -> str:
    """Fold case and spacing, except for capitals within a symbol: CO is not Co, and TP53 is not Tp53."""
    name = _normalised(name)
    if name.isupper() and not all(map(_is_symbol, _WORD.findall(name))):  # words, typed in capitals
        return folded(name)

    def spelling(found: re.Match[str]) -> str:
        word = found[0]
        return word if _is_symbol(word) and word[1:] != word[1:].lower() else word.casefold()

    return _WORD.sub(spelling, name)


class ConceptIds:
    """Gives each name an id. Names that look alike are two concepts if their symbols or kinds differ."""

    def __init__(self) -> None:
        self._alike: dict[str, list[list[str]]] = defaultdict(list)  # each one's key, kind, id and label

    def resolve(self, name: str, kind: str, given_id: str) -> str:
        shared, key = (given_id, "") if given_id else (folded(_normalised(name)), name_key(name))
        alike, kind = self._alike[shared], kind.casefold()
        for known in alike:
            if known[0] == key and (kind == known[1] or not (kind and known[1])):
                known[1] = known[1] or kind
                return known[2]
        identifier = f"{shared}|{key}|{kind}" if alike else shared
        alike.append([key, kind, identifier, name])
        return identifier

    def kept_apart(self) -> list[str]:
        groups = (alike for alike in self._alike.values() if len(alike) > 1 and alike[0][0])
        return [" and ".join(f"{name} ({kind})" if kind else name for _, kind, _, name in g) for g in groups]
