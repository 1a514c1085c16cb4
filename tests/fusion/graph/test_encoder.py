from collections import Counter

import numpy as np
import pytest
import torch

from knowsweep_fusion.graph import training
from knowsweep_fusion.graph.edges import adjacency, hold_out, pair_keys, rewired, sampled
from knowsweep_fusion.graph.ranking import Ranker
from knowsweep_fusion.graph.sage import Sage
from knowsweep_fusion.settings import GraphEncoderSettings
from tests.inline import sweep_of
from tests.reference.plain_fusion import plain_ranks, plain_sage

NODES = 60
NOTHING = np.array([-1])


def generator():
    return np.random.default_rng(0)


def pairs(edges):
    return {frozenset(each) for each in edges[:, ::2].tolist()}


@pytest.fixture
def edges():
    """With inverse and parallel edges, and a node without any."""
    drawn = generator().integers([NODES - 1, 2, NODES - 1], size=(200, 3))
    drawn = drawn[drawn[:, 0] != drawn[:, 2]]
    return np.unique(np.concatenate([drawn, drawn[:80, ::-1] + [0, 1, 0]]), axis=0)


def test_both_passes_equal_dense_graphsage(edges):
    sage, features, neighbours = Sage(8, 3), torch.randn(NODES, 8), adjacency(edges, NODES)
    dense = torch.zeros(NODES, NODES)
    dense[edges[:, 0], edges[:, 2]] = dense[edges[:, 2], edges[:, 0]] = 1
    torch.testing.assert_close(sage.everywhere(features, neighbours), plain_sage(sage, features, dense))

    heads, tails = edges[:9, 0], edges[:9, 2]
    dense[heads, tails] = dense[tails, heads] = 0
    nodes, hidden = np.arange(0, NODES, 3), np.sort(pair_keys(heads, tails, NODES))
    ours, plain = (
        sage.at(nodes, features, neighbours, (99, 99), hidden, generator()),
        plain_sage(sage, features, dense)[nodes],
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), sage.first.lin_l.weight) for each in (ours, plain))
    )


def test_sampling_is_even_and_without_repeats(edges):
    neighbours = adjacency(edges, NODES)
    busiest = int(neighbours.sum(1).argmax())
    drawn = sampled(neighbours, np.full(4000, busiest), 4, NOTHING, generator()).toarray()
    assert drawn.max() == 1 and (drawn.sum(1) == 4).all()
    own = neighbours[[busiest]].toarray()[0]
    np.testing.assert_allclose(drawn.mean(0), 4 * own / own.sum(), atol=0.03)


def test_no_pair_or_new_node_is_in_two_parts(edges):
    parts = hold_out(edges, NODES, 0.1, generator())
    sets = [parts.train, parts.valid, parts.test, parts.new_support, parts.new_test]
    assert all(map(len, sets)) and sum(map(len, sets)) == len(edges)
    assert sum(len(pairs(each)) for each in sets) == len(pairs(edges))
    assert len(parts.seen_nodes) == 54 and set(parts.train[:, ::2].ravel()) <= set(parts.seen_nodes)
    assert not np.isin(parts.new_test[:, ::2], parts.seen_nodes).all(1).any()


def test_rewiring_keeps_every_degree_and_few_edges(edges):
    other = rewired(edges, NODES, 0)
    for columns in ([0, 1], [1, 2]):
        assert Counter(map(tuple, other[:, columns])) == Counter(map(tuple, edges[:, columns]))
    assert len(np.unique(other, axis=0)) == len(edges) and (other[:, 0] != other[:, 2]).all()
    assert len(pairs(other) & pairs(edges)) < 0.3 * len(pairs(edges))


def test_filtered_ranks_with_ties(edges):
    vectors, relations = (
        torch.tensor(generator().integers(-1, 2, size=(rows, 4))).float() for rows in (NODES, 3)
    )
    assert Ranker(edges, NODES).ranks(vectors, relations, edges[:15]).tolist() == plain_ranks(
        vectors, relations, edges[:15], edges
    )


def settings(**changes):
    return GraphEncoderSettings(**sweep_of("fuse", [])[0].config()["graph_encoder"] | changes)


def test_held_out_pairs_carry_no_messages_until_the_end(edges, monkeypatch):
    passes = []
    monkeypatch.setattr(
        training, "adjacency", lambda given, nodes: passes.append(pairs(given)) or adjacency(given, nodes)
    )
    training.train_encoder(torch.randn(NODES, 8), edges, settings(steps=2, held_out_nodes=0.1))
    parts = hold_out(edges, NODES, 0.1, generator())
    assert not set().union(*passes[:-1]) & (pairs(parts.valid) | pairs(parts.test) | pairs(parts.new_test))
    assert passes[-1] == pairs(edges)


def test_messages_find_communities_that_names_do_not_show():
    """Nodes link within groups of 20, and features are noise, so only its neighbours place a new node."""
    heads = generator().integers(300, size=2500)
    edges = np.stack(
        [heads, 0 * heads, heads // 20 * 20 + np.random.default_rng(1).integers(20, size=2500)], 1
    )
    torch.manual_seed(0)
    chosen = settings(steps=120, lr=0.01, held_out_nodes=0.1, check_every=60)
    facts = training.train_encoder(
        torch.randn(300, 32), np.unique(edges[heads != edges[:, 2]], axis=0), chosen
    ).facts
    assert facts["new_node_hits_10_graph"] > 2 * facts["new_node_hits_10_names"]
    assert facts["link_hits_10_graph"] > 50
