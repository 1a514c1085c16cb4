"""Makes the Accelerator for one job, alone or in the process group that the engine has set up."""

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
    _reset_accelerate()
    try:
        with environment(variables):
            yield Accelerator(
                cpu=on_cpu,
                mixed_precision="no" if precision == "fp32" else precision,
                # A stock model may have parts that the task never reads, such as a pooler.
                kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
            )
    finally:
        _reset_accelerate()


def _reset_accelerate() -> None:
    """Accelerate fixes the precision once a process, and has no public way to let the next trial differ."""
    AcceleratorState._reset_state(reset_partial_state=True)


def _join(on_cpu: bool, rank: int, size: int, place: dict[str, Any]) -> dict[str, str]:
    """Joins the group and returns the variables that tell Accelerate so. Each worker sees only its GPU."""
    if not distributed.is_initialized():
        stores: Any = distributed
        if "file" in place:
            store = stores.FileStore(place["file"], size)
        else:
            listener = None if rank else place["listener"]
            store = stores.TCPStore(place["host"], place["port"], size, not rank, master_listen_fd=listener)
        distributed.init_process_group("gloo" if on_cpu else "nccl", store=store, rank=rank, world_size=size)
    group = {"RANK": rank, "WORLD_SIZE": size, "MASTER_ADDR": place["host"]}
    local = {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "OMP_NUM_THREADS": torch.get_num_threads()}
    return {name: str(value) for name, value in (group | local).items()}
