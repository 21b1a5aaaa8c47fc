"""Filters on text and jsonb that cost what they match, though the table has no index for them.

    SELECT * FROM docs WHERE meta ->> 'lang' = $1
    SELECT * FROM docs WHERE meta @> $1

The planner makes these a `ChunkIndexScan`. A chunk that one has scanned a few times gets an index
in memory, which is cached with the chunk's content as its other derived values are.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.expressions import Condition, Scope, build_condition, shape_of
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import ChunkRows
from sqlvec.planner.access import ChunkIndexScan
from sqlvec.planner.access.chunks import JSONB_CONTAINS, TEXT_EQUALS
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Filter
from sqlvec.sql.tree import conjunction, conjuncts, free_columns
from sqlvec.storage.entries import Entries, successor
from sqlvec.tables.columns import EncodedColumn
from sqlvec.tables.postings import inverted_entries, matching, term_range
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.keys import column_keys, value_key
from sqlvec.types.operator_classes import OPERATOR_CLASSES

_SCANS_BEFORE_INDEXING = 4
_FEWEST_ROWS = 1024

# Offsets in the chunk, or None if the index cannot help, and whether they need no recheck.
_Found = tuple[Array | None, bool]


@dataclass(frozen=True)
class _Method:
    build: Callable[[Type, Column], Entries]
    find: Callable[[Entries, Type, Value], _Found]


def _between(entries: Entries, low: bytes, high: bytes | None) -> Array:
    start, stop = entries.span(low, high)
    return entries.slots[start:stop]


def _equal(entries: Entries, type: Type, value: Value) -> _Found:
    key = value_key(type, value)
    return _between(entries, key, successor(key)), True


def _containing(entries: Entries, type: Type, value: Value) -> _Found:
    wanted = OPERATOR_CLASSES["jsonb_path_ops"].lookups["@>"](type, value)
    found = matching(wanted.match, lambda term: _between(entries, *term_range(0, term)), 1 << 16)
    return found, wanted.exact


def _by_paths(type: Type, column: Column) -> Entries:
    part = np.arange(column.size), column
    return inverted_entries([(OPERATOR_CLASSES["jsonb_path_ops"], type, [part])])


_METHODS = {
    TEXT_EQUALS: _Method(lambda t, c: Entries.of(column_keys(t, c), np.arange(c.size)), _equal),
    JSONB_CONTAINS: _Method(_by_paths, _containing),
}


@dataclass(frozen=True, slots=True)
class _IndexedTerm(e.Expr):
    """A term that is tested through the index of a chunk, for the batches that have one."""

    call: e.Expr


@build.register
def _chunk_index_scan(plan: ChunkIndexScan, compiler: Compiler) -> Operator:
    first, *rest = conjuncts(plan.condition)
    condition = conjunction([_IndexedTerm(first.type, first), *rest])
    assert condition is not None
    return build(Filter(plan.source, condition), compiler)


@build_condition.register
def _indexed_term(term: _IndexedTerm, scope: Scope) -> Condition:
    expr = term.call
    assert isinstance(expr, e.Call)
    scan, (operand, sought) = scope.condition(expr), expr.arguments
    method = _METHODS[expr.function.name, operand.type.name]
    (id,), type = free_columns(operand), operand.type
    values, value_of = scope.column(operand), scope.value(sought)
    key = _Key((expr.function.name, shape_of(operand, id)))

    def look_up(batch: Batch, run: Run) -> Array:
        if not isinstance(batch, ChunkRows) or not batch.ascends or batch.size < _FEWEST_ROWS:
            return scan(batch, run)
        entries = _index(batch, id, key, lambda whole: method.build(type, values(whole, run)))
        if entries is None or (value := value_of(run)) is None:
            return scan(batch, run)
        offsets, is_exact = method.find(entries, sought.type, value)
        if offsets is None:
            return scan(batch, run)
        rows = batch.positions_of(offsets)
        return rows if is_exact else rows[scan(narrow(batch, rows), run)]

    return look_up


@dataclass(frozen=True, eq=False)
class _Key:
    """A cache key that hashes by identity, which is quick. `shape` is what statements share."""

    shape: Hashable


def _index(
    rows: ChunkRows, id: int, key: _Key, entries_of: Callable[[Batch], Entries]
) -> Entries | None:
    memo = rows.sealed.memo
    if (entries := memo.get((key, rows.start))) is not None:
        return entries  # type: ignore[no-any-return]
    column = rows.sealed.columns[rows.layout[id]]
    if not isinstance(column, EncodedColumn) or rows.is_too_wide(id):
        return None
    newest, content = column.version(rows.start)
    cache, shared = rows.sealed.txn.cache_for(newest), (content, rows.stop, key.shape)
    known: Entries | float = cache.get(shared) or 0  # until there is an index, the scans so far
    if not isinstance(known, Entries):
        if known < _SCANS_BEFORE_INDEXING:
            cache.put(shared, known + 1, 0)
            return None
        try:
            known = entries_of(ChunkRows(rows.sealed, rows.layout, rows.start, None))
        except errors.ROW_ERRORS:  # perhaps only for a deleted row
            cache.put(shared, -np.inf, 0)
            return None
        cache.put(shared, known, known.slots.nbytes + 2 * known.keys.nbytes + 100 * len(known.keys))
    rows.sealed.remember((key, rows.start), known)
    return known
