"""Workers' time used and the cost of a trial, beside other sweepers. A median of 0 gives empty trials."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.naps import read_naps
from tests.commands import BIN, ROOT, TOY

NAPS = [BIN / "knowsweep", *TOY, "task=benchmarks.naps.Naps"]


def command(name, folder, options):
    kind, _, variant = name.partition(":")
    if kind != "knowsweep":
        counts = (options.median, options.trials, options.workers, variant or options.workers)
        return [sys.executable, "-m", "benchmarks.peers", kind, folder, *map(str, counts)]
    search = [
        "search=base",
        "x=interval(0,1)",
        f"search.trials={options.trials}",
        f"workers={options.workers}",
    ]
    return [
        *NAPS,
        *search,
        f"data={folder}",
        f"sleep={options.median}",
        f"out={folder}/out",
        f"wandb.mode={variant or 'disabled'}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweepers", nargs="+", help="knowsweep[:W&B mode], stock[:batch size] or tune")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--median", type=float, default=0.5, help="seconds that a trial sleeps")
    parser.add_argument(
        "--peers", nargs=1, default=[], help="a folder of packages for the other sweepers alone"
    )
    options = parser.parse_args()
    for name in options.sweepers:
        with tempfile.TemporaryDirectory() as folder:
            peers = options.peers * (not name.startswith("knowsweep"))
            start = time.time()
            done = subprocess.run(
                command(name, folder, options),
                cwd=ROOT,
                env=environment(*peers),
                capture_output=True,
                text=True,
            )
            whole = time.time() - start
            assert done.returncode == 0, done.stderr[-3000:]
            trials, slept, span = read_naps(folder)
        print(
            f"{name}: {trials} trials in {span:.1f} s ({whole:.1f} s with start and end), "
            f"{trials / span:.2f} a second, {1000 * span / trials:.1f} ms each, "
            f"{100 * slept / span / options.workers:.1f}% of workers' time used",
            flush=True,
        )


def environment(*first):
    return os.environ | {"PYTHONPATH": os.pathsep.join([*first, str(ROOT)])}


if __name__ == "__main__":
    main()
