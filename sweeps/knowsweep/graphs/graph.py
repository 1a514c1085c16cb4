"""A knowledge graph in memory, and building one while a file is read."""

import json
from array import array
from dataclasses import dataclass, field

import numpy as np

from knowsweep.io.artefacts import Item, json_array


@dataclass
class Node:
    name: str = ""  # the preferred one
    kind: str = ""
    aliases: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Graph:
    """Nodes and relations are numbered in the order of their ids, whatever the order of the file."""

    ids: list[str]
    names: list[str]
    kinds: list[str]
    aliases: list[list[str]]
    relations: list[str]
    edges: np.ndarray  # [edges, (head, relation, tail)], sorted, with no repeats and no loops

    def to_item(self) -> Item:
        text = {name: value for name, value in vars(self).items() if name != "edges"}
        facts = {"nodes": len(self.ids), "relations": len(self.relations)}
        return Item(facts, {"edges": self.edges, "text": json_array(text)})

    @classmethod
    def from_item(cls, item: Item) -> Graph:
        return cls(**json.loads(item.arrays["text"].tobytes()), edges=item.arrays["edges"])

    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges[:, ::2].ravel(), minlength=len(self.ids))


class GraphBuilder:
    def __init__(self, relations: frozenset[str] | None) -> None:
        self.nodes: dict[str, Node] = {}
        self.unwanted: set[str] = set()  # the relations that were met and left out
        self._wanted = relations and {name.casefold() for name in relations}
        self._numbers: dict[str, int] = {}
        self._relations: dict[str, int] = {}
        self._edges = array("i")  # a list of tuples would take ten times the memory

    def node(self, identifier: str) -> Node:
        if identifier not in self.nodes:
            self._numbers[identifier], self.nodes[identifier] = len(self.nodes), Node()
        return self.nodes[identifier]

    def edge(self, head: str, relation: str, tail: str) -> None:
        if self._wanted and relation.casefold() not in self._wanted:
            self.unwanted.add(relation)
        elif head != tail:
            self.node(head), self.node(tail)
            kind = self._relations.setdefault(relation, len(self._relations))
            self._edges.extend((self._numbers[head], kind, self._numbers[tail]))

    def build(self) -> Graph:
        """A node that never got a name is left out, with its edges."""
        ids = sorted(each for each, node in self.nodes.items() if node.name)
        relations = sorted(self._relations)
        node_numbers = np.full(len(self.nodes), -1, np.int32)
        node_numbers[[self._numbers[each] for each in ids]] = np.arange(len(ids))
        relation_numbers = np.argsort([self._relations[each] for each in relations]).astype(np.int32)
        heads, labels, tails = np.asarray(self._edges, np.int32).reshape(-1, 3).T
        edges = np.stack([node_numbers[heads], relation_numbers[labels], node_numbers[tails]], 1)
        nodes = [self.nodes[each] for each in ids]
        names, kinds = [node.name for node in nodes], [node.kind for node in nodes]
        aliases = [sorted(set(node.aliases) - {node.name}) for node in nodes]
        return Graph(ids, names, kinds, aliases, relations, np.unique(edges[(edges >= 0).all(1)], axis=0))
