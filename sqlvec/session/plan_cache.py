"""What has been made of SQL texts, within bounds in bytes.

Syntax trees depend on nothing but their text, so all the sessions of a process share them. Plans
hold a session's catalog, and state that changes as they run, so each session has its own.
"""

from __future__ import annotations

import os
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Protocol, TypeVar

from sqlvec.limits import memory
from sqlvec.sql.parser import parse
from sqlvec.sql.syntax import Script
from sqlvec.storage.cache import Cache

T = TypeVar("T")

MOST_BYTES = 32 << 20  # for one session
_PARTS_OF_MEMORY = 16  # of which a process's sessions together may have one
_MOST_SYNTAX_BYTES = 16 << 20
_BYTES_PER_ENTRY = 8 << 10
_BYTES_PER_CHARACTER = 32  # of a text, for its syntax tree
_BYTES_PER_OBJECT = 400  # of a catalog, which shares the definitions with its other versions
_REMEMBERED_OFFERS = 512


_scripts = Cache(_MOST_SYNTAX_BYTES)


def parsed(sql: str, placeholders: bool) -> Script:
    """Parse `sql`, unless some session of this process has lately done so."""
    script: Script | None = _scripts.get(key := (sql, placeholders))
    if script is None:
        script, size = parse(sql, placeholders), _BYTES_PER_CHARACTER * len(sql)
        if size <= _MOST_SYNTAX_BYTES // 8:  # a longer one is data, and would drive out the rest
            _scripts.put(key, script, size)
    return script


def common(key: Hashable, sql: str, make: Callable[[], T]) -> T:
    """Return what all the sessions of this process know about a text, under a key of that kind."""
    value: T | None = _scripts.get(key)
    if value is None:
        _scripts.put(key, value := make(), _BYTES_PER_ENTRY + len(sql))
    return value


def _forget_scripts() -> None:
    """Start afresh in a forked child, as another thread may have held the cache's lock."""
    global _scripts
    _scripts = Cache(_MOST_SYNTAX_BYTES)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_scripts)


class Sized(Protocol):
    @property
    def size(self) -> int:
        """Roughly how many bytes it holds now."""


_caches: dict[int, weakref.ref[PlanCache]] = {}  # unlike a WeakSet, it can be copied in one step


def _allowance() -> int:
    """Return the bytes that one session may hold: an equal share, once all hold too much."""
    caches = [cache for each in _caches.copy().values() if (cache := each())]
    budget = memory.total() // _PARTS_OF_MEMORY
    is_spent = sum(cache._most_held for cache in caches) > budget
    return min(MOST_BYTES, budget // len(caches)) if is_spent else MOST_BYTES


class PlanCache:
    """Every front end keeps its statements here, under keys of its own. The oldest makes room.

    An entry grows as plans are made for it, so sizes are asked for when room may be needed.
    """

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._sizes: dict[Hashable, tuple[int, Sized | None]] = {}
        self._most_held = 0  # bytes, since some of the plans noted are in no entry
        self._unassigned = 0  # bytes
        self._offered: deque[int] = deque(maxlen=_REMEMBERED_OFFERS)
        self.get: Callable[[Hashable], Any] = self._values.get  # a hit costs no Python call
        _caches[id(self)] = weakref.ref(self, partial(_caches.pop, id(self)))

    def put(self, key: Hashable, value: object, sql: str, plans: Sized | None) -> None:
        """Keep `value`, which was made of `sql` and holds `plans`."""
        own = _BYTES_PER_ENTRY + _BYTES_PER_CHARACTER * len(sql)
        self._sizes[key], self._values[key] = (own, plans), value
        self.note_growth(own + (plans.size if plans else 0))

    def offer(self, key: Hashable, value: object, sql: str, plans: Sized | None) -> None:
        """Keep `value` if its key has been offered before.

        Some drivers write values into the SQL. Each of a server's hundreds of sessions would fill
        its cache with plans that never run again.
        """
        if key in self._values or hash(key) in self._offered:
            self.put(key, value, sql, plans)
        else:
            self._offered.append(hash(key))

    def note_old_catalog(self, objects: int) -> None:
        """Count a catalog that has been replaced, as entries may hold it until they run again."""
        self._note_unassigned(_BYTES_PER_OBJECT * objects)

    def note_constant(self, size: int) -> None:
        """Count a value that some plan has computed and keeps, such as `repeat('a', 1000000)`."""
        if size > _BYTES_PER_ENTRY:  # a smaller one is within its plan's estimate
            self._note_unassigned(size)

    def _note_unassigned(self, size: int) -> None:
        """Count bytes that any entry may hold, and that only dropping them all is sure to free."""
        self._unassigned += size
        if self._unassigned > MOST_BYTES // 4:
            self._values.clear()
            self._sizes.clear()
            self._most_held = self._unassigned = 0

    def note_growth(self, size: int) -> None:
        """Make room, if need be, for so many more bytes that an entry may now hold."""
        self._most_held += size
        if self._most_held <= (most := _allowance()):
            return
        sizes = {key: own + (x.size if x else 0) for key, (own, x) in self._sizes.items()}
        held = sum(sizes.values())
        # One huge statement goes before any other, and enough go that this is seldom done.
        for key in sorted(sizes, key=lambda key: sizes[key] < most // 8):
            if held <= most * 3 // 4:
                break
            self._values.pop(key, None)
            del self._sizes[key]
            held -= sizes[key]
        self._most_held = held
