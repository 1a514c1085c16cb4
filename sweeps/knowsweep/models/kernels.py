"""Faster matrix products for a frozen model on a CPU: oneDNN, with each weight packed beforehand.

Which kernel is fastest depends on the processor, the shape and the number of rows. It is measured once and
cached, so that later runs on the machine round alike. torch offers packed weights only through two private
operators, which its own compiler calls; they are used nowhere else here.
"""

import platform
import time
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from knowsweep.io.artefacts import Artefact, ArtefactCache, Item

# One row, generation and training are timed apart. Between these numbers of rows, the next timing applies.
_TIMED_ROWS, _BOUNDS = (1, 32, 384), (4, 128)
_SMALLEST = 2**16  # elements of a weight; below this, a call costs more than its arithmetic
_LARGEST_TIMED = 4096  # rows or columns of a weight
_WORTHWHILE = 1.15  # the speed-up that is worth a second copy of the weights


class PackedLinears:
    """Replaces the products of a model's linear layers while it is enabled.

    The packed copies, one forward and one backward, are made on first use. They may take `allowance` bytes.
    """

    def __init__(self, model: nn.Module, allowance: int, backward: bool) -> None:
        self.bytes, self._layers = 0, list[_Layer]()
        by_shape: dict[tuple[Any, ...], list[Any]] = {}
        for module in model.modules() if torch.backends.mkldnn.is_available() else ():
            if type(module).__name__ in ("Linear", "Conv1D") and _is_packable(weight := _matrix(module)):
                by_shape.setdefault((weight.shape, weight.stride()), []).append(module)
        for modules in by_shape.values():
            matrices = [_matrix(module) for module in modules]
            wins = _wins(matrices), _wins([each.T for each in matrices]) if backward else [False] * 3
            size = matrices[0].nbytes * sum(map(any, wins))
            for module in modules:
                if 0 < size <= allowance - self.bytes:
                    self.bytes += size
                    self._layers.append(_Layer(module, wins))

    def enable(self, enabled: bool = True) -> None:
        for layer in self._layers:
            vars(layer.module).pop("forward", None)
            if enabled:
                vars(layer.module)["forward"] = layer.forward


class _Layer:
    def __init__(self, module: Any, wins: Sequence[Sequence[bool]]) -> None:
        self.module, self._wins, self._packed = module, wins, dict[bool, tuple[object, Tensor]]()

    def forward(self, inputs: Tensor) -> Tensor:
        module = self.module
        if module.weight.requires_grad or getattr(module.bias, "requires_grad", False):
            return linear(inputs, _matrix(module), module.bias)
        if inputs.requires_grad:
            return _Product.apply(inputs, self)  # type: ignore[no-any-return]
        return self.product(inputs, False)

    def product(self, inputs: Tensor, backward: bool) -> Tensor:
        weight = self.module.weight
        matrix, bias = (
            (_matrix(self.module).T, None) if backward else (_matrix(self.module), self.module.bias)
        )
        rows = inputs.numel() // matrix.shape[1]
        if not (rows and self._wins[backward][bisect(_BOUNDS, rows)] and inputs.dtype == weight.dtype):
            return linear(inputs, matrix, bias)
        state = (weight.data_ptr(), weight._version)  # a weight that was changed is packed again
        if self._packed.get(backward, (None,))[0] != state:
            self._packed[backward] = state, _pack(matrix)
        return _packed_linear(inputs, self._packed[backward][1], bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: _Layer) -> Tensor:
        ctx.layer = layer
        return layer.product(inputs, False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        if torch.is_grad_enabled():  # a second derivative may follow
            return grad @ _matrix(ctx.layer.module), None
        return ctx.layer.product(grad, True), None


def _matrix(module: Any) -> Tensor:
    """Returns [outputs, inputs]. GPT-2's Conv1D holds the transpose."""
    return module.weight if isinstance(module, nn.Linear) else module.weight.T


def _is_packable(weight: Tensor) -> bool:
    is_supported = weight.dtype == torch.float32 or (
        weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
    return weight.is_cpu and weight.numel() >= _SMALLEST and is_supported


def _pack(matrix: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(matrix.detach().contiguous(), _TIMED_ROWS[-1])
    return packed


def _packed_linear(inputs: Tensor, packed: Tensor, bias: Tensor | None = None) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), packed, bias, "none", [], "")
    return outputs


def _wins(matrices: Sequence[Tensor]) -> list[bool]:
    """Tells for each of `_TIMED_ROWS` whether the packed kernel is worth using on matrices like these."""
    spec = {
        "machine": [_processor(), torch.__version__, torch.get_num_threads()],
        "matrix": [*matrices[0].shape, matrices[0].is_contiguous(), str(matrices[0].dtype)],
    }
    item = ArtefactCache().get(Artefact("kernel", spec), lambda: Item({"speed_ups": _speed_ups(matrices)}))
    return [each >= _WORTHWHILE for each in item.facts["speed_ups"]]


@torch.no_grad()
def _speed_ups(matrices: Sequence[Tensor]) -> list[float]:
    # Several take turns, since in a pass no weight is still in the processor's cache.
    plain = [
        each[:_LARGEST_TIMED, :_LARGEST_TIMED].clone()
        for each in matrices[: 1 + 2**23 // matrices[0].numel()]
    ]
    packed, speed_ups = list(map(_pack, plain)), []
    for rows in _TIMED_ROWS:
        inputs = plain[0].new_ones(rows, plain[0].shape[1])
        pairs = [
            (_seconds(partial(linear, inputs), plain), _seconds(partial(_packed_linear, inputs), packed))
            for _ in range(4)
        ]
        default, ours = map(min, zip(*pairs, strict=True))
        speed_ups.append(default / ours)
    return speed_ups


def _seconds(product: Callable[[Tensor], Tensor], matrices: Sequence[Tensor]) -> float:
    start = time.perf_counter()
    for matrix in matrices:
        product(matrix)
    return time.perf_counter() - start


def _processor() -> str:
    """Nodes of different kinds may share one cache."""
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.processor())
