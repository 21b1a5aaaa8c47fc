"""The supervisor's side of its workers: starting them, choosing one for a client, ending them.

A session cannot move, so a client stays where it is first put: in the process that has the fewest.
The supervisor counts as one, which spares a lone client a second process.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlvec.server.client import Client
from sqlvec.server.host import SHUTDOWN_SECONDS, log
from sqlvec.server.limits import Limits
from sqlvec.server.link import Link
from sqlvec.server.login import Gate

_IDLE_SECONDS = 60  # without a client, after which a worker is ended
_CANCEL_SECONDS = 1  # for a worker that may be suspended
_RETRY_SECONDS = 10  # after a worker could not start


class Setup(NamedTuple):
    """All that a worker is told as it starts."""

    path: str
    gate: Gate
    limits: Limits
    models: list[str]


@dataclass(eq=False)
class _Worker:
    process: subprocess.Popen[bytes]
    link: Link
    idle_since: float
    clients: int = 0
    seats: int = 0  # how many of those are logged in
    has_served: bool = False


class Workers:
    def __init__(self, setup: Setup, most: int, cancel: Callable[[bytes], None]) -> None:
        """Run up to `most` workers. `cancel` takes the cancel requests that reach them."""
        self._setup, self._most, self._cancel = pickle.dumps(setup), most, cancel
        self.seats = threading.Semaphore(int(setup.limits.connections))
        self._lock = threading.Lock()  # over all below, and the workers' counts of clients
        self._serving: list[_Worker] = []
        self._alive: dict[_Worker, threading.Thread] = {}  # those that are ending too
        self._kept: set[Client] = set()  # those that the supervisor serves itself
        self._paused_until = 0.0

    def hand_over(self, client: Client, unread: bytes) -> bool:
        """Pass a client to a worker, and return whether one has taken it."""
        if worker := self._choose(client):
            connection = client.channel.socket
            if worker.link.ask("adopt", *client.address, unread, passing=connection).result():
                worker.has_served = True
                return True
            self._note_departure(worker, False)
            with self._lock:
                self._kept.add(client)
        return False

    def forget(self, client: Client) -> None:
        with self._lock:
            self._kept.discard(client)

    def cancel(self, key: bytes) -> None:
        """Pass on a cancel request, and wait, so that it cannot hit the client's next statement."""
        with self._lock:
            replies = [worker.link.ask("cancel", key) for worker in self._serving if worker.seats]
        futures.wait(replies, _CANCEL_SECONDS)

    def retire_idle(self) -> None:
        with self._lock:
            for worker in self._serving.copy():
                if not worker.clients and time.monotonic() - worker.idle_since > _IDLE_SECONDS:
                    self._serving.remove(worker)
                    worker.link.close()

    def close(self) -> None:
        """Have every worker shut down."""
        with self._lock:
            self._most = 0
            while self._serving:
                self._serving.pop().link.close()

    def wait(self, since: float) -> None:
        """Wait for the workers to end, and kill those that have had long enough `since` then."""
        for worker, thread in self._alive.copy().items():
            thread.join(max(since + SHUTDOWN_SECONDS + 1 - time.monotonic(), 0))
            worker.process.kill()
            thread.join()

    def _choose(self, client: Client) -> _Worker | None:
        with self._lock:
            if self._kept and all(worker.clients for worker in self._serving):
                self._grow()
            worker = min(self._serving, key=lambda worker: worker.clients, default=None)
            if worker is None or len(self._kept) <= worker.clients:
                self._kept.add(client)
                return None
            worker.clients += 1
            return worker

    def _grow(self) -> None:
        """Double the workers, so that a pool which connects one by one seldom waits for a start."""
        wanted = min(max(2 * len(self._serving), 1), self._most)
        while len(self._serving) < wanted and time.monotonic() >= self._paused_until:
            try:
                self._start()
            except (OSError, RuntimeError) as error:
                log.warning("could not start a worker: %s", error)
                self._paused_until = time.monotonic() + _RETRY_SECONDS

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sqlvec.server.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                process_group=0,  # Ctrl-C is for the supervisor, which may not be `sqlvec serve`
            )
        worker = _Worker(process, Link(ours), time.monotonic())
        thread = threading.Thread(target=self._follow, args=[worker], daemon=True)
        thread.start()
        self._serving.append(worker)
        self._alive[worker] = thread

    def _follow(self, worker: _Worker) -> None:
        """Answer a worker for as long as it lives, and then free what its clients held."""
        assert worker.process.stdin
        with suppress(BrokenPipeError), worker.process.stdin as stdin:
            stdin.write(self._setup)
        worker.link.listen(
            {
                "seat": lambda: self._take_seat(worker),
                "left": lambda was_seated: self._note_departure(worker, was_seated),
                "cancel": self._cancel,
                "log": lambda level, text: log.log(level, "%s", text),
            },
            slow=["cancel"],
        )
        with self._lock:
            if was_serving := worker in self._serving:
                self._serving.remove(worker)
                if not worker.has_served:
                    self._paused_until = time.monotonic() + _RETRY_SECONDS
        if worker.seats:
            self.seats.release(worker.seats)
        if (status := worker.process.wait()) and was_serving:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            log.warning("worker %d %s, with %d clients", worker.process.pid, how, worker.seats)
        worker.link.dispose()
        with self._lock:
            del self._alive[worker]

    def _take_seat(self, worker: _Worker) -> bool:
        is_free = self.seats.acquire(blocking=False)
        worker.seats += is_free
        return is_free

    def _note_departure(self, worker: _Worker, was_seated: bool) -> None:
        if was_seated:
            worker.seats -= 1
            self.seats.release()
        with self._lock:
            worker.clients -= 1
            worker.idle_since = time.monotonic()
