"""Blocks, arrays and ordered keys against simple models."""

import random

import lmdb
import numpy as np
import pytest

from sqlvec import errors
from sqlvec.storage import layout, ordered, transaction, wide
from sqlvec.storage.arrays import BytesArray, FixedArray
from sqlvec.storage.entries import NO_ENTRIES, Entries
from sqlvec.storage.ordered import DuplicateKey, OrderedKeys
from sqlvec.storage.transaction import Transaction
from sqlvec.types.base import bytes_key
from tests.page_sizes import PAGE_SIZES, blank_file


@pytest.fixture(params=PAGE_SIZES)
def path(path, request):
    return blank_file(path, request.param)


@pytest.fixture
def txn(path):
    opened = Transaction(path)
    begin(opened)
    yield opened
    opened.close()


def begin(txn):
    txn.start_writing()


def recommit(txn, root):
    txn.set_root(1, root)
    txn.commit()
    begin(txn)


def stored_blocks(txn):
    with txn._store.env.begin() as raw:
        return {int.from_bytes(key[1:]) for key, _ in raw.cursor() if key != layout.HEAD_KEY}


def reachable(txn):
    found, pending = set(), list(txn.roots.values())
    while pending:
        found.add(id := pending.pop())
        pending += layout.children_of(txn._framed(id))
    return found


@pytest.mark.parametrize("item", ["?", "<i8", ("<f4", (300,))], ids=str)
def test_fixed_array_follows_numpy(txn, item):
    rng, item = np.random.default_rng(0), np.dtype(item)
    model, array = np.ones(20_000, item), FixedArray(txn, 0, item, 1)
    for step in range(12):
        start = rng.integers(15_000)
        positions = (
            np.arange(start, start + 5000) if step % 3 else np.unique(rng.integers(20_000, size=40))
        )
        items = model[positions] = rng.integers(2, size=(len(positions), *item.shape)).astype(
            item.base
        )
        array = array.updated(positions, items.__getitem__)
        if step % 2:
            recommit(txn, array.id)
            array = FixedArray(txn, array.id, item)
            assert stored_blocks(txn) == reachable(txn)
        picked = rng.integers(20_000, size=3 ** (step % 8))
        np.testing.assert_array_equal(array.take(picked), model[picked])
        np.testing.assert_array_equal(array.read(start, 20_000), model[start:])
        np.testing.assert_array_equal(array.get(int(picked[0])), model[picked[0]])


def test_scattered_changes_to_wide_items_write_little(txn):
    rng, item = np.random.default_rng(0), np.dtype(("<f4", (384,)))
    items, moves = FixedArray(txn, 0, item), FixedArray(txn, 0, wide.MOVE)
    model, end, known = np.zeros(8000, item), 0, np.arange(6000)
    for step in range(150):
        changed = np.unique(rng.integers(end + 20, size=60)) if step else np.arange(6000)
        new = model[changed] = rng.random((len(changed), 384), np.float32)
        before = set(items.ids.tolist())
        items, moves = wide.replaced(items, moves, end, changed, new.__getitem__)
        known = np.union1d(known, changed)
        end = max(end, changed[-1] + 1)
        assert not step or len(set(items.ids.tolist()) - before) < 16  # of about 100
    np.testing.assert_array_equal(items.take(wide.places_of(moves, known)), model[known])
    assert np.count_nonzero(items.ids) << items.shift < 1.15 * end


def test_blocks_in_the_file_are_aligned_to_cache_lines(txn):
    item = np.dtype(("<f4", (384,)))
    array = FixedArray(txn, 0, item).updated(np.arange(640), lambda _: 1)
    recommit(txn, array.id)
    assert not (FixedArray(txn, array.id, item).item_addresses(np.arange(640)) % 64).any()


@pytest.mark.parametrize("item", ["?", "<i2", "<i4"])
def test_a_block_that_shares_its_page_is_not_read_in_place(txn, item):
    model = np.random.default_rng(0).integers(2, size=8192).astype(item)
    array = FixedArray(txn, 0, model.dtype).updated(np.arange(8192), model.__getitem__)
    recommit(txn, array.id)
    for _ in range(10):  # each moves the page that the blocks may be in
        np.testing.assert_array_equal(FixedArray(txn, array.id, model.dtype).read(0, 8192), model)
        txn.set_root(2, txn.write(b"x" * 1500))
        recommit(txn, array.id)


