"""A thread that stops a statement which is too busy to ask whether it should stop.

Parsing a long text, or one call of a function on a huge value, may loop for minutes between two
checks. The watchdog raises `Interrupt` in such a thread, as Ctrl-C would, but only while that
thread is in code that just computes: never in storage, a commit, an import or the user's own code.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from itertools import compress, repeat, starmap
from operator import is_, methodcaller
from types import FrameType
from typing import TypeVar

from sqlvec import errors
from sqlvec.limits import stack
from sqlvec.limits.watch import Interrupt, Watch, running

A = TypeVar("A")
B = TypeVar("B")
T = TypeVar("T")

_TICK = 0.05  # seconds
_IDLE_TICKS = 40  # after which the thread ends, until a statement starts another

_COMPUTING = tuple(
    f"sqlvec.{name}."
    for name in ("sql", "types", "planner", "executor", "tables.key_index", "tables.postings")
)
# These count as the code that called them.
_LIBRARIES = (
    *("sqlglot.", "snowballstemmer.", "numpy.", "regex.", "re.", "json.", "heapq.", "fractions."),
    *("dataclasses.", "functools.", "enum.", "abc.", "collections.", "random.", "zoneinfo."),
)
_DELICATE = ("sqlvec.storage.", "sqlvec.session.transaction.", "importlib.", "numba.")

_is_awake = False
_awakening = threading.Lock()


def supervise(watch: Watch, work: Callable[[A, B], T], first: A, second: B) -> T:
    """Call `work`. If it runs out of time, memory or stack, it fails with an `errors.Error`."""
    thread, taken = threading.get_ident(), 0
    outer = running.get(thread)  # the rows for executemany may come from another statement
    try:
        running[thread] = watch
        if not _is_awake:
            _wake()
        if stack.room.suits is not stack.is_wanted:
            taken = stack.fit()
        return work(first, second)  # which, unlike `*arguments`, stays out of C
    except Interrupt:
        error = watch.verdict() or errors.QueryCanceled("canceling statement")
    except RecursionError:
        error = errors.StatementTooComplex(
            "stack depth limit exceeded", hint="Nest less, or use a thread with a larger stack."
        )
    except MemoryError:
        error = errors.OutOfMemory("out of memory")
    finally:
        if outer:
            running[thread] = outer
        else:
            running.pop(thread, None)
        if taken:
            stack.give(taken)
        while watch.closers and outer is not watch:
            watch.closers.pop()()
    raise error  # out here it does not keep the statement's frames, and their memory, alive


def _wake() -> None:
    global _is_awake
    with _awakening:
        if not _is_awake:
            try:
                threading.Thread(target=_patrol, name="sqlvec watchdog", daemon=True).start()
            except RuntimeError:  # no more threads, or Python is exiting: only the checks remain
                return
            _is_awake = True


def _patrol() -> None:
    global _is_awake
    idle = 0
    while True:
        time.sleep(_TICK)
        idle = 0 if running else idle + 1
        if idle > _IDLE_TICKS:
            with _awakening:
                _is_awake = False  # before the last look, so that no statement is missed
                if not running:
                    return
                _is_awake = True
        for thread, watch in running.copy().items():
            try:
                _look_at(watch, thread)
            except (MemoryError, OSError):
                continue  # the statement will meet the same trouble


def _look_at(watch: Watch, thread: int) -> None:
    started = watch.started
    if not watch.verdict():
        return
    frame = sys._current_frames().get(thread)
    is_same_statement = running.get(thread) is watch and watch.started == started
    if frame and is_same_statement and _only_computes(frame):
        _interrupt_if_still_in(frame, thread)


def _only_computes(frame: FrameType | None) -> bool:
    """Return whether the frames from this one up to `supervise` can be left at any point."""
    is_computing = False
    while frame:
        module = f"{frame.f_globals.get('__name__')}."
        if frame.f_code is supervise.__code__:
            return is_computing
        if module.startswith(_DELICATE) or frame.f_code.co_name == "__del__":
            return False
        if not is_computing and not module.startswith(_LIBRARIES):
            if not module.startswith(_COMPUTING):
                return False
            is_computing = True
        frame = frame.f_back
    return False


_raise_in = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)


def _interrupt_if_still_in(frame: FrameType, thread: int) -> None:
    # Built-ins run the test and the call with no bytecode between, so the thread cannot move on.
    innermost = map(methodcaller("get", thread), starmap(sys._current_frames, [()]))
    any(starmap(_raise_in, compress([(thread, Interrupt)], map(is_, innermost, repeat(frame)))))


def _forget_parent() -> None:
    global _is_awake, _awakening
    _is_awake, _awakening = False, threading.Lock()
    running.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_parent)
