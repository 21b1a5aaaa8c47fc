"""Things computed from blocks. Blocks never change, so an entry is never out of date."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any

_ENTRY_OVERHEAD = 300


class Cache:
    """Keeps the most recently used values, up to a size in bytes. Threads may share it.

    A hit takes no lock and no Python call, which is what a library's cache would cost a look-up.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[Any, int, int]] = OrderedDict()
        self._by_block: dict[int, set[Hashable]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: object, size: int, block: int = 0) -> None:
        """Keep a value. If it is derived from a `block`, it goes when that does."""
        size += _ENTRY_OVERHEAD
        if size <= self._capacity:
            with self._lock:
                self._drop(key)
                self._entries[key] = value, size, block
                self._size += size
                self._by_block.setdefault(block, set()).add(key)
                while self._size > self._capacity:
                    self._count_out(*self._entries.popitem(last=False))

    def forget(self, blocks: Iterable[int]) -> None:
        with self._lock:
            for block in self._by_block.keys() & blocks:
                for key in self._by_block.pop(block):
                    self._drop(key)

    def _drop(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self._count_out(key, entry)

    def _count_out(self, key: Hashable, entry: tuple[Any, int, int]) -> None:
        _, size, block = entry
        self._size -= size
        (keys := self._by_block.get(block, set())).discard(key)
        if not keys:
            self._by_block.pop(block, None)
