"""Link prediction scores: filtered ranks of heads and of tails."""

import numpy as np
import torch
from torch import Tensor

from knowsweep_fusion.graph.edges import sorted_keys, triple_keys

_SCORES_IN_A_PASS = 30_000_000


class Ranker:
    def __init__(self, known: np.ndarray, nodes: int) -> None:
        """Ranks are filtered: a candidate that would make a `known` edge is left out."""
        self._nodes = nodes
        self._known = [sorted_keys(each, nodes) for each in (known, known[:, ::-1])]

    @torch.no_grad()
    def ranks(self, vectors: Tensor, relations: Tensor, edges: np.ndarray) -> np.ndarray:
        """Tied candidates share the mean of their ranks."""
        size, ranks = max(1, _SCORES_IN_A_PASS // self._nodes), []
        for known, directed in zip(self._known, (edges, edges[:, ::-1].copy()), strict=True):
            for start in range(0, len(edges), size):
                given, relation, wanted = directed[start : start + size].T
                scores = (vectors[given] * relations[relation]) @ vectors.T
                own = scores[torch.arange(len(wanted)), wanted][:, None]
                for row, first in enumerate(triple_keys(given, relation, np.zeros_like(wanted), self._nodes)):
                    low, high = np.searchsorted(known, [first, first + self._nodes])
                    true = torch.as_tensor(known[low:high] - first, device=scores.device)
                    scores[row].index_fill_(0, true, -torch.inf)
                ranks.append((1 + (scores > own).sum(1) + (scores == own).sum(1) / 2).cpu().numpy())
        return np.concatenate(ranks)


def link_scores(ranks: np.ndarray) -> dict[str, float]:
    """Returns the mean reciprocal rank and Hits@k, in per cent."""
    hits = {f"hits_{k}": 100 * float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": 100 * float(np.mean(1 / ranks)), **hits}
