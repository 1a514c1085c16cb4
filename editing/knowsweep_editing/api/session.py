"""A backbone that serves both our packed passes and a user's own calls of the stock model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, compute
from knowsweep.models.backbone import Backbone
from knowsweep_editing.editors.context import EditContext


class Session:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self._on_stock_model: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._is_stacked = False
        self._stock_hooks = ExitStack()
        self.applied: Any = None  # the edit in force
        self._caches = True
        self._sync()

    @contextmanager
    def applying(
        self, edit: object, on_stock_model: Callable[[], AbstractContextManager[Any]], caches: bool
    ) -> Iterator[None]:
        if self.applied:
            raise InputError("Another edit is applied. Apply one at a time, or make both with `edit_many`.")
        try:
            self.applied, self._on_stock_model, self._caches = edit, on_stock_model, caches
            self._sync()
            yield
        finally:
            self.applied, self._on_stock_model, self._caches = None, nullcontext, True
            self._sync()

    @contextmanager
    def stacked(self) -> Iterator[None]:
        """Our own passes are packed, and bring their own hooks."""
        was_stacked, self._is_stacked = self._is_stacked, True
        self._sync()
        try:
            yield
        finally:
            self._is_stacked = was_stacked
            self._sync()

    def with_items(self, context: EditContext, artefacts: Sequence[Artefact]) -> EditContext:
        cache, prepare = ArtefactCache(), partial(compute, self.backbone)
        with self.stacked():
            if self._caches or not artefacts:
                return replace(context, items=cache.resolve(artefacts, prepare))
            made = prepare(
                artefacts, cache.resolve((need for each in artefacts for need in each.needs), prepare)
            )
            return replace(
                context, items={each.key: item for each, item in zip(artefacts, made, strict=True)}
            )

    def require_room(self, tokens: int) -> None:
        if tokens >= (limit := self.backbone.max_positions):
            raise InputError(f"The text is too long for the backbone's {limit} positions.")

    def _sync(self) -> None:
        """Between our own passes, the stock model carries the edit that is applied."""
        self.backbone.use_stock_attention(not self._is_stacked)
        self._stock_hooks.close()
        if not self._is_stacked:
            self._stock_hooks.enter_context(self._on_stock_model())
