"""Rows found through B-tree and inverted indexes.

SELECT * FROM orders WHERE customer = $1 AND placed >= $2
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import singledispatch
from itertools import pairwise, product, starmap
from math import inf
from typing import Protocol

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, NO_ROWS, Batch, narrow
from sqlvec.executor.expressions import Scope, compile_condition, compile_value
from sqlvec.executor.matching import Candidates, Matches, growing_pieces
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows, all_rows, layout_of, rows_at, scan_layout
from sqlvec.planner.access import (
    Either,
    EntryMatch,
    IndexScan,
    KeyRange,
    Path,
    Provided,
    Test,
    index_names,
)
from sqlvec.storage.entries import END
from sqlvec.tables.key_index import KeyLookup
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.keys import NULL, PRESENT, column_keys, key_function, value_key
from sqlvec.types.operator_classes import OPERATOR_CLASSES

Range = tuple[bytes, bytes]  # from the first, up to but not including the second
_FIXED_KEYS = {"null": [NULL], "not null": [PRESENT]}
_FIXED_KEYS |= {"true": [value_key(BOOL, True)], "false": [value_key(BOOL, False)]}
# What follows the key of a bound, by its operator, at each end of the range.
_LOW_ENDS, _HIGH_ENDS = {">": END, ">=": b"", "~~": b""}, {"<": b"", "<=": END, "~~": END}
_SCAN_BEATS = 8  # a partial index that has more than one row in so many


class Probe(Protocol):
    """A path with the values of one run."""

    is_exact: bool

    @property
    def count(self) -> Callable[[], float]:
        """A function that counts the rows, cheaply and nearly right."""

    @property
    def slots(self) -> Callable[[], Array | None]:
        """A function that gives the ascending slots, or None if the index cannot narrow them."""


@dataclass(slots=True)
class _Deferred:
    count: Callable[[], float]
    slots: Callable[[], Array | None]
    is_exact: bool


_UNINDEXED = _Deferred(lambda: inf, lambda: None, False)
Prober = Callable[[Table, Run], Probe]


def compile_probe(plan: IndexScan, compiler: Compiler) -> Prober:
    probers = [_prober(path, compiler) for path in plan.paths]
    if not plan.rechecks:
        return probers[0]

    metrics = compiler.metrics_of(plan)

    def narrowest(table: Table, run: Run) -> Probe:
        probes = [prober(table, run) for prober in probers]
        counts = [inf if probe is _UNINDEXED else probe.count() for probe in probes]
        probe = probes[best := counts.index(min(counts))]
        if metrics:
            metrics.details["Used"] = (
                "no index" if probe is _UNINDEXED else index_names(plan.paths[best])
            )
        count = min(counts[best], table.count)
        return _Deferred(lambda: count, probe.slots, probe.is_exact and plan.complete[best])

    return narrowest


@singledispatch
def _prober(path: Path, compiler: Compiler) -> Prober:
    raise NotImplementedError(type(path).__name__)


@_prober.register
def _key_range(path: KeyRange, compiler: Compiler) -> Prober:
    ranges_of, index = compile_ranges(path, compiler), path.index
    is_exact = all(test.operator != "~~" for test in path.bounds)

    is_one_key = len(path.equal) == len(index.keys) and not any(test.many for test in path.equal)

    def probe(table: Table, run: Run) -> Probe:
        return _Ranges(table.key_lookup(index), ranges_of(run), is_exact, is_one_key)

    def whole_if_small(table: Table, run: Run) -> Probe:
        whole = probe(table, run)
        return whole if whole.count() * _SCAN_BEATS <= table.count else _UNINDEXED

    return probe if path.equal or path.bounds else whole_if_small


@_prober.register
def _provided(path: Provided, compiler: Compiler) -> Prober:
    holds, prober = compile_value(path.proviso, compiler), _prober(path.path, compiler)
    return lambda table, run: prober(table, run) if holds(run) else _UNINDEXED


@dataclass(slots=True)
class _Ranges:
    lookup: KeyLookup
    ranges: list[Range]
    is_exact: bool
    is_one_key: bool  # whose sealed slots ascend already

    def count(self) -> float:
        return sum(starmap(self.lookup.count, self.ranges))

    def slots(self) -> Array:
        found = [*starmap(self.lookup.between, self.ranges)]
        slots = found[0] if len(found) == 1 else np.concatenate([NO_SLOTS, *found])
        is_sorted = len(slots) < 2 or (self.is_one_key and not self.lookup.newer)
        return slots if is_sorted else np.sort(slots, kind="stable")


def _compile_keys(test: Test, compiler: Compiler) -> Callable[[Run], list[bytes]]:
    """Compile the distinct keys that the test's value stands for; a NULL stands for none."""
    if test.value is None:
        return lambda run: _FIXED_KEYS[test.operator]
    value_of, type = compile_value(test.value, compiler), test.value.type
    if test.operator == "~~":
        return lambda run: [] if (v := value_of(run)) is None else [_literal_start(v)]
    if not test.many:
        key = key_function(type)
        return lambda run: [] if (v := value_of(run)) is None else [key(v)]
    assert isinstance(type, ArrayType)

    def keys(run: Run) -> list[bytes]:
        elements = Column.of(type.element, flatten(value_of(run) or []))
        return sorted(set(column_keys(type.element, elements)) - {NULL})

    return keys


