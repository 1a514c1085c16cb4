"""Links from SemRep's full-fielded output (`semrep -F`), matched to texts by its sentences."""

import re
from collections.abc import Sequence
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import Mention, to_mentions
from knowsweep.io.files import open_text, reading
from knowsweep.io.words import Phrases, Span, longest_first, stems, word_spans

type Entity = tuple[str, str, bool]  # its CUI, its text, and whether SemRep found it negated
type Sentences = dict[str, list[Entity]]


def read_semrep(path: Path) -> Sentences:
    """SemRep's offsets count from the start of its own input, so they only put the entities in order."""
    found: dict[str, dict[int, Entity]] = {}
    entities: dict[int, Entity] = {}
    with reading(path), open_text(path, errors="replace") as stream:
        for number, line in enumerate(stream, start=1):
            fields = line.strip().split("|")
            if fields[5:6] == ["text"]:  # newer releases put two offsets before the sentence
                entities = found[re.sub(r"^\d+\|\d+\|", "", "|".join(fields[6:]))] = {}
            elif fields[5:6] == ["entity"]:
                if len(fields) < 18 or not fields[16].isdecimal():
                    raise InputError(f"{path}, row {number}: an entity has 18 fields, ending in its offsets.")
                entities.setdefault(int(fields[16]), (fields[6], fields[11], bool(fields[14])))
    if not found:
        raise InputError(f"{path} holds no `text` lines. It must be the output of `semrep -F`.")
    return {sentence: [each[start] for start in sorted(each)] for sentence, each in found.items()}


class SemRepLinker:
    def __init__(self, graph: Graph, sentences: Sentences) -> None:
        self._numbers = {identifier: number for number, identifier in enumerate(graph.ids)}
        self._sentences: Phrases[list[Entity]] = Phrases()
        for sentence, entities in sentences.items():
            self._sentences.add(sentence, entities)

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        return [self._link(text) for text in texts]

    def _link(self, text: str) -> list[Mention]:
        spans, words = word_spans(text), stems(text)
        known = {sentence: entities[0] for sentence, entities in self._sentences.find(words)}
        found, negated = dict[Span, int](), set[Span]()
        for cursor, after in longest_first(list(known)):
            for concept, written, denied in known[cursor, after]:
                size = len(wanted := stems(written))
                places = (at for at in range(cursor, after - size + 1) if words[at : at + size] == wanted)
                if size and (at := next(places, None)) is not None:
                    cursor = at + size
                    if concept in self._numbers:
                        found[span := (spans[at][0], spans[cursor - 1][1])] = self._numbers[concept]
                        if denied:
                            negated.add(span)
        return to_mentions(text, found, negated)
