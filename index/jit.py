"""How kernels are compiled, cached and run on several cores."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from tqdm import tqdm

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")


def instruction_sets() -> list[str]:
    """Those that this CPU can run, best first."""
    features = binding.get_host_cpu_features()
    needs = {"avx512-vnni": ("avx512vnni", "avx512bw"), "avx2": ("avx2",), "portable": ()}
    return [name for name, flags in needs.items() if all(map(features.get, flags))]


def _chosen_instruction_set() -> str:
    available, asked = instruction_sets(), os.environ.get("SQLVEC_SIMD")
    return asked if asked in available else available[0]


INSTRUCTION_SET = _chosen_instruction_set()

_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


if hasattr(os, "register_at_fork"):  # or a child could be left with the lock held for ever
    _lock = global_compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("sqlvec: compiling kernels for this CPU; they will be cached.", file=sys.stderr)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache misses changes to a callee in another file, and raises if damaged."""

    def _index_key(self, sig: object, codegen: object) -> object:
        return super()._index_key(sig, codegen), _SOURCES, INSTRUCTION_SET

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            # The public method first imports all that numba can compile, for a third of start-up.
            compiled = self._load_overload(sig, target_context)
        except Exception:
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """A compiled function that Python calls. It releases the GIL."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _KernelCache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """A compiled function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: F) -> F:
    """A helper that is small and hot."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def summing(function: F) -> F:
    """A helper whose float sums may be reordered, so that they run in SIMD lanes."""
    options = {**_OPTIONS, "fastmath": {"reassoc", "contract", "nsz"}}
    return cast(F, numba.njit(no_cpython_wrapper=True, **options)(function))


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread of its own


_Bar.set_lock(threading.RLock())  # nor a lock between processes


def progress(label: str, rows: int) -> "tqdm[Any]":
    """A bar that appears on a terminal once the work has taken a few seconds."""
    return _Bar(desc=label, total=rows, unit=" rows", delay=2, leave=False, disable=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], pieces: Iterable[T], check: Callable[[], None]) -> list[R]:
    """`work` on each piece, started in order. `check` is called between pieces and may raise.

    The threads last only as long as the call: a pool would not survive a fork.
    """
    if len(pieces := list(pieces)) < 2:
        return [work(piece) for piece in pieces]
    pool = ThreadPoolExecutor(cores())
    try:
        results = []
        for result in pool.map(work, pieces):
            results.append(result)
            check()
        return results
    finally:
        pool.shutdown(cancel_futures=True)
