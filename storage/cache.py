"""Things computed from blocks. Blocks never change, so an entry is never out of date."""

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

_ENTRY_OVERHEAD = 300


class Cache:
    """Keeps the most recently used values, up to a size in bytes. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._entries = LRUCache[Hashable, tuple[Any, int]](capacity, itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            try:
                return self._entries[key][0]
            except KeyError:
                return None

    def put(self, key: Hashable, value: object, size: int) -> None:
        size += _ENTRY_OVERHEAD
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size
