"""The share of a table's rows that pass a search's sieve, measured on a sample of them."""

from collections.abc import Callable

from sqlvec import errors
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.planner.access import IndexScan
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Plan, Scan
from sqlvec.sql.tree import free_columns, walk
from sqlvec.tables.table import Table
from sqlvec.types.base import Array

_MOST_REMEMBERED = 4096


def compile_sampling(
    plan: Plan, passing: Callable[[Table, Array, Run], Array], most: int | None = None
) -> Callable[[Table, Run], float]:
    """A share is kept until a value or a table that `plan` reads has changed.

    `passing` has an item for each of the slots that passes. It is given about `most`, or fewer.
    """
    nodes, outer = list(walk(plan)), free_columns(plan)
    inputs = [
        (node.type, compile_value(node, Compiler()))
        for node in dict.fromkeys(n for n in nodes if isinstance(n, e.Param | e.ColumnRef))
        if isinstance(node, e.Param) or node.id in outer
    ]
    scanned = {node.table.oid: node.table for node in nodes if isinstance(node, Scan | IndexScan)}

    def share_of(table: Table, run: Run) -> float:
        memo = table.sealed.memo
        key = (share_of, *[exact_key(type, value(run)) for type, value in inputs])
        for other in map(run.table, scanned.values()):
            key += (other.sealed_root, other.count.bit_length())
        share: float | None = memo.get(key)
        if share is None:
            slots = table.live_sample()
            slots = slots[:: max(len(slots) // most, 1)] if most else slots
            try:
                share = len(passing(table, slots, run)) / max(len(slots), 1)
            except errors.DataError:  # only the scan can tell if that row reaches the expression
                share = 0
            if len(memo) > _MOST_REMEMBERED:
                memo.clear()
            memo[key] = share
        return share

    return share_of
