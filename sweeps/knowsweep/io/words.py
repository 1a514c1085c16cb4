"""Sentences, words with their offsets, English function words, and finding known phrases."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

type Span = tuple[int, int]

NEGATIONS = frozenset("no not never neither nor without cannot non none".split())  # noqa: SIM905
QUESTION_WORDS = ("What", "Which", "Who", "Where", "When", "How", "Why", "Is")
COMMONEST_FUNCTION_WORDS = frozenset(
    """
    a an and are as at be been by can did do does for from in is it its may of on or than that the these this
    to was were what which who with
    """.split()  # noqa: SIM905
)
FUNCTION_WORDS = COMMONEST_FUNCTION_WORDS | frozenset(
    """
    about above across after again against ago all along already also although always am among another any
    around because before being below besides between both but could doing done due during each either else
    even ever every few further had has have having he her here hers herself him himself his how however i if
    including into itself just least less many me might mine more most much must my myself now off once only
    onto other others otherwise our ours out over own per same several shall she should since so some still
    such their theirs them themselves then there therefore they those though through throughout thus too
    toward towards under until up upon us very via we when where whether while whom whose why will within
    would yet you your yours
    """.split()  # noqa: SIM905
)
# How any case report or exam question is told. They say nothing about the case.
NARRATIVE_WORDS = frozenset(
    """
    appear appears appropriate associated best brought came come comes complain complaining complains
    describes evaluated evaluation following found given history leads likely next note noted notes noticed
    patient patients performed physician present presented presenting presents reported reports reveal
    revealed reveals said says seen show showed shown shows states suitable
    """.split()  # noqa: SIM905
)
COMMON_WORDS = FUNCTION_WORDS | NARRATIVE_WORDS | NEGATIONS

# A possessive stays with its word, and a sign with what it marks: CD4+ is not CD4.
_WORD = re.compile(r"(?:[^\W_][\u0300-\u036f]*)+(?:['\u2019][sS]\b|\++(?!\w))?")
# Not after an initial or a label, so that "The answer is B. Insulin." is one sentence.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<![ (][A-Z]\.)(?<!^[A-Z]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\bAns\.)\s+|\n"
)


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if each.strip()]


def folded(text: str) -> str:
    """Fold letter case and spacing, so that texts which differ only in those compare equal."""
    return " ".join(text.casefold().split())


def word_spans(text: str) -> list[Span]:
    return [found.span() for found in _WORD.finditer(text)]


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    """Strip a word of its case, its accents, and any possessive or plain plural."""
    letters = unicodedata.normalize("NFKD", word.casefold())
    bare = re.sub(r"[\u0300-\u036f]|['\u2019]s$", "", letters)
    is_plural = len(bare) > 3 and bare.endswith("s") and not bare.endswith(("ss", "us", "is"))
    return bare[:-1] if is_plural else bare


def stems(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(text)]


class Phrases[Value]:
    """Maps phrases to values. A phrase is a run of whole words, whatever lies between them."""

    def __init__(self) -> None:
        self._values: dict[str, list[Value]] = {}
        self._longest: dict[str, int] = {}  # by the first two words, so that few runs are looked up

    def add(self, phrase: str, value: Value) -> None:
        if words := stems(phrase):
            self._values.setdefault(" ".join(words), []).append(value)
            head = " ".join(words[:2])
            self._longest[head] = max(len(words), self._longest.get(head, 0))

    def find(self, words: Sequence[str]) -> Iterator[tuple[Span, list[Value]]]:
        """Yield every phrase among these stems, overlaps included, as a range of words with its values."""
        for start in range(len(words)):
            longest = self._longest.get(" ".join(words[start : start + 2]), 1)
            for end in range(min(start + longest, len(words)), start, -1):
                if values := self._values.get(" ".join(words[start:end])):
                    yield (start, end), values


def longest_first(spans: Sequence[Span]) -> list[Span]:
    """Drop overlapping spans, keeping the longer and then the earlier. Return the rest in order."""
    taken = bytearray(max((end for _, end in spans), default=0))
    kept = []
    for start, end in sorted(set(spans), key=lambda span: (span[0] - span[1], span[0])):
        if start < end and 1 not in taken[start:end]:
            taken[start:end] = b"\x01" * (end - start)
            kept.append((start, end))
    return sorted(kept)
