"""The errors that users see without a traceback."""

import errno
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """A config, file or model that cannot be used. The message gives the cause and the remedy."""


def alternatives(wrong: str, known: Iterable[str]) -> str:
    """Make a sentence offering the nearest known name, or all of them when none is near."""
    names = list(known)
    near = get_close_matches(wrong, names, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(names)}."


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with one message and a true exit code, after every `finally` has run."""
    received = [signal.SIGINT]

    def terminate(*_: object) -> None:
        received.append(signal.SIGTERM)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    try:
        try:
            yield
        finally:
            sys.stdout.flush()  # here, since a closed pipe could not be caught at exit
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except InputError as error:
        _leave(str(error), 2)
    except KeyboardInterrupt:
        _leave("interrupted. The same command with the same out resumes a sweep.", 128 + received[-1])
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _leave(f"{error.strerror}. Finished work is kept: make room, then give the same command.", 3)


def _leave(message: str, code: int) -> None:
    print(f"knowsweep: {message}", file=sys.stderr)
    sys.exit(code)
