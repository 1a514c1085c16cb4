"""Text as the gate reads it: with no letter case, accents or invisible characters."""

import re
import unicodedata
from collections.abc import Iterable

from knowsweep.io.words import Span, stem

_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | {"\u00ba": "°", "\u02da": "°"}
)
# What may lie between two words of one term. A full stop may follow an abbreviation: St. John's wort.
JOINT = re.compile(r"'? ?|[-/]|(?:(?<=\bst)|(?<=\b[a-z]))\. ?")


def plain(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text.lower()
    if not text.isascii():
        # Through capitals, since some letters, such as the dotless i, fold differently from their capitals.
        letters = unicodedata.normalize("NFKD", text.translate(_LOOKALIKES).upper())
        text = "".join(each for each in letters if unicodedata.category(each) not in ("Mn", "Cf"))
    return re.sub(r"[^\S\n]+", " ", text.casefold()).strip()


def bare(word: str) -> str:
    return word.removesuffix("'s")


def key(words: list[str]) -> str:
    return " ".join(map(stem, words))


def offsets(spans: Iterable[Span]) -> set[int]:
    return {at for span in spans for at in range(*span)}
