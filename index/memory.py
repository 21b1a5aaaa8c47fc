"""Copying from addresses."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray


def copy_items(addresses: NDArray[Any], item: np.dtype[Any]) -> NDArray[Any]:
    """The items at `addresses`, in an array of their own."""
    out = np.empty(len(addresses), item)
    for i, address in enumerate(addresses.tolist()):
        ctypes.memmove(out.ctypes.data + i * item.itemsize, address, item.itemsize)
    return out
