"""Waits on a thread for what an async extractor gives."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

T = TypeVar("T")


class Awaiter:
    """Awaits on `loop`, or else on one of its own, since the caller's thread may be running one.

    Closing cancels what is under way. A call that reached a loop as it closed would never end,
    and its thread would keep the process alive.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop
        self._lock = threading.Lock()
        self._under_way: set[Future[Any]] = set()
        self._closed: Future[None] = Future()

    def result(self, awaitable: Awaitable[T]) -> T:
        with self._lock:
            if self._closed.done():
                if inspect.iscoroutine(awaitable):
                    awaitable.close()  # or Python warns that it was never awaited
                raise CancelledError
            self._loop = self._loop or self._start_loop()
            future = asyncio.run_coroutine_threadsafe(_awaited(awaitable), self._loop)
            self._under_way.add(future)
        try:
            return future.result()
        finally:
            with self._lock:
                self._under_way.remove(future)

    def close(self) -> None:
        with self._lock:
            for future in self._under_way:
                future.cancel()
            self._closed.set_result(None)

    def _start_loop(self) -> asyncio.AbstractEventLoop:
        started: Future[asyncio.AbstractEventLoop] = Future()

        async def serve() -> None:
            closed = asyncio.wrap_future(self._closed)
            started.set_result(asyncio.get_running_loop())
            await closed

        threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
        return started.result()


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable
