"""The error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A config, file or model that cannot be used. The message gives the cause and the remedy."""


def alternatives(wrong: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, or all of them when none is near."""
    names = list(known)
    near = get_close_matches(wrong, names, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(names)}."
