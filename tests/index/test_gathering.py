import numpy as np
import pytest

from sqlvec.index import gathering


@pytest.mark.parametrize("count", [0, 1, 12, 13, 300])
@pytest.mark.parametrize("item", [(np.float32, (384,)), (np.float16, (1,)), np.int64])
@pytest.mark.parametrize("most_bytes", [2**63 - 1, 1 << 24])
def test_items_are_copied_from_anywhere(count, item, most_bytes, monkeypatch):
    monkeypatch.setattr(gathering, "_LARGEST_VIEW", most_bytes)
    rng, item = np.random.default_rng(0), np.dtype(item)
    small, large = (rng.integers(0, 256, size, np.uint8) for size in (4000, 1 << 22))
    places = [((small, large)[i % 2], rng.integers(2000)) for i in range(count)]
    addresses = np.array([block.ctypes.data + at for block, at in places], np.int64)
    items = gathering.copy_items(addresses, item)
    assert (items.shape, items.dtype) == ((count, *item.shape), item.base)
    assert items.tobytes() == b"".join(block[at : at + item.itemsize] for block, at in places)
    assert items.flags.writeable
