"""The default linker: the longest run of words that is a name or alias in the graph."""

import re
from collections.abc import Sequence
from itertools import chain

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import Mention, to_mentions
from knowsweep.graphs.names import is_abbreviation
from knowsweep.io.words import COMMON_WORDS, Phrases, Span, longest_first, stems, word_spans

_BREAK = re.compile(r"[.;?!]\s+[A-Z]|\n|,\s+\D")  # a mention crosses one only if its name does too


class AliasLinker:
    """A phrase that concepts share goes to one that has it as its name, then to the best connected."""

    def __init__(self, graph: Graph) -> None:
        self._phrases: Phrases[tuple[int, str]] = Phrases()
        order = (-graph.degrees()).argsort(kind="stable").tolist()
        names = ((concept, graph.names[concept]) for concept in order)
        aliases = ((concept, alias) for concept in order for alias in graph.aliases[concept])
        for concept, name in chain(names, aliases):
            is_common = not name.isupper() and name.lower() in COMMON_WORDS
            if len(name) > 1 and re.search(r"[^\W\d_]", name) and not is_common:
                self._phrases.add(name, (concept, name))

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        return [self._link(text) for text in texts]

    def _link(self, text: str) -> list[Mention]:
        spans = word_spans(text)
        found: dict[Span, int] = {}
        for (first, after), candidates in self._phrases.find(stems(text)):
            span = (spans[first][0], spans[after - 1][1])
            if fitting := [(concept, name) for concept, name in candidates if _fits(name, text, *span)]:
                # A symbol fits only as it is written, so the text CO is carbon monoxide and not cobalt.
                symbols = [each for each in fitting if is_abbreviation(each[1])]
                found[span] = (symbols or fitting)[0][0]
        return to_mentions(text, {span: found[span] for span in longest_first(list(found))})


def _fits(name: str, text: str, start: int, end: int) -> bool:
    written = text[start:end]
    if _BREAK.search(written) and not _BREAK.search(name):
        return False
    if not is_abbreviation(name):
        return written.lower() not in COMMON_WORDS
    # A symbol, such as the gene WAS, is told from a word only by its capitals, and not at all amid capitals.
    beside = text[max(0, start - 12) : start] + text[end : end + 12]
    return written.removesuffix("s") == name and not (name.lower() in COMMON_WORDS and beside.isupper())
