"""Names a node's Python and, run as a program, checks it. Older Pythons must be able to read this file."""

import importlib.util
import os
import platform
import sys

VARIABLE = "KNOWSWEEP_PYTHON"
_VERSION = (3, 14)


def announce() -> None:
    """Runs in the Ray process that then starts a submitted job's command."""
    os.environ[VARIABLE] = sys.executable


def check() -> None:
    where = f"{sys.executable} on {platform.node()}"
    remedy = "Run `make install` there, and start Ray or submit to Slurm from that .venv."
    if sys.version_info[:2] != _VERSION:
        sys.exit(f"knowsweep: {where} is Python {platform.python_version()}, not 3.14. {remedy}")
    if missing := [name for name in ("ray", "hydra", "optuna") if not importlib.util.find_spec(name)]:
        sys.exit(f"knowsweep: {where} has no {', '.join(missing)}. {remedy}")


if __name__ == "__main__":
    check()
