"""What a linker finds, whether the text negates it, and the linkers' settings."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from knowsweep.io.words import Span
from knowsweep.settings import Settings

_SCOPE_CHARACTERS = 120  # enough for a list of symptoms
_BEFORE = re.compile(
    r"\b(?:no|not|never|neither|nor|without|den(?:y|ies|ied|ying)|negative for|free of|absence of|lacks?)\b"
    r"(?! (?:only|change|improve|relie[fv]|respon|know|sure|been able|able|further|longer able))"
    r"|n['\u2019]t\b",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r"\s+(?:(?:is|are|was|were|has been|have been)\s+)?"
    r"(?:absent|denied|ruled out|excluded|not (?:present|seen|found|noted|detected))\b",
    re.IGNORECASE,
)
_SCOPE_ENDS = re.compile(
    r"[.?!](?!\d)|[;\n]|\b(?:but|however|although|though|except|apart from|aside from|other than|because"
    r"|who|which|presents?|(?:and|,) (?:he |she |they )?(?:has|had|have|reports?|complains?|is|was))\b",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    start: int
    end: int
    concept: int  # its number in the graph
    negated: bool = False


type Linker = Callable[[Sequence[str]], list[list[Mention]]]


class LinkerSettings(Settings):
    name: Literal["alias", "embedding", "scispacy", "semrep"] = "alias"
    path: Path | None = None  # SemRep's output
    pipeline: str = "en_core_sci_sm"
    threshold: float = Field(0.9, ge=0, le=1)


def to_mentions(text: str, concepts: Mapping[Span, int], denied: Container[Span] = ()) -> list[Mention]:
    """A mention is negated if it is `denied`, or in a cue word's scope as in NegEx (Chapman et al. 2001)."""
    cues = [found.end() for found in _BEFORE.finditer(text)] if concepts else []
    stops = [found.start() for found in _SCOPE_ENDS.finditer(text)] if cues else []

    def is_negated(start: int, end: int) -> bool:
        if (start, end) in denied or _AFTER.match(text, end):
            return True
        if not (earlier := bisect_right(cues, start)):
            return False
        cue = cues[earlier - 1]
        return start - cue <= _SCOPE_CHARACTERS and bisect_left(stops, cue) == bisect_left(stops, start)

    return [Mention(*span, concept, is_negated(*span)) for span, concept in concepts.items()]
