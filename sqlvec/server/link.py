"""Calls between a server's supervisor and one of its workers, over a pair of Unix sockets."""

import pickle
import socket
import threading
from collections.abc import Callable, Container, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any

_REPLY = ""  # in place of a method's name
_Message = tuple[bytes, list[int]]  # with the descriptors that it carries


class Link:
    """One end. Any thread may send, and never waits for the other process to read."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._numbers = connection, count(1)
        self._outbox: SimpleQueue[_Message | None] = SimpleQueue()
        self._awaited: dict[int, Future[Any]] = {}
        self._lock, self._is_over = threading.Lock(), False
        self._sender = threading.Thread(target=self._send_all, name="sqlvec link", daemon=True)
        self._sender.start()

    def tell(self, method: str, *arguments: object) -> None:
        self._post(method, 0, arguments)

    def ask(
        self, method: str, *arguments: object, passing: socket.socket | None = None
    ) -> Future[Any]:
        """Call the other end's `method`. The result is None if that process is gone.

        The method gets the descriptor of the socket `passing` as a last argument.
        """
        reply: Future[Any] = Future()
        with self._lock:
            if self._is_over:
                reply.set_result(None)
            else:
                self._awaited[number := next(self._numbers)] = reply
                self._post(method, number, arguments, passing)
        return reply

    def close(self) -> None:
        """Say no more. The other end's `listen` returns once it has heard the rest."""
        self._outbox.put(None)

    def listen(
        self, methods: Mapping[str, Callable[..., object]], slow: Container[str] = ()
    ) -> None:
        """Answer the other end, until it closes or dies. Only the `slow` methods may wait."""

        def answer(method: str, number: int, arguments: tuple[object, ...]) -> None:
            result = methods[method](*arguments)
            if number:
                self._post(_REPLY, number, result)

        try:
            while message := self._receive():
                (method, number, content), descriptors = pickle.loads(message[0]), message[1]
                if method == _REPLY:
                    self._awaited.pop(number).set_result(content)
                elif method in slow:
                    threading.Thread(
                        target=answer, args=(method, number, content), daemon=True
                    ).start()
                else:
                    answer(method, number, (*content, *descriptors))
        finally:
            with self._lock:
                self._is_over = True
            for reply in self._awaited.values():
                reply.set_result(None)

    def dispose(self) -> None:
        """Send what is left, and close the socket."""
        self.close()
        self._sender.join()
        self._socket.close()

    def _post(
        self, method: str, number: int, content: object, passing: socket.socket | None = None
    ) -> None:
        data = pickle.dumps((method, number, content))
        self._outbox.put((len(data).to_bytes(4) + data, [passing.fileno()] if passing else []))

    def _send_all(self) -> None:
        with suppress(OSError):
            try:
                while message := self._outbox.get():
                    data, descriptors = message
                    sent = socket.send_fds(self._socket, [data], descriptors) if descriptors else 0
                    self._socket.sendall(data[sent:])
            finally:
                self._socket.shutdown(socket.SHUT_WR)

    def _receive(self) -> _Message | None:
        with suppress(OSError):
            header, descriptors, *_ = socket.recv_fds(self._socket, 4, 1)
            size = int.from_bytes(header + self._read(4 - len(header)))
            return self._read(size), descriptors
        return None

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise ConnectionResetError
            data += part
        return data
