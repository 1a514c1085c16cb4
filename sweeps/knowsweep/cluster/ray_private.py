"""Every use of Ray's private names. Each has no public counterpart, and a test notices when one changes."""

from typing import Any

from knowsweep.lazy import LazyModule

_constants = LazyModule("ray._private.ray_constants")  # Ray reads its environment when it is imported


def is_on_loopback() -> bool:
    """Tell whether Ray was imported with `LOOPBACK` set. Asking it for its address would open a socket."""
    return not _constants.ENABLE_RAY_CLUSTER


def setup_hook(function: str) -> dict[str, str]:
    """Make the variable that runs `function` before a job starts. The public hook would run too late."""
    return {_constants.WORKER_PROCESS_SETUP_HOOK_ENV_VAR: function}


def stream_log_file(client: Any, node: str, name: str) -> Any:
    """Request a file through the dashboard. Ray's `get_log` wants a port that a forwarded one lacks."""
    query = {"node_id": node, "filename": name, "lines": -1}
    return client._do_request("GET", "/api/v0/logs/file", params=query, stream=True)
