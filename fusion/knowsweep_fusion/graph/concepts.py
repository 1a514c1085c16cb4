"""Links a question's text to the graph, and chooses the concepts that each of its inputs attends to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_diag, csr_array

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep.graphs.linking.mentions import Linker, LinkerSettings, Mention
from knowsweep.graphs.linking.scispacy import ScispacyLinker
from knowsweep.graphs.linking.semrep import SemRepLinker
from knowsweep.io.artefacts import Item
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.graph.edges import adjacency
from knowsweep_fusion.graph.training import restored

# Where a concept comes from. One that has several takes the first. Zero pads.
ROLES = OPTION, QUESTION, NEGATED, NEIGHBOUR = range(1, 5)
_INPUTS_IN_A_PASS = 256

type Mentions = list[list[Mention]]  # in a question's text, then in each of its options
type Chosen = dict[int, int]  # each concept's role, in order


def linker_for(settings: LinkerSettings, graph: Item, semrep: Item | None = None) -> Linker:
    if semrep:
        return SemRepLinker(Graph.from_item(graph), json.loads(semrep.arrays["sentences"].tobytes()))
    if settings.name == "scispacy":
        return ScispacyLinker(Graph.from_item(graph), settings)
    return AliasLinker(Graph.from_item(graph))


def link(linker: Linker, questions: Sequence[Sequence[str]]) -> Item:
    found = iter(linker([text for texts in questions for text in texts]))
    return as_item([[next(found) for _ in texts] for texts in questions])


def as_item(questions: Sequence[Mentions]) -> Item:
    by_text = (mentions for question in questions for mentions in question)
    flat = [(index, *mention) for index, mentions in enumerate(by_text) for mention in mentions]
    sizes = np.array([len(question) for question in questions])
    return Item({}, {"mentions": np.array(flat, np.int32).reshape(-1, 5), "texts": sizes})


@itemwise
def links(_: object, spec: Config, *sources: Item) -> Item:
    return link(linker_for(LinkerSettings.parse(spec["linker"]), *sources), spec["questions"])


def mentions_of(links: Item) -> list[Mentions]:
    sizes = links.arrays["texts"].tolist()
    by_text: Mentions = [[] for _ in range(sum(sizes))]
    for text, start, end, concept, negated in links.arrays["mentions"].tolist():
        by_text[text].append(Mention(start, end, concept, bool(negated)))
    return [by_text[start:end] for start, end in pairwise(np.cumsum([0, *sizes]))]


@itemwise
def concept_sets(_: object, spec: Config, links: Item, *needs: Item) -> Item:
    """Gives `concepts`, their `roles` and their `slots` in a `table` of vectors, each [inputs, concepts]."""
    sources = defaultdict(list)
    for role, item in zip(spec["roles"], needs, strict=True):
        sources[role].append(item)
    own = mentions_of(links)
    # The questions are in a shuffled order, so the next one is unrelated.
    lenders = own[1:] + own[:1] if spec["concepts"] == "shuffled" else own
    inputs = [
        _linked(lender[0] * spec["question"], options, spec["max_concepts"])
        for mentions, lender in zip(own, lenders, strict=True)
        for options in _option_mentions(lender[1:], len(mentions) - 1, spec["form"])
    ]
    names = [each.arrays["vectors"] for each in sources["names"]]
    vectors = np.concatenate(names) if names else sources["encoder"][0].arrays["vectors"]
    neighbours = next((adjacency(each.arrays["edges"], len(vectors)) for each in sources["edges"]), None)
    if spec["neighbours"]:
        _add_common_neighbours(inputs, neighbours, spec["neighbours"], spec["max_concepts"])
    counts = np.array([len(chosen) for chosen in inputs])
    filled = np.arange(counts.max()) < counts[:, None]
    concepts, roles, slots = np.zeros((3, *filled.shape), np.int32)
    concepts[filled] = [concept for chosen in inputs for concept in chosen]
    roles[filled] = [role for chosen in inputs for role in chosen.values()]
    if spec["nodes"] == "subgraph":
        table = _in_subgraphs(inputs, vectors, neighbours, sources["encoder"][0])
        slots[filled] = np.arange(len(table))
    else:
        used, slots[filled] = np.unique(concepts[filled], return_inverse=True)
        table = vectors[used]
    return Item({}, {"concepts": concepts, "roles": roles, "slots": slots, "table": table})


def _option_mentions(options: Mentions, count: int, form: str) -> Mentions:
    """Returns the options' mentions for each input."""
    if form == "joint":
        return [[mention for option in options for mention in option]]
    return [options[place % len(options)] for place in range(count)]


def _linked(question: Sequence[Mention], options: Sequence[Mention], most: int) -> Chosen:
    found = [(OPTION, each.concept) for each in options]
    found += [(NEGATED if each.negated else QUESTION, each.concept) for each in question]
    chosen: Chosen = {}
    for role, concept in sorted(found, key=lambda pair: pair[0]):
        if len(chosen) < most:
            chosen.setdefault(concept, role)
    return chosen


def _add_common_neighbours(inputs: Sequence[Chosen], neighbours: Any, wanted: int, most: int) -> None:
    """Adds neighbours of two or more linked concepts: an option's first, then the most shared, then rare."""
    indices, starts, degrees = neighbours.indices, neighbours.indptr, np.diff(neighbours.indptr)
    for chosen in inputs:
        if len(chosen) > 1:
            lists = [indices[starts[each] : starts[each + 1]] for each in chosen]
            near, firsts, counts = np.unique(np.concatenate(lists), return_index=True, return_counts=True)
            by_option = sum(degrees[each] for each, role in chosen.items() if role == OPTION)
            near, firsts, counts = (each[counts > 1] for each in (near, firsts, counts))
            ranked = near[np.lexsort((degrees[near], -counts, firsts >= by_option))].tolist()
            fresh = [each for each in ranked if each not in chosen]
            chosen |= dict.fromkeys(fresh[: min(wanted, most - len(chosen))], NEIGHBOUR)


def _in_subgraphs(
    inputs: Sequence[Chosen], features: np.ndarray, neighbours: Any, encoder: Item
) -> np.ndarray:
    """Encodes each input's concepts with only the edges among themselves."""
    sage, tables = restored(encoder), [features[:0]]
    members = [list(chosen) for chosen in inputs if chosen]
    for start in range(0, len(members), _INPUTS_IN_A_PASS):
        part = members[start : start + _INPUTS_IN_A_PASS]
        apart = csr_array(block_diag([neighbours[each][:, each] for each in part]))
        tables.append(sage.everywhere(torch.tensor(features[np.concatenate(part)]), apart).numpy())
    return np.concatenate(tables)
