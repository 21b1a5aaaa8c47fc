"""Sleeping until another process changes a word of shared memory. Only Linux can; others poll."""

import ctypes
import os
import struct
import sys
import time

_WAIT, _WAKE = 0, 1
_SHORTEST_POLL, _LONGEST_POLL = 0.0001, 0.01  # seconds
_NUMBER = None
if sys.platform == "linux" and sys.maxsize > 1 << 32:
    _NUMBER = {"x86_64": 202, "aarch64": 98}.get(os.uname().machine)
    _syscall = ctypes.CDLL(None).syscall
    _syscall.argtypes = [ctypes.c_long] * 4 + [ctypes.c_char_p]


def sleep(address: int, seen: int, seconds: float, waited: float) -> None:
    """Sleep while the word at `address` is `seen`, for at most `seconds`. A signal ends it too."""
    if _NUMBER:
        _syscall(
            _NUMBER, address, _WAIT, seen, struct.pack("qq", *divmod(int(seconds * 1e9), 10**9))
        )
    else:
        time.sleep(min(_SHORTEST_POLL + waited / 20, _LONGEST_POLL, seconds))


def wake(address: int, most: int = (1 << 31) - 1) -> bool:
    """Wake those who sleep on the word at `address`, the earliest first. Return whether any did."""
    return bool(_NUMBER and _syscall(_NUMBER, address, _WAKE, most, None) > 0)
