"""Which spans of a text are denied, by cue words and their scope, after NegEx (Chapman et al. 2001)."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from knowsweep.io.words import Span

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


def negated(text: str, spans: Sequence[Span]) -> list[bool]:
    cues = [found.end() for found in _BEFORE.finditer(text)] if spans else []
    stops = [found.start() for found in _SCOPE_ENDS.finditer(text)] if cues else []

    def follows_a_cue(start: int) -> bool:
        if not (earlier := bisect_right(cues, start)):
            return False
        cue = cues[earlier - 1]
        return start - cue <= _SCOPE_CHARACTERS and bisect_left(stops, cue) == bisect_left(stops, start)

    return [follows_a_cue(start) or bool(_AFTER.match(text, end)) for start, end in spans]
