"""Graphs as tables: a user's own triples, PrimeKG and Hetionet."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from itertools import product
from pathlib import Path

from knowsweep.graphs.graph import GraphBuilder
from knowsweep.graphs.names import ConceptIds, relation_key
from knowsweep.io.fields import Fields, SkippedRow, parse_rows
from knowsweep.io.rows import read_rows
from knowsweep.io.rows.values import first_few, print_note

# The first pair that a table has. Beside another pair, `source` tells where a fact came from.
_SIDES = (("head", "tail"), ("subject", "object"), ("x", "y"), ("from", "to"), ("source", "target"))
_RELATIONS = ("relation", "predicate", "metaedge", "relationship", "relation_type", "edge_type", "type")
_NODE_COLUMNS = {"type": "kind", "synonyms": "aliases"}
# What PrimeKG and Hetionet hold beside their triples.
_HARMLESS = re.compile(r"[xy]_(?:id|source)|edges|(?:source|target)_nodes|unbiased")


def read_triples(
    graph: GraphBuilder, edges: Path, nodes: Path | None = None, names: Path | None = None
) -> None:
    """Read edges whose ends are ids in `nodes`, or else names. `names` expands abbreviated relations."""
    long_names = dict(_rows(names, ("abbreviation", "metaedge"), _relation_name).values()) if names else {}
    concept_ids, heads = ConceptIds(), dict[str, str]()

    def add_node(fields: Fields) -> None:
        if (identifier := fields.text("id")) in graph.nodes:
            raise ValueError("field id: an earlier row has the same")
        node = graph.node(identifier)
        node.name, node.kind = fields.text("name"), fields.text("kind", False)
        aliases = (alias.strip() for text in fields.texts("aliases") for alias in text.split("|"))
        node.aliases = list(filter(None, aliases))

    @cache
    def named(name: str, kind: str, given_id: str) -> str:
        node = graph.node(identifier := concept_ids.resolve(name, kind, given_id))
        node.name, node.kind = node.name or name, node.kind or kind
        node.aliases += [name] * bool(given_id)
        return identifier

    def end(fields: Fields, column: str) -> str:
        side = column.removesuffix("_name")

        def first_of(*suffixes: str) -> str:
            return next((fields.text(side + each) for each in suffixes if side + each in fields), "")

        if not nodes:
            return named(fields.text(column), first_of("_kind", "_type"), first_of("_index", "_id"))
        if (text := fields.text(column)) not in graph.nodes:
            raise ValueError(f"field {fields.written(column)}: {text} is no id in {nodes.name}")
        return text

    def add_edge(fields: Fields) -> None:
        head, kind, tail = _edge_columns(tuple(fields.columns)) or ("head", "relation", "tail")
        head = heads.setdefault(tail, head)  # an object that lacks its head must not get its `source` for one
        relation = fields.text(kind)
        if fields.flag("negated"):
            raise SkippedRow("marked as negated")
        graph.edge(end(fields, head), long_names.get(relation, relation_key(relation)), end(fields, tail))

    if nodes:
        _rows(nodes, ("id", "name"), add_node)
    wanted = "the columns head, relation and tail"
    rows = read_rows(edges, lambda names: bool(_edge_columns(tuple(names))), wanted, any_size=True)
    parse_rows(edges, rows, add_edge, harmless=_HARMLESS)
    if apart := concept_ids.kept_apart():
        print_note(edges, f"took these for different concepts: {first_few(apart)}")


@lru_cache
def _edge_columns(names: Collection[str]) -> tuple[str, str, str] | None:
    relation = next((name for name in _RELATIONS if name in names), None)
    for sides in (*_SIDES, *product(*zip(*_SIDES, strict=True))) if relation else ():
        head, tail = (next((each for each in (side, f"{side}_name") if each in names), "") for side in sides)
        if relation and head and tail:
            return head, relation, tail
    return None


def _relation_name(fields: Fields) -> tuple[str, str]:
    """`Compound - treats - Disease` becomes `compound_treats_disease`, which a command line can hold."""
    words = fields.text("metaedge").lower().replace("-", " ").replace(">", " ").split()
    return fields.text("abbreviation"), "_".join(words)


def _rows[Parsed](path: Path, columns: Sequence[str], parse: Callable[[Fields], Parsed]) -> dict[int, Parsed]:
    rows = read_rows(path, set(columns).issubset, f"the columns {' and '.join(columns)}")
    return parse_rows(path, rows, parse, _NODE_COLUMNS, _HARMLESS)
