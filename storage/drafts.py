"""A transaction's own roots, and how they are laid over those that others have committed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.layout import Bytes

T = TypeVar("T")
Roots = dict[int, int]
Replaced = dict[int, tuple[int, int]]  # by key: a committed root, and the block in its place or 0

NOTHING_REPLACED: Replaced = {}


class Draft:
    """Roots in the making: a transaction's own, as they are laid over `committed` ones."""

    __slots__ = ("_framed", "commit", "committed", "oldest_read", "published", "roots", "write")

    def __init__(
        self, committed: Roots, framed: layout.Reader, write: Callable[[Bytes, Sequence[int]], int]
    ) -> None:
        self.committed, self.roots = committed, committed.copy()
        self._framed, self.write = framed, write
        # A commit sets these: its number, the roots of the one before, and the oldest in use.
        self.commit, self.published, self.oldest_read = 0, committed, 0

    def read(self, id: int) -> memoryview:
        return layout.payload_of(self._framed(id))

    def decoded(self, id: int, decode: Callable[[memoryview], T]) -> T:
        return decode(self.read(id))


# Given a root's key, its old block and the one that replaced it, returns one that also has the
# changes which others have committed since.
Merge = Callable[[Draft, int, int, int], int]


def refuse_merge(draft: Draft, key: int, old: int, own: int) -> int:
    raise errors.ObjectInUse(
        "another connection wrote to the database while this one was to be its only writer",
        hint="Connect again.",
    )
