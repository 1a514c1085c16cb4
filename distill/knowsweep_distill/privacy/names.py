"""Names of people and places: what a tagger finds, and what the wording gives away."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from knowsweep.toolkit.words import FUNCTION_WORDS, NARRATIVE_WORDS, Span, stem, word_spans
from knowsweep_distill.privacy.medical import is_eponym, is_term, looks_medical
from knowsweep_distill.tagging import Tags

_COMMON = FUNCTION_WORDS | NARRATIVE_WORDS
_PARTICLE = re.compile(
    r"v[ao]n|d[aeiou]s?|de[lnr]|della|l[ae]|[ae]l|b[ei]n|ibn|ter|mac|rue|via|calle", re.IGNORECASE
)
_TITLE = re.compile(
    r"(?i:\b(?:mr|mrs|miss|mx|dr|prof|named|name(?: is| was)|a\.?k\.?a|goes by|signed by|[sd]/o)\b\.?:?"
    r"|\bms\.)"
    r"\s{1,3}$|(?i:\bname:)\s{1,3}$|\bMs $"
)
_MID_SENTENCE = re.compile(r"[a-z,\d] [(\"'\u201c\u2018]?$")
_PERSONAL_VERB = re.compile(
    r" (?:appears|reports|says|states|denies|complains|presents|feels|lives|works|comes|came|smokes|drinks"
    r"|takes"
    r"|asks|admits|returns|arrive[sd]|called|agree[sd]|refuse[sd]|declines?|wants|brought)\b"
)


@dataclass
class _Word:
    span: Span
    text: str  # without a possessive
    chances: dict[str, float]
    is_eponym: bool
    is_name: bool = False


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
            follows = start == first_name_ends + 1 and word.lower() not in _COMMON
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
            titled = _TITLE.search(text[max(0, start - 16) : start]) and bare not in _COMMON
            word.is_name = bool(titled) or (not word.is_eponym and self._is_name(text, word))
            words.append(word)
        self._take_in_neighbours(text, words)
        # One sighting gives every other away.
        known = {stem(word.text) for word in words if word.is_name and len(word.text) > 2}
        return [
            word.span
            for word in words
            if word.is_name
            or (
                stem(word.text) in known
                and not word.is_eponym
                and not (word.text.islower() and word.text in self._vocabulary)
            )
        ]

    def _is_name(self, text: str, word: _Word) -> bool:
        """The less reason a word has to be there, or to have a capital, the less the tagger must be sure."""
        (start, end), bare = word.span, word.text
        if not bare.isalpha() or is_term(bare):
            return False
        if not re.search("[a-zA-Z\u00b5\u0370-\u03ff]", bare) or re.fullmatch("[\u0370-\u03ff]{3,}", bare):
            return True  # another script, in which an English tagger can find nothing
        person, place = word.chances.get("PER", 0), word.chances.get("LOC", 0)
        proper, anything = self._is_proper(bare), sum(word.chances.values())
        capitalised = bare[0].isupper() and bare[-2:].islower()  # McKay, but not IgG
        mid_sentence = capitalised and bool(_MID_SENTENCE.search(text[max(0, start - 3) : start]))
        if len(bare) < 3 or (bare.isupper() and len(bare) < 5 and not proper):
            return len(bare) > 1 and max(person, place) > 0.8
        if proper and bare.lower() not in _COMMON:
            return person + place > 0.05 or (mid_sentence and word.chances.get("MISC", 0) < 0.5)
        if bare.islower():
            return person > (0.5 if self._may_be_name(bare) else 0.95) or place > 0.98
        if bare.isupper() and self._may_be_name(bare) and _amid_capitals(text, start, end):
            return True
        if capitalised and bare.lower() not in _COMMON and not (looks_medical(bare) and anything < 0.5):
            owns, acts = end > start + len(bare), _PERSONAL_VERB.match(text, end)
            if (owns or acts) and (anything > 0.1 or self._may_be_name(bare)):
                return True
        if mid_sentence and not looks_medical(bare):
            return word.chances.get("MISC", 0) < 0.8 or self._may_be_name(bare)
        return person + place > (0.8 if looks_medical(bare) and not mid_sentence else 0.4)

    def _take_in_neighbours(self, text: str, words: Sequence[_Word]) -> None:
        """A name takes in the initials, particles, house number and further names that touch it."""
        sure = [word.is_name for word in words]
        for order in (range(1, len(words)), range(len(words) - 2, -1, -1)):
            for index in order:
                word, name = words[index], words[index - order.step]
                first, second = (name, word)[:: order.step]
                gap = text[first.span[0] + len(first.text) : second.span[0]]
                if word.is_name or not name.is_name:
                    continue
                if len(word.text) <= 2 and word.text.isupper() and word.text.isalpha():
                    word.is_name = gap in (" ", "-", "'", "\u2019", ", ", " (") or (
                        gap in (".", ". ") and len(first.text) == 1
                    )
                elif gap == ". " and len(first.text) == 1:
                    word.is_name = word.text.istitle() and word.text.lower() not in _COMMON
                elif gap == ", " and word.text[0].isupper() and name.text[0].isupper():  # Surname, First
                    word.is_name = sure[index - order.step] and (
                        word.text.isupper() or self._may_be_name(word.text)
                    )
                elif gap in (" ", "-", "'", "\u2019"):
                    word.is_name = self._belongs(word, name, word is first, sure[index - order.step])

    def _belongs(self, word: _Word, name: _Word, precedes: bool, next_to_sure: bool) -> bool:
        if word.text[0].isdigit():
            return precedes and name.text[0].isupper()
        if _PARTICLE.fullmatch(word.text) or (precedes and len(word.text) == 1 and word.text != "a"):
            return True
        if word.text.lower() in _COMMON or (word.text.islower() and is_term(word.text)):
            return False
        if not word.text.islower():
            return True
        # In lower case, nothing shows where a name ends.
        tagged = word.chances.get("PER", 0) + word.chances.get("LOC", 0) > 0.3
        return name.text.islower() and (tagged or self._may_be_name(word.text) or next_to_sure)

    def _is_proper(self, word: str) -> bool:
        return word.capitalize() in self._vocabulary and word.lower() not in self._vocabulary

    def _may_be_name(self, word: str) -> bool:
        lower = word.lower()
        is_word = any(lower.removesuffix(ending) in self._vocabulary for ending in ("", "s", "ly"))
        return not is_term(word) and (
            self._is_proper(word) or not (is_word or lower in _COMMON or looks_medical(word))
        )


def _bare(word: str) -> str:
    return re.sub(r"['\u2019][sS]$", "", word)


def _amid_capitals(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 4) : start], text[end : end + 4]
    return bool(re.search(r"[A-Z]{2},? $", before) or re.match(r",? [A-Z]{2}", after))
