"""The default linker: the longest run of words that is a name or alias in the graph."""

import re
from collections.abc import Sequence

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import Mention
from knowsweep.graphs.linking.negation import negated
from knowsweep.io.words import (
    COMMON_WORDS,
    Phrases,
    Span,
    longest_first,
    stem,
    word_spans,
)

_LONGEST_SYMBOL = 6
_BREAK = re.compile(r"[.;?!]\s+[A-Z]|\n|,\s+\D")  # a mention crosses one only if its name does too


class AliasLinker:
    """Of concepts that share a phrase, one that has it as its name wins, then the best connected."""

    def __init__(self, graph: Graph) -> None:
        self._phrases: Phrases[tuple[int, str]] = Phrases()
        order = (-graph.degrees()).argsort(kind="stable").tolist()
        for concept in order:
            self._add(concept, graph.names[concept])
        for concept in order:
            for alias in graph.aliases[concept]:
                self._add(concept, alias)

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        return [self._link(text) for text in texts]

    def _add(self, concept: int, name: str) -> None:
        if (
            len(name) > 1
            and re.search(r"[^\W\d_]", name)
            and (name.isupper() or name.lower() not in COMMON_WORDS)
        ):
            self._phrases.add(name, (concept, name))

    def _link(self, text: str) -> list[Mention]:
        spans = word_spans(text)
        words = [stem(text[start:end]) for start, end in spans]
        found: dict[Span, int] = {}
        for first, (start, _) in enumerate(spans):
            for after, candidates in self._phrases.at(words, first):
                span = (start, spans[after - 1][1])
                fitting = [(concept, name) for concept, name in candidates if _fits(name, text, *span)]
                # A symbol fits only as it is written, so the text CO is carbon monoxide and not cobalt.
                symbols = [each for each in fitting if _is_symbol(each[1])]
                if fitting:
                    found[span] = (symbols or fitting)[0][0]
        kept = longest_first(list(found))
        return [
            Mention(*span, found[span], flag) for span, flag in zip(kept, negated(text, kept), strict=True)
        ]


def _is_symbol(name: str) -> bool:
    return name.isupper() and name.isalpha() and len(name) <= _LONGEST_SYMBOL


def _fits(name: str, text: str, start: int, end: int) -> bool:
    written = text[start:end]
    if _BREAK.search(written) and not _BREAK.search(name):
        return False
    if not _is_symbol(name):
        return written.lower() not in COMMON_WORDS
    # A symbol, such as the gene WAS, is told from a word only by its capitals, and not at all amid capitals.
    beside = text[max(0, start - 12) : start] + text[end : end + 12]
    return written.removesuffix("s") == name and not (name.lower() in COMMON_WORDS and beside.isupper())
