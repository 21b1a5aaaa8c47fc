"""The clients that one process serves: their threads, their deadlines and their end."""

import ctypes
import hmac
import logging
import socket
import sys
import threading
import time
from abc import ABC, abstractmethod

from sqlvec import errors
from sqlvec.server.client import Client
from sqlvec.server.limits import Limits
from sqlvec.server.login import Gate

log = logging.getLogger("sqlvec.server")

WATCH_SECONDS = 0.1
SHUTDOWN_SECONDS = _TRIM_SECONDS = 10
_FEWEST_ARRIVING = 64  # that there is room for, however few may be logged in


def _return_free_memory() -> None:
    """Return freed memory to the system.

    glibc keeps a heap for each few threads, and of itself frees none but their ends.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _by_command() -> errors.Error:
    return errors.AdminShutdown("terminating connection due to administrator command")


class Host(ABC):
    """The supervisor or a worker. They differ in how they reach the rest of the server."""

    def __init__(self, path: str, gate: Gate, limits: Limits) -> None:
        self.path, self.gate, self.limits = path, gate, limits
        self._lock = threading.Lock()  # over the three below, and the closing of sockets
        self._clients: set[Client] = set()
        self._arriving: dict[Client, None] = {}  # not logged in yet, oldest first
        self._seated: set[Client] = set()
        self._watched = self._trimmed = time.monotonic()

    @abstractmethod
    def hand_over(self, client: Client, unread: bytes) -> bool:
        """Pass a new client to another process, if one should serve it. Return whether so."""

    @abstractmethod
    def cancel(self, key: bytes) -> None:
        """Cancel the statement of the client with this key, in whichever process."""

    @abstractmethod
    def _take_seat(self) -> bool:
        """Count one more client as logged in, unless the server is full."""

    @abstractmethod
    def _note_departure(self, client: Client, was_seated: bool) -> None:
        """Stop counting a client."""

    def _serve(self, connection: socket.socket, host: str, port: int, unread: bytes = b"") -> None:
        """Start a thread for a new connection, from which `unread` has been received."""
        client = Client(self, connection, host, port, unread)
        with self._lock:
            # The oldest makes room, so that silent sockets cannot keep a real client out.
            if len(self._arriving) >= max(self.limits.connections, _FEWEST_ARRIVING):
                del self._arriving[oldest := next(iter(self._arriving))]
                oldest.end(errors.TooManyConnections("too many clients are logging in"))
            self._clients.add(client)
            self._arriving[client] = None
        try:
            client.thread.start()
        except RuntimeError as error:  # no threads are left
            log.warning("could not accept a connection: %s", error)
            self.forget(client)

    def _tend(self) -> None:
        """Do what is due. It is called at least once in `WATCH_SECONDS`."""
        if time.monotonic() - self._watched >= WATCH_SECONDS:
            self._watch()
            self._watched = time.monotonic()
        if self._watched - self._trimmed >= _TRIM_SECONDS:
            self._trim()
            self._trimmed = self._watched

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
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self._clients and time.monotonic() < deadline:
            with self._lock:
                for client in self._clients:  # each time, as one may still be handed over
                    client.end(_by_command())
            time.sleep(WATCH_SECONDS / 10)
            self._watch()

    def _cancel_here(self, key: bytes) -> None:
        with self._lock:
            for client in self._seated:
                if client.key and hmac.compare_digest(client.key, key):
                    client.cancel()

    # For the clients' threads

    def seat(self, client: Client) -> None:
        if not self._take_seat():
            raise errors.TooManyConnections("sorry, too many clients already")
        with self._lock:
            self._arriving.pop(client, None)
            self._seated.add(client)

    def forget(self, client: Client) -> None:
        with self._lock:
            self._note_departure(client, client in self._seated)
            self._clients.discard(client)
            self._arriving.pop(client, None)
            self._seated.discard(client)
            client.channel.socket.close()
