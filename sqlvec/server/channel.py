"""Messages over one socket. It blocks without time-outs, and the server's watch ends long waits."""

import re
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from sqlvec import errors

SMALL_MESSAGE = 10_000  # bytes of any that carries no SQL and no data
_LARGE_KINDS = frozenset(b"QPBdfF")
_READ_BYTES = 2**16
_PREVIEW_BYTES, _MOMENT_SECONDS = 2**18, 0.02
_SEND_BYTES = 2**18  # at once, so that a client that reads slowly is seen to make progress
_header_at = struct.Struct(">Bi").unpack_from


class Hangup(BaseException):
    """The connection is over. No handler of a statement's errors may take this for one."""

    def __init__(self, reason: errors.Error | None = None) -> None:
        self.reason = reason  # to tell the client, if it is still there


def violation(message: str) -> Hangup:
    return Hangup(errors.ProtocolViolation(message))


class Channel:
    def __init__(self, connection: socket.socket, unread: bytes = b"") -> None:
        self.socket = connection
        self.most_bytes = SMALL_MESSAGE
        self.output: list[bytes] = []
        self.waiting_since: float | None = None  # for the client, to send or to read
        self.is_within_message = False  # of which the rest is awaited
        self.fate: errors.Error | None = None  # why another thread has ended it
        self.is_idle = False  # while it awaits the next query
        self._at_work = threading.Lock()  # held by its own thread, except while idle
        self._at_work.acquire()
        self._input, self._at = unread, 0

    def receive(self) -> tuple[int, bytes]:
        """Return the kind and the body of the next message."""
        data, at = self._input, self._at
        if len(data) - at >= 5:
            kind, length = _header_at(data, at)
            if 4 <= length <= SMALL_MESSAGE <= self.most_bytes and at + length < len(data):
                self._at = end = at + length + 1
                return kind, data[at + 5 : end]
        elif at == len(data):
            self._fill()
        kind, length = _header_at(self.take(5))
        self._check_length(kind, length)
        return kind, self.take(length - 4)

    def await_query(self) -> None:
        """Wait, idle, until some of the next query has come."""
        if self._at == len(self._input):
            self.is_idle = True
            self._at_work.release()
            try:
                self._fill()
            finally:
                self._at_work.acquire()
                self.is_idle = False

    def is_next(self, starts: bytes | tuple[bytes, ...]) -> bool:
        """Tell whether what has arrived, and is still unread, begins with one of `starts`."""
        return self._input.startswith(starts, self._at)

    def skip(self, known: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """Pass over the `known` messages, if they have arrived and are next."""
        if match := known.match(self._input, self._at):
            self._at = match.end()
        return match

    def advance(self, size: int) -> None:
        """Pass over so many bytes, which have arrived."""
        self._at += size

    def preview(
        self, kind: int, sequel: re.Pattern[bytes], sequel_bytes: int
    ) -> tuple[bytes, re.Match[bytes], int] | None:
        """Look at the next message, if it is of this `kind` and comes soon with its `sequel`.

        Return its body, the sequel, and the size of the two. They stay unread.
        """
        while True:
            data, at = self._input, self._at
            if len(data) - at >= 5:
                found, length = _header_at(data, at)
                if found != kind or not 4 <= length <= min(self.most_bytes, _PREVIEW_BYTES):
                    return None
                if match := sequel.match(data, end := at + length + 1):
                    return data[at + 5 : end], match, match.end() - at
                if len(data) - end >= sequel_bytes:
                    return None
            if not self._fill_soon():
                return None

    def _fill_soon(self) -> bool:
        """Add to the input whatever arrives within a moment, and return whether anything did."""
        self.socket.settimeout(_MOMENT_SECONDS)
        try:
            more = self.socket.recv(_PREVIEW_BYTES)
        except OSError:  # if it is more than a time-out, the next `_fill` finds out
            return False
        finally:
            self.socket.settimeout(None)
        self._input, self._at = self._input[self._at :] + more, 0
        return bool(more)

    def _check_length(self, kind: int, length: int) -> None:
        most = self.most_bytes if kind in _LARGE_KINDS else min(SMALL_MESSAGE, self.most_bytes)
        if not 4 <= length <= most:
            raise violation(f"invalid message length {length}: the most is {most} bytes")

    def take(self, size: int) -> bytes:
        """Read `size` bytes.

        Memory goes to the bytes that arrive, and not to those that a length promises.
        """
        parts = []
        self.is_within_message = True
        while True:
            parts.append(part := self._input[self._at : self._at + size])
            self._at += len(part)
            if not (size := size - len(part)):
                self.is_within_message = False
                return b"".join(parts)
            self._fill()

    def _fill(self) -> None:
        self.waiting_since = monotonic()
        try:
            self._input, self._at = self.socket.recv(_READ_BYTES), 0
        except OSError:
            self._input = b""
        self.waiting_since = None
        if self.fate or not self._input:
            raise Hangup(self.fate)

    def flush(self) -> None:
        data = b"".join(self.output)
        self.output.clear()
        try:
            self.waiting_since = monotonic()
            self.socket.sendall(data[:_SEND_BYTES])
            if len(data) > _SEND_BYTES:
                for start in range(_SEND_BYTES, len(data), _SEND_BYTES):
                    self.waiting_since = monotonic()
                    self.socket.sendall(data[start : start + _SEND_BYTES])
        except OSError:
            raise Hangup(self.fate) from None
        self.waiting_since = None

    def send(self, *messages: bytes) -> None:
        self.output += messages
        self.flush()

    @property
    def unread(self) -> bytes:
        """What has been received, and not yet read."""
        return self._input[self._at :]

    def peek(self) -> bytes:
        """Return the first byte, which stays unread."""
        try:
            return self.unread[:1] or self.socket.recv(1, socket.MSG_PEEK)
        except OSError:
            raise Hangup from None

    def start_tls(self, context: ssl.SSLContext) -> str | None:
        """Shake hands, and return the protocol that ALPN agreed on, if any."""
        if self._at < len(self._input):  # it would pass for something that came encrypted
            raise violation("received unencrypted data after SSL request")
        try:
            self.socket = secure = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
            secure.do_handshake()
        except OSError:
            raise Hangup from None
        return secure.selected_alpn_protocol()

    def stop_tls(self) -> None:
        """Say that nothing more will come. Without that, libpq takes a cancel to have failed."""
        if isinstance(self.socket, ssl.SSLSocket):
            with suppress(OSError, ValueError):  # the client's answer is not awaited
                self.socket.setblocking(False)
                self.socket.unwrap()

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self.socket, ssl.SSLSocket)

    # For other threads. They go to the plain socket, under any TLS.

    def if_idle(self, work: Callable[[], None]) -> None:
        """Run `work` if the connection is idle.

        The next query waits for `work`, which may therefore use the connection's session.
        """
        if self._at_work.acquire(blocking=False):
            try:
                work()
            finally:
                self._at_work.release()

    def end(self, fate: errors.Error) -> None:
        """End the connection.

        At first the client can still be told why. A second call also stops any sending.
        """
        how = socket.SHUT_RDWR if self.fate else socket.SHUT_RD
        self.fate = self.fate or fate
        with suppress(OSError):
            socket.socket.shutdown(self.socket, how)

    def is_abandoned(self) -> bool:
        """Return whether the client has gone, without a word that is still to be read."""
        if self._at < len(self._input) or not hasattr(socket, "MSG_DONTWAIT"):
            return False
        try:
            return not socket.socket.recv(self.socket, 1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError | TimeoutError)
