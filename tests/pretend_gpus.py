"""GPUs imitated on the CPU, so that a tensor on the wrong device fails as it would under CUDA.

All arithmetic is the CPU's own. A table says which storages count as being on which GPU. Tensors report,
move and are made by that table, each GPU has a capacity, and an operation on two devices raises. CUDA's
kernels, rounding, streams and autocast are not imitated, and the table holds in the calling thread only.
"""

import os
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch
from accelerate import PartialState
from torch import Tensor
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode

HOST = -1  # GPUs count from 0. None is a tensor that torch made for itself, which suits any device.
_MEMORY_SPEED = {"memory_clock_rate": 1_200_000, "memory_bus_width": 5120}  # experts' kernels go by these
_MAY_MIX = {"copy_", "set_", "is_same_size", "_has_compatible_shallow_copy_type"}
_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
_HOST_SCALARS = ("index", "_index_put", "fill", "masked_fill", "where", "floor_divide")
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def tensors_in(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def number_of(device):
    device = f"cuda:{device}" if isinstance(device, int) else str(device)
    return int(device.partition(":")[2] or 0) if device.startswith("cuda") else HOST


class Memory:
    def __init__(self, capacity):
        self.capacity, self.used, self.peak = capacity, Counter(), Counter()
        self._where = weakref.WeakKeyDictionary()
        self.capturing = None  # a graph

    def wait_for_gpu(self, operation):
        if self.capturing is not None:
            raise RuntimeError(f"{operation} is not permitted while a stream is capturing.")

    def find(self, tensor):
        storage = _storage(tensor)
        return None if storage is None else self._where.get(storage, HOST)

    def assign(self, tensor, gpu):
        storage = _storage(tensor)
        if storage is None or self._where.get(storage) not in (None, HOST):
            return tensor
        self._where[storage] = gpu
        if gpu not in (None, HOST):
            self.used[gpu] += storage.nbytes()
            weakref.finalize(storage, self.used.subtract, {gpu: storage.nbytes()})
            if self.used[gpu] > self.capacity:
                raise torch.OutOfMemoryError(f"Pretend GPU {gpu} is out of memory.")
            self.peak[gpu] = max(self.peak[gpu], self.used[gpu])
        return tensor

    def shared_by(self, operands, operation):
        found = {self.find(each) for each in operands} - {None}
        if len(found) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operation} has {found}.")
        return next(iter(found), None)


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        if tensor.layout != torch.strided:
            with torch._C._DisableTorchDispatch():
                return tensor.values().untyped_storage()
        return None if tensor.is_meta else tensor.untyped_storage()


class Transfer(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, memory, gpu):
        memory.wait_for_gpu("A copy between devices")
        ctx.back = (memory, memory.find(tensor))
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            copy = tensor.clone()
        return memory.assign(copy, gpu)

    @staticmethod
    def backward(ctx, gradient):
        return Transfer.apply(gradient, *ctx.back), None, None


class Operations(TorchDispatchMode):
    """Below autograd, so that backward passes are checked too."""

    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name, memory = kwargs or {}, operation.overloadpacket.__name__, self.memory
        with torch._C.DisableTorchFunction():
            if name in _MAY_MIX:
                return self._run(operation, args, kwargs)
            if name.startswith(("_foreach_", "_fused_adam")):  # each place in the lists has its own device
                columns = zip(*(each for each in args if isinstance(each, list) and each), strict=True)
                gpus = [
                    memory.shared_by([column[0], *filter(Tensor.dim, tensors_in(column))], name)
                    for column in columns
                ]
            else:
                gpus = [memory.shared_by(self._bound(operation, name, args, kwargs), name)]
                if gpus[0] not in (None, HOST) and kwargs.get("generator"):
                    raise RuntimeError(f"Expected a cuda generator for {name}.")
            result = self._run(operation, args, kwargs)
            for place, tensor in enumerate(tensors_in([result])):
                memory.assign(tensor, gpus[place % len(gpus)])
            return result

    def _run(self, operation, args, kwargs):
        result, memory = operation(*args, **kwargs), self.memory
        if memory.capturing is not None:
            places = {
                memory.find(each) for each in tensors_in([args, list(kwargs.values())]) if each.dim()
            } - {None}
            if HOST not in places:
                memory.capturing.append((operation, args, kwargs, result))
            reads = _READS_VALUES & set(operation.tags)
            if operation is torch.ops.aten.index.Tensor:  # only a mask makes its shape depend on values
                reads = any(each.dtype == torch.bool for each in tensors_in(args[1]))
            if len(places) > 1 or (reads and HOST not in places):
                memory.wait_for_gpu(operation)
        return result

    def _bound(self, operation, name, args, kwargs):
        """The operands that must share a device. CUDA takes indices and lone numbers from the host."""
        operands = list(tensors_in([args, list(kwargs.values())]))
        lenient = set(map(id, tensors_in(args[1]))) if name in _HOST_INDICES else set()
        if torch.Tag.pointwise in operation.tags or name.startswith(_HOST_SCALARS):
            lenient |= {id(each) for each in operands[name.endswith("_") :] if not each.dim()}
        bound = [each for each in operands if id(each) not in lenient or self.memory.find(each) != HOST]
        return bound or operands