def _literal_start(pattern: str) -> bytes:
    """Return what the key of every text that is LIKE `pattern` begins with."""
    return PRESENT + re.split(r"[%_\\]", pattern, maxsplit=1)[0].encode()


def compile_ranges(
    path: KeyRange, compiler: Compiler, has_nulls: bool = True
) -> Callable[[Run], list[Range]]:
    """Compile a path to ascending ranges of keys. Its bounded key may be known not to be NULL."""
    equal = [_compile_keys(test, compiler) for test in path.equal]
    lows, highs = (
        [(_compile_keys(t, compiler), ends[t.operator]) for t in path.bounds if t.operator in ends]
        for ends in (_LOW_ENDS, _HIGH_ENDS)
    )
    last = NULL if path.bounds and has_nulls else END

    def ranges(run: Run) -> list[Range]:
        low, high = b"", last
        for keys, end in lows:
            if not (found := keys(run)):
                return []
            low = max(low, found[0] + end)
        for keys, end in highs:
            if not (found := keys(run)):
                return []
            high = min(high, found[0] + end)
        if low >= high:
            return []
        prefix = b""
        for position, keys in enumerate(equal):
            if len(found := keys(run)) != 1:  # a path has one list at most
                rests = [*map(b"".join, product(found, *(k(run) for k in equal[position + 1 :])))]
                return [(prefix + rest + low, prefix + rest + high) for rest in rests]
            prefix += found[0]
        return [(prefix + low, prefix + high)]

    return ranges


@_prober.register
def _entry_match(path: EntryMatch, compiler: Compiler) -> Prober:
    value, position = path.test.value, path.position
    assert value is not None
    operator_class = OPERATOR_CLASSES[path.index.keys[position].operator_class or ""]
    look_up, value_of = operator_class.lookups[path.test.operator], compile_value(value, compiler)

    def probe(table: Table, run: Run) -> Probe:
        if (sought := value_of(run)) is None:
            return _Deferred(lambda: 0, lambda: NO_SLOTS, True)
        lookup, wanted = table.key_lookup(path.index), look_up(value.type, sought)
        return _Deferred(
            lambda: min(lookup.estimate(position, wanted.match), table.count),
            lambda: lookup.matching(position, wanted.match, table.tail.end),
            wanted.exact,
        )

    return probe


