"""Keeps a worker's latest items in memory, so that each is read and sent only once."""

from collections import OrderedDict

from knowsweep.io.artefacts import Item
from knowsweep.task import CHECKPOINT, Items

_SPARE_BYTES = 2**27  # for the small jobs that come between two large ones


class RecentItems:
    """Holds little more than the largest job so far has needed. The longest unused items go first."""

    def __init__(self) -> None:
        self._items = OrderedDict[str, Item]()
        self._bytes = self._largest_job = 0

    def keep(self, items: Items) -> dict[str, Item]:
        """The same items, each as the very object that an earlier job had, if it is still held."""
        kept = dict(items)
        keys = [key for key in items if key != CHECKPOINT]  # that name stands for another item each time
        for key in keys:
            if key not in self._items:
                self._bytes += items[key].size
            kept[key] = self._items.setdefault(key, items[key])
            self._items.move_to_end(key)
        self._largest_job = max(self._largest_job, sum(kept[key].size for key in keys))
        while self._bytes > self._largest_job + _SPARE_BYTES:
            self._bytes -= self._items.popitem(last=False)[1].size
        return kept
