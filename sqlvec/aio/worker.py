"""The thread on which one async connection does its work.

Each connection has its own. In a shared pool, writers that wait for a lock could take every
thread, and leave none for the commit that would free it.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from sqlvec import errors

T = TypeVar("T")

_INTERRUPT_EVERY = 0.01  # seconds


class _Job:
    __slots__ = (
        "arguments",
        "error",
        "function",
        "is_done",
        "is_wanted",
        "loop",
        "value",
        "waiter",
    )

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments
        self.loop = asyncio.get_running_loop()
        self.waiter = self.loop.create_future()
        self.value: Any = None
        self.error: BaseException | None = None
        self.is_wanted, self.is_done = True, False

    def wake(self) -> None:
        self.is_done = True
        if not self.waiter.done():
            self.waiter.set_result(None)


class Worker:
    """A thread that runs functions one at a time, in the order of the calls."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._running: _Job | None = None
        self._changing = threading.Lock()  # so that an interrupt never hits the next job
        self._given = self._finished = 0
        self._is_stopped = False
        self._clean_up: Callable[[], None] = lambda: None
        self._thread = threading.Thread(target=self._serve, name="sqlvec", daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:
            raise errors.TooManyConnections(f"could not open a connection: {error}") from None

    @property
    def is_idle(self) -> bool:
        return self._given == self._finished

    @property
    def is_alive(self) -> bool:
        """Whether it takes jobs: not after `stop`, nor in the child of a fork."""
        return not self._is_stopped and self._thread.is_alive()

    def stop(self, clean_up: Callable[[], None]) -> None:
        """Have the thread finish the jobs that it has, call `clean_up` and end."""
        self._is_stopped, self._clean_up = True, clean_up
        self._jobs.put(None)

    async def run(
        self, interrupt: Callable[[], None] | None, function: Callable[..., T], *arguments: Any
    ) -> T:
        """Run `function` on the thread, and return its result.

        If the task is cancelled, `interrupt` stops the job. Without one, it runs to its end. The
        cancellation goes on once the job has ended, or at once if it is repeated.
        """
        if not self.is_alive:
            raise errors.InterfaceError(
                "the connection is closed"
                if self._is_stopped
                else "the connection was opened before a fork: connect again"
            )
        job = _Job(function, arguments)
        self._given += 1
        self._jobs.put(job)
        try:
            await job.waiter
        except asyncio.CancelledError:
            if not job.is_done and (interrupt is None or self._stop_job(job, interrupt)):
                job.waiter = job.loop.create_future()
                await job.waiter
            raise
        if job.error is None:
            return job.value  # type: ignore[no-any-return]
        try:
            raise job.error
        finally:
            job.error = None  # or its traceback would hold it, through this frame

    def _stop_job(self, job: _Job, interrupt: Callable[[], None]) -> bool:
        """Interrupt `job` until it ends, and return whether it is running.

        A statement misses an interrupt that comes before its start.
        """
        with self._changing:
            job.is_wanted = False
            if self._running is not job:
                return False
            interrupt()
        job.loop.call_later(_INTERRUPT_EVERY, self._stop_job, job, interrupt)
        return True

    def _serve(self) -> None:
        while job := self._jobs.get():
            self._perform(job)
            del job  # it holds its connection, which garbage collection should be able to close
        self._clean_up()

    def _perform(self, job: _Job) -> None:
        with self._changing:
            self._running = job if job.is_wanted else None
        if self._running:
            try:
                job.value = job.function(*job.arguments)
            except BaseException as error:
                job.error = error
        with self._changing:
            self._running = None
            self._finished += 1
        with suppress(RuntimeError):  # the loop is closed, so nobody waits
            job.loop.call_soon_threadsafe(job.wake)