@_prober.register
def _either(path: Either, compiler: Compiler) -> Prober:
    probers = [_prober(part, compiler) for part in path.paths]

    def probe(table: Table, run: Run) -> Probe:
        probes = [prober(table, run) for prober in probers]
        if any(probe is _UNINDEXED for probe in probes):
            return _UNINDEXED

        def slots() -> Array | None:
            found = [slots for probe in probes if (slots := probe.slots()) is not None]
            return np.unique(np.concatenate(found)) if len(found) == len(probes) else None

        return _Deferred(lambda: sum(probe.count() for probe in probes), slots, False)

    return probe


def _compile_unique_key(plan: IndexScan, compiler: Compiler) -> Operator | None:
    """Compile the scan for one row by its key, which is the commonest statement of all."""
    path, definition, layout = plan.paths[0], plan.table, layout_of(plan.outputs, plan.column_ids)
    if not isinstance(path, KeyRange) or not path.index.unique or plan.rechecks:
        return None
    sought = [test.value for test in path.equal if test.value and not test.many]
    if len(sought) < len(path.index.keys):
        return None
    index, parts = path.index, [(x.type, compile_value(x, compiler)) for x in sought]

    def find(run: Run) -> Iterable[Batch]:
        table, key = run.view.local_table(definition), b""
        for type, value_of in parts:
            if not table.count or (value := value_of(run)) is None:
                return ()
            key += value_key(type, value)
        slot = table.key_lookup(index).slot_of(key)
        return () if slot is None else (StoredRows(table, layout, np.array([slot])),)

    return find


@build.register
def _index_scan(plan: IndexScan, compiler: Compiler) -> Operator:
    definition, layout = plan.table, scan_layout(plan, compiler)
    if find := _compile_unique_key(plan, compiler):
        return find
    probe_of = compile_probe(plan, compiler)
    condition = compile_condition(plan.condition, frozenset(layout), compiler)

    def scan(run: Run) -> Iterable[Batch]:
        table = run.view.local_table(definition)
        if not table.count:  # no row reaches the keys' expressions, so they must not fail
            return ()
        probe = probe_of(table, run)
        slots = probe.slots()
        batches = all_rows(table, layout, run) if slots is None else rows_at(table, layout, slots)
        if probe.is_exact and slots is not None:
            return batches
        return (narrow(batch, condition(batch, run)) for batch in batches)

    return scan


def compile_lookups(plan: IndexScan, left_ids: frozenset[int], compiler: Compiler) -> Candidates:
    """Compile `plan` as the right side of a lateral join.

    It looks up many `equal_keys` at a time.
    """
    layout, path, metrics = (
        scan_layout(plan, compiler),
        plan.paths[0],
        compiler.metrics_of(plan),
    )
    assert isinstance(path, KeyRange)
    types, values = (
        [x.type for x in plan.equal_keys],
        Scope(left_ids, compiler).columns(plan.equal_keys),
    )

    def candidates(batch: Batch, run: Run) -> Iterator[Matches]:
        table = run.table(plan.table)
        if not table.count:  # no row reaches the keys' expressions, so they must not fail
            yield Matches(NO_ROWS, StoredRows(table, layout, NO_SLOTS), NO_ROWS, batch.size)
            return
        for piece in growing_pieces(batch.size, 256, 1024):
            run.host.check_for_interrupt()
            keys = list(zip(*map(column_keys, types, values(batch.take(piece), run)), strict=True))
            sought = [parts for parts in set(keys) if NULL not in parts]
            known = dict(zip(sought, table.with_keys(path.index, sought), strict=True))
            found = [known.get(parts, NO_SLOTS) for parts in keys]
            sizes = np.fromiter(map(len, found), np.intp, len(found))
            if metrics:
                metrics.loops += len(found)
                metrics.rows += int(sizes.sum())
            cuts = np.diff(sizes.cumsum() // BATCH_ROWS).nonzero()[0] + 1
            for first, stop in pairwise([0, *cuts.tolist(), len(found)]):
                rows = StoredRows(table, layout, np.concatenate(found[first:stop]))
                owners = np.repeat(piece[first:stop], sizes[first:stop])
                yield Matches(owners, rows, NO_ROWS, piece.item(stop - 1) + 1)

    return candidates
