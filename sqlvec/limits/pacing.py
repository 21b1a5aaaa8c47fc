"""Ways to keep a statement stoppable around calls into C, which nothing can interrupt."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from threading import Thread
from time import monotonic
from typing import TypeVar

from sqlvec.limits.watch import check

T = TypeVar("T")

_STEP_SECONDS = 0.02
_GROWTH = 32


def steps(size: int, first: int = 1) -> Iterator[slice]:
    """`range(size)` in pieces, which grow for as long as the caller is quick with them."""
    start, length = 0, first
    while start < size:
        began = monotonic()
        yield slice(start, start := min(start + length, size))
        spent = max(monotonic() - began, _STEP_SECONDS / _GROWTH)
        length = max(int(length * _STEP_SECONDS / spent), 1)
        check()


def aside(work: Callable[[], T]) -> T:
    """Wait for a long call on another thread. If the statement stops, the call is abandoned.

    It must release the GIL, end by itself, and read no memory that belongs to a snapshot.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        Thread(target=run, name="sqlvec call", daemon=True).start()
    except RuntimeError:  # no more threads
        return work()
    while not wait([outcome], _STEP_SECONDS).done:
        check()
    return outcome.result()