def test_bytes_array_follows_a_list(txn):
    rng = random.Random(0)
    model, array = [b"fill"] * 2000, BytesArray(txn, 0, b"fill")
    for _ in range(10):
        positions = sorted(rng.sample(range(2000), rng.choice([3, 1500])))
        values = [rng.choice([None, b"", rng.randbytes(9), rng.randbytes(5000)]) for _ in positions]
        for position, value in zip(positions, values, strict=True):
            model[position] = value
        array = array.updated(np.array(positions), values.__getitem__)
        recommit(txn, array.id)
        assert array.read(0, 2000) == model
        assert array.take(positions[::-1]) == values[::-1]
        assert stored_blocks(txn) == reachable(txn)


@pytest.mark.parametrize("distinct, longest", [(5, 4), (100_000, 8), (3000, 400)])
def test_ordered_keys_follow_a_sorted_set(txn, distinct, longest):
    rng = random.Random(0)
    pool = [
        bytes_key(bytes(rng.choices([0, 1, 97, 255], k=rng.randrange(longest))))
        for _ in range(distinct)
    ]

    def entries(pairs):
        return Entries.of([key for key, _ in pairs], np.array([slot for _, slot in pairs], int))

    model, keys = set(), OrderedKeys(txn, 0)
    for size in (5000, 1, 20_000, 30, 300, 0):
        removed = rng.sample(sorted(model), len(model) // 3 if size else len(model) - 2)
        added = list({(rng.choice(pool), rng.randrange(1 << 31)) for _ in range(size)})
        model = model.difference(removed).union(added)
        keys = keys.changed(entries(removed), entries(added))
        recommit(txn, keys.id)
        listed = sorted(model)
        for low, high in [(b"", None), *(sorted(rng.choices(pool, k=2)) for _ in range(10))]:
            expected = [slot for key, slot in listed if low <= key and (high is None or key < high)]
            assert [slot for piece in keys.between(low, high) for slot in piece] == expected
            assert keys.count(low, high) == len(expected)
    assert stored_blocks(txn) == reachable(txn)


@pytest.mark.parametrize("unique", [False, True])
def test_small_changes_wait_for_their_leaves_and_are_read_meanwhile(txn, unique, monkeypatch):
    monkeypatch.setattr(ordered, "_LEAF_BYTES", 1500)
    monkeypatch.setattr(ordered, "_MOST_WAITING", 20)
    rng = random.Random(1)
    pool = [n.to_bytes(3) + b"\1" for n in range(4000 if unique else 300)]

    def entries(pairs):
        return Entries.of([key for key, _ in pairs], np.array([slot for _, slot in pairs], int))

    model = {(key, rng.randrange(50)) for key in pool[100::2] * (1 if unique else 30)}
    keys, waited, refused = OrderedKeys(txn, 0).changed(NO_ENTRIES, entries(model), unique), 0, 0
    for step in range(400):
        # The leaves' first keys and those that wait are where it can go wrong.
        special = [*keys._firsts.keys.tolist(), *sorted(keys._directory.changed_keys)]
        chosen = {*rng.sample(pool, 3), rng.choice(special)}
        present = sorted(entry for entry in model if entry[0] in chosen)
        removed = [entry for entry in present if rng.random() < 0.8]
        kept = model.difference(removed)
        added = {(key, rng.randrange(50)) for key in sorted(chosen) if rng.random() < 0.6}
        added = sorted(added.union(removed[: rng.random() < 0.1]) - kept)
        if unique and len({key for key, _ in [*kept, *added]}) < len(kept) + len(added):
            with pytest.raises(DuplicateKey):
                keys.changed(entries(removed), entries(added), unique)
            refused += 1
            continue
        model, keys = kept.union(added), keys.changed(entries(removed), entries(added), unique)
        keys = keys if step % 100 else keys.settled()
        waited += bool(keys._directory.changed_keys)
        for key in chosen:
            slots = sorted(slot for each, slot in model if each == key)
            assert [s for piece in keys.between(key, key + b"\1") for s in piece] == slots
            assert keys.count(key, key + b"\1") == len(slots)
            for find in (keys.in_one_leaf, keys.prefix_in_one_leaf):
                assert (found := find(key)) is None or found.tolist() == slots
            assert not unique or [keys.only(key)] == (slots or [None])
        if not step % 10:
            assert keys.difference_from(entries(model)) is None
    assert waited > 150 and (refused > 50 or not unique)
    recommit(txn, keys.settled().id)
    assert stored_blocks(txn) == reachable(txn)


def test_a_unique_key_is_found_at_any_place_in_its_leaf(txn):
    numbers = [n.to_bytes(4) for n in range(3000)]
    keys = OrderedKeys(txn, 0).changed(NO_ENTRIES, Entries.of(numbers, np.arange(3000) + 5), True)
    for first in keys._firsts.keys.tolist():
        for slot in (0, 9999):
            with pytest.raises(DuplicateKey):
                keys.changed(NO_ENTRIES, Entries.of([first], np.array([slot])), True)


def test_a_snapshot_keeps_its_blocks(txn, path):
    recommit(txn, txn.write(b"old" * 5000))
    reader = Transaction(path)
    reader.take_snapshot()
    for _ in range(20):
        recommit(txn, txn.write(b"new" * 5000))
    assert reader.read(reader.roots[1]) == b"old" * 5000
    reader.close()


@pytest.mark.parametrize("ending", ["commit", "rollback", "crash"])
def test_staged_blocks_leave_nothing_behind(txn, monkeypatch, ending):
    monkeypatch.setattr(transaction, "STAGE_BYTES", 50_000)
    ids = [txn.write(bytes([i]) * 20_000) for i in range(20)]
    assert len(stored_blocks(txn)) > 10
    assert [txn.read(id)[0] for id in ids] == list(range(20))
    txn.set_root(2, txn.write(b"parent", ids[::2]))
    if ending == "crash":
        txn._let_go()
    getattr(txn, "commit" if ending == "commit" else "rollback")()
    begin(txn)
    recommit(txn, txn.write(b"next"))
    assert len(reachable(txn)) == (12 if ending == "commit" else 1)
    assert stored_blocks(txn) == reachable(txn)


def test_a_counter_outlives_a_rollback(txn):
    txn.set_root(1, txn.write(b"gone"))
    txn.sequences.atomically(txn.sequences.set, 7, 41)
    txn.rollback()
    begin(txn)
    assert (txn.roots, txn.counters) == ({}, {7: 41})


def test_a_changed_byte_is_detected(txn):
    recommit(txn, id := txn.write(b"payload"))
    txn.commit()
    key = layout.block_key(id)
    txn._store.write(lambda raw: raw.put(key, bytes(raw.get(key)).replace(b"pay", b"pax")))
    txn.take_snapshot()
    with pytest.raises(errors.DataCorrupted, match="checksum"):
        txn.read(id)


def test_a_newer_format_is_refused_by_name(path):
    with lmdb.open(path, subdir=False) as env, env.begin(write=True) as raw:
        raw.put(layout.HEAD_KEY, (99).to_bytes(4, "little") + b"anything")
    with pytest.raises(errors.FeatureNotSupported, match="format version 99"):
        Transaction(path)


def test_a_leaf_made_by_joining_others_is_verified_once(txn, monkeypatch):
    ids = [txn.write(bytes(100)) for _ in range(300)]
    for key, id in enumerate(ids):
        txn.set_root(key, id)
    txn.commit()
    guard = txn._store.guard
    guard.forget()
    begin(txn)
    guard.before_reading(layout.block_key(ids[100]))
    vetted = guard._vetted
    for key in set(range(300)) - {0, 200}:
        txn.set_root(key, 0)
    txn.commit()
    guard._vetted = vetted  # as in a process that did not make that commit
    begin(txn)
    txn.read(ids[200])
    monkeypatch.setattr(guard.pages, "leaf_for", lambda *_: pytest.fail("verified again"))
    assert txn.read(ids[200]) == bytes(100)
