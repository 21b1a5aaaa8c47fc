"""Accepting connections, watching over them, and shutting down."""

import ctypes
import errno
import hmac
import ipaddress
import logging
import os
import selectors
import socket
import sys
import threading
import time
from contextlib import ExitStack
from typing import Any, Self

from sqlvec import errors
from sqlvec.server.client import Client
from sqlvec.server.limits import Limits
from sqlvec.server.login import Gate

log = logging.getLogger("sqlvec.server")

Address = tuple[socket.AddressFamily, tuple[Any, ...]]
_WATCH_SECONDS = 0.1
_SHUTDOWN_SECONDS = _TRIM_SECONDS = 10
_FEWEST_ARRIVING = 64  # that there is room for, however few may be logged in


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


def _return_free_memory() -> None:
    """Return freed memory to the system.

    glibc keeps a heap for each few threads, and of itself frees none but their ends.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _by_command() -> errors.Error:
    return errors.AdminShutdown("terminating connection due to administrator command")


class Server:
    """A running server. Leaving a `with` block closes it."""

    def __init__(
        self, path: str, host: str, addresses: list[Address], gate: Gate, limits: Limits
    ) -> None:
        self.path, self.gate, self.limits = path, gate, limits
        self._listeners = _listen(addresses)
        self.host, self.port = host, int(self._listeners[0].getsockname()[1])
        self._lock = threading.Lock()  # over the three below, and the closing of sockets
        self._clients: set[Client] = set()
        self._arriving: dict[Client, None] = {}  # not logged in yet, oldest first
        self._seated: set[Client] = set()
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
                watched = trimmed = time.monotonic()
                while not self._is_closing:
                    for key, _ in selector.select(_WATCH_SECONDS):
                        self._accept(key.data)
                    if time.monotonic() - watched >= _WATCH_SECONDS:
                        self._watch()
                        watched = time.monotonic()
                    if watched - trimmed >= _TRIM_SECONDS:
                        self._trim()
                        trimmed = watched
            self._shut_down()
        finally:
            self._closed.set()

    def _accept(self, listener: socket.socket) -> None:
        client = None
        try:
            connection, peer = listener.accept()
            client = Client(self, connection, peer[0], peer[1])
            with self._lock:
                # The oldest makes room, so that silent sockets cannot keep a real client out.
                if len(self._arriving) >= max(self.limits.connections, _FEWEST_ARRIVING):
                    del self._arriving[oldest := next(iter(self._arriving))]
                    oldest.end(errors.TooManyConnections("too many clients are logging in"))
                self._clients.add(client)
                self._arriving[client] = None
            connection.setblocking(True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            client.thread.start()
        except (OSError, RuntimeError) as error:
            if client is not None:
                self.forget(client)
            if not isinstance(error, BlockingIOError | ConnectionError):
                log.warning("could not accept a connection: %s", error)  # no files or threads left
                time.sleep(_WATCH_SECONDS)

    def _watch(self) -> None:
        with self._lock:
            for client in self._clients:
                client.watch()

    def _trim(self) -> None:
        with self._lock:
            seated = list(self._seated)
        for client in seated:
            client.shed_old_tables()
        _return_free_memory()

    def _shut_down(self) -> None:
        with self._lock:
            for client in self._clients:
                client.end(_by_command())
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while self._clients and time.monotonic() < deadline:
            time.sleep(_WATCH_SECONDS / 10)
            self._watch()

    # For the clients' threads

    def cancel(self, key: bytes) -> None:
        with self._lock:
            for client in self._seated:
                if client.key and hmac.compare_digest(client.key, key):
                    client.cancel()

    def seat(self, client: Client) -> None:
        with self._lock:
            if len(self._seated) >= self.limits.connections:
                raise errors.TooManyConnections("sorry, too many clients already")
            self._arriving.pop(client, None)
            self._seated.add(client)

    def forget(self, client: Client) -> None:
        with self._lock:
            self._clients.discard(client)
            self._arriving.pop(client, None)
            self._seated.discard(client)
            client.channel.socket.close()
