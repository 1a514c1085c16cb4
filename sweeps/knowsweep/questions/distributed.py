"""An Accelerator for one job, alone or in the group that the engine has put this worker in."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from torch import distributed

from knowsweep.io.processes import GROUP, environment
from knowsweep.models.files import Precision
from knowsweep.models.pretrained import worker_device


@contextmanager
def accelerated(precision: Precision) -> Iterator[Accelerator]:
    on_cpu = worker_device().type == "cpu"
    variables = _join(on_cpu, *json.loads(os.environ[GROUP])) if GROUP in os.environ else {}
    # Accelerate keeps one state for a process's life, and a worker's next trial may want another precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        with environment(variables):
            yield Accelerator(
                cpu=on_cpu,
                mixed_precision="no" if precision == "fp32" else precision,
                # A stock model may have parts that the task never reads, such as a pooler.
                kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
            )
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def _join(on_cpu: bool, rank: int, size: int, place: dict[str, Any]) -> dict[str, str]:
    """The variables from which Accelerate learns of the group. Each worker sees only its own GPU."""
    if not distributed.is_initialized():
        stores: Any = distributed
        if "file" in place:
            store = stores.FileStore(place["file"], size)
        else:
            listener = None if rank else place["listener"]
            store = stores.TCPStore(place["host"], place["port"], size, not rank, master_listen_fd=listener)
        distributed.init_process_group("gloo" if on_cpu else "nccl", store=store, rank=rank, world_size=size)
    values = {
        "RANK": rank,
        "WORLD_SIZE": size,
        "LOCAL_RANK": 0,
        "LOCAL_WORLD_SIZE": 1,
        "MASTER_ADDR": place["host"],
    }
    return {name: str(value) for name, value in values.items()} | {
        "OMP_NUM_THREADS": str(torch.get_num_threads())
    }
