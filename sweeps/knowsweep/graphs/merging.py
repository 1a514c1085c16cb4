"""Joins several graphs into one, in which the nodes that name the same concept are one node."""

from collections.abc import Mapping

from knowsweep.graphs.graph import Graph, GraphBuilder
from knowsweep.graphs.names import is_abbreviation, name_key


def merge(graphs: Mapping[str, Graph]) -> Graph:
    """A node joins one of an earlier graph if the name of either is a name or an alias of the other.

    Two aliases are not enough, and nor is an abbreviation such as AS, which stands for too many things.
    A joined node keeps its first id and name. An id from a later graph begins with that graph's name.
    """
    merged = GraphBuilder(None)
    by_name, by_alias = dict[str, str](), dict[str, str]()
    for place, (source, graph) in enumerate(graphs.items()):
        names = [_keys([name]) for name in graph.names]
        aliases = [_keys(each) for each in graph.aliases]
        ids = []
        for number, own in enumerate(graph.ids):
            twins = [by_name.get(key) or by_alias.get(key) for key in names[number]]
            twins += [by_name.get(key) for key in aliases[number]]
            ids.append(next(filter(None, twins), f"{source}:{own}" if place else own))
            node = merged.node(ids[-1])
            node.name, node.kind = node.name or graph.names[number], node.kind or graph.kinds[number]
            node.aliases += [graph.names[number], *graph.aliases[number]]
        for known, keys in ((by_name, names), (by_alias, aliases)):
            for identifier, each in zip(ids, keys, strict=True):
                for key in each:
                    known.setdefault(key, identifier)
        for head, relation, tail in graph.edges.tolist():
            merged.edge(ids[head], graph.relations[relation], ids[tail])
    return merged.build()


def _keys(names: list[str]) -> list[str]:
    return [name_key(name) for name in names if not is_abbreviation(name)]
