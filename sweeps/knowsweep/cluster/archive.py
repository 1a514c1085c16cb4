"""A Ray job of its own: offers a run folder for download, then removes the copy.

The dashboard serves no files but those in Ray's log folder, so the archive lies there until this job is
stopped.
"""

import os
import signal
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray

_SECONDS_ON_OFFER = 1800


def offer(run: Path, name: str) -> None:
    if not run.is_dir():
        sys.exit(f"{run} does not exist on the head node. The job may not have started its sweep.")
    cluster: Any = ray.init(address="auto")
    archive = Path(cluster.address_info["session_dir"], "logs", name)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.umask(0o077)
    try:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_ZSTANDARD) as packed:
            for file in run.rglob("[!.]*"):
                with suppress(FileNotFoundError):  # a running sweep removes finished shards
                    packed.write(file, file.relative_to(run))
        print("packed", name, flush=True)
        time.sleep(_SECONDS_ON_OFFER)
    finally:
        archive.unlink(missing_ok=True)


if __name__ == "__main__":
    offer(Path(sys.argv[1]).expanduser(), sys.argv[2])
