"""Replays a training step's passes as one CUDA graph, which spares launching each kernel from Python."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

_WARM_UP_STEPS = 2  # they make every buffer and mask, and move what is still on the host


class Replayed:
    """Stands for a function of `run_adam`'s losses whose shapes never change.

    The backward pass is part of the graph, and overwrites the gradients. That of the losses given is empty.
    """

    def __init__(self, losses: Callable[[], Tensor]) -> None:
        self._losses, self._steps = losses, 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Tensor:
        self._steps += 1
        stream, current = _side_stream(), torch.cuda.current_stream()
        if self._steps <= _WARM_UP_STEPS:  # torch asks for it on a stream other than the default
            stream.wait_stream(current)
            with torch.cuda.stream(stream):
                self._output = self._both_passes()
            current.wait_stream(stream)
        else:
            if self._steps == _WARM_UP_STEPS + 1:
                with torch.cuda.graph(self._graph, stream=stream):
                    self._output = self._both_passes()
            self._graph.replay()
        return self._output.clone().requires_grad_()

    def _both_passes(self) -> Tensor:
        (losses := self._losses()).sum().backward()
        return losses.detach()


@cache  # cuBLAS keeps a workspace for each stream that it meets
def _side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()
