"""Rows in the order of a B-tree, which is read only as far as they are asked for.

    SELECT * FROM orders WHERE customer = $1 ORDER BY placed DESC LIMIT 10

Every B-tree is stored ascending with NULLs last, whatever it was declared as. Any order over its
keys is read from that: forwards, backwards, or one value of a key at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, Batch
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.index_scan import Range, compile_probe, compile_ranges
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import rows_at, scan_layout
from sqlvec.planner.access import Adaptive, IndexScan, OrderedScan, first_input
from sqlvec.planner.access.methods import key_ranges
from sqlvec.planner.analysis import column_ids
from sqlvec.schema import ColumnDef
from sqlvec.sql.plan import Join
from sqlvec.sql.tree import conjuncts, walk
from sqlvec.storage.entries import END
from sqlvec.tables.key_index import KeyLookup
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.keys import NULL, value_key

_LEAST_BUDGET = 256  # entries, which cost less to read than a Sort does to start


class _Direction(NamedTuple):
    column: ColumnDef
    descending: bool
    nulls_first: bool


class _OverBudget(Exception):
    """An ordered scan has read all that its `Adaptive` allows."""


def _compile_ordered_ranges(plan: OrderedScan, compiler: Compiler) -> Callable[[Run], list[Range]]:
    """Compile the scan's condition to ranges of keys, which ascend and do not overlap."""
    found = key_ranges(plan.index, plan.keys, conjuncts(plan.condition), column_ids(plan))
    may_be_null = [not plan.table.column(key.column).not_null for key in plan.index.keys]
    arms = [
        (
            compile_ranges(path, compiler, bool(path.bounds) and may_be_null[len(path.equal)]),
            guard and compile_value(guard, compiler),
        )
        for path, guard in found.ranges
    ]
    if len(arms) == 1 and not arms[0][1]:
        return arms[0][0]

    def ranges(run: Run) -> list[Range]:
        listed: list[Range] = []
        for arm, guard in arms:
            if not guard or guard(run):
                listed += arm(run)
        merged: list[Range] = []
        for low, high in sorted(listed):
            if merged and low <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(high, merged[-1][1])
            else:
                merged.append((low, high))
        return merged

    return ranges


def compile_ordered_slots(
    plan: OrderedScan, compiler: Compiler
) -> Callable[[Table, Run], Iterator[Array]]:
    """Compile the scan to a function that yields its slots in order, a few at first."""
    ranges_of, wanted_of = (
        _compile_ordered_ranges(plan, compiler),
        compile_value(plan.wanted, compiler),
    )
    columns = [plan.table.column(key.column) for key in plan.index.keys]
    directions = [
        _Direction(column, key.descending, key.nulls_first)
        for column, key in zip(columns[plan.fixed :], plan.order, strict=False)
    ]
    index, backwards = plan.index, directions[0].descending
    is_stored_order = _is_stored_order(directions, backwards)

    def slots(table: Table, run: Run) -> Iterator[Array]:
        if not table.count:  # no row reaches the keys' expressions, so they must not fail
            return iter(())
        ranges, lookup = ranges_of(run), table.key_lookup(index)
        size = max(wanted_of(run) or BATCH_ROWS, 1)
        if is_stored_order:
            return lookup.in_order(ranges, backwards, size)
        if (first := next(lookup.in_order(ranges, False, 1), None)) is None:
            return iter(())
        prefix = b"".join(_key(table, column, first.item(0)) for column in columns[: plan.fixed])
        return _by_groups(table, lookup, ranges, prefix, directions, size)

    return slots


def _is_stored_order(directions: Sequence[_Direction], backwards: bool) -> bool:
    return all(each.descending == each.nulls_first == backwards for each in directions)


def _key(table: Table, column: ColumnDef, slot: int) -> bytes:
    return value_key(column.type, table.value(column.id, slot))


def _within(ranges: list[Range], low: bytes, high: bytes) -> list[Range]:
    return [(max(a, low), min(b, high)) for a, b in ranges if max(a, low) < min(b, high)]


