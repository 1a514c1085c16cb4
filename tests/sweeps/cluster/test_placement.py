import ast
import sys
from pathlib import Path

import pytest

from knowsweep.cluster import interpreter
from knowsweep.cluster.allocation import ray_resources
from knowsweep.cluster.placement import Autoscaling, LocalPlacement, Node, Placement, Shape, gpu_memories
from knowsweep.errors import InputError
from knowsweep.task import Resident

GB = 10**9
HEAD = Node("head", 0, memory=8 * GB)
V100S = Node("v100s", 16, 4, 64 * GB, gpu_bytes=32 * GB)


@pytest.mark.parametrize(
    ("kind", "nodes", "resident", "workers", "shape", "count"),
    [
        (LocalPlacement, [Node("", 8)], Resident(None, cpus=2, gpus=1), None, Shape(2), 4),
        (LocalPlacement, [Node("", 8, memory=GB)], Resident(None, host_bytes=10**15), None, Shape(8), 1),
        (LocalPlacement, [Node("", 60)], Resident(None), None, Shape(3), 20),
        (LocalPlacement, [Node("", 2)], Resident(None), 3, Shape(0.666), 3),
        (LocalPlacement, [V100S], Resident(None, gpus=2), None, Shape(8, 2), 2),
        (LocalPlacement, [V100S], Resident(None, gpus=0.3), None, Shape(1, 0.3), 12),
        (Placement, [HEAD, V100S, V100S], Resident(None, gpus=3), None, Shape(1, 3), 2),
        (Placement, [HEAD, V100S, V100S], Resident(None, gpus=0.25), None, Shape(1, 0.25), 20),
        (
            Placement,
            [HEAD, Node("", 16, 0, 30 * GB)],
            Resident(None, gpus=1, host_bytes=7 * GB),
            None,
            Shape(1, 0, 7 * GB),
            4,
        ),
        (Autoscaling, [HEAD], Resident(None, gpus=1), 50, Shape(1, 1), 50),
        (LocalPlacement, [V100S], Resident(None, gpus=1, processes=2), None, Shape(4, 1, members=2), 2),
        (Placement, [V100S, V100S], Resident(None, gpus=1, processes=6), None, Shape(1, 1, members=6), 1),
    ],
)
def test_workers_are_sized_from_the_backbone(kind, nodes, resident, workers, shape, count):
    placement = kind([resident], workers, shards=20)
    placement.check(nodes)
    assert (placement.shape(resident, nodes), placement.count(shape, nodes)) == (shape, count)


@pytest.mark.parametrize("kind", [LocalPlacement, Placement])
@pytest.mark.parametrize(
    ("resident", "workers", "message"),
    [
        (Resident(None, gpus=8), None, "no node has more than 16 CPUs and 4 GPUs"),
        (Resident(None, cpus=17), None, "needs 17 CPUs"),
        (Resident(None, gpus=1), 5, "more than the 4 that fit"),
        (Resident(None, gpus=1, gpu_bytes=53 * GB), None, "needs 53.0 GB to train.*Set backbone.gpus=2"),
        (Resident(None, gpus=0.25, gpu_bytes=15 * GB), None, "gives it 8.0 GB"),
    ],
)
def test_a_request_that_can_never_be_met_is_refused(kind, resident, workers, message):
    with pytest.raises(InputError, match=message):
        kind([resident], workers, shards=5).check([V100S])


def test_only_nodes_that_run_workers_need_the_backbone():
    path = Path("/models/m")
    placement = Placement([Resident(None, paths=(path,))], None, shards=5)
    placement.check([Node("head", 0, lacks=(path,)), V100S])
    with pytest.raises(InputError, match="Node small has no /models/m"):
        placement.check([Node("small", 2, lacks=(path,)), V100S])


def test_gpu_memory_is_read_from_nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_memories() == []
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 32768\necho 16384\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert gpu_memories() == [32 * 2**30, 16 * 2**30]


def test_a_group_larger_than_the_cluster_is_refused():
    with pytest.raises(InputError, match=r"training\.processes=5 is more than the 4 workers"):
        Placement([Resident(None, gpus=1, processes=5)], None, shards=1).check([V100S])


@pytest.mark.parametrize("kind", [LocalPlacement, Placement, Autoscaling])
def test_a_group_cannot_share_a_gpu(kind):
    placement = kind([Resident(None, gpus=0.5, processes=2)], 2, shards=1)
    with pytest.raises(InputError, match="NCCL"):
        placement.check([V100S])
    if kind is not Autoscaling:
        placement.check([Node("without GPUs", 2)])


@pytest.mark.parametrize(("unit", "mebibytes"), [("NODE", 20480), ("CPU", 2560), ("GPU", 10240)])
def test_the_object_store_is_a_share_of_what_slurm_granted(unit, mebibytes):
    slurm = {"SLURM_CPUS_PER_TASK": "8", "SLURM_GPUS_ON_NODE": "2"}
    assert ray_resources(slurm | {"SLURM_MEM_PER_NODE": "0"}) == {"num-cpus": 8, "num-gpus": 2}
    resources = ray_resources(slurm | {f"SLURM_MEM_PER_{unit}": str(mebibytes)})
    assert (resources["object-store-memory"], resources["memory"]) == (6 * 2**30, 14 * 2**30)


def test_a_node_with_another_python_is_told_what_to_do(monkeypatch):
    interpreter.check()
    ast.parse(Path(interpreter.__file__).read_text(), feature_version=(3, 9))
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"not 3\.14\. Run `make install`"):
        patch.setattr(sys, "version_info", (3, 15, 0))
        interpreter.check()
