"""The record of what was sent to an endpoint, and the cap on what it may cost."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.settings import Config

FORMAT_VERSION = 1


class SpendingLog:
    """A request is written down at its highest possible cost before it leaves, and corrected by its reply.

    So neither requests in flight nor a killed process can take the sum of `dollars` past the cap.
    """

    def __init__(self, path: Path, cap: float, section: str = "teacher") -> None:
        self._section = section
        self._path, self._cap, self._change = path, cap, threading.Condition()
        self._spent, self._in_flight = 0.0, 0
        if path.exists():
            with path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError):  # a torn line's request never left
                        self._spent += json.loads(line)["dollars"]

    def send(self, most: float, request: Config) -> None:
        with self._change:
            self._change.wait_for(lambda: self._spent + most <= self._cap or not self._in_flight)
            if self._spent + most > self._cap:
                raise InputError(
                    f"The next request could take the spending of ${self._spent:.4f} past "
                    f"{self._section}.limits.dollars={self._cap:g}. "
                    "Replies so far are kept: raise it to go on."
                )
            self._write({"dollars": most, **request})
            self._in_flight += 1

    def settle(self, most: float, cost: float) -> None:
        with self._change:
            self._in_flight -= 1
            self._change.notify_all()
            self._write({"dollars": cost - most})

    def _write(self, entry: Config) -> None:
        self._spent += entry["dollars"]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as stream:
            # The line break comes first, so that it also ends a torn line.
            line = json.dumps({"format_version": FORMAT_VERSION, "time": round(time.time()), **entry})
            stream.write("\n" * bool(stream.tell()) + line)
            stream.flush()
            os.fsync(stream.fileno())