def _by_groups(
    table: Table,
    lookup: KeyLookup,
    ranges: list[Range],
    prefix: bytes,
    directions: Sequence[_Direction],
    size: int,
) -> Iterator[Array]:
    """Yield the entries that begin with `prefix`, in the `directions` of the keys after it."""
    (column, backwards, nulls_first), *later = directions
    halves = [(prefix, prefix + NULL), (prefix + NULL, prefix + END)]
    for half in reversed(halves) if nulls_first else halves:
        rest = _within(ranges, *half)
        if _is_stored_order(later, backwards):
            yield from lookup.in_order(rest, backwards, size)
            continue
        while (first := next(lookup.in_order(rest, backwards, 2), None)) is not None:
            low = prefix + _key(table, column, first.item(0))
            high = low + END
            if len(first) > 1 and prefix + _key(table, column, first.item(1)) != low:
                yield first[:1]
            else:
                yield from _by_groups(table, lookup, _within(rest, low, high), low, later, size)
            rest = _within(rest, b"", low) if backwards else _within(rest, high, END)


@build.register
def _ordered_scan(plan: OrderedScan, compiler: Compiler) -> Operator:
    layout, slots_of = (
        scan_layout(plan, compiler),
        compile_ordered_slots(plan, compiler),
    )
    wanted_of, budget_key = compile_value(plan.wanted, compiler), _budget_key(plan)

    def scan(run: Run) -> Iterator[Batch]:
        table, budget = run.view.local_table(plan.table), run.scratch.get(budget_key, inf)
        held: list[Array] = []
        # Each batch has a fixed cost above, so they grow.
        read, due = 0, min(wanted_of(run) or BATCH_ROWS, BATCH_ROWS)
        for slots in slots_of(table, run):
            held.append(slots)
            if (read := read + len(slots)) >= due:
                yield from rows_at(table, layout, np.concatenate(held) if held[1:] else slots)
                if read >= budget:
                    raise _OverBudget
                run.host.check_for_interrupt()
                held, due = [], min(4 * read + 16, read + BATCH_ROWS, budget)
        if held:
            yield from rows_at(table, layout, np.concatenate(held) if held[1:] else held[0])

    return scan


def _budget_key(scan: OrderedScan) -> object:
    return Adaptive, scan.outputs[0].id


def compile_budget(plan: Adaptive, compiler: Compiler) -> Callable[[Run], float]:
    """Compile how many entries `plan.ordered` may read in a run. With none, it is not to start."""
    scan, other = plan.scan, first_input(plan.otherwise)
    serves, wanted_of = compile_value(plan.proviso, compiler), compile_value(scan.wanted, compiler)
    is_joined = any(isinstance(node, Join) for node in walk(plan.ordered))
    probe_of = None
    if isinstance(other, IndexScan) and other.outputs == scan.outputs and not is_joined:
        probe_of = compile_probe(other, Compiler())
    ranges_of = _compile_ordered_ranges(scan, Compiler())

    def budget(run: Run) -> float:
        table, wanted = run.view.local_table(scan.table), wanted_of(run)
        if not table.count or wanted is None or not serves(run):
            return 0
        offered = table.count if probe_of is None else probe_of(table, run).count()
        allowed = max(plan.share * offered, _LEAST_BUDGET)
        if offered < table.count:  # the fewer rows pass, the further apart they lie in the index
            lookup = table.key_lookup(scan.index)
            entries = sum(lookup.count(low, high) for low, high in ranges_of(run))
            wanted = min(wanted * max(entries / max(offered, 1), 1), entries)
        return allowed if wanted <= allowed else 0

    return budget


@build.register
def _adaptive(plan: Adaptive, compiler: Compiler) -> Operator:
    ordered, otherwise = compiler.compile(plan.ordered), compiler.compile(plan.otherwise)
    budget_of, budget_key = compile_budget(plan, compiler), _budget_key(plan.scan)

    def adaptive(run: Run) -> Iterable[Batch]:
        if budget := budget_of(run):
            run.scratch[budget_key] = budget
            try:
                return list(ordered(run))
            except _OverBudget:
                pass
            finally:
                del run.scratch[budget_key]
        return otherwise(run)

    return adaptive
