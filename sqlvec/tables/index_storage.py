"""How each kind of index follows its table's sealed rows. Writers know only `IndexStorage`."""

from collections.abc import Callable
from typing import ClassVar, Protocol

from sqlvec.schema import IndexDef
from sqlvec.storage.ordered import OrderedKeys
from sqlvec.tables.key_encodings import KEY_ENCODINGS
from sqlvec.tables.key_index import KeyIndex
from sqlvec.tables.sealed import NO_SLOTS, Sealed
from sqlvec.types.base import Array
from sqlvec.types.index_methods import VECTOR_METHODS

Check = Callable[[], None]  # raises if the statement is to stop


class IndexStorage(Protocol):
    """The upkeep of one index. A version of it is named by its block; 0 is empty."""

    keeps_traces: ClassVar[bool]  # of lost rows, so that a table must record whether it is pristine

    def __init__(self, index: IndexDef, check: Check) -> None: ...

    def build(self, rows: Sealed) -> int:
        """Index all the rows."""

    def follow(self, id: int, old: Sealed, removed: Array, new: Sealed, added: Array) -> int:
        """Take some old rows out of the version `id`, and put some new ones in."""

    def scrub(self, id: int, rows: Sealed) -> int:
        """Leave no trace of old values in the version `id`."""

    def suits(self, id: int, rows: Sealed, altered: IndexDef) -> bool:
        """Return whether the version `id` can still be read once the options are `altered`."""


class _KeyStorage:
    keeps_traces: ClassVar[bool] = False

    def __init__(self, index: IndexDef, check: Check) -> None:
        self._index = index

    def build(self, rows: Sealed) -> int:
        return self.follow(0, rows, NO_SLOTS, rows, rows.slots())

    def follow(self, id: int, old: Sealed, removed: Array, new: Sealed, added: Array) -> int:
        keys = KeyIndex(new.definition, self._index, OrderedKeys(new.txn, id))
        return keys.changed(old, removed, new, added).id

    def scrub(self, id: int, rows: Sealed) -> int:
        return OrderedKeys(rows.txn, id).settled().id

    def suits(self, id: int, rows: Sealed, altered: IndexDef) -> bool:
        return True


class _VectorStorage:
    """Vector indexes. Their modules are imported only when needed, as numba is slow to."""

    keeps_traces: ClassVar[bool] = True

    def __init__(self, index: IndexDef, check: Check) -> None:
        self._index, self._check = index, check

    def build(self, rows: Sealed) -> int:
        from sqlvec.tables.vectors import stored, upkeep

        return upkeep.build(stored.VectorIndex.open(rows, self._index, 0), self._check).write()

    def follow(self, id: int, old: Sealed, removed: Array, new: Sealed, added: Array) -> int:
        from sqlvec.tables.vectors import stored, upkeep

        before = stored.VectorIndex.open(new, self._index, id)
        after = upkeep.follow(before, removed, added, self._check)
        return id if after is before else after.write()

    def scrub(self, id: int, rows: Sealed) -> int:
        if not id or self._index.oid in rows.record.pristine:
            return id
        from sqlvec.tables.vectors import stored, upkeep

        return upkeep.scrubbed(stored.VectorIndex.open(rows, self._index, id), self._check).write()

    def suits(self, id: int, rows: Sealed, altered: IndexDef) -> bool:
        from sqlvec.tables.vectors.stored import VectorIndex

        old, new = (VectorIndex.open(rows, index, id) for index in (self._index, altered))
        return old.degree == new.degree


STORAGES: dict[str, type[IndexStorage]] = {
    **dict.fromkeys(KEY_ENCODINGS, _KeyStorage),
    **dict.fromkeys(VECTOR_METHODS, _VectorStorage),
}


def storage_of(index: IndexDef, check: Check) -> IndexStorage:
    return STORAGES[index.method](index, check)


def traceable(indexes: tuple[IndexDef, ...]) -> tuple[int, ...]:
    """Return the oids of the indexes that keep traces of lost rows."""
    return tuple(index.oid for index in indexes if STORAGES[index.method].keeps_traces)
