"""The binary format: a header, then each row as a count and its fields, then a count of -1."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sqlvec import errors
from sqlvec.limits.watch import MAX_VALUE_BYTES
from sqlvec.types.base import Array

_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
HEADER, TRAILER = _SIGNATURE + bytes(8), b"\xff\xff"  # with no flags and no extension

_BYTES_AT_ONCE = 1 << 21
_count_at, _length_at = struct.Struct(">h").unpack_from, struct.Struct(">i").unpack_from


class Rows(NamedTuple):
    """The places in `data` of some rows' fields. Each matrix has a column for each field."""

    data: bytes
    starts: Array
    lengths: Array  # -1 for NULL


class BinaryReader:
    def __init__(self, file: IO[bytes], width: int) -> None:
        self._file, self._width = file, width
        self.count = 0  # of the rows given so far, and of any good ones before a fault

    def __iter__(self) -> Iterator[Rows]:
        self._skip_header()
        rest = b""
        # A row that is longer than one read doubles the next, so that it is copied few times.
        while more := self._file.read(max(_BYTES_AT_ONCE, len(rest))):
            data = rest + more
            rows, end = self._alike(data) or self._walk(data)
            if end:
                yield rows
                self.count += len(rows.starts)
            rest = data[end:]
            if rest.startswith(TRAILER) and rest != TRAILER:
                raise errors.BadCopyFileFormat("received copy data after EOF marker")
        if rest not in (b"", TRAILER):
            raise errors.BadCopyFileFormat("unexpected EOF in COPY data")

    def _skip_header(self) -> None:
        header = self._read(len(HEADER))
        if not header.startswith(_SIGNATURE) or len(header) < len(HEADER):
            raise errors.BadCopyFileFormat("COPY file signature not recognized")
        critical_flags, extension = struct.unpack_from(">H2xI", header, len(_SIGNATURE))
        if critical_flags:
            raise errors.BadCopyFileFormat("unrecognized critical flags in COPY file header")
        if extension > _BYTES_AT_ONCE or len(self._read(extension)) < extension:
            raise errors.BadCopyFileFormat("invalid COPY file header (wrong length)")

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self._file.read(size - len(data))):
            data += more
        return data

    def _alike(self, data: bytes) -> tuple[Rows, int] | None:
        """Find the whole rows at once, if the fields of each are as long as those of the first."""
        first, size = self._walk(data, most=1)
        if not size:
            return None
        count = len(data) // size
        matrix = np.frombuffer(data, np.uint8, count * size).reshape(count, size)
        framing = matrix[:, np.append((0, 1), first.starts.reshape(-1, 1) - np.arange(1, 5))]
        after = data[count * size :]
        if not (framing == framing[0]).all() or self._holds_row(after):
            return None
        starts = first.starts + size * np.arange(count)[:, None]
        return Rows(data, starts, np.broadcast_to(first.lengths, starts.shape)), count * size

    def _holds_row(self, data: bytes) -> bool:
        try:
            return bool(self._walk(data, most=1)[1])
        except errors.BadCopyFileFormat:  # which the walk over all the rows will place
            return True

    def _walk(self, data: bytes, most: int = 2**62) -> tuple[Rows, int]:
        """Return the whole rows, one field after another, and where they end."""
        width, size, end, count = self._width, len(data), 0, 0
        starts: list[int] = []
        fields, note = range(width), starts.append
        try:
            while count < most and (found := _count_at(data, end)[0]) != -1:
                if found != width:
                    raise errors.BadCopyFileFormat(f"row field count is {found}, expected {width}")
                at = end + 2
                for _ in fields:
                    (length,) = _length_at(data, at)
                    note(at := at + 4)
                    if 0 <= length <= MAX_VALUE_BYTES:
                        at += length
                    elif length != -1:
                        raise errors.BadCopyFileFormat("invalid field size")
                if at > size:
                    break
                end, count = at, count + 1
        except struct.error:  # the data ends within a count or a length
            pass
        except errors.BadCopyFileFormat:
            self.count += count
            raise
        places = np.array(starts[: count * width], np.int64).reshape(count, width)
        if not places.size:
            return Rows(data, places, places), end
        lengths = sliding_window_view(np.frombuffer(data, np.uint8), 4)[places - 4].view(">i4")
        return Rows(data, places, lengths[..., 0].astype(np.int64)), end
