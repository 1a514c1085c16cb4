"""Edge lists, [edges, (head, relation, tail)]: holding some out, rewiring them, and sampling neighbours."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from knowsweep.io.artefacts import Item
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise

_REWIRING_ROUNDS = 20


def pair_keys(first: np.ndarray, second: np.ndarray, nodes: int) -> np.ndarray:
    """Returns a number for each pair of nodes, which is the same in both directions."""
    return np.asarray(np.minimum(first, second).astype(np.int64) * nodes + np.maximum(first, second))


def triple_keys(heads: np.ndarray, relations: np.ndarray, tails: np.ndarray, nodes: int) -> np.ndarray:
    return np.asarray((relations.astype(np.int64) * nodes + heads) * nodes + tails)


def sorted_keys(edges: np.ndarray, nodes: int) -> np.ndarray:
    return np.sort(triple_keys(edges[:, 0], edges[:, 1], edges[:, 2], nodes))


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Does what `np.isin` does, faster, where `ordered` is sorted and far longer than `keys`."""
    return np.asarray(ordered[np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)] == keys)


def adjacency(edges: np.ndarray, nodes: int) -> csr_array:
    """Returns a symmetric [nodes, nodes] matrix with a one for each pair that any edge joins."""
    ends = np.concatenate([edges[:, ::2], edges[:, ::-2]]).T
    matrix = csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), shape=(nodes, nodes))
    matrix.data[:] = 1
    return matrix


@dataclass(frozen=True)
class HeldOut:
    """No pair of nodes is in two parts, so neither an inverse nor a parallel edge gives an answer away."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    seen_nodes: np.ndarray
    new_support: np.ndarray  # edges of nodes that training never sees, supplied when those are tested
    new_test: np.ndarray


def hold_out(edges: np.ndarray, nodes: int, new_share: float, random: Generator) -> HeldOut:
    is_new = random.permutation(nodes) < int(new_share * nodes)
    pairs, pair_of_edge = np.unique(pair_keys(edges[:, 0], edges[:, 2], nodes), return_inverse=True)
    draw = (random.permutation(len(pairs)) / len(pairs))[pair_of_edge]
    order = random.permutation(len(edges))  # so that the first few of a part are a fair sample
    edges, draw = edges[order], draw[order]
    new = is_new[edges[:, ::2]].any(1)
    return HeldOut(
        train=edges[~new & (draw < 0.9)],
        valid=edges[~new & (draw >= 0.9) & (draw < 0.95)],
        test=edges[~new & (draw >= 0.95)],
        seen_nodes=np.flatnonzero(~is_new),
        new_support=edges[new & (draw < 0.5)],
        new_test=edges[new & (draw >= 0.5)],
    )


def rewired(edges: np.ndarray, nodes: int, seed: int) -> np.ndarray:
    """Edges of one relation swap tails, so each node keeps its degrees in and out for every relation."""
    random, (heads, relations, tails) = np.random.default_rng(seed), edges.T.copy()
    for _ in range(_REWIRING_ROUNDS):
        order = np.lexsort((random.random(len(edges)), relations))[random.integers(2) :]
        swaps = order[: len(order) // 2 * 2].reshape(-1, 2)
        swaps = swaps[relations[swaps[:, 0]] == relations[swaps[:, 1]]]
        offered = tails[swaps[:, ::-1]]
        keys = triple_keys(heads[swaps], relations[swaps], offered, nodes)
        _, which, repeats = np.unique(keys, return_inverse=True, return_counts=True)
        clash = among(keys, np.sort(triple_keys(heads, relations, tails, nodes))) | (repeats[which] > 1)
        allowed = ~(clash | (heads[swaps] == offered)).any(1)
        tails[swaps[allowed]] = offered[allowed]
    return np.stack([heads, relations, tails], 1)


@itemwise
def rewired_graph(_: object, spec: Config, graph: Item) -> Item:
    return Item({}, {"edges": rewired(graph.arrays["edges"], graph.facts["nodes"], spec["seed"])})


def sampled(
    neighbours: csr_array, targets: np.ndarray, fan_out: int, hidden: np.ndarray, random: Generator
) -> csr_array:
    """Returns [targets, nodes] with up to `fan_out` neighbours a row, less pairs whose keys are `hidden`.

    Neighbours are evenly spaced from a random start, so none repeats and all are equally likely.
    """
    starts, degrees = neighbours.indptr[targets], np.diff(neighbours.indptr)[targets].astype(np.int64)
    counts = np.minimum(degrees, fan_out)
    row, place = np.nonzero(np.arange(fan_out) < counts[:, None])
    shift = random.integers(np.maximum(degrees, 1))
    offsets = (shift[row] + place * degrees[row] // counts[row]) % degrees[row]
    chosen = neighbours.indices[starts[row] + offsets]
    kept = ~among(pair_keys(targets[row], chosen, neighbours.shape[1]), hidden)
    ones = np.ones(kept.sum(), np.float32)
    return csr_array((ones, (row[kept], chosen[kept])), shape=(len(targets), neighbours.shape[1]))


def negatives(
    batch: np.ndarray, pool: np.ndarray, known: np.ndarray, nodes: int, count: int, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws places in the pool, as tails and then as heads, and marks those that make no `known` triple."""
    drawn = random.integers(2 * len(pool), size=(len(batch), count))
    other, new_head = pool[drawn % len(pool)], drawn >= len(pool)
    heads, tails = np.where(new_head, other, batch[:, :1]), np.where(new_head, batch[:, 2:], other)
    return drawn, ~among(triple_keys(heads, batch[:, 1:2], tails, nodes), known)
