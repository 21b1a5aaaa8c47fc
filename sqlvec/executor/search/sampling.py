"""The share of a table's rows that pass a search's filter, measured on a sample of them."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from hashlib import sha256

from sqlvec import errors
from sqlvec.executor.batch import Batch, Derivation
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.executor.stored import Layout, StoredRows
from sqlvec.planner.access import IndexScan
from sqlvec.schema import TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Plan, Scan
from sqlvec.sql.tree import free_columns, walk
from sqlvec.tables.reader import TableReader
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.column import Column

_MOST_DERIVED = 64
_LONGEST_KEY = 256


class SampleRows(StoredRows):
    """A table's sample. What is derived from it, such as `meta ->> 'key'`, is kept."""

    __slots__ = ("rows", "sample")

    def __init__(
        self, table: TableReader, layout: Layout, sample: Array, rows: Array | None = None
    ) -> None:
        super().__init__(table, layout, sample if rows is None else sample[rows])
        self.sample, self.rows = sample, rows

    def take(self, rows: Array) -> Batch:
        rows = rows if self.rows is None else self.rows[rows]
        return SampleRows(self.table, self.layout, self.sample, rows)

    def derived(self, id: int, key: Hashable, compute: Derivation) -> Column:
        memo, key = self.table.memo, ("sample", self.layout[id], key)
        if key not in memo and len(memo) < _MOST_DERIVED:
            with suppress(*errors.ROW_ERRORS):  # in a row that is not asked
                memo[key] = compute(self.table.read(self.layout[id], self.sample))
        whole: Column | None = memo.get(key)
        if whole is None:
            return compute(self.column(id))
        return whole if self.rows is None else whole.take(self.rows)


def compile_inputs(plan: Plan, table: TableDef) -> Callable[[Run], Hashable]:
    """A key that changes with the values that `plan` reads, and with its tables but `table`."""
    nodes, outer = list(walk(plan)), free_columns(plan)
    inputs = [
        (node.type, compile_value(node, Compiler()))
        for node in dict.fromkeys(n for n in nodes if isinstance(n, e.Param | e.ColumnRef))
        if isinstance(node, e.Param) or node.id in outer
    ]
    others = {node.table.oid: node.table for node in nodes if isinstance(node, Scan | IndexScan)}
    others.pop(table.oid, None)

    def key_of(run: Run) -> Hashable:
        key = [_brief(exact_key(type, value(run))) for type, value in inputs]
        for other in map(run.view.local_table, others.values()):
            key += other.sealed_root, other.count.bit_length()
        return tuple(key)

    return key_of


def _brief(key: Hashable) -> Hashable:
    """Return a long key's digest, so that what is kept by it does not keep a list of ids alive."""
    if isinstance(key, str | bytes) and len(key) > _LONGEST_KEY:
        return (sha256(key.encode() if isinstance(key, str) else key).digest(),)
    return key


def compile_sampling(
    inputs: Callable[[Run], Hashable],
    passing: Callable[[Table, Array, Run], Array],
    most: int | None = None,
) -> Callable[[Table, Run], float]:
    """`passing` has an item for each slot that passes, of about `most` or fewer."""

    def share_of(table: Table, run: Run) -> float:
        memo, key = table.sealed.memo, (share_of, table.count.bit_length(), inputs(run))
        share: float | None = memo.get(key)
        if share is None:
            slots = table.live_sample()
            slots = slots[:: max(len(slots) // most, 1)] if most else slots
            try:
                share = len(passing(table, slots, run)) / max(len(slots), 1)
            except errors.DataError:  # only the scan can tell if that row reaches the expression
                share = 0
            table.sealed.remember(key, share)
        return share

    return share_of
