"""Room on Python's stack for deep statements, and never more than the thread's C stack holds.

Python 3.11 guards the C stack only by counting frames, against one limit for the whole process.
To raise that would let a thread with a small stack crash, so here each thread's own count is
moved instead. Later versions guard the C stack apart from the limit, which is then simply raised.
"""

import ctypes
import sys
import threading
from collections import deque
from itertools import repeat, starmap

_EXTRA_FRAMES = 10_000  # enough for any pass over a statement that is within the limits
_BYTES_PER_FRAME = 640  # of the C stack, on average, in the hungriest of those passes
_RESERVED_BYTES = 48 << 10  # for what the innermost frame calls
_USUAL_LIMIT = 1000


class _Room(threading.local):
    def __init__(self) -> None:
        self.spare = 0  # frames that the stack holds beyond the usual limit; negative if it is tiny
        self.is_extended = False
        self.suits: bool | None = None  # the `is_wanted` for which `fit` has nothing to do
        if sys.version_info < (3, 12):
            frames = (_stack_bytes() - _RESERVED_BYTES) // _BYTES_PER_FRAME
            self.spare = min(max(frames, 0) - _USUAL_LIMIT, _EXTRA_FRAMES)


def _stack_bytes() -> int:
    low, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "win32":
        ctypes.windll.kernel32.GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(size))
        return size.value - low.value
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        return int(libc.pthread_get_stacksize_np(thread))
    attributes = (ctypes.c_uint64 * 32)()  # more than any pthread_attr_t needs
    if not hasattr(libc, "pthread_getattr_np") or libc.pthread_getattr_np(thread, attributes):
        return _RESERVED_BYTES + _USUAL_LIMIT * _BYTES_PER_FRAME
    libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    libc.pthread_attr_destroy(attributes)
    return size.value


room = _Room()
is_wanted = False  # for good: trees are cached, and may be met again on any thread


def make_room() -> None:
    """Raise this thread's recursion limit, on the way into anything deep.

    Until then, Python's limit is left as it is.
    """
    global is_wanted
    is_wanted = True
    if room.is_extended:
        return
    room.is_extended = True
    if sys.version_info >= (3, 12):
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _USUAL_LIMIT + _EXTRA_FRAMES))
    else:
        give(_USUAL_LIMIT + room.spare - sys.getrecursionlimit())


def fit() -> int:
    """Suit this thread's limit to a statement. Afterwards, `give` back the frames this took."""
    if wanted := is_wanted:
        make_room()
    taken, excess = 0, -room.spare
    room.suits = wanted if excess <= 0 else None
    while taken < excess:
        try:
            ctypes.pythonapi.Py_EnterRecursiveCall(b"")
        except RecursionError:
            give(taken)
            raise
        taken += 1
    return taken


def give(frames: int) -> None:
    deque(starmap(ctypes.pythonapi.Py_LeaveRecursiveCall, repeat((), frames)), 0)
