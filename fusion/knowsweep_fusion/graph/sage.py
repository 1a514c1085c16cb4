"""Two-layer GraphSAGE (Hamilton et al. 2017), with the relation vectors of a DistMult decoder."""

import warnings

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from knowsweep_fusion.graph.edges import sampled

_NODES_IN_A_PASS = 32_768


class SageLayer(nn.Module):
    """Computes W_l · mean(neighbours) + b + W_r · node. Saved models hold these parameters' names."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lin_l, self.lin_r = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def forward(self, sources: Tensor, targets: Tensor, neighbours: csr_array) -> Tensor:
        """`neighbours` is [targets, sources]."""
        counts = np.diff(neighbours.indptr)
        shares = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # torch calls this layout a beta
            starts, columns, values = map(torch.tensor, (neighbours.indptr, neighbours.indices, shares))
            matrix = torch.sparse_csr_tensor(starts, columns, values, neighbours.shape)
        output: Tensor = self.lin_l(matrix.to(sources.device) @ sources) + self.lin_r(targets)
        return output


class Sage(nn.Module):
    def __init__(self, width: int, relations: int) -> None:
        super().__init__()
        self.first, self.second = SageLayer(width), SageLayer(width)
        self.relations = nn.Parameter(torch.ones(relations, width))

    @torch.no_grad()
    def everywhere(self, features: Tensor, neighbours: csr_array) -> Tensor:
        """Returns every node's vector, from all its neighbours."""

        def in_parts(layer: SageLayer, states: Tensor) -> Tensor:
            output = torch.empty_like(states)
            for start in range(0, len(states), _NODES_IN_A_PASS):
                part = slice(start, start + _NODES_IN_A_PASS)
                output[part] = layer(states, states[part], neighbours[part])
            return output

        return in_parts(self.second, in_parts(self.first, features).relu_())

    def at(
        self,
        nodes: np.ndarray,
        features: Tensor,
        neighbours: csr_array,
        fan_out: tuple[int, int],
        hidden: np.ndarray,
        random: np.random.Generator,
    ) -> Tensor:
        """Returns the vectors of `nodes`, from sampled neighbours and without the `hidden` pairs."""
        near = sampled(neighbours, nodes, fan_out[0], hidden, random)
        between = np.union1d(nodes, near.indices)
        far = sampled(neighbours, between, fan_out[1], hidden, random)
        states = self.first(features, features[torch.from_numpy(between)], far).relu()
        own = torch.from_numpy(np.searchsorted(between, nodes))
        vectors: Tensor = self.second(states, states[own], near[:, between])
        return vectors
