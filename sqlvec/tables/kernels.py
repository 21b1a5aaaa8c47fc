"""When tables need compiled kernels, so that a cold cache stalls no one who holds a lock."""

from collections.abc import Callable

from sqlvec.index import precompile
from sqlvec.schema import TableDef
from sqlvec.tables.tail import MAX_BYTES, Tail
from sqlvec.types.index_methods import VECTOR_METHODS

Check = Callable[[], None]

_MOST_WRITES, _MOST_BYTES = 3800, 8 * MAX_BYTES  # of a tail that waits for the kernels
MOST_UNLINKED = 512  # rows of an index that has only codes, since so few are as quickly scanned


def has_vector_index(table: TableDef) -> bool:
    return any(index.method in VECTOR_METHODS for index in table.indexes)


def anticipate(table: TableDef, *, is_new: bool = False) -> None:
    """Start to compile, for a table that has a vector index or is likely to get one soon."""
    may_get_one = is_new and any(c.type.name in ("vector", "halfvec") for c in table.columns)
    if may_get_one or has_vector_index(table):
        precompile.begin()


def prepare(rows: int, check: Check) -> None:
    """Wait for what it takes to build or change a vector index of so many rows."""
    if rows > MOST_UNLINKED:
        precompile.finish(check)
    elif rows:
        precompile.load_first(check)


def postpones_seal(table: TableDef, tail: Tail, check: Check) -> bool:
    """Return whether a full tail should grow until the kernels are there. If not, they now are."""
    if not has_vector_index(table):
        return False
    if len(tail.written) < _MOST_WRITES and tail.size < _MOST_BYTES and precompile.is_compiling():
        return True
    precompile.finish(check)
    return False
