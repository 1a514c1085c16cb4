"""Multiplies each packed token by its own slot's factor, [slots, rank, features]."""

import torch
from torch import Tensor

from knowsweep.models.packing import Grid, is_faster_by_row

type Products = BatchedProducts | LoopedProducts


def products_for(slot_of_token: Tensor, slots: int, device: torch.device) -> Products:
    grid, (order, lengths) = (
        Grid(slot_of_token, slots, device),
        slot_of_token.unique_consecutive(return_counts=True),
    )
    if grid.is_view or len(order) > len(order.unique()) or not is_faster_by_row(lengths, device):
        return BatchedProducts(grid)
    return LoopedProducts(order.tolist(), lengths.tolist())


class BatchedProducts:
    """Pads the tokens to [slots, cells, …], in a few reused buffers that stay in the processor's cache."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._buffers: dict[tuple[int, torch.dtype, torch.device], Tensor] = {}

    def scales(self, packed: Tensor) -> Tensor:
        """Arranges each token's scales. Zero in spare cells keeps those out of the gradients."""
        return self._grid.spread(packed) * self._grid.filled[..., None]

    def arrange(self, packed: Tensor) -> Tensor:
        """Lays the tokens out in fp32, for `down` and `outer`. The result is valid until the next call."""
        return self._grid.spread_into(packed, self._buffer(packed)).float()

    def down(self, arranged: Tensor, factor: Tensor) -> Tensor:
        """Takes each token from its features to the rank."""
        return torch.bmm(arranged, factor.mT)

    def up(self, low: Tensor, factor: Tensor) -> Tensor:
        """Takes each token from the rank to its features, and packs the tokens again."""
        buffer = None if self._grid.is_view else self._buffer(factor)
        return self._grid.collect(torch.bmm(low, factor, out=buffer))

    def outer(self, low: Tensor, arranged: Tensor, out: Tensor) -> None:
        """Writes a factor's gradient: the sum over each slot's tokens of their outer products."""
        torch.bmm(low.mT, arranged, out=out)

    def _buffer(self, like: Tensor) -> Tensor:
        key = (like.shape[-1], like.dtype, like.device)
        if key not in self._buffers:
            self._buffers[key] = like.new_empty(*self._grid.shape, like.shape[-1])
        return self._buffers[key]


class LoopedProducts:
    """Does the same slot by slot, with no padding and no copy. Each slot's tokens must lie together."""

    def __init__(self, slots: list[int], lengths: list[int]) -> None:
        self._slots, self._lengths = slots, lengths

    def scales(self, packed: Tensor) -> Tensor:
        return packed

    def arrange(self, packed: Tensor) -> Tensor:
        return packed.float()

    def down(self, arranged: Tensor, factor: Tensor) -> Tensor:
        return self.up(arranged, factor.mT)

    def up(self, low: Tensor, factor: Tensor) -> Tensor:
        result = low.new_empty(len(low), factor.shape[-1])
        for slot, own, out in zip(
            self._slots, low.split(self._lengths), result.split(self._lengths), strict=True
        ):
            torch.mm(own, factor[slot], out=out)
        return result

    def outer(self, low: Tensor, arranged: Tensor, out: Tensor) -> None:
        if len(self._slots) < len(out):
            out.zero_()
        for slot, left, right in zip(
            self._slots, low.split(self._lengths), arranged.split(self._lengths), strict=True
        ):
            torch.mm(left.T, right, out=out[slot])
