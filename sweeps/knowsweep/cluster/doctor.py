"""`knowsweep doctor`: checks every node of a cluster at once."""

import pkgutil
import platform
import time
from typing import Any

from pydantic import PositiveFloat

from knowsweep.cluster.placement import gpu_memories
from knowsweep.cluster.session import connected, live_nodes, on_node, restore_home
from knowsweep.config.schema import RunLocation
from knowsweep.engine.worker import explain
from knowsweep.runs.manifest import LIBRARIES, library_versions
from knowsweep.settings import Config

type Finding = tuple[bool, str]


class DoctorSettings(RunLocation):
    probe: str  # a function of the number of GPUs, which describes its success or raises
    seconds: PositiveFloat


def examine(config: Config) -> bool:
    settings = DoctorSettings.parse(config)
    with connected(settings.cluster, [settings.probe]) as ray:
        calls = {}
        for node_id, node in live_nodes(ray).items():
            checks = {"versions": on_node(ray, _versions, node_id).remote(_own_versions(), node.cpus > 0)}
            if node.cpus:  # a head without CPUs runs no trials
                checks["access"] = on_node(ray, _access, node_id).remote()
                for gpus in [1, 2][: node.gpus] or [0]:
                    probe = on_node(ray, _probe, node_id, num_gpus=gpus)
                    where = ("a CPU", "a GPU", "two GPUs")[gpus]
                    checks[f"edit on {where}"] = probe.remote(settings.probe, gpus)
            calls[f"{node.name} ({node_id[:6]}): {node.cpus} CPUs, {node.gpus} GPUs"] = checks

        deadline, healthy = time.monotonic() + settings.seconds, True
        for title, checks in calls.items():
            print(title)
            for name, call in checks.items():
                passed, detail = _finding(ray, call, deadline)
                healthy &= passed
                print(f"  {'ok  ' if passed else 'FAIL'} {name}: {detail}", flush=True)
    return healthy


def _finding(ray: Any, call: Any, deadline: float) -> Finding:
    try:
        finding: Finding = ray.get(call, timeout=max(0.1, deadline - time.monotonic()))
        return finding
    except ray.exceptions.GetTimeoutError:
        return False, "no answer in time. Other jobs may hold its GPUs; seconds=N waits longer."
    except ray.exceptions.RayError as error:
        return False, explain(getattr(error, "cause", None) or error).partition("\n")[0]


def _own_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | library_versions()


def _versions(drivers: Config, runs_trials: bool) -> Finding:
    own = _own_versions()
    faults = [f"no {name}" for name in LIBRARIES if name not in own and runs_trials]
    faults += [
        f"{name} is {version} here and {drivers[name]} on the driver"
        for name, version in own.items()
        # A head without GPUs may have another build of the same torch.
        if version.partition("+")[0] != drivers.get(name, version).partition("+")[0]
    ]
    return not faults, "; ".join(faults) or ", ".join(f"{name} {version}" for name, version in own.items())


def _access() -> Finding:
    restore_home()
    import huggingface_hub as hub  # noqa: PLC0415 (it reads HOME when it is imported)

    gpus = ", ".join(f"{size / 2**30:.0f} GiB" for size in gpu_memories(whole_node=True)) or "none"
    token = "a hub token" if hub.get_token() else "no hub token"
    return True, f"GPUs by nvidia-smi: {gpus}; {token}; models in {hub.constants.HF_HUB_CACHE}"


def _probe(name: str, gpus: int) -> Finding:
    restore_home()
    return True, pkgutil.resolve_name(name)(gpus)
