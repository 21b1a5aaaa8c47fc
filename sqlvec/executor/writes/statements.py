"""The operators that write. Each runs to its end before it yields a row.

INSERT INTO items SELECT * FROM arrivals RETURNING id
UPDATE items SET price = price * 2 WHERE sold_out
DELETE FROM items USING recalls WHERE items.id = recalls.item

The exceptions are a table that a VOLATILE function of the same statement reads, and a RETURNING
that asks for a sequence's last value. Then rows are pulled, written and yielded one at a time, so
that each call sees those before it.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sqlvec import errors
from sqlvec.executor import spill
from sqlvec.executor.batch import Batch, Paired, gather, narrow, single_rows
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows
from sqlvec.executor.triggers import before_rows, begin_statement, needs_single_rows, writes_of
from sqlvec.executor.writes.changes import (
    already_written,
    before_delete,
    before_update,
    check_undisturbed,
    delete_rows,
    insert_rows,
    update_rows,
)
from sqlvec.executor.writes.conflicts import Upsert
from sqlvec.executor.writes.rows import FAILED_ROW, RowRules, Values, compile_values
from sqlvec.limits.watch import account
from sqlvec.planner.analysis import column_ids
from sqlvec.schema import SLOT, TableDef
from sqlvec.sql.plan import Delete, Insert, Update, Write
from sqlvec.types.base import Array
from sqlvec.types.column import concatenate
from sqlvec.types.sizes import column_bytes

# Indexes are kept up best in bulk, so an INSERT saves up this many rows, and for memory no more.
PIECE_ROWS = 500_000


def _writer(
    plan: Write, write: Callable[[Iterable[Batch], Run], list[Batch]], compiler: Compiler
) -> Operator:
    """Return an operator that gives `write` the rows of the source, all at once if it may."""
    is_stepped, triggered = id(plan) in compiler.stepped, [*writes_of(plan)]
    is_watched = is_stepped or plan.table.oid in compiler.watched
    if not (is_watched or triggered):
        source = compiler.compile(plan.source)
        return lambda run: write(source(run), run)
    if is_watched and not is_stepped:  # the rows are counted here, to say which one failed
        compiler.stepped.pop(id(plan.source), None)
    if any(t.for_each_row and t.timing == "before" for t in plan.table.triggers_on("insert")):
        compiler.step_with_sequences(plan.source)  # the trigger may call `currval`
    source = compiler.compile(plan.source)

    def write_each(run: Run) -> Iterator[Batch]:
        for batch in source(run):
            for position, row in enumerate(single_rows([batch])):
                run.host.check_for_interrupt()
                try:
                    written = write([row], run)
                finally:
                    if FAILED_ROW in run.scratch:
                        run.scratch[FAILED_ROW] = position
                yield from written

    def write_with_triggers(run: Run) -> Iterable[Batch]:
        begin_statement(run, triggered)
        if is_watched:
            return write_each(run)
        if needs_single_rows(plan, run.host.names()):
            return [*write_each(run)]
        return write(source(run), run)

    return write_with_triggers if triggered else write_each


@build.register
def _insert(plan: Insert, compiler: Compiler) -> Operator:
    table, rules = plan.table, RowRules(plan.table, plan.rules, None, compiler)
    evaluate = compile_values(plan.values, column_ids(plan.source), compiler)
    upsert = plan.on_conflict and Upsert(plan, plan.on_conflict, rules, compiler)

    def pieces(batches: Iterable[Batch], run: Run) -> Iterator[tuple[list[Batch], Values, bool]]:
        """Yield some rows, their values, and whether they are as many as may be held."""
        parts: list[Batch] = []
        values: list[Values] = []
        size = held = 0
        for batch in batches:
            new = evaluate(batch, run) if batch.size else {}
            if table.triggers and (
                kept := before_rows(run.host, table, "insert", batch.size, None, new)
            ):
                batch, new = narrow(batch, kept.rows), kept.values
            if batch.size:
                values.append(new)
                parts.append(rules.complete(batch, values[-1], run))
                size += batch.size
                held += sum(map(column_bytes, values[-1].values())) if size > 1 else 0
            if size >= PIECE_ROWS or (held and held > account().limit // 8):
                yield parts, _end_to_end(values), True
                parts, values, size, held = [], [], 0, 0
                run.host.check_for_interrupt()
        if parts:
            yield parts, _end_to_end(values), False

    def insert(batches: Iterable[Batch], run: Run) -> list[Batch]:
        written: list[Batch] = []
        for parts, values, is_large in pieces(batches, run):
            rows = gather(parts, ())
            if upsert:
                written += upsert.write(rows, values, run)
                continue
            slots = insert_rows(run, table, values, rows.size)
            if is_large:  # let go of them; RETURNING can read them back
                rows = StoredRows(run.host.workspace.table(table), rules.layout, slots)
            written.append(rows)
        return written

    return _writer(plan, insert, compiler)


def _end_to_end(parts: list[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    return {id: concatenate([part[id] for part in parts]) for id in parts[0]}


@build.register
def _update(plan: Update, compiler: Compiler) -> Operator:
    targets = _compile_targets(plan, compiler)
    evaluate = compile_values(plan.assignments, column_ids(plan.source), compiler)
    rules = RowRules(plan.table, plan.rules, (id for id, _ in plan.assignments), compiler)

    def update(batches: Iterable[Batch], run: Run) -> list[Batch]:
        batch, slots = targets(batches, run)
        if not batch.size:
            return []
        values = evaluate(batch, run)
        check_undisturbed(run, plan.table, slots, "updated", run.view)
        kept, applied, values = before_update(run, rules, slots, values)
        if kept is not None:
            batch, slots = narrow(batch, kept), slots[kept]
        if not batch.size:
            return []
        return [Paired(update_rows(run, applied, slots, values), rules.layout, batch)]

    return _writer(plan, update, compiler)


@build.register
def _delete(plan: Delete, compiler: Compiler) -> Operator:
    targets = _compile_targets(plan, compiler)

    def delete(batches: Iterable[Batch], run: Run) -> list[Batch]:
        batch, slots = targets(batches, run)
        check_undisturbed(run, plan.table, slots, "deleted", run.view)
        if (kept := before_delete(run, plan.table, slots)) is not None:
            batch, slots = narrow(batch, kept), slots[kept]
        if batch.size:
            delete_rows(run, plan.table, slots)
        return [batch]

    return _writer(plan, delete, compiler)


def _compile_targets(
    plan: Update | Delete, compiler: Compiler
) -> Callable[[Iterable[Batch], Run], tuple[Batch, Array]]:
    """Compile the choice of the source's first row for each row of the table, with its slot."""
    columns, ids = plan.source.columns, compiler.liveness.of(plan.source)
    slot = plan.target.outputs[plan.target.column_ids.index(SLOT)].id

    def targets(batches: Iterable[Batch], run: Run) -> tuple[Batch, Array]:
        batch = gather([spill.hold_all(batches, ids)], columns)
        slots = batch.column(slot).values
        rows = _first_for_each(plan.table, slots, run)
        if plan.only_once and rows is not None and len(rows) < batch.size:
            raise errors.CardinalityViolation(
                "MERGE command cannot affect row a second time",
                hint="Ensure that not more than one source row matches any one target row.",
            )
        return (batch, slots) if rows is None else (narrow(batch, rows), slots[rows])

    return targets


def _first_for_each(table: TableDef, slots: Array, run: Run) -> Array | None:
    """Return where each slot first occurs, less those that a CTE has written; None for all."""
    written = already_written(run, table, slots)
    if written is None and (len(slots) < 2 or (slots[1:] > slots[:-1]).all()):
        return None
    rows = np.sort(np.unique(slots, return_index=True)[1])
    return rows if written is None else rows[~written[rows]]
