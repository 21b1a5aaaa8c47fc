"""Arrays as kernels see them: tables of block addresses, resolved as they are needed."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sqlvec.index.gathering import copy_items
from sqlvec.index.jit import inline
from sqlvec.index.simd import CACHE_LINE, int32s, int64s, opaque, prefetch

Array = NDArray[Any]

# How a kernel finds item i: at table[i >> shift] + (i & mask) * stride.
PAGES = np.dtype([(name, np.int64) for name in ("table", "shift", "mask", "stride", "missed")])
WANTED = -1
# Stands in for an unresolved block, so that one run can ask for all the blocks that it meets.
_BLANK = np.zeros(1 << 18, np.uint8)


class Paged(Protocol):
    """An array in blocks of 2**shift items."""

    shift: int
    item: np.dtype[Any]

    def addresses(self, size: int) -> Array:
        """Return the addresses of the blocks of the first `size` items.

        They are not positive where they are unresolved.
        """

    def resolve(self, block: int) -> None: ...

    def item_addresses(self, positions: Array) -> Array:
        """Return where some items are, resolving their blocks."""


class Moved(NamedTuple):
    """An array whose item i lies at i + moves[i], which are int32s."""

    items: Paged
    moves: Paged | None

    def take(self, positions: Array, item: np.dtype[Any]) -> Array:
        """Return copies of some items, or of their beginnings."""
        if self.moves is not None:
            positions = positions + copy_items(
                self.moves.item_addresses(positions), self.moves.item
            )
        return copy_items(self.items.item_addresses(positions), item)


class InMemory:
    """A contiguous array as a `Paged` one of a single block."""

    shift = 32

    def __init__(self, array: Array) -> None:
        self.array = array
        self.item = np.dtype((array.dtype, array.shape[1:]))
        self._addresses = np.array([array.ctypes.data], np.int64)

    def addresses(self, size: int) -> Array:
        return self._addresses

    def resolve(self, block: int) -> None:
        """Do nothing, since it is resolved from the start."""

    def item_addresses(self, positions: Array) -> Array:
        return self._addresses[0] + positions * self.item.itemsize  # type: ignore[no-any-return]


def describe(array: Paged, table: Array) -> tuple[int, ...]:
    """Return a `PAGES` record. The caller keeps `table` alive."""
    return table.ctypes.data, array.shift, (1 << array.shift) - 1, array.item.itemsize, 0


def blank_address() -> int:
    return _BLANK.ctypes.data


def aligned(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that begin on a cache line."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return np.ndarray(shape, dtype, raw, start)


@inline
def locate(pages: Any, position: int, blank: int) -> int:
    """Return the address of an item.

    If its block is unresolved: mark it WANTED, and give `blank`.
    """
    table = int64s(pages.table)
    base = table[position >> pages.shift]
    if base <= 0:
        table[position >> pages.shift] = WANTED
        pages.missed += 1
        return blank
    return base + (position & pages.mask) * pages.stride  # type: ignore[no-any-return]


@inline
def locate_moved(pages: Any, moves: Any, position: int, blank: int) -> int:
    """Return the address of an item of a `Moved` array, as `locate` does."""
    if moves.table:
        move = locate(moves, position, blank)
        if move == blank:
            return blank
        position += int32s(move)[0]
    return locate(pages, position, blank)


@inline
def prefetch_run(address: int, stop: int) -> int:
    """Prefetch up to an address, and return where to go on from."""
    while address < stop:
        prefetch(address)
        address = opaque(address + CACHE_LINE)
    return address


@inline
def prefetch_item(address: int, size: int) -> None:
    prefetch_run(address, address + size)
