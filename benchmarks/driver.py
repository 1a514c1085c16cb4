"""The driver's own time and memory along a large grid of empty trials."""

import argparse
import os
import subprocess
import tempfile
import time

import psutil

from benchmarks.scheduling import NAPS, environment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        grid = [f"x=range(0,{trials})", f"data={folder}", f"out={folder}/out", "workers=2"]
        driver = subprocess.Popen(
            [*NAPS, *grid], env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        process, last, part = psutil.Process(driver.pid), None, trials // 10
        for line in driver.stderr:
            done = int(line.split()[1].partition("/")[0]) if line.startswith("trials ") else None
            if done == 1 or (done and done % part == 0):
                now = (time.time(), sum(process.cpu_times()[:2]))
                wall, cpu = (1000 * (new - old) / part for new, old in zip(now, last or now, strict=True))
                memory = process.memory_info().rss / 1e6
                print(
                    f"trial {done}: {wall:.1f} ms a trial, driver's CPU {cpu:.1f} ms, {memory:.0f} MB",
                    flush=True,
                )
                last = now
        _, status, usage = os.wait4(driver.pid, 0)
        assert status == 0
        print(f"peak: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
