"""The intrinsics that differ between instruction sets, against numpy. See also `.ci/arm`."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sqlvec.index import simd, targets
from sqlvec.index.jit import kernel


@kernel
def _product(codes: int, query: int, size: int):
    sums = simd.zero_sums()
    for line in range(0, size, 64):
        sums = simd.multiply_add_codes(sums, codes + line, query + 2 * line)
    return simd.add_sums(sums)


@kernel
def _add_looked_up(sums: int, indexes: int, tables: int):
    simd.add_looked_up(sums, indexes, tables)


@kernel
def _gather_bits(address: int, mask: int):
    return simd.gather_bits(address, mask)


@kernel
def _sum_signs(out: int, signs: int, tables: int, levels: int, scale: int):
    for table in range(16):
        simd.store_table(tables + 16 * table, levels + 4 * table, scale)
    sums = simd.add_signs(simd.zero_words(), signs, tables)
    simd.store_ordered(out, simd.floats_of(sums))


@kernel
def _two_least(keys: int, count: int):
    lanes = simd.least_in_lanes(keys, count)
    least = simd.least_lane(lanes)
    return least, simd.least_lane(simd.without_lane(lanes, least))


@kernel
def _below(briefs: int, limit: float):
    return simd.lanes_below(simd.load_brief(briefs), simd.splat(np.float32(limit)))


def test_products_of_codes_are_exact():
    rng, lines = np.random.default_rng(0), [(count, 2, 64) for count in (1, 3, 125)]
    for levels, query in [
        *((rng.integers(0, 16, shape), rng.integers(-127, 128, shape)) for shape in lines),
        *((np.full(lines[-1], 15), np.full(lines[-1], extreme)) for extreme in (127, -127)),
    ]:
        packed, signed = (levels[:, 0] | levels[:, 1] << 4).astype(np.uint8), query.astype(np.int8)
        found = _product(packed.ctypes.data, signed.ctypes.data, packed.size)
        assert found == (levels * query).sum()


def test_tables_are_looked_up():
    rng = np.random.default_rng(0)
    for lowest in (0, 0, 63):
        tables = rng.integers(lowest, 64, (16, 2, 16), np.uint8)
        indexes = rng.integers(0, 256, (16, simd.GROUP), np.uint8)
        sums = rng.integers(-9999, 9999, simd.GROUP, np.int32)
        halves = np.stack([indexes & 15, indexes >> 4], axis=1)
        expected = sums + np.take_along_axis(tables, halves, 2).sum((0, 1), np.int32)
        _add_looked_up(sums.ctypes.data, indexes.ctypes.data, tables.ctypes.data)
        assert sums.tolist() == expected.tolist()


def test_bits_are_gathered():
    octets = np.random.default_rng(0).integers(0, 256, 64, np.uint8)
    for mask in (1, 8, 128, 0, 255):
        expected = np.packbits(octets & mask != 0, bitorder="little").view(np.int64)[0]
        assert _gather_bits(octets.ctypes.data, mask) == expected


def test_signs_pick_from_the_tables_of_a_query():
    rng, choices = np.random.default_rng(0), 2 * (np.arange(16) >> np.arange(4)[:, None] & 1) - 1
    for _ in range(5):
        levels = rng.integers(-127, 128, (16, 4), np.int8)
        scale = 31 * 1024 // np.abs(levels).sum(axis=1).max()
        signs = rng.integers(0, 256, (4, 2, 16), np.uint8)
        tables, sums = np.empty((16, 16), np.uint8), np.empty(16, np.float32)
        _sum_signs(*(each.ctypes.data for each in (sums, signs, tables, levels)), scale)
        assert tables.tolist() == (np.floor(levels @ choices * scale / 1024 + 31.5)).tolist()
        halves = np.concatenate([signs & 15, signs >> 4], axis=1).reshape(16, 16)
        assert sums.tolist() == np.take_along_axis(tables, halves, 1).sum(axis=0).tolist()


def test_the_least_keys_of_two_lanes():
    keys = np.random.default_rng(0).permutation(np.arange(-60, 60, dtype=np.int32))
    for count in (0, 1, 15, 16, 17, 32, 100):
        padded = np.append(keys[:count], np.full(112 - count, 2**31 - 1))
        expected = np.sort(padded.reshape(-1, 16).min(axis=0))[:2].tolist()
        assert list(_two_least(keys.ctypes.data, count)) == expected


def test_lanes_are_compared():
    values = np.append(np.random.default_rng(0).integers(-9, 9, 15), np.nan).astype(np.float32)
    briefs = values.view(np.uint16)[1::2].copy()
    for limit in (-10.0, 0.0, 2.5, np.inf):
        expected = np.packbits(values < limit, bitorder="little").view(np.uint16)[0]
        assert _below(briefs.ctypes.data, limit) == expected


def instruction_set_after_tests(**environment):
    script = """
from tests.index import test_simd as tests
for name in dir(tests):
    if name.startswith("test_") and "another_process" not in name:
        getattr(tests, name)()
print(tests.targets.INSTRUCTION_SET)
"""
    command, environment = [sys.executable, "-c", script], {**os.environ, **environment}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", [name for name in targets.SIMD_SETS if name != "sse4"])
def test_each_other_set_in_another_process(name):
    """The next test has the two plainest."""
    if name not in targets.instruction_sets():
        pytest.skip("this CPU lacks it")
    assert name == targets.INSTRUCTION_SET or instruction_set_after_tests(SQLVEC_SIMD=name) == name


@pytest.mark.skipif("avx2" not in targets.SIMD_SETS, reason="these settings are x86's")
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [("NUMBA_CPU_NAME", "generic", "portable"), ("NUMBA_ENABLE_AVX", "0", "sse4")],
)
def test_numbas_settings_hold_in_another_process(name, value, expected):
    assert instruction_set_after_tests(SQLVEC_SIMD="avx2", **{name: value}) == expected
