"""Compile the kernels before they are needed, in other processes that fill the cache.

`begin` starts one. While it `is_compiling`, callers do without kernels where they can, and where
they cannot they `finish` before they take a lock. Nothing depends on that process: a kernel that is
not in the cache at its first call is compiled then. Importing this does not import numba.
"""

import atexit
import gc
import os
import pkgutil
import platform
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from sqlvec import errors
from sqlvec.extras import import_whole
from sqlvec.index import kernel_cache
from sqlvec.index.fingerprint import description

if TYPE_CHECKING:
    from sqlvec.index.jit import Kernel

_FOREIGN = "_SQLVEC_COMPILE_FOR"  # read by `targets.py`
_SETTINGS = "SQLVEC_SIMD", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", _FOREIGN
# The modules of the few small kernels that an exact scan needs, and an index of a small table.
_FIRST = [f"{__package__}.{name}" for name in ("distances", "rotated", "sketches")]
_PATIENCE = 0.05  # seconds between two checks for an interrupt


class _Compiler:
    """A process that compiles whatever the cache lacks. It never outlives this one."""

    def __init__(self, *, is_urgent: bool, **environment: str) -> None:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as p; p.main({is_urgent})"],
            env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", **environment},
            bufsize=0,
            stdin=subprocess.PIPE,  # it ends when this closes, however that comes about
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # a Ctrl-C at the terminal is meant for a statement
        )
        self.has_ended = threading.Event()
        threading.Thread(target=self._reap, name="sqlvec compiler", daemon=True).start()

    def _reap(self) -> None:
        with self.process:
            self.process.wait()
        self.has_ended.set()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def disown(self) -> None:
        """Leave it to the process that this one was forked from."""
        assert self.process.stdin
        self.process.stdin.close()
        self.process.returncode = 0


_compilers: list[_Compiler] = []
_starting = threading.Lock()
_is_complete = False  # whether the cache, or this process, is known to have every kernel
_is_lacking = False  # whether the cache has been seen to lack some


@atexit.register
def _stop_compilers() -> None:
    for compiler in _compilers:
        compiler.stop()


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    while _compilers:
        _compilers.pop().disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _can_start_python() -> bool:
    """Return False if `sys.executable` is an application: a frozen one, or one that embeds us."""
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return is_python and not hasattr(sys, "frozen") and "__compiled__" not in globals()


def _start(*, is_urgent: bool) -> None:
    """Start a compiler, unless there are enough: one, and another once someone waits."""
    with _starting, suppress(OSError, RuntimeError):  # no more processes, or threads
        if len(_compilers) <= is_urgent and _can_start_python() and kernel_cache.writable_folder():
            _compilers.append(_Compiler(is_urgent=is_urgent))


@cache
def _list_name() -> str:
    """Return the name in the cache of the list of all kernels' files.

    Their own names take numba's import to work out. This one changes whenever any of them might.
    """
    numba = find_spec("numba")
    assert numba and numba.origin
    files = [*sorted(Path(__file__).parent.glob("*.py")), *Path(numba.origin).parent.glob("_ver*")]
    cpu = platform.machine(), np.show_config(mode="dicts")["SIMD Extensions"]
    rest = sys.version, sys.platform, cpu, [*map(os.getenv, _SETTINGS)]
    parts = [*(path.read_bytes() for path in files if path.is_file()), repr(rest).encode()]
    return f"list-{xxhash.xxh3_128_hexdigest(b''.join(parts))}"


def _is_listed() -> bool:
    listed = kernel_cache.read(_list_name()) if _can_start_python() else None
    return listed is not None and all(map(kernel_cache.read, listed.decode().split()))


@cache
def kernels() -> list["Kernel"]:
    """Return every kernel: those that small tables need, and then the others by size."""
    import_whole("numba")
    from sqlvec.index import __path__, jit

    for module in pkgutil.iter_modules(__path__, f"{__package__}."):
        import_module(module.name)

    def urgency(kernel: "Kernel") -> tuple[int, int]:
        place = [*_FIRST, kernel.__module__].index(kernel.__module__)
        return place, len([*description(kernel.py_func)])

    return sorted(
        (k for k in jit.KERNELS if k.__module__.startswith(f"{__package__}.")), key=urgency
    )


def _has_all() -> bool:
    """Return whether the cache has every kernel, and if so leave a list of them there."""
    names = [each.file_name for each in kernels()]
    if has_all := all(map(kernel_cache.read, names)):
        kernel_cache.write(_list_name(), "\n".join(names).encode())
    return has_all


def begin() -> None:
    """Start to compile in the background, unless the cache is full or that has been done."""
    global _is_complete
    if not (_is_complete or _compilers):
        _is_complete = _is_listed()
        if not _is_complete:
            _start(is_urgent=False)


def is_compiling() -> bool:
    """Return whether some kernels are missing, and another process is at work on them."""
    global _is_complete, _is_lacking
    begin()
    if _is_complete or all(each.has_ended.is_set() for each in _compilers):
        return False
    if not _is_lacking:  # the list is missing, but perhaps no kernel is
        _is_complete = _has_all()
        _is_lacking = not _is_complete
    return _is_lacking


def finish(check: Callable[[], None] = lambda: None) -> None:
    """Return once no call of a kernel will have to compile it. `check` may raise meanwhile."""
    global _is_complete
    if is_compiling():
        from sqlvec.index.jit import announce_compiling

        announce_compiling()
        _start(is_urgent=True)
        while not _compilers[-1].has_ended.wait(_PATIENCE) and _compilers[0].process.poll() != 0:
            check()
        _stop_compilers()
    if not _is_complete and not _is_listed():
        for each in kernels():
            check()
            each.load()
    _is_complete = True


def load_first(check: Callable[[], None]) -> None:
    """Make sure of the kernels that a small table needs, without waiting for the others."""
    begin()
    for each in () if _is_complete else kernels():
        if each.__module__ in _FIRST:
            check()
            each.load()


def compile_kernels(*, native: bool = False) -> Path:
    """Fill the cache of compiled kernels, and return its folder.

    They are compiled for each instruction set of this architecture, so that an image may run on
    another CPU than the one that built it, or if `native` only for this CPU's.
    """
    if (folder := kernel_cache.writable_folder()) is None:
        raise errors.IoError(
            "no folder for compiled kernels can be written", hint="Set NUMBA_CACHE_DIR to one."
        )
    own = kernels()
    from sqlvec.index.targets import INSTRUCTION_SET, SIMD_SETS

    names = [] if native or not _can_start_python() else {*SIMD_SETS} - {INSTRUCTION_SET}
    others = [_Compiler(is_urgent=True, **{_FOREIGN: name}) for name in names]
    try:
        for each in own:
            each.object_file()
        if any(other.process.wait() for other in others) or not _has_all():
            raise errors.IoError(f'could not add the compiled kernels to "{folder}"')
    finally:
        for other in others:
            other.stop()
    return folder


def main(is_urgent: bool) -> None:
    """Be a compiler. An urgent one works from the other end, to meet one that started earlier."""

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()
    folder = kernel_cache.writable_folder()
    assert folder
    if not is_urgent and sys.platform != "win32":
        import fcntl

        os.nice(10)
        # A server's workers start together, and one compiler is enough for them all.
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    if not _is_listed():
        for each in kernels()[:: -1 if is_urgent else 1]:
            each.object_file()
    os._exit(0 if _is_listed() or _has_all() else 1)
