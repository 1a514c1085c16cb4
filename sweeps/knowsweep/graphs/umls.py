"""UMLS and SemMedDB files, which run to gigabytes and so are read a line at a time."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.graphs.graph import GraphBuilder
from knowsweep.io.files import open_text, reading
from knowsweep.io.rows.values import plain_name

_RRF = {"delimiter": "|", "quoting": csv.QUOTE_NONE}
_SUPPRESSED = ("O", "E", "Y")
# The columns of PREDICATION that are read, and their places in a file without a header.
_PREDICATION = {
    "predicate": 3,
    **{f"subject_{name}": place for place, name in enumerate(("cui", "name", "semtype"), 4)},
    **{f"object_{name}": place for place, name in enumerate(("cui", "name", "semtype"), 8)},
}


def read_umls(graph: GraphBuilder, concepts: Path, relations: Path, types: Path | None = None) -> None:
    """Read the concepts that have an edge and an English name."""
    for row in _rows(relations, 16, **_RRF):
        first, coarse, second, fine, suppress = row[0], row[3], row[4], row[7], row[14]
        if suppress not in _SUPPRESSED:
            graph.edge(second, fine or coarse, first)  # a row tells how the second stands to the first
    preferred = set()
    for row in _rows(concepts, 18, **_RRF):
        concept, language, name, suppress = row[0], row[1], row[14], row[16]
        if language == "ENG" and suppress not in _SUPPRESSED and (node := graph.nodes.get(concept)):
            node.aliases.append(name)
            if concept not in preferred and (row[2], row[4], row[6]) == ("P", "PF", "Y"):
                preferred.add(concept)
                node.name = name
            node.name = node.name or name
    for row in _rows(types, 4, **_RRF) if types else ():
        if node := graph.nodes.get(row[0]):
            node.kind = node.kind or row[3]


def read_semmeddb(graph: GraphBuilder, predications: Path) -> None:
    """Read the PREDICATION table. A negated predication, such as NEG_TREATS, gives no edge."""
    for predicate, *cells in _predications(predications):
        if predicate.upper().startswith("NEG_"):
            continue
        ends = [cells[:3], cells[3:]]
        # A gene has several ids and names, with bars between them.
        head, tail = (concept.partition("|")[0] for concept, _, _ in ends)
        graph.edge(head, predicate.upper(), tail)
        for concept, (_, names, kind) in zip((head, tail), ends, strict=True):
            if (node := graph.nodes.get(concept)) and not node.name:
                node.name, *node.aliases = names.split("|")
                node.kind = kind


def _predications(path: Path) -> Iterator[list[str]]:
    with reading(path), open_text(path, errors="replace") as stream:
        first_line = next(filter(str.strip, stream), "")
    separator = max(",\t;", key=first_line.count)
    # MySQL's own export has tabs and no quoting, so a quotation mark there is part of a name.
    is_bare = separator == "\t" and not any(cell.startswith('"') for cell in first_line.split("\t")[:4])
    quoting = csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL
    names = [plain_name(name) for name in first_line.split(separator)]
    has_header = set(_PREDICATION) <= set(names)
    places = [names.index(name) if has_header else place for name, place in _PREDICATION.items()]
    width = max(places) + 1 if has_header else 12
    for row in _rows(path, width, delimiter=separator, quoting=quoting, escapechar="\\"):
        if (cells := [row[place].strip() for place in places])[0].lower() != "predicate":
            yield cells


def _rows(path: Path, width: int, **dialect: Any) -> Iterator[list[str]]:
    # SemMedDB mixes encodings. A stray byte costs one accent in one name.
    with reading(path), open_text(path, errors="replace") as stream:
        reader = csv.reader(stream, **dialect)
        try:
            for row in reader:
                if len(row) >= width:
                    yield row
                elif any(cell.strip() for cell in row):
                    raise InputError(f"{path}, row {reader.line_num}: has {len(row)} fields, not {width}.")
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}") from None
