"""Names of people and places: what a tagger finds, and what the wording gives away."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from knowsweep.toolkit.words import (
    COMMON_WORDS,
    Span,
    stem,
    word_spans,
)
from knowsweep_distill.privacy.medical import is_eponym, is_term, looks_medical
from knowsweep_distill.tagging import Tags

_PARTICLE = re.compile(
    r"v[ao]n|d[aeiou]s?|de[lnr]|della|l[aeo]s?|[ae]l|b[ei]n|ibn|ter|mac|rue|via|calle", re.IGNORECASE
)
_TITLE = re.compile(
    r"(?i:\b(?:mr|mrs|miss|mx|dr|prof|named|name(?: is| was)|a\.?k\.?a|goes by|signed by|[sd]/o)\b\.?:?"
    r"|\bms\.)\s{1,3}$|(?i:\bname:)\s{1,3}$|\bMs $"
)
_MID_SENTENCE = re.compile(r"[a-z,\d] [(\"'\u201c\u2018]?$")
_PERSONAL_VERB = re.compile(
    r" (?:appears|reports|says|states|denies|complains|presents|feels|lives|works|comes|came|smokes|drinks"
    r"|takes|asks|admits|returns|arrive[sd]|called|agree[sd]|refuse[sd]|declines?|wants|brought|needs|should"
    r"|must|will|can|could|has|had|is|was|and (?:his|her|an?))\b"
)
_NATIONALITY = re.compile(
    r"(?:Afric|Americ|Asi|Caucasi|Europe|Indi|Mexic|Itali|Mediterrane|Kore|Canadi)an|Hispanic|Latin[oa]|Jewish"
    r"|\w+ese|English|Spanish|French|German|Greek"
)


@dataclass
class _Word:
    span: Span
    text: str  # without a possessive
    chances: dict[str, float]
    is_eponym: bool
    is_name: bool = False

    def chance(self, *kinds: str) -> float:
        return sum(self.chances.get(kind, 0) for kind in kinds)


class NameFinder:
    """`vocabulary` is the tagger's own, which tells a common word from a proper noun by its letter case."""

    def __init__(self, vocabulary: Container[str]) -> None:
        self._vocabulary = vocabulary

    def recased(self, text: str) -> str:
        """For the tagger, which misses a name without its capital. Offsets stay as they are."""
        letters, first_name_ends = list(text), -2
        for start, end in word_spans(text):
            word = _bare(text[start:end])
            shouted = word.isupper() and (
                len(word) > 4 or self._is_proper(word) or _amid_capitals(text, start, end)
            )
            follows = start == first_name_ends + 1 and word.lower() not in COMMON_WORDS
            doubtful = word.islower() and (follows or self._may_be_name(word))
            if (shouted or doubtful) and word.isalpha() and 2 < len(word) == len(word.capitalize()):
                letters[start : start + len(word)] = word.capitalize()
                first_name_ends = end if self._is_proper(word) else first_name_ends
        return "".join(letters)

    def find(self, text: str, tags: Tags) -> list[Span]:
        """`tags` are those of the `recased` text."""
        words = []
        for (start, end), chances in zip(word_spans(text), tags, strict=True):
            bare = _bare(text[start:end])
            word = _Word((start, end), bare, chances, is_eponym(text, start, end, self._is_proper(bare)))
            titled = _TITLE.search(text[max(0, start - 16) : start]) and bare not in COMMON_WORDS
            word.is_name = bool(titled) or (not word.is_eponym and self._is_name(text, word))
            words.append(word)
        self._take_in_neighbours(text, words)
        # One sighting gives every other away.
        known = {stem(word.text) for word in words if word.is_name and self._may_be_name(word.text)}
        return [
            word.span for word in words if word.is_name or (stem(word.text) in known and not word.is_eponym)
        ]

    def _is_name(self, text: str, word: _Word) -> bool:
        """The less reason a word has to be there, or to have a capital, the less the tagger must be sure."""
        (start, end), bare = word.span, word.text
        if not bare.isalpha() or is_term(bare):
            return False
        if not re.search("[a-zA-Z\u00b5\u0370-\u03ff]", bare) or re.fullmatch("[\u0370-\u03ff]{3,}", bare):
            return True  # another script, in which an English tagger can find nothing
        named, anything = word.chance("PER", "LOC"), sum(word.chances.values())
        if len(bare) < 3 or bare.lower() in COMMON_WORDS or not (bare.isupper() or bare[-2:].islower()):
            return len(bare) > 1 and named > 0.8
        if self._is_proper(bare):
            return named > 0.05 or (not bare.islower() and not _NATIONALITY.fullmatch(bare))
        if bare.islower():
            return (
                word.chance("PER") > (0.5 if self._may_be_name(bare) else 0.95) or word.chance("LOC") > 0.98
            )
        if bare.isupper():
            shouted = self._may_be_name(bare) and len(bare) > 4 and _amid_capitals(text, start, end)
            return shouted or named > (0.4 if len(bare) > 4 else 0.8)
        acts = end > start + len(bare) or _PERSONAL_VERB.match(text, end)
        if acts and (self._may_be_name(bare) or anything > (0.5 if looks_medical(bare) else 0.1)):
            return True
        if not _MID_SENTENCE.search(text[max(0, start - 3) : start]):
            return named > (0.8 if looks_medical(bare) else 0.4)
        if looks_medical(bare):
            return word.chance("PER", "LOC", "ORG") > 0.4
        return word.chance("MISC") < 0.8 or self._may_be_name(bare)

    def _take_in_neighbours(self, text: str, words: Sequence[_Word]) -> None:
        """A name takes in the titles, initials, particles, house number and further names that touch it."""
        for order in (range(1, len(words)), range(len(words) - 2, -1, -1)):
            for index in order:
                word, name = words[index], words[index - order.step]
                if name.is_name and not word.is_name:
                    first, second = (name, word)[:: order.step]
                    gap = re.sub(" +", " ", text[first.span[0] + len(first.text) : second.span[0]])
                    word.is_name = self._belongs(word, name, gap, precedes=word is first)

    def _belongs(self, word: _Word, name: _Word, gap: str, precedes: bool) -> bool:
        text, first = word.text, word.text if precedes else name.text
        is_common = text.lower() in COMMON_WORDS and len(text) > 1
        if gap in (".", ". ", ".-"):  # after an initial or a title, and otherwise the end of a sentence
            is_short = len(first) == 1 or (
                len(first) < 5 and precedes and first.lower() not in self._vocabulary
            )
            return (is_short or gap == ".") and text.isalpha() and not is_common
        if gap in (", ", " ("):  # Surname, First; or a state
            capitals = text.isupper() and (len(text) < 3 or name.text.isupper())
            return capitals or (text[0].isupper() and self._may_be_name(text) and not word.is_eponym)
        if gap not in (" ", "-", "'", "\u2019"):
            return False
        if text[0].isdigit():
            return precedes and name.text[0].isupper()
        if _PARTICLE.fullmatch(text) or (len(text) == 1 and text != "a"):
            return True
        if is_common or not text.islower():
            return not is_common
        # In lower case, nothing shows where a name ends.
        likely = word.chance("PER", "LOC") > 0.3 or self._may_be_name(text) or name.chance("PER") > 0.9
        return name.text.islower() and likely and not is_term(text)

    def _is_proper(self, word: str) -> bool:
        return word.capitalize() in self._vocabulary and word.lower() not in self._vocabulary

    def _may_be_name(self, word: str) -> bool:
        lower = word.lower()
        is_word = any(lower.removesuffix(ending) in self._vocabulary for ending in ("", "s", "ly"))
        return not is_term(word) and (
            self._is_proper(word) or not (is_word or lower in COMMON_WORDS or looks_medical(word))
        )


def _bare(word: str) -> str:
    return re.sub(r"['\u2019][sS]$", "", word)


def _amid_capitals(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 4) : start], text[end : end + 4]
    return bool(re.search(r"[A-Z]{2},? $", before) or re.match(r",? [A-Z]{2}", after))
