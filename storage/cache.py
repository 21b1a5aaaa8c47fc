"""Things computed from blocks. Blocks never change, so an entry is never out of date."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_ENTRY_OVERHEAD = 300


class Cache:
    """Keeps the most recently used values, up to a size in bytes. Threads may share it.

    A hit takes no lock and no Python call, which is what a library's cache would cost a look-up.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: object, size: int) -> None:
        size += _ENTRY_OVERHEAD
        if size <= self._capacity:
            with self._lock:
                self._size += size - self._entries.pop(key, (None, 0))[1]
                self._entries[key] = value, size
                while self._size > self._capacity:
                    self._size -= self._entries.popitem(last=False)[1][1]
