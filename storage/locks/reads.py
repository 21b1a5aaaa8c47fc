"""The ACCESS SHARE locks of a transaction's reads, which cost a reader one store and no wait.

A reader has a snapshot, so it needs no lock itself; it takes one to hold off DDL. The tables of its
first statement go in its record, as in PostgreSQL's fast path, and ACCESS EXCLUSIVE looks there.
Once that mode is wanted, new readers go without the lock, or they could starve it.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from sqlvec.storage.locks.layout import MOST_READS
from sqlvec.storage.locks.modes import ENTRY, Kind, Lock, Mode


class Reads:
    """The tables that a statement reads, in the forms in which they are locked."""

    __slots__ = ("buckets", "entries", "words")

    def __init__(self, tables: Iterable[int]) -> None:
        tables = sorted(tables)
        self.entries = frozenset(
            ENTRY.pack(*Lock(Mode.ACCESS_SHARE, Kind.TABLE, t)) for t in tables
        )
        self.buckets = sum({1 << (table & 63) for table in tables})
        fits = len(tables) <= MOST_READS
        self.words = array("q", tables + [0] * (MOST_READS - len(tables))) if fits else None
