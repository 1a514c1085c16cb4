"""Trains the graph encoder by link prediction, beside the same network with no messages."""

from copy import deepcopy

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import softplus

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.io.artefacts import Item, prefixed
from knowsweep.models.embedding import mean_states
from knowsweep.models.pretrained import Pretrained
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import NAMES_IN_A_PART, itemwise
from knowsweep_fusion.graph.edges import HeldOut, adjacency, hold_out, negatives, pair_keys, sorted_keys
from knowsweep_fusion.graph.ranking import Ranker, link_scores
from knowsweep_fusion.graph.sage import Sage
from knowsweep_fusion.settings import GraphEncoderSettings

SAGE = "sage/"
_NAME_TOKENS = 64
_LEAST_BATCHES = 10  # a batch's own pairs carry no messages, so it must be a small part of the graph


@itemwise
def name_vectors(backbone: Pretrained, spec: Config, graph: Item) -> Item:
    names = Graph.from_item(graph).names[spec["start"] :][:NAMES_IN_A_PART]
    return Item({}, {"vectors": mean_states(backbone, names, _NAME_TOKENS)})


@itemwise
def graph_encoder(backbone: Pretrained, spec: Config, graph: Item, *names: Item) -> Item:
    features = torch.from_numpy(np.concatenate([part.arrays["vectors"] for part in names]))
    settings = GraphEncoderSettings.parse(spec["settings"])
    return train_encoder(features.to(backbone.device), graph.arrays["edges"], settings)


def train_encoder(features: Tensor, edges: np.ndarray, settings: GraphEncoderSettings) -> Item:
    """Returns the weights, the test scores, and every node's vector once all edges are back in place."""
    nodes = len(features)
    parts = hold_out(edges, nodes, settings.held_out_nodes, np.random.default_rng(settings.seed))
    if not len(parts.train):
        raise InputError("The graph has too few edges to train on. Use fusion=names.")
    ranker, facts = Ranker(edges, nodes), dict[str, float]()
    for name, reach in (("names", 0), ("graph", None)):
        messages = parts.train[:reach]
        sage = _fit(features, adjacency(messages, nodes), int(edges[:, 1].max()) + 1, parts, ranker, settings)
        supported = np.concatenate([parts.train, parts.new_support])[:reach]
        for kind, given, tested in (("link", messages, parts.test), ("new_node", supported, parts.new_test)):
            if len(tested):
                vectors = sage.everywhere(features, adjacency(given, nodes))
                ranks = ranker.ranks(vectors, sage.relations, tested[: settings.ranked_edges])
                facts |= {f"{kind}_{key}_{name}": value for key, value in link_scores(ranks).items()}
                del vectors  # a gigabyte, for UMLS
    weights = {name: each.cpu().numpy() for name, each in sage.state_dict().items()}
    final = sage.everywhere(features, adjacency(edges, nodes)).cpu().numpy()
    return Item(facts, {"vectors": final} | prefixed(SAGE, weights))


def restored(encoder: Item) -> Sage:
    weights = {name: torch.tensor(each) for name, each in encoder.part(SAGE).items()}
    sage = Sage(*weights["relations"].shape[::-1])
    sage.load_state_dict(weights)
    return sage


def _fit(
    features: Tensor,
    neighbours: csr_array,
    relations: int,
    parts: HeldOut,
    ranker: Ranker,
    settings: GraphEncoderSettings,
) -> Sage:
    torch.manual_seed(settings.seed)
    random = np.random.default_rng(settings.seed)
    best = sage = Sage(features.shape[1], relations).to(features.device)
    optimiser = torch.optim.Adam(sage.parameters(), settings.lr, fused=True)
    known = sorted_keys(parts.train, len(features))
    size = max(1, min(settings.batch, len(parts.train) // _LEAST_BATCHES))
    valid, record, stale = parts.valid[: settings.ranked_edges], 0.0, 0
    for step in range(1, settings.steps + 1):
        batch = parts.train[random.choice(len(parts.train), size, replace=False)]
        # A batch draws its false ends from one uniform pool, which bounds the nodes that must be encoded.
        pool = random.choice(parts.seen_nodes, max(size, settings.negatives))
        nodes = np.unique(np.concatenate(ends := [batch[:, 0], batch[:, 2], pool]))
        hidden = np.sort(pair_keys(batch[:, 0], batch[:, 2], len(features)))
        vectors = sage.at(nodes, features, neighbours, settings.fan_out, hidden, random)
        heads, tails, others = (vectors[np.searchsorted(nodes, each)] for each in ends)
        drawn, is_false = negatives(batch, pool, known, len(features), settings.negatives, random)
        relation = sage.relations[batch[:, 1]]
        corrupted = torch.cat([(heads * relation) @ others.T, (tails * relation) @ others.T], 1)
        false = corrupted[torch.arange(size)[:, None], torch.from_numpy(drawn)][is_false]
        true = (heads * relation * tails).sum(1)
        loss = softplus(-true).mean() + softplus(false).sum() / max(1, len(false))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if len(valid) and (step % settings.check_every == 0 or step == settings.steps):
            ranks = ranker.ranks(sage.everywhere(features, neighbours), sage.relations, valid)
            score = link_scores(ranks)["mrr"]
            best, record, stale = (deepcopy(sage), score, 0) if score > record else (best, record, stale + 1)
            if stale >= settings.patience:
                break
    if not all(each.isfinite().all() for each in best.parameters()):
        raise InputError("The graph encoder diverged. Lower graph_encoder.lr.")
    return best
