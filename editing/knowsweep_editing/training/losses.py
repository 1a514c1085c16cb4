"""Losses over a whole vocabulary."""

from typing import Any

import torch
from torch import Tensor


def token_losses(logits: Tensor, labels: Tensor, whole: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Returns each token's cross-entropy, and the log-probabilities of the tokens at the places `whole`."""
    labels = labels.to(logits.device)
    rows = labels[:0] if whole is None else whole.to(logits.device)
    both: tuple[Tensor, Tensor] = _CrossEntropy.apply(logits, labels, rows)
    return both


def row_means(values: Tensor, lengths: list[int]) -> Tensor:
    return torch.stack([row.mean() for row in values.split(lengths)])


class _CrossEntropy(torch.autograd.Function):
    """Makes the gradient in place, where torch's own fills two more tensors as large as the logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        log_shares = logits.log_softmax(-1)
        ctx.save_for_backward(log_shares, labels, whole)
        return -log_shares.gather(1, labels[:, None])[:, 0], log_shares[whole]

    @staticmethod
    def backward(ctx: Any, of_losses: Tensor, of_whole: Tensor) -> tuple[Tensor, None, None]:
        log_shares, labels, whole = ctx.saved_tensors
        grad = log_shares.exp_().mul_(of_losses.index_add(0, whole, -of_whole.sum(-1))[:, None])
        grad.scatter_add_(1, labels[:, None], -of_losses[:, None])
        return grad.index_add_(0, whole, of_whole), None, None
