"""Endless arrays cut into blocks. A change gives a new array that shares the untouched blocks."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import msgspec
import numpy as np

from sqlvec.storage.layout import Array
from sqlvec.storage.store import CACHE_BYTES
from sqlvec.storage.transaction import Transaction

T = TypeVar("T")

_BLOCK_BYTES, _MAX_SHIFT = 128 << 10, 12


class Directory(msgspec.Struct, frozen=True, array_like=True):
    """The block that lists an array's blocks, in MessagePack."""

    shift: int  # a block holds 2**shift items
    fill: bytes | None  # the item wherever nothing was written
    blocks: bytes = b""  # i64 ids; 0 where nothing was written


_directory_decoder = msgspec.msgpack.Decoder(Directory)
_copies = weakref.WeakValueDictionary[object, Array]()  # of blocks that are not read in place


class Blocks:
    """The base of both kinds of array: the directory, and how a change replaces blocks."""

    def __init__(self, txn: Transaction, id: int, empty: Directory) -> None:
        self.txn, self.id = txn, id
        self.directory = _directory_decoder.decode(txn.read(id)) if id else empty
        self.shift = self.directory.shift
        self.ids = np.frombuffer(self.directory.blocks, "<i8")

    def block_id(self, block: int) -> int:
        return self.ids.item(block) if block < len(self.ids) else 0

    def version(self, start: int, stop: int) -> tuple[int, tuple[object, ...]]:
        """Return the newest block with items from `start` to `stop`, and a key for those items."""
        ids = self.ids[start >> self.shift : ((stop - 1) >> self.shift) + 1]
        return int(ids.max(initial=0)), (ids.tobytes(), self.directory.fill, start, stop)

    def by_block(self, positions: Array) -> Iterator[tuple[int, slice, Array]]:
        """Split ascending positions by block: its number, their slice, their offsets in it."""
        blocks = positions >> self.shift
        starts = np.flatnonzero(np.diff(blocks, prepend=-1)).tolist()
        offsets = positions & ((1 << self.shift) - 1)
        for start, stop in pairwise([*starts, len(positions)]):
            yield blocks.item(start), slice(start, stop), offsets[start:stop]

    def replacing(self, written: dict[int, int]) -> int:
        """Write a directory like this one with other blocks under these numbers; return its id."""
        if self.id and all(self.block_id(block) == id for block, id in written.items()):
            return self.id
        ids = np.zeros(max(len(self.ids), max(written, default=-1) + 1), "<i8")
        ids[: len(self.ids)] = self.ids
        ids[list(written)] = list(written.values())
        directory = msgspec.structs.replace(self.directory, blocks=ids.tobytes())
        return self.txn.write(msgspec.msgpack.encode(directory), ids.tolist())


