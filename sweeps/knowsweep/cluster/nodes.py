"""What each machine has."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Node:
    name: str
    cpus: int
    gpus: int = 0  # as Ray counts them
    memory: int = 0
    gpu_bytes: int = 0  # of its smallest GPU, or 0 if unknown
    lacks: tuple[Path, ...] = ()  # of the paths that it was asked about


def gpu_memories(whole_node: bool = False) -> list[int]:
    """Bytes of each visible GPU, found without importing torch."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if whole_node and not visible:  # Ray may hide them all from a task that asks for none
        visible = None
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.check_output(command + [f"--id={visible}"] * (visible is not None), timeout=30)
        return [int(mebibytes) << 20 for mebibytes in listing.split()]
    except OSError, ValueError, subprocess.SubprocessError:
        return []


def look_around(paths: Sequence[Path]) -> tuple[int, tuple[Path, ...]]:
    """Runs on a node. Gives its `gpu_bytes` and `lacks`."""
    missing = tuple(path for path in paths if not path.exists())
    return min(gpu_memories(whole_node=True), default=0), missing
