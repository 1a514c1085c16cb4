"""Parses a teacher's reply into the context that a student may read and the teacher's own decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from knowsweep.io.words import sentences
from knowsweep.questions.questions import LETTERS

_PRAISE = r"(?:correct|right|best|final|(?:most )?(?:likely|appropriate|suitable|accurate))"
_ANNOUNCES = re.compile(
    r"(?<!\bhis )(?<!\bher )(?<!\btheir )(?<!['\u2019]s )\banswers?(?: choices?| options?)?"
    r"(?: to \w+ question| here)?\**\s*(?:is\b|are\b|(?:would|should|must|will) be\b|[:=-])"
    rf"|\b{_PRAISE}\s+answers?\b|\b(?:is|as|be) the answer\b(?! (?:for|to|in|when)\b(?! \w+ question))"
    r"|^\W*ans(?: ?[.:=-]| is\b| \(?[a-z]\b)"
    r"|\b(?:option|choice) \(?[a-z]\)? is (?:the )?(?:correct|right|best)\b",
    re.IGNORECASE,
)
# A verdict only if it points at an option and says no more: a drug may be "the best choice for gout".
_PREFERS = re.compile(rf"\b{_PRAISE}\s+(?:options?|choices?)\b(?: here| for th\w+ question)?", re.IGNORECASE)
_MARKER = re.compile(r"^[-* ]*(?:\([a-z]\):|[a-z]\))", re.IGNORECASE)
_NAMED = re.compile(r"\([a-zA-Z]\)|\b(?i:option|choice) [A-Z]\b|^[A-Z] is\b")
_REASON = re.compile(r"(.{12,}?)[,;] (?:and )?(?:so|thus|therefore|hence)\b", re.IGNORECASE)
# Free prose also gives its verdict without the word "answer".
_CONCLUDES = re.compile(
    r"^(?:(?:therefore|thus|hence|consequently|in conclusion|in summary)[, ]|(?:so|overall),|so the )"
    r"|^based on (?:this|these|the (?:above|analysis|explanations?|information|(?:given )?options))\b"
    r"|^(?:among|of|out of|from) (?:the|these)(?: \w+)? (?:options|choices)\b"
    rf"|\bthe {_PRAISE} (?:option|choice)\b.{{0,120}}\bwould be\b"
    r"|\b(?:is|be):? (?:option (?-i:[A-Z])\b|(?-i:[A-E])[.:)])"
    r"|\b(?:most|least) (?:likely|probable|appropriate)\b.{0,200}\((?:option )?[a-z]\)",
    re.IGNORECASE,
)
_LETTER = r"(?:\(\s*[a-zA-Z]\s*\)|\b[A-Z]\b(?! [a-z]{2}(?<!or)(?<!an)(?<!is))|\b[a-z]\b(?=[.)]|$))"
_CHOICES = re.compile(rf"{_LETTER}(?:\s*(?:,|/|&|and|or|, and|, or)\s*{_LETTER})*")


@dataclass(frozen=True)
class Context:
    overall: str
    specific: tuple[str, ...]  # for each option, by its place
    decision: frozenset[int] | None = None  # empty for "None", and absent if there is none to be found


def split_relation(specific: str) -> tuple[str, str]:
    """Splits an option's text into its knowledge and, if it has several sentences, the last: its relation."""
    *knowledge, relation = sentences(specific) or [""]
    return (" ".join(knowledge), relation) if knowledge else (relation, "")


def parse_reply(reply: str, options: Sequence[str]) -> Context:
    text, decision = _without_decision(reply, options)
    markers = _markers(text, len(options))
    ends = [*(start for start, _ in markers.values()), len(text)]
    specific = {
        place: text[start:end] for (place, (_, start)), end in zip(markers.items(), ends[1:], strict=True)
    }
    return Context(
        " ".join(text[: ends[0]].split()).removeprefix("Context:").strip(),
        tuple(" ".join(specific.get(place, "").split()) for place in range(len(options))),
        decision,
    )


def parse_imported(text: str, options: Sequence[str]) -> Context:
    """Parses text that has `(a):` for every option as a reply. Any other text is overall context."""
    if all(f"({letter}):" in text.lower() for letter in LETTERS[: len(options)]):
        return parse_reply(text, options)
    text, decision = _without_decision(text, options)
    kept = [each for each in sentences(text) if not _CONCLUDES.search(each)]
    return Context(" ".join(kept), ("",) * len(options), decision)


def parse_decision(text: str, options: Sequence[str]) -> frozenset[int] | None:
    """Reads what follows "the answer is": letters, an option's own text, or None."""
    bare = text.strip(" .:*\"'").casefold()
    named = [place for place, option in enumerate(options) if option.strip(" .").casefold() == bare]
    if named and len(bare) > 1 and bare != "none":
        return frozenset(named[:1])
    if re.match(r"\W*(?:none|neither|no answer|not )", text, re.IGNORECASE):
        return frozenset()
    if not (found := _CHOICES.search(text)):
        return None
    places = {LETTERS.index(letter) for letter in re.findall(r"\b[a-z]\b", found[0].lower())}
    return frozenset(places) if max(places) < len(options) else None


def _without_decision(reply: str, options: Sequence[str]) -> tuple[str, frozenset[int] | None]:
    """The last sentence that announces an answer is the decision. None of them is kept."""
    kept, decision = [], None
    for sentence in sentences(reply):
        if not (cue := _verdict(sentence, options)):
            kept.append(sentence)
            continue
        after = re.sub(r"^\s*(?:is|are|would be)\b", "", sentence[cue.end() :])
        readings = (parse_decision(after, options), parse_decision(sentence[: cue.end()], options), decision)
        decision = next((each for each in readings if each is not None), None)
        if reason := _REASON.match(sentence, 0, cue.end()):
            kept.append(f"{reason[1]}.")
        elif marker := _MARKER.match(sentence):
            kept.append(marker[0])  # it opens an option's part, which must not join the part before it
    return "\n".join(kept), decision


def _verdict(sentence: str, options: Sequence[str]) -> re.Match[str] | None:
    """Finds the words by which a sentence announces the answer, if it does."""
    if (cue := _ANNOUNCES.search(sentence)) or not (cue := _PREFERS.search(sentence)):
        return cue
    after = re.sub(r"^\W*(?:is|are|would be)\b", "", sentence[cue.end() :]).strip(" .:!*")
    is_option = after.casefold() in {option.strip(" .").casefold() for option in options}
    is_letter = re.match(r"[a-zA-Z](?:$|[.:)]| (?:and|or) [a-zA-Z]$)", after)
    return cue if not after or is_option or is_letter or _NAMED.search(_MARKER.sub("", sentence, 1)) else None


def _markers(text: str, options: int) -> dict[int, tuple[int, int]]:
    """Finds each option's marker in order. One that starts a line or has a colon beats a mere mention."""
    markers, position = {}, 0
    for place, letter in enumerate(LETTERS[:options]):
        firm = re.compile(rf"^[-* ]*\(?{letter}\)[:.]?|\({letter}\) ?:", re.IGNORECASE | re.MULTILINE)
        loose = re.compile(rf"(?<!\w)\({letter}\)")
        if found := firm.search(text, position) or loose.search(text, position):
            markers[place], position = found.span(), found.end()
    return markers
