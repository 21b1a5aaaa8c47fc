"""COPY's STDIN and STDOUT, as files."""

import io
from collections.abc import Callable, Iterable
from typing import Any

from sqlvec import errors
from sqlvec.server.channel import Channel, violation
from sqlvec.server.messages import message

_DATA, _DONE, _FAIL = b"dcf"
# This much is received before any lock is taken, so that a slow client seldom holds one.
_BYTES_AHEAD = 2**22


class CopyIn(io.BufferedIOBase):
    def __init__(self, channel: Channel, check_for_interrupt: Callable[[], None]) -> None:
        self._channel, self._check_for_interrupt = channel, check_for_interrupt
        self._buffer = io.BytesIO()
        self._is_done = False

    def readable(self) -> bool:
        return True

    def receive_ahead(self, size: int = _BYTES_AHEAD) -> None:
        parts = [self._buffer.read()]
        size -= len(parts[0])
        while size > 0 and not self._is_done:
            kind, body = self._channel.receive()
            if kind == _DATA:
                parts.append(body)
                size -= len(body)
            elif kind == _DONE:
                self._is_done = True
            elif kind == _FAIL:
                reason = body.rstrip(b"\0").decode(errors="replace")
                raise errors.QueryCanceled(f"COPY from stdin failed: {reason}")
            elif kind not in b"HS":  # a driver may send these before it knows of the COPY
                raise violation(f"unexpected message type 0x{kind:02X} during COPY from stdin")
        self._buffer = io.BytesIO(b"".join(parts))

    def read(self, size: int | None = -1) -> bytes:
        """Return what is at hand, up to `size` bytes. Nothing means the end."""
        if not (data := self._buffer.read(size)):
            self.receive_ahead(_BYTES_AHEAD // 4)
            self._check_for_interrupt()
            data = self._buffer.read(size)
        return data

    read1 = read

    def drain(self) -> None:
        """Read to the end.

        The data may have marked its own end, but the client has yet to confirm it.
        """
        while self.read():
            pass


class CopyOut(io.RawIOBase):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def writelines(self, lines: Iterable[Any]) -> None:
        self._channel.send(*[message(b"d", line) for line in lines])
