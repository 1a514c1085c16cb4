"""The one place where a question becomes something that a teacher may see."""

import re
from collections.abc import Sequence

from knowsweep.settings import Settings
from knowsweep.toolkit.choice.questions import LETTERS
from knowsweep.toolkit.files import seed_from
from knowsweep.toolkit.words import Span, word_spans
from knowsweep_distill.keywords import count_words, represent, with_negations
from knowsweep_distill.settings import KeywordSettings

KEYWORDS_LABEL = "Question Keywords:"
WITHHELD = "[withheld]"


class Payload(Settings):
    keywords: list[str]
    options: list[str]
    withheld_words: int  # of the keywords, by the screen

    @property
    def query(self) -> str:
        options = " ".join(f"({letter}) {text}" for letter, text in zip(LETTERS, self.options, strict=False))
        return f"{KEYWORDS_LABEL} {', '.join(self.keywords)}\nCandidate Answers: {options}\nContext:"


def admit(
    content: Sequence[str],
    keywords: Sequence[Span],
    flagged: Sequence[Sequence[Span]],
    settings: KeywordSettings,
) -> Payload:
    """`content` is the question's text and then its options, and `flagged` holds the identifiers in each."""
    text, *options = content
    hidden, *hidden_in_options = map(_marked, content, flagged, strict=True)
    offered = with_negations(text, keywords)
    safe = _outside(text, offered, hidden)
    allowed = [
        found.span() for found in re.finditer(r"\S+", text) if 1 not in hidden[found.start() : found.end()]
    ]
    # Cut once more, since a random span may reach across an identifier.
    sent = _outside(
        text, represent(text, safe, allowed, settings, seed_from(settings.seed, list(content))), hidden
    )
    words = word_spans(text)
    if sum(len(word_spans(text[slice(*span)])) for span in sent) >= len(words) > 0:
        # A terse question may be all keywords, and the whole of one is never sent.
        sent = _outside(text, sent, _marked(text, [min(words, key=lambda span: span[1] - span[0])]))
    return Payload(
        keywords=_texts(text, sent),
        options=list(map(_masked, options, hidden_in_options, strict=True)),
        withheld_words=max(0, count_words(_texts(text, offered)) - count_words(_texts(text, safe))),
    )


def _marked(text: str, spans: Sequence[Span]) -> bytearray:
    """A one for each character to hide. A word or a code goes whole, so that no end of it is left."""
    marks = bytearray(len(text))
    for start, end in spans:
        marks[start:end] = b"\x01" * (end - start)
    codes = [found.span() for found in re.finditer(r"\w+(?:[-/:]\w+)*", text) if re.search(r"\d", found[0])]
    for start, end in [*word_spans(text), *codes] if spans else ():
        if 1 in marks[start:end]:
            marks[start:end] = b"\x01" * (end - start)
    return marks


def _outside(text: str, spans: Sequence[Span], hidden: bytearray) -> list[Span]:
    """What is left of the spans, trimmed to its words."""
    left = []
    for start, end in spans:
        for piece in re.finditer(b"\x00+", hidden[start:end]):
            at = start + piece.start()
            if words := word_spans(text[at : start + piece.end()]):
                left.append((at + words[0][0], end if start + piece.end() == end else at + words[-1][1]))
    return left


def _masked(option: str, hidden: bytearray) -> str:
    pieces = re.finditer(b"\x00+|\x01+", hidden)
    text = "".join(WITHHELD if piece[0][0] else option[slice(*piece.span())] for piece in pieces)
    return " ".join(re.sub(rf"({re.escape(WITHHELD)})(?:\W?{re.escape(WITHHELD)})+", r"\1", text).split())


def _texts(text: str, spans: Sequence[Span]) -> list[str]:
    return [" ".join(text[slice(*span)].split()) for span in spans]
