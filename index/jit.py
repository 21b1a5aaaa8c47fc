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
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from tqdm import tqdm

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")


def _target_features() -> set[str]:
    """Return the features of this CPU that numba's settings let it compile for."""
    features = {name for name, has in binding.get_host_cpu_features().items() if has}
    if (asked := numba.config.CPU_FEATURES) is None:
        return features if numba.config.ENABLE_AVX else set()
    switches = set(asked.split(","))
    if switches & {"-avx", "-avx2"}:  # LLVM then drops all that builds on them
        return set()
    return {name for name in features if f"+{name}" in switches}


def instruction_sets() -> list[str]:
    """Return the instruction sets that kernels can be compiled for here, best first."""
    needs = {"avx512-vnni": {"avx512f", "avx512vnni", "avx512bw"}, "avx2": {"avx2"}}
    return [*(name for name, flags in needs.items() if flags <= _target_features()), "portable"]


def _chosen_instruction_set() -> str:
    available, asked = instruction_sets(), os.environ.get("SQLVEC_SIMD")
    return asked if asked in available else available[0]


INSTRUCTION_SET = _chosen_instruction_set()


def _cache_name() -> str:
    """Return a folder name that differs whenever the compiled kernels would.

    numba's own check misses a change to a callee in another file.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    target = numba.__version__, INSTRUCTION_SET, sorted(_target_features())
    return "sqlvec-" + hashlib.sha256(b"".join([*sources, repr(target).encode()])).hexdigest()[:24]


_CACHE_NAME = _cache_name()


if hasattr(os, "register_at_fork"):  # or a child could be left with the lock held for ever
    _lock = global_compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("sqlvec: compiling kernels for this CPU; they will be cached.", file=sys.stderr)


class _NamedByContent:
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return _CACHE_NAME


class _InChosenFolder(_NamedByContent, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Keeps kernels under NUMBA_CACHE_DIR, if that is set."""


class _InUserCache(_NamedByContent, caching.UserWideCacheLocator):  # type: ignore[misc]
    """Keeps kernels under the user's cache folder."""


class _OutsideThePackage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    # pip would leave a cache in the package's folder behind, where it shadows the next install.
    _locator_classes = _InChosenFolder, _InUserCache


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Keeps compiled kernels on disk. A damaged or full cache only costs a compilation."""

    _impl_class = _OutsideThePackage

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
    """Compile a function that Python calls. It releases the GIL."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _KernelCache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: F) -> F:
    """Compile a helper that is small and hot, to be inlined."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def summing(function: F) -> F:
    """Compile a helper whose float sums may be reordered, so that they run in SIMD lanes."""
    options = {**_OPTIONS, "fastmath": {"reassoc", "contract", "nsz"}}
    return cast(F, numba.njit(no_cpython_wrapper=True, **options)(function))


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread of its own


_Bar.set_lock(threading.RLock())  # nor a lock between processes


def progress(label: str, rows: int) -> "tqdm[Any]":
    """Return a bar that appears on a terminal once the work has taken a few seconds."""
    return _Bar(desc=label, total=rows, unit=" rows", delay=2, leave=False, disable=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], pieces: Iterable[T], check: Callable[[], None]) -> list[R]:
    """Run `work` on each piece, started in order. `check` is called between pieces and may raise.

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
