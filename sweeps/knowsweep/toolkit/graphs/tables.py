"""Graphs as tables: a user's own triples, and Hetionet."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from knowsweep.toolkit.fields import Fields, parse_rows
from knowsweep.toolkit.graphs.graph import GraphBuilder
from knowsweep.toolkit.rows import read_rows
from knowsweep.toolkit.words import folded

_EDGE_COLUMNS = {
    **dict.fromkeys(("subject", "source", "from"), "head"),
    **dict.fromkeys(("predicate", "metaedge"), "relation"),
    **dict.fromkeys(("object", "target", "to"), "tail"),
}
_NODE_COLUMNS = {"type": "kind", "synonyms": "aliases"}


def read_triples(
    graph: GraphBuilder, edges: Path, nodes: Path | None = None, names: Path | None = None
) -> None:
    """Without a table of `nodes`, an edge's ends are names, in any case. `names` spells relations out."""
    spelt = dict(_rows(names, ("abbreviation", "metaedge"), {}, _spelling).values()) if names else {}

    def add_node(fields: Fields) -> None:
        if (identifier := fields.text("id")) in graph.nodes:
            raise ValueError("field id: an earlier row has the same")
        node = graph.node(identifier)
        node.name, node.kind = fields.text("name"), fields.text("kind", False)
        node.aliases = [alias.strip() for alias in fields.text("aliases", False).split("|") if alias.strip()]

    def end(fields: Fields, side: str) -> str:
        text = fields.text(side)
        if nodes and text not in graph.nodes:
            raise ValueError(f"field {side}: {text} is no id in {nodes.name}")
        if nodes:
            return text
        node = graph.node(identifier := folded(text))
        node.name, node.kind = node.name or text, node.kind or fields.text(f"{side}_kind", False)
        return identifier

    def add_edge(fields: Fields) -> None:
        relation = fields.text("relation")
        graph.edge(end(fields, "head"), spelt.get(relation, relation.casefold()), end(fields, "tail"))

    if nodes:
        _rows(nodes, ("id", "name"), _NODE_COLUMNS, add_node)
    _rows(edges, ("head", "relation", "tail"), _EDGE_COLUMNS, add_edge)


def _spelling(fields: Fields) -> tuple[str, str]:
    """`Compound - treats - Disease` becomes `compound_treats_disease`, which a command line can hold."""
    words = fields.text("metaedge").lower().replace("-", " ").replace(">", " ").split()
    return fields.text("abbreviation"), "_".join(words)


def _rows[Parsed](
    path: Path, columns: tuple[str, ...], aliases: Mapping[str, str], parse: Callable[[Fields], Parsed]
) -> dict[int, Parsed]:
    def is_header(names: Sequence[str]) -> bool:
        return set(columns) <= {aliases.get(name, name) for name in names}

    return parse_rows(path, read_rows(path, is_header, f"the columns {', '.join(columns)}"), parse, aliases)
