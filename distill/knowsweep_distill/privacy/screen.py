"""The gate's second layer finds identifiers in a question and its options, on this machine."""

from collections.abc import Sequence
from itertools import accumulate

from knowsweep.errors import InputError
from knowsweep.io.words import Span
from knowsweep.models.pretrained import Pretrained
from knowsweep_distill.keywords.tagging import tag
from knowsweep_distill.privacy.gate import Flagged
from knowsweep_distill.privacy.names import find_names
from knowsweep_distill.privacy.patterns import shaped_identifiers
from knowsweep_distill.privacy.terms import recased
from knowsweep_distill.privacy.vocabulary import Vocabulary

_BETWEEN = " ;\n"  # a tagger judges an option better after its question than alone


def screen(tagger: Pretrained, questions: Sequence[Sequence[str]], vocabulary: Vocabulary) -> list[Flagged]:
    """The texts are `plain`. The tagger gets its capitals from the vocabulary, and none from their writer."""
    if not {"B-PER", "B-LOC"} <= set(tagger.files.config.get("id2label", {}).values()):
        raise InputError(f"screen.path={tagger.files.name} must be a tagger with the labels B-PER and B-LOC.")
    texts = [_BETWEEN.join(each) for each in questions]
    tags = tag(tagger, [recased(text, vocabulary) for text in texts])
    return [
        _by_part(parts, find_names(text, each, vocabulary))
        for parts, text, each in zip(questions, texts, tags, strict=True)
    ]


def _by_part(parts: Sequence[str], names: Sequence[Span]) -> Flagged:
    starts = accumulate((len(part) + len(_BETWEEN) for part in parts), initial=0)
    flagged = []
    for part, start in zip(parts, starts, strict=False):
        own = [(first - start, end - start) for first, end in names if start <= first < start + len(part)]
        flagged.append(sorted(shaped_identifiers(part) + own))
    return flagged
