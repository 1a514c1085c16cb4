"""Finds identifiers in a question and its options, on this machine."""

from collections.abc import Sequence
from itertools import accumulate

from knowsweep.errors import InputError
from knowsweep.toolkit.pretrained import Pretrained
from knowsweep.toolkit.words import Span
from knowsweep_distill.privacy.names import NameFinder
from knowsweep_distill.privacy.patterns import shaped_identifiers
from knowsweep_distill.tagging import tag

_BETWEEN = " ;\n"  # a tagger judges an option better after its question than alone

type Flagged = list[list[Span]]  # in a question's text, then in each of its options


def screen(tagger: Pretrained, questions: Sequence[Sequence[str]]) -> list[Flagged]:
    if not {"B-PER", "B-LOC"} <= set(tagger.files.config.get("id2label", {}).values()):
        raise InputError(f"screen.path={tagger.files.name} must be a tagger with the labels B-PER and B-LOC.")
    finder = NameFinder(tagger.tokenizer.get_vocab())
    texts = [_BETWEEN.join(each) for each in questions]
    tags = tag(tagger, [finder.recased(text) for text in texts])
    return [
        _by_part(parts, finder.find(text, each))
        for parts, text, each in zip(questions, texts, tags, strict=True)
    ]


def _by_part(parts: Sequence[str], names: Sequence[Span]) -> Flagged:
    starts = accumulate((len(part) + len(_BETWEEN) for part in parts), initial=0)
    return [
        sorted(shaped + [(a - start, b - start) for a, b in names if start <= a < start + len(part)])
        for part, shaped, start in zip(parts, shaped_identifiers(parts), starts, strict=False)
    ]
