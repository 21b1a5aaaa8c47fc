"""Copy items from their addresses with numpy alone, so that storing vectors needs no kernel."""

import ctypes
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEW = 12  # are copied sooner one by one
_LARGEST_VIEW = sys.maxsize  # in bytes, as numpy counts them


def copy_items(addresses: NDArray[Any], item: np.dtype[Any]) -> NDArray[Any]:
    """Return the items at `addresses`, in an array of their own."""
    size = item.itemsize
    if len(addresses) <= _FEW:
        parts = [ctypes.string_at(address, size) for address in addresses.tolist()]
        return np.ndarray(len(parts), item, bytearray().join(parts))
    first = addresses.min().item()
    offsets = addresses - first
    span = offsets.max().item() + 1
    if span * size > _LARGEST_VIEW:
        items, is_low = np.empty(len(addresses), item), offsets < span // 2
        for half in is_low, ~is_low:
            items[half] = copy_items(addresses[half], item)
        return items
    # A view of memory in which an item begins at every byte. Indexing reads only those it picks.
    layout = {"data": (first, True), "shape": (span,), "strides": (1,), "typestr": f"|V{size}"}
    memory = np.asarray(SimpleNamespace(__array_interface__={**layout, "version": 3}))
    return np.ndarray(len(addresses), item, memory[offsets])