class _Memory:
    """Presents the bytes at an address to numpy."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1"}


class FixedArray(Blocks):
    """Items of one width, read in place. A block's payload is its items, less any trailing fill."""

    def __init__(
        self,
        txn: Transaction,
        id: int,
        item: np.dtype[Any],
        fill: object = 0,
        block_bytes: int = _BLOCK_BYTES,
    ) -> None:
        """Open an array. One that is new gets blocks of up to `block_bytes`."""
        shift = min(max(block_bytes // item.itemsize, 1).bit_length() - 1, _MAX_SHIFT)
        super().__init__(txn, id, Directory(shift, np.full(1, fill, item).tobytes()))
        self.item = item
        self.is_zero = not self.ids.any() and not any(self.directory.fill or b"")
        self._resolved: dict[int, Array] = {}  # by block id; it keeps private copies alive
        self._addresses = np.zeros(0, np.int64)
        self._whole: Callable[[], Array | None] = lambda: None
        self._rent = 0

    def block(self, block: int) -> Array:
        id = self.block_id(block)
        items = self._resolved.get(id)
        if items is None:
            size = self.item.itemsize << self.shift
            found = self.txn.locate(id, size) if id else b""
            if isinstance(found, int):
                items = np.frombuffer(np.asarray(_Memory(found, size)), self.item)
            else:
                items = self._padded(id, found, size)
            self._resolved[id] = items
        return items

    def _padded(self, id: int, payload: bytes | memoryview, size: int) -> Array:
        """Return a copy of a block, filled up to `size`. Connections that need it share one."""
        fill = self.directory.fill or b""
        key = id, len(payload), size, fill, self.item
        items: Any = _copies.get(key)
        if items is None or not items.base.startswith(payload):  # the id may be another file's
            missing = (size - len(payload)) // self.item.itemsize
            items = _copies[key] = np.frombuffer(b"".join((payload, fill * missing)), self.item)
        return items  # type: ignore[no-any-return]

    def addresses(self, size: int) -> Array:
        """Return where the blocks of the first `size` items are, or 0 until they are resolved."""
        count = (size >> self.shift) + 1
        if len(self._addresses) < count:
            ids = [*self.ids.tolist(), *[0] * (count - len(self.ids))]
            self._addresses = np.array(self.txn.known_addresses(ids), np.int64)
        return self._addresses

    def resolve(self, block: int) -> None:
        id = self.block_id(block)
        found = id and self.txn.locate(id, self.item.itemsize << self.shift)
        is_in_place = found and isinstance(found, int)
        self._addresses[block] = found if is_in_place else self.block(block).ctypes.data

    def item_addresses(self, positions: Array) -> Array:
        """Return items' addresses, which hold while this lives and a snapshot reaches them."""
        blocks = positions >> self.shift
        table = self.addresses(int(positions.max(initial=0)))
        bases = table[blocks]
        if bases.min(initial=1) <= 0:
            for block in np.unique(blocks[bases <= 0]).tolist():
                self.resolve(block)
            bases = table[blocks]
        return bases + (positions & ((1 << self.shift) - 1)) * self.item.itemsize  # type: ignore[no-any-return]

    def get(self, position: int) -> Any:
        """Return one item, as a Python number or as a copy of a row."""
        items, offset = self.block(position >> self.shift), position & ((1 << self.shift) - 1)
        return items.item(offset) if items.ndim == 1 else items[offset].copy()

    def reader(self) -> Callable[[int], Any]:
        """Return a quicker `get`, for items that are single numbers."""
        views: dict[int, memoryview] = {}
        shift, mask = self.shift, (1 << self.shift) - 1

        def get(position: int) -> Any:
            try:
                return views[position >> shift][position & mask]
            except KeyError:
                view = views[position >> shift] = self.block(position >> shift).data
                return view[position & mask]

        return get

    def take(self, positions: Array) -> Array:
        whole = self._whole()
        if whole is None:
            # Join the blocks once going to them one by one has cost as much as that would.
            self._rent += min(len(positions), len(self.ids))
            fits = (len(self.ids) * self.item.itemsize) << self.shift <= CACHE_BYTES // 4
            if self._rent < len(self.ids) or not fits:
                return self.take_by_block(positions)
            whole = self.txn.cached(self.id, (self.id, self.item, self.directory.fill), self._join)
            self._whole, self._rent = weakref.ref(whole), 0
        try:
            return whole[positions]
        except IndexError:
            return whole.take(positions, 0, None, "clip")

    def _join(self) -> tuple[Array, int]:
        """Return all the items, then one of the fill."""
        whole = self.read(0, (len(self.ids) << self.shift) + 1)
        return whole, whole.nbytes

    def take_by_block(self, positions: Array) -> Array:
        order = np.argsort(positions, kind="stable")
        items = np.empty(len(positions), self.item)
        for block, part, offsets in self.by_block(positions[order]):
            items[order[part]] = self.block(block)[offsets]
        return items

    def read(self, start: int, stop: int) -> Array:
        """Return a run of items, in private memory."""
        if (whole := self._whole()) is not None and stop <= len(whole):
            return whole[start:stop]
        first, last = start >> self.shift, max(start, stop - 1) >> self.shift
        whole = np.concatenate([self.block(block) for block in range(first, last + 1)])
        return whole[start - (first << self.shift) : stop - (first << self.shift)]

    def updated(self, positions: Array, items: Callable[[slice], Any]) -> FixedArray:
        """Return a copy with new items at ascending `positions`, asked for a block at a time."""
        written = {}
        for block, part, offsets in self.by_block(positions):
            if len(offsets) == 1 << self.shift:
                content = np.empty(len(offsets), self.item)
                content[:] = items(part)
            else:
                content = self.block(block).copy()
                content[offsets] = items(part)
            written[block] = self.write_block(content)
        return self.with_blocks(written)

    def only(self, is_wanted: Array) -> FixedArray:
        """Return this array with the fill in all but the wanted places. None past the mask is."""
        size, written = 1 << self.shift, {}
        fill = np.frombuffer(self.directory.fill or b"", self.item)[0]
        for block in np.flatnonzero(self.ids).tolist():
            kept = np.flatnonzero(is_wanted[block * size : (block + 1) * size])
            if len(kept) < size:
                content, old = np.empty(size, self.item), self.block(block)
                content[:] = fill
                content[kept] = old[kept]
                if content.tobytes() != old.tobytes():
                    written[block] = self.write_block(content)
        return self.with_blocks(written) if written else self

    def write_block(self, content: Array) -> int:
        data = content.reshape(-1).view(np.uint8).reshape(len(content), -1)
        fill = np.frombuffer(self.directory.fill or b"", np.uint8)
        if (data[-1] == fill).all():
            used = np.flatnonzero((data != fill).any(axis=1))
            if not len(used):
                return 0
            if used[-1] < len(data) * 3 // 4:  # a fuller one is worth reading in place
                data = data[: used[-1] + 1]
        return self.txn.write(data.reshape(-1).data)

    def with_blocks(self, written: dict[int, int]) -> FixedArray:
        id = self.replacing(written)
        return self if id == self.id else FixedArray(self.txn, id, self.item)


_VALUES_SHIFT, _LONG_VALUE = 8, 2048
_BLOCKS_AT_ONCE = 128  # that are held decoded, of up to half a megabyte each
_SAMPLED = 4  # blocks, and long values in each
_Stored = bytes | int | None
_values_decoder = msgspec.msgpack.Decoder(list[_Stored])


class _Values(list[_Stored]):
    """A list that can be referred to weakly."""


class BytesArray(Blocks):
    """Strings of bytes, or None. A block is a MessagePack list; a long value is a child's id."""

    def __init__(self, txn: Transaction, id: int, fill: bytes | None = None) -> None:
        super().__init__(txn, id, Directory(_VALUES_SHIFT, fill))

    def _block(self, block: int, remember: bool = False) -> list[_Stored]:
        if not (id := self.block_id(block)):
            return [self.directory.fill] * (1 << self.shift)
        return self.txn.decoded(id, _decode_values) if remember else self._decode(id)

    def _decode(self, id: int) -> list[_Stored]:
        return _values_decoder.decode(self.txn.read(id))

    def _loaded(self, values: list[_Stored]) -> list[bytes | None]:
        return [bytes(self.txn.read(v)) if isinstance(v, int) else v for v in values]

    def reader(self, decode: Callable[[bytes], T]) -> Callable[[int], T | None]:
        """Return a function from a position to its decoded value.

        It finds a block again without asking the cache, for as long as the cache keeps it.
        """
        blocks: dict[int, Callable[[], Any]] = {}
        shift, mask = self.shift, (1 << self.shift) - 1

        def get(position: int) -> T | None:
            try:
                value = blocks[position >> shift]()[position & mask]
            except (KeyError, TypeError):  # it has not been read, or has left the cache
                values = self._block(position >> shift, remember=True)
                if type(values) is _Values:
                    blocks[position >> shift] = weakref.ref(values)
                value = values[position & mask]
            if type(value) is bytes:
                return decode(value)
            return None if value is None else decode(bytes(self.txn.read(value)))

        return get

    def take(self, positions: list[int], remember: bool = True) -> list[bytes | None]:
        shift, mask = self.shift, (1 << self.shift) - 1
        if len(numbers := {p >> shift for p in positions}) > _BLOCKS_AT_ONCE:
            values: list[_Stored] = [None] * len(positions)
            order = np.argsort(positions, kind="stable")
            for block, part, offsets in self.by_block(np.take(positions, order)):
                stored = self._block(block, remember)
                for place, offset in zip(order[part].tolist(), offsets.tolist(), strict=True):
                    values[place] = stored[offset]
            return self._loaded(values)
        blocks = {block: self._block(block, remember) for block in numbers}
        return self._loaded([blocks[p >> shift][p & mask] for p in positions])

    def widths(self, start: int, stop: int) -> Array:
        """Estimate the mean length of the values in each block from `start` to `stop`.

        Only a few blocks are read. Those with long values and those without are judged apart.
        """
        first, last = start >> self.shift, (stop - 1) >> self.shift
        ids = np.zeros(last + 1 - first, np.int64)
        ids[: len(self.ids[first : last + 1])] = self.ids[first : last + 1]
        widths = np.zeros(len(ids), np.int64)
        for kind in ((ids > 0) & (ids % 2 == 0), ids % 2 == 1):
            if len(blocks := first + np.flatnonzero(kind)):
                sample = blocks[:: 1 + len(blocks) // _SAMPLED].tolist()
                count = sum(min(1 << self.shift, stop - (block << self.shift)) for block in sample)
                widths[kind] = sum(map(self._block_bytes, sample)) // count
        return widths

    def _block_bytes(self, block: int) -> int:
        payload = self.txn.read(id := self.block_id(block))
        if not id & 1:
            return len(payload)
        long = [value for value in _values_decoder.decode(payload) if type(value) is int]
        sample = [len(self.txn.read(child)) for child in long[:: 1 + len(long) // _SAMPLED]]
        return len(payload) + sum(sample) * len(long) // len(sample)

    def read(self, start: int, stop: int) -> list[bytes | None]:
        """Return a run of values that begins with a block."""
        values: list[Any] = []
        for block in range(start >> self.shift, ((stop - 1) >> self.shift) + 1):
            stored = self._block(block)
            values += self._loaded(stored) if self.block_id(block) & 1 else stored
        return values[: stop - start]

    def updated(self, positions: Array, values: Callable[[slice], list[Any]]) -> BytesArray:
        """Return a copy with new values at ascending `positions`, asked for a block at a time."""
        written = {}
        for block, part, offsets in self.by_block(positions):
            content = values(part)
            if max(map(len, filter(None, content)), default=0) >= _LONG_VALUE:
                content = [self.txn.write(v) if v and len(v) >= _LONG_VALUE else v for v in content]
            if len(offsets) < 1 << self.shift:
                changed, content = content, self._block(block)
                for offset, value in zip(offsets.tolist(), changed, strict=True):
                    content[offset] = value
            children = [value for value in content if type(value) is int]
            written[block] = self.txn.write(msgspec.msgpack.encode(content), children)
        return BytesArray(self.txn, self.replacing(written))

    def without(self, positions: Array) -> BytesArray:
        """Return this array with None at those of the ascending positions that are in a block."""
        positions = positions[positions >> self.shift < len(self.ids)]
        positions = positions[self.ids[positions >> self.shift] > 0]
        if not len(positions):
            return self
        return self.updated(positions, lambda part: [None] * (part.stop - part.start))


def _decode_values(payload: memoryview) -> tuple[list[_Stored], int]:
    values = _Values(_values_decoder.decode(payload))
    return values, len(payload) + 48 * len(values)
