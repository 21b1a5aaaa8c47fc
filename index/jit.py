"""How kernels are declared, and run on several cores.

A kernel's annotations are its signature, so it is compiled once, and can be before its first call.
An array is `Annotated[Array, array(dtype)]`, or one of the names below.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba.core.typeconv import Conversion
from numpy.typing import NDArray
from tqdm import tqdm

from sqlvec.index import codegen, kernel_cache
from sqlvec.index.fingerprint import fingerprint

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")


def array(dtype: Any, dimensions: int = 1, *, readonly: bool = False) -> Any:
    """Return the type of a contiguous array. One that is `readonly` takes writable arrays too."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly=readonly)


Bools = Annotated[NDArray[Any], array(bool)]
Int32s = Annotated[NDArray[Any], array(np.int32)]
Int64s = Annotated[NDArray[Any], array(np.int64)]
Float32s = Annotated[NDArray[Any], array(np.float32)]
Float64s = Annotated[NDArray[Any], array(np.float64)]
ReadInt64s = Annotated[NDArray[Any], array(np.int64, readonly=True)]
ReadFloat32s = Annotated[NDArray[Any], array(np.float32, readonly=True)]
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}

KERNELS: list["Kernel"] = []  # of the modules that have been imported

if hasattr(os, "register_at_fork"):  # or a child could be left with the lock held for ever
    _lock = codegen.LOCK
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _toolchain() -> str:
    versions = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    system = binding.get_process_triple().rstrip("0123456789."), getattr(sys, "abiflags", "")
    return fingerprint(versions, system, codegen.object_file)


@cache
def announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("sqlvec: compiling kernels for this CPU; they will be cached.", file=sys.stderr)


class Kernel(codegen.Entry):
    """A compiled function. Its first call loads it from the cache, or else compiles it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._loaded: Callable[..., Any] | None = None
        KERNELS.append(self)

    @cached_property
    def parameters(self) -> tuple[Any, ...]:
        """The types that its annotations declare."""
        hints, code = get_type_hints(self.py_func, include_extras=True), self.py_func.__code__
        declared = []
        for name in code.co_varnames[: code.co_argcount]:
            hint: Any = hints.get(name)
            if hint not in _SCALARS and not hasattr(hint, "__metadata__"):
                raise TypeError(f"the kernel {self.__name__} declares no type for {name}")
            declared.append(_SCALARS.get(hint) or hint.__metadata__[0])
        return tuple(declared)

    @property
    def file_name(self) -> str:
        digest = fingerprint(_toolchain(), self.py_func, self.parameters)
        return f"{self.__name__.strip('_')}-{digest}"

    def object_file(self) -> bytes:
        """Return its machine code from the cache, to which it is added if need be."""
        if (code := kernel_cache.read(name := self.file_name)) is None:
            announce_compiling()
            with codegen.LOCK:
                code = codegen.object_file(self.py_func, self.parameters)
            kernel_cache.write(name, code)
        return code

    def load(self) -> Callable[..., Any]:
        with codegen.LOCK:
            self._loaded = self._loaded or codegen.load(self.py_func, self.object_file())
            return self._loaded

    def compiled_for(self, given: tuple[Any, ...]) -> Callable[..., Any]:
        for actual, declared in zip(given, self.parameters, strict=True):
            if (self.typingctx.can_convert(actual, declared) or Conversion.nil) > Conversion.safe:
                raise TypeError(f"the kernel {self.__name__} takes {declared}, not {actual}")
        return self.load()


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL."""
    return cast(F, Kernel(function))


def helper(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, codegen.Helper(function))


def inline(function: F) -> F:
    """Compile a helper that is small and hot, to be inlined."""
    return cast(F, codegen.Helper(function, forceinline=True))


def summing(function: F) -> F:
    """Compile a helper whose float sums may be reordered, so that they run in SIMD lanes."""
    return cast(F, codegen.Helper(function, fastmath={"reassoc", "contract", "nsz"}))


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
