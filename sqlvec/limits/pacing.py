"""Ways to keep a statement stoppable around calls into C, which nothing can interrupt."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from itertools import chain
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from sqlvec.limits.watch import check

T = TypeVar("T")

_STEP_SECONDS = 0.02
_GROWTH = 32
_OBJECTS_AT_ONCE = 1 << 17
_NUMBERS_AT_ONCE = 1 << 19


def steps(size: int, first: int = 1) -> Iterator[slice]:
    """Yield `range(size)` in pieces, which grow for as long as the caller is quick with them."""
    start, length = 0, first
    while start < size:
        began = monotonic()
        yield slice(start, start := min(start + length, size))
        spent = max(monotonic() - began, _STEP_SECONDS / _GROWTH)
        length = max(int(length * _STEP_SECONDS / spent), 1)
        check()


def paced(items: Sequence[T]) -> Iterable[T]:
    """Return `items`, for a loop in C, with a pause for a check now and then."""
    if len(items) <= _OBJECTS_AT_ONCE:
        return items
    return chain.from_iterable(items[step] for step in steps(len(items), 4096))


def sorted_positions(keys: Sequence[Any]) -> list[int]:
    """Return the positions of `keys` in a stable sort.

    Runs are sorted, then merged a range at a time.
    """
    key, everything = keys.__getitem__, range(len(keys))
    if len(keys) <= _OBJECTS_AT_ONCE:
        return sorted(everything, key=key)
    runs = []
    for start in everything[::_OBJECTS_AT_ONCE]:
        runs.append(sorted(everything[start : start + _OBJECTS_AT_ONCE], key=key))
        check()
    samples = sorted(key(position) for run in runs for position in run[:: _OBJECTS_AT_ONCE // 64])
    order, starts = list[int](), [0] * len(runs)

    def merge(stops: list[int]) -> None:
        parts = (run[start:stop] for run, start, stop in zip(runs, starts, stops, strict=True))
        order.extend(sorted(chain.from_iterable(parts), key=key))
        starts[:] = stops
        check()

    for bound in samples[64::64]:
        for bisect in (bisect_left, bisect_right):  # equal keys apart, as there may be many
            merge([bisect(run, bound, at, key=key) for run, at in zip(runs, starts, strict=True)])
    merge(list(map(len, runs)))
    return order


def over_numbers(count: int, work: Callable[[], T]) -> T:
    """Make a call of numpy's, such as a sort, that takes long if `count` is large."""
    return work() if count <= _NUMBERS_AT_ONCE else aside(work)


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
