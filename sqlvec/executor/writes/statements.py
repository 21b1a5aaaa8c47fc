"""The operators that write. Each runs to its end before it yields a row.

INSERT INTO items SELECT * FROM arrivals RETURNING id
UPDATE items SET price = price * 2 WHERE sold_out
DELETE FROM items USING recalls WHERE items.id = recalls.item
"""

from collections.abc import Callable, Iterator

import numpy as np

from sqlvec.executor.batch import Batch, Paired, gather, narrow
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows
from sqlvec.executor.writes.changes import already_written, delete_rows, insert_rows, update_rows
from sqlvec.executor.writes.conflicts import Upsert
from sqlvec.executor.writes.rows import RowRules, Values, compile_values
from sqlvec.planner.analysis import column_ids
from sqlvec.schema import SLOT, TableDef
from sqlvec.sql.plan import Delete, Insert, Update
from sqlvec.types.base import Array
from sqlvec.types.column import concatenate

# Indexes are kept up best in bulk, so an INSERT saves up this many rows, and for memory no more.
PIECE_ROWS = 500_000


@build.register
def _insert(plan: Insert, compiler: Compiler) -> Operator:
    source = compiler.compile(plan.source)
    table, rules = plan.table, RowRules(plan.table, plan.rules, None, compiler)
    evaluate = compile_values(plan.values, column_ids(plan.source), compiler)
    upsert = plan.on_conflict and Upsert(plan, plan.on_conflict, rules, compiler)

    def pieces(run: Run) -> Iterator[tuple[list[Batch], Values]]:
        parts: list[Batch] = []
        values: list[Values] = []
        size = 0
        for batch in source(run):
            if batch.size:
                values.append(evaluate(batch, run))
                parts.append(rules.complete(batch, values[-1], run))
                size += batch.size
            if size >= PIECE_ROWS:
                yield parts, _end_to_end(values)
                parts, values, size = [], [], 0
                run.host.check_for_interrupt()
        if parts:
            yield parts, _end_to_end(values)

    def insert(run: Run) -> list[Batch]:
        written: list[Batch] = []
        for parts, values in pieces(run):
            rows = gather(parts, ())
            if upsert:
                written += upsert.write(rows, values, run)
                continue
            slots = insert_rows(run, table, values, rows.size)
            if rows.size >= PIECE_ROWS:  # let go of them; RETURNING can read them back
                rows = StoredRows(run.host.workspace.table(table), rules.layout, slots)
            written.append(rows)
        return written

    return insert


def _end_to_end(parts: list[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    return {id: concatenate([part[id] for part in parts]) for id in parts[0]}


@build.register
def _update(plan: Update, compiler: Compiler) -> Operator:
    targets = _compile_targets(plan, compiler)
    evaluate = compile_values(plan.assignments, column_ids(plan.source), compiler)
    rules = RowRules(plan.table, plan.rules, (id for id, _ in plan.assignments), compiler)

    def update(run: Run) -> list[Batch]:
        batch, slots = targets(run)
        if not batch.size:
            return []
        rows = update_rows(run, rules, slots, evaluate(batch, run))
        return [Paired(rows, rules.layout, batch)]

    return update


@build.register
def _delete(plan: Delete, compiler: Compiler) -> Operator:
    targets = _compile_targets(plan, compiler)

    def delete(run: Run) -> list[Batch]:
        batch, slots = targets(run)
        if batch.size:
            delete_rows(run, plan.table, slots)
        return [batch]

    return delete


def _compile_targets(
    plan: Update | Delete, compiler: Compiler
) -> Callable[[Run], tuple[Batch, Array]]:
    """The rows of the source that are the first to name their row of the table, and its slots."""
    source, columns = compiler.compile(plan.source), plan.source.columns
    slot = plan.target.outputs[plan.target.column_ids.index(SLOT)].id

    def targets(run: Run) -> tuple[Batch, Array]:
        batch = gather(source(run), columns)
        slots = batch.column(slot).values
        rows = _first_for_each(plan.table, slots, run)
        return (batch, slots) if rows is None else (narrow(batch, rows), slots[rows])

    return targets


def _first_for_each(table: TableDef, slots: Array, run: Run) -> Array | None:
    """Ascending positions in `slots`, or None for all. A row that a CTE has written is left out."""
    written = already_written(run, table, slots)
    if written is None and (len(slots) < 2 or (slots[1:] > slots[:-1]).all()):
        return None
    rows = np.sort(np.unique(slots, return_index=True)[1])
    return rows if written is None else rows[~written[rows]]