class Calls(TorchFunctionMode):
    """Above autograd, where code names devices."""

    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name, memory = dict(kwargs or {}), getattr(function, "__name__", ""), self.memory
        if name in ("backward", "grad"):  # our own backward functions call torch too
            with self:
                return redispatch_function(function, types, args, kwargs)
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda", "is_cpu"):
            if (gpu := memory.find(args[0])) not in (None, HOST):
                facts = {"device": torch.device(f"cuda:{gpu}"), "is_cuda": True, "is_cpu": False}
                return facts[function.__self__.__name__]
        elif name in ("device", "_parse_to"):
            return function(
                *(f"cuda:{args[0]}", *args[1:]) if args and type(args[0]) is int else args, **kwargs
            )
        elif name == "tolist" and memory.find(args[0]) != HOST:
            memory.wait_for_gpu(name)
        elif name == "histc":  # only CUDA's takes integers
            args = (args[0].float(), *args[1:])
        elif name in ("numpy", "__array__") and memory.find(args[0]) not in (None, HOST):
            raise TypeError("A cuda tensor cannot become a NumPy array. Copy it to the host first.")
        elif function in (Tensor.to, Tensor.type_as, Tensor.cpu, Tensor.cuda):
            return self._to(*args, *[name] * (name in ("cpu", "cuda")), **kwargs)
        elif kwargs.get("device") is not None and (gpu := number_of(kwargs["device"])) != HOST:
            if kwargs.get("generator"):
                raise RuntimeError(f"Expected a cuda generator for {name}.")
            made = function(*args, **kwargs | {"device": "cpu"})
            is_new = memory.find(made) is None
            return memory.assign(made, gpu) if is_new else self._to(made, gpu)
        result = function(*args, **kwargs)
        for made in tensors_in([result]):
            if kwargs.get("device") is not None and memory.find(made) not in (None, HOST):
                return self._to(made, "cpu")
            if memory.find(made) is None or name == "new_tensor":
                first = next(tensors_in(args), None)
                memory.assign(made, HOST if first is None else memory.find(first))
        return result

    def _to(self, tensor, *targets, device=None, dtype=None, copy=False, non_blocking=False, **layout):
        gpu = self.memory.find(tensor)
        for target in (*targets, device):
            if isinstance(target, Tensor):
                gpu, dtype = self.memory.find(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif str(target) == "meta":
                return tensor.to("meta")
            elif target is not None and not isinstance(target, bool):
                gpu = number_of(target)
        if gpu not in (None, self.memory.find(tensor)):
            tensor = Transfer.apply(tensor, self.memory, gpu)
        return tensor.to(dtype=dtype or tensor.dtype, copy=copy, **layout)


class Graph(list):
    """A CUDA graph: the GPU's operations again, on the same memory, with none of the Python between them."""

    def __init__(self, memory):
        self.memory = memory

    @contextmanager
    def capture(self, stream):
        with mock.patch.object(self.memory, "capturing", self):
            yield

    def replay(self):
        with torch.no_grad(), torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            for operation, args, kwargs, result in self:
                for old, new in zip(
                    tensors_in([result]), tensors_in([operation(*args, **kwargs)]), strict=True
                ):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def pretend_gpus(count, capacity=16_000_000_000):
    """Yields their `Memory`."""
    memory = Memory(capacity)

    def used(device=0):
        return memory.used[number_of(device or 0)]

    def always(answer=None):
        return lambda *_, **__: answer

    stream = SimpleNamespace(is_capturing=always(False), wait_stream=always())
    functions = {
        "is_available": always(True),
        "device_count": always(count),
        "current_accelerator": always(torch.device("cuda")),
        "current_device": always(0),
        "current_device_index": always(0),
        "current_stream": always(stream),
        "Stream": always(stream),
        "stream": always(nullcontext()),
        "CUDAGraph": partial(Graph, memory),
        "graph": Graph.capture,
        "is_current_stream_capturing": always(False),
        "get_device_properties": always(SimpleNamespace(total_memory=capacity, **_MEMORY_SPEED)),
        "get_device_capability": always((8, 0)),
        "mem_get_info": lambda device=0: (capacity - used(device), capacity),
        "memory_reserved": used,
        "memory_allocated": used,
        "set_device": always(),
        "synchronize": always(),
        "empty_cache": always(),
        "set_per_process_memory_fraction": always(),
    }
    with ExitStack() as stack:
        for module in (torch.cuda, torch.accelerator):
            # Wrapped, since torch's compiler requires that no two names hold one function.
            own = {name: partial(function) for name, function in functions.items() if hasattr(module, name)}
            stack.enter_context(mock.patch.multiple(module, **own))
        stack.enter_context(mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"))  # load in this thread
        stack.enter_context(device_chosen_anew())
        stack.enter_context(Calls(memory))
        stack.enter_context(Operations(memory))
        yield memory


def device_chosen_anew():
    """Accelerate chooses once for a process, and has no public way to forget."""
    return mock.patch.dict(PartialState._shared_state, clear=True)
