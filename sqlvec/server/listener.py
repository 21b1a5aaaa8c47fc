"""The supervisor: it accepts connections, serves its share of them, and shuts the server down."""

import errno
import ipaddress
import os
import selectors
import socket
import threading
import time
from contextlib import ExitStack
from typing import Any, Self

from sqlvec import errors
from sqlvec.server.client import Client
from sqlvec.server.host import WATCH_SECONDS, Host, log
from sqlvec.server.supervision import Setup, Workers

Address = tuple[socket.AddressFamily, tuple[Any, ...]]


def addresses_of(host: str, port: int) -> list[Address]:
    if not (isinstance(port, int) and 0 <= port < 2**16):
        raise errors.InvalidParameterValue(f"the port must be from 0 to 65535, not {port!r}")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise errors.ConfigFileError(f'could not resolve the host "{host}": {error}') from None
    return list(dict.fromkeys((family, address) for family, *_, address in found))


def is_loopback(address: Address) -> bool:
    return ipaddress.ip_address(address[1][0]).is_loopback


def _listen(addresses: list[Address]) -> list[socket.socket]:
    """Listen at each address on one port, which the first picks if it is 0.

    A name's addresses need not all exist here.
    """
    listeners: list[socket.socket] = []
    with ExitStack() as opened:
        for number, (family, (host, port, *rest)) in enumerate(addresses, 1):
            port = listeners[0].getsockname()[1] if listeners else port
            try:
                listener = socket.create_server((host, port, *rest), family=family, backlog=1024)
            except OSError as error:
                is_absent = error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
                if is_absent and (listeners or number < len(addresses)):
                    continue
                raise errors.ConfigFileError(
                    f"could not listen on {host}, port {port}: {os.strerror(error.errno or 0)}",
                    hint=None if is_absent else "Choose another with --port.",
                ) from None
            listeners.append(opened.enter_context(listener))
        opened.pop_all()
    return listeners


class Server(Host):
    """A running server. Leaving a `with` block closes it."""

    def __init__(self, setup: Setup, host: str, addresses: list[Address], processes: int) -> None:
        super().__init__(setup.path, setup.gate, setup.limits)
        self._workers = Workers(setup, processes - 1, self.cancel)
        self._listeners = _listen(addresses)
        self.host, self.port = host, int(self._listeners[0].getsockname()[1])
        self._is_closing, self._closed = False, threading.Event()
        threading.Thread(target=self._run, name="sqlvec server", daemon=True).start()

    @property
    def url(self) -> str:
        """The URL to connect to, without the password."""
        host = {"0.0.0.0": "localhost", "::": "localhost"}.get(self.host, self.host)
        host = f"[{host}]" if ":" in host else host
        query = "?sslmode=require" * self.gate.needs_tls
        return f"postgresql://postgres@{host}:{self.port}/postgres{query}"

    @property
    def password_file(self) -> str | None:
        """Where the password is kept, unless it was given."""
        return self.gate.password.file

    def wait(self) -> None:
        """Wait until the server is closed."""
        self._closed.wait()

    def close(self) -> None:
        """Stop listening, cancel statements, roll back, and tell each client why."""
        self._is_closing = True
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        try:
            with selectors.DefaultSelector() as selector, ExitStack() as stack:
                for listener in self._listeners:
                    stack.enter_context(listener).setblocking(False)
                    selector.register(listener, selectors.EVENT_READ, listener)
                while not self._is_closing:
                    for key, _ in selector.select(WATCH_SECONDS):
                        self._accept(key.data)
                    self._tend()
                    self._workers.retire_idle()
            closed_at = time.monotonic()
            self._workers.close()
            self._shut_down()
            self._workers.wait(closed_at)
        finally:
            self._closed.set()

    def _accept(self, listener: socket.socket) -> None:
        try:
            with ExitStack() as stack:
                connection, peer = listener.accept()
                stack.enter_context(connection).setblocking(True)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
                stack.pop_all()
        except OSError as error:
            if not isinstance(error, BlockingIOError | ConnectionError):
                log.warning("could not accept a connection: %s", error)  # no files are left
                time.sleep(WATCH_SECONDS)
        else:
            self._serve(connection, peer[0], peer[1])

    # For the clients' threads

    def hand_over(self, client: Client, unread: bytes) -> bool:
        return self._workers.hand_over(client, unread)

    def cancel(self, key: bytes) -> None:
        self._cancel_here(key)
        self._workers.cancel(key)

    def _take_seat(self) -> bool:
        return self._workers.seats.acquire(blocking=False)

    def _note_departure(self, client: Client, was_seated: bool) -> None:
        self._workers.forget(client)
        if was_seated:
            self._workers.seats.release()
