"""Has the system read just the blocks that are needed from a file that is not in memory.

A fault in the map would read hundreds of kilobytes around its page. That suits a scan, but a search
jumps from block to block, and would soon have read the whole file.
"""

import os
from collections.abc import Iterable

from sqlvec.storage.pages import HEADER, Node

_IN_A_ROW = 3  # blocks that follow each other in the file, after which it is taken for a scan
_LARGEST_GAP = 1 << 16


class ReadAhead:
    """Knows where blocks lie, from the leaves that have been parsed. An extent never moves."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.unread: dict[bytes, Node] = {}
        self._end = self._run = 0

    def note(self, nodes: Iterable[Node]) -> None:
        if hasattr(os, "posix_fadvise"):
            self.unread.update((node.key, node) for node in nodes if node.page)

    def before_reading(self, key: bytes) -> None:
        if node := self.unread.pop(key, None):
            start, size = node.offset - HEADER, node.size + HEADER
            self._run = self._run + 1 if 0 <= start - self._end <= _LARGEST_GAP else 1
            self._end = start + size
            if self._run <= _IN_A_ROW:
                os.posix_fadvise(self._descriptor, start, size, os.POSIX_FADV_WILLNEED)
