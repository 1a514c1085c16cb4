"""The National Library of Medicine's files, which run to gigabytes and so are read a line at a time."""

import csv
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.toolkit.files import open_text
from knowsweep.toolkit.graphs.graph import GraphBuilder

_SUPPRESSED = ("O", "E", "Y")


def read_umls(graph: GraphBuilder, concepts: Path, relations: Path, types: Path | None = None) -> None:
    """Concepts that have an edge and an English name."""
    for row in _rows(relations, 16, delimiter="|", quoting=csv.QUOTE_NONE):
        first, coarse, second, fine, suppress = row[0], row[3], row[4], row[7], row[14]
        if suppress not in _SUPPRESSED:
            graph.edge(second, fine or coarse, first)  # a row tells how the second stands to the first
    preferred = set()
    for row in _rows(concepts, 18, delimiter="|", quoting=csv.QUOTE_NONE):
        concept, language, name, suppress = row[0], row[1], row[14], row[16]
        if language == "ENG" and suppress not in _SUPPRESSED and (node := graph.nodes.get(concept)):
            node.aliases.append(name)
            if concept not in preferred and (row[2], row[4], row[6]) == ("P", "PF", "Y"):
                preferred.add(concept)
                node.name = name
            node.name = node.name or name
    for row in _rows(types, 4, delimiter="|", quoting=csv.QUOTE_NONE) if types else ():
        if node := graph.nodes.get(row[0]):
            node.kind = node.kind or row[3]


def read_semmeddb(graph: GraphBuilder, predications: Path) -> None:
    """The PREDICATION table. A negated predication, such as NEG_TREATS, asserts no edge."""
    for row in _rows(predications, 12, escapechar="\\"):
        if row[0].upper() == "PREDICATION_ID" or row[3].upper().startswith("NEG_"):
            continue
        ends = [row[4:7], row[8:11]]
        # A gene has several ids and names, with bars between them.
        head, tail = (concept.partition("|")[0] for concept, _, _ in ends)
        graph.edge(head, row[3].upper(), tail)
        for concept, (_, names, kind) in zip((head, tail), ends, strict=True):
            if (node := graph.nodes.get(concept)) and not node.name:
                node.name, *node.aliases = names.split("|")
                node.kind = kind


def _rows(path: Path, width: int, **dialect: Any) -> Iterator[list[str]]:
    # SemMedDB mixes encodings. A stray byte costs one accent in one name.
    with open_text(path, errors="replace") as stream:
        reader = csv.reader(stream, **dialect)
        try:
            for row in reader:
                if len(row) >= width:
                    yield row
                elif any(cell.strip() for cell in row):
                    raise InputError(f"{path}, row {reader.line_num}: has {len(row)} fields, not {width}.")
        except (csv.Error, EOFError, OSError, zlib.error) as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}") from None
