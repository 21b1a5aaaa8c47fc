"""The share of a table's rows that pass a search's sieve, measured on a sample of them."""

from collections.abc import Callable, Hashable

from sqlvec import errors
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.planner.access import IndexScan
from sqlvec.schema import TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Plan, Scan
from sqlvec.sql.tree import free_columns, walk
from sqlvec.tables.table import Table
from sqlvec.types.base import Array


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
        key = [exact_key(type, value(run)) for type, value in inputs]
        for other in map(run.table, others.values()):
            key += other.sealed_root, other.count.bit_length()
        return tuple(key)

    return key_of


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
