"""Modules that are imported on first use, as Python 3.15's `lazy import` does it."""

from importlib import import_module
from typing import Any


class LazyModule:
    """Stands for a module. Unlike importlib's `LazyLoader`, it puts nothing in `sys.modules` until it is
    used, where Ray and pickle would find the module and load it.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # pickle and doctest look for such names in a module's globals
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)
