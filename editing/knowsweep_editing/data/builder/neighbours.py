"""Nearest neighbours: of a triple by RotatE (Sun et al. 2019), and of a text by its embedding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import logsigmoid
from tqdm import trange

from knowsweep.models.embedding import mean_states, unit
from knowsweep.models.pretrained import Pretrained, worker_device
from knowsweep_editing.data.builder.settings import RotateSettings

_MARGIN, _LR, _BATCH = 4.0, 0.02, 4096
_TEXT_TOKENS = 256


class RotatE:
    """Embeds a graph so that head ∘ rotation ≈ tail. A triple's vector is those three, end to end."""

    def __init__(self, edges: np.ndarray, settings: RotateSettings, seed: int) -> None:
        used, ends = np.unique(edges[:, ::2], return_inverse=True)
        self._edges = torch.tensor(np.stack([ends[:, 0], edges[:, 1], ends[:, 1]], 1))
        torch.manual_seed(seed)
        nodes, relations, device = len(used), int(edges[:, 1].max()) + 1, worker_device()
        bound = (6 / (nodes + settings.width)) ** 0.5  # Glorot's
        points = torch.empty(nodes, settings.width, 2).uniform_(-bound, bound).to(device).requires_grad_()
        angles = torch.empty(relations, settings.width).uniform_(0, 2 * torch.pi).to(device).requires_grad_()

        def distance(triples: torch.Tensor) -> torch.Tensor:
            triples = triples.to(device)
            heads, tails = (torch.view_as_complex(points.index_select(0, triples[:, end])) for end in (0, 2))
            turns = torch.polar(torch.ones_like(angles), angles).index_select(0, triples[:, 1])
            lengths: torch.Tensor = torch.view_as_real(heads * turns - tails).flatten(1).norm(dim=1)
            return lengths

        optimiser = torch.optim.Adam([points, angles], _LR, fused=True)
        for _ in trange(settings.epochs, desc="RotatE", unit="epoch", delay=5, mininterval=5):
            for true in self._edges[torch.randperm(len(edges))].split(_BATCH):
                false, places = true.clone(), torch.arange(len(true))
                false[places, 2 * (places % 2)] = torch.randint(nodes, places.shape)  # the head or the tail
                margins = torch.cat([_MARGIN - distance(true), distance(false) - _MARGIN])
                optimiser.zero_grad()
                (-logsigmoid(margins).mean()).backward()
                optimiser.step()
        self._nodes = points.detach().flatten(1).cpu()
        self._relations = torch.cat([angles.cos(), angles.sin()], 1).detach().cpu()

    def nearest(self, edge: int, candidates: np.ndarray) -> int:
        tables = self._nodes, self._relations, self._nodes
        distances = torch.zeros(len(candidates))
        for table, own, others in zip(tables, self._edges[edge], self._edges[candidates].T, strict=True):
            distances += torch.cdist(table[own][None], table)[0, others] ** 2
        return int(candidates[int(distances.argmin())])


def unit_vectors(encoder: Pretrained, texts: Sequence[str]) -> np.ndarray:
    vectors = mean_states(encoder, texts, _TEXT_TOKENS)
    return unit(vectors)


def nearest_texts(encoder: Pretrained, texts: Sequence[str], count: int) -> list[int]:
    """For each of the first `count` texts, return the index of the most similar other one, by cosine."""
    vectors, places = unit_vectors(encoder, texts), np.arange(len(texts))
    return [int(np.where(places == own, -2, vectors @ vectors[own]).argmax()) for own in range(count)]
