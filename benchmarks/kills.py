"""The test of random kills, at length."""

import sys
import tempfile
from pathlib import Path

from knowsweep.io.processes import environment
from tests.chaos import survive

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, environment({"KNOWSWEEP_CACHE": folder}):
        kills, reruns = survive(
            Path(folder), int("".join(sys.argv[1:]) or 1), trials=250, lives=12, workers_each=4
        )
    print(f"{kills.total()} kills ({dict(kills)}); {reruns} shards ran again; results as if uninterrupted")
