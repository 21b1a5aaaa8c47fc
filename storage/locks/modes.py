"""What can be locked, in which modes, and which modes conflict."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np


class Mode:
    """PostgreSQL's modes of lock, one bit each. An enum would be slower to look up."""

    ACCESS_SHARE = 1
    ROW_SHARE = 2
    ROW_EXCLUSIVE = 4
    SHARE_UPDATE_EXCLUSIVE = 8
    SHARE = 16
    SHARE_ROW_EXCLUSIVE = 32
    EXCLUSIVE = 64
    ACCESS_EXCLUSIVE = 128


class RowMode:
    """The modes of a row's lock, which conflict as these four of a table's do."""

    KEY_SHARE = Mode.ACCESS_SHARE
    SHARE = Mode.ROW_SHARE
    NO_KEY_UPDATE = Mode.EXCLUSIVE
    UPDATE = Mode.ACCESS_EXCLUSIVE


class Kind:
    TABLE, ADVISORY, ROW, KEY, SEQUENCE = range(1, 6)


CONFLICTS = {
    Mode.ACCESS_SHARE: 0b1000_0000,
    Mode.ROW_SHARE: 0b1100_0000,
    Mode.ROW_EXCLUSIVE: 0b1111_0000,
    Mode.SHARE_UPDATE_EXCLUSIVE: 0b1111_1000,
    Mode.SHARE: 0b1110_1100,
    Mode.SHARE_ROW_EXCLUSIVE: 0b1111_1100,
    Mode.EXCLUSIVE: 0b1111_1110,
    Mode.ACCESS_EXCLUSIVE: 0b1111_1111,
}
_MODE_NAMES = {
    bit: name.title().replace("_", "") + "Lock"
    for name, bit in vars(Mode).items()
    if name.isupper()
}

# Big-endian, since `bytes.find` skips by the last byte of what it seeks, which should vary most.
ENTRY = struct.Struct(">BBxxIqQ")
ENTRIES = np.dtype(
    {
        "names": ["mode", "kind", "object", "item", "bits"],
        "formats": ["u1", "u1", ">u4", ">i8", ">u8"],
        "offsets": [0, 1, 4, 8, 16],
    }
)
TAG = slice(1, 16)  # of an entry: what is locked, but for the bits


class Lock(NamedTuple):
    """One entry of a log. Rows come 64 to an item, with a bit each; anything else has bit 0."""

    mode: int
    kind: int
    object: int  # a table, index or sequence; or how many numbers an advisory key has
    item: int = 0
    bits: int = 1

    @property
    def mode_name(self) -> str:
        return _MODE_NAMES[self.mode]

    @property
    def row(self) -> int:
        return 64 * self.item + self.bits.bit_length() - 1

    @property
    def target(self) -> str:
        """Name what is locked, for an error's detail."""
        match self.kind:
            case Kind.ADVISORY if self.object == 1:
                return f"advisory lock {self.item}"
            case Kind.ADVISORY:
                return "advisory lock {},{}".format(*struct.unpack(">8xii8x", ENTRY.pack(*self)))
            case Kind.ROW:
                return f"row {self.row} of relation {self.object}"
            case Kind.KEY:
                return f"a key of index {self.object}"
        return f"relation {self.object}"


def advisory_lock(key: tuple[int, ...], shared: bool) -> Lock:
    """Return the lock on a key of one bigint or two integers. The two kinds never meet."""
    item = key[0] if len(key) == 1 else key[0] << 32 | key[1] & 0xFFFF_FFFF
    return Lock(Mode.SHARE if shared else Mode.EXCLUSIVE, Kind.ADVISORY, len(key), item)
