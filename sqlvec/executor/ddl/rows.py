"""Bring a table's rows into line with a new definition.

The other modules only describe what a table is to become. `save` finds what that asks of its
rows: columns to fill, indexes to build, constraints to check.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from sqlvec import errors
from sqlvec.executor.batch import Batch
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.embedding import is_embed
from sqlvec.executor.expressions import compile_expression, compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.same_model import with_models_checked
from sqlvec.executor.stored import StoredRows
from sqlvec.executor.writes import finish_statement, validate_foreign_key
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import SLOT, CheckDef, ColumnDef, ForeignKeyDef, IndexDef, TableDef
from sqlvec.sql.binder import (
    TableExpression,
    bind_insert_from,
    bind_table_expression,
)
from sqlvec.sql.expressions import ColumnRef, Expr, IsNull, Not
from sqlvec.sql.plan import Filter, Plan, Project, Scan
from sqlvec.sql.tree import volatility, walk
from sqlvec.types.base import Array, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Volatility

Row = tuple[tuple[int, ColumnRef], ...]  # the names that an expression has for columns, by id


class Snapshot(NamedTuple):
    """A table's definition, and a run that reads its rows as they were at that time."""

    table: TableDef
    run: Run


def create(edit: Edit, table: TableDef) -> None:
    edit.put(table)
    edit.workspace.create(table)


def save(
    edit: Edit,
    table: TableDef,
    fills: Mapping[int, TableExpression] | None = None,
    source: Snapshot | None = None,
) -> None:
    """Replace a table's definition. `fills` gives columns new values, by column id.

    They read `source`, if given. A new column without a fill takes its default or its generation
    expression.
    """
    edit.await_kernels(table)
    edit.locks.storage(table.oid)
    edit.locks.definitions([table])  # now, rather than start again after the work
    old = edit.names.table(table.oid)
    has_rows = edit.workspace.table(old).count > 0
    old_ids = {column.id for column in old.columns}
    added = [column for column in table.columns if column.id not in old_ids]
    work = dict(fills or {})
    old = _doubting(old, work.keys())
    for column in added:
        if column.id not in work and (value := _initial_value(edit, table, column)):
            if column.generated or volatility(value.expression) >= Volatility.VOLATILE:
                work[column.id] = value
            elif (constant := _evaluate(edit, value.expression)) is not None and has_rows:
                table = table.with_column(replace(column, missing=column.type.format(constant)))

    # Old and new columns exist side by side until the new ones are filled.
    kept = {_shape(index) for index in table.indexes}
    staged = replace(
        old,
        columns=(*old.columns, *(table.column(column.id) for column in added)),
        indexes=tuple(index for index in old.indexes if _shape(index) in kept),
        last_column_id=table.last_column_id,
    )
    edit.conform(staged)
    if has_rows:
        for id, value in work.items():
            earlier = source if fills and id in fills else None
            _fill(edit, staged, id, value, earlier or Snapshot(staged, Run(edit.host)))
        check_rows(edit, old, staged, table)
    edit.put(table)
    edit.conform(table)
    proven = {_link(key) for key in old.foreign_keys if key.validated}
    for key in table.foreign_keys:
        if has_rows and key.validated and _link(key) not in proven:
            validate_foreign_key(edit.host, table, key, edit.names.table(key.parent))


def _fill(
    edit: Edit, table: TableDef, column_id: int, fill: TableExpression, source: Snapshot
) -> None:
    """Set one column in every row. No constraint but a unique index is checked."""
    slot, value = ColumnRef.new(INT8, "slot"), ColumnRef.new(fill.expression.type, "value")
    scan = _scan(source.table, (*fill.row, (SLOT, slot)))
    for batch in _batches(source.run, Project(scan, (slot, value), (slot, fill.expression))):
        changes = {column_id: batch.column(value.id)}
        edit.workspace.update(table, batch.column(slot.id).values, changes)


def computed_columns(
    edit: Edit, table: TableDef, ids: Iterable[int], slots: Array
) -> dict[int, Column]:
    """Return the values of generated columns for some rows."""
    columns, run = {}, Run(edit.host)
    for id in ids if len(slots) else ():
        value = _initial_value(edit, table, table.column(id))
        assert value is not None
        layout = {ref.id: column for column, ref in value.row}
        evaluate = compile_expression(value.expression, frozenset(layout), Compiler())
        columns[id] = evaluate(StoredRows(run.table(table), layout, slots), run)
    return columns


def regenerate(edit: Edit, table: TableDef, column_id: int) -> None:
    """Save a changed generation expression, computing again its column and the indexes on it."""
    stale = (c for c in table.columns if c.id == column_id or (table.oid, column_id) in c.uses)
    values = {column.id: _initial_value(edit, table, column) for column in stale}
    save(edit, table, {id: value for id, value in values.items() if value})
    for child, key in edit.names.referencing(table):
        if key.validated and column_id in key.parent_columns:
            validate_foreign_key(edit.host, child, key, table)


def insert_result(edit: Edit, table: TableDef, query: Plan) -> int:
    """Store the rows of a query in a table or a materialized view, and count them."""
    if any(map(is_embed, walk(query))):
        query = with_models_checked(query, edit.names)
    plan = bind_insert_from(replace(table, query=None), None, query, edit.names)
    run = Run(edit.host, edit.parameters)
    count = sum(batch.size for batch in _batches(run, plan))
    finish_statement(run)
    return count


def _doubting(table: TableDef, ids: Set[int]) -> TableDef:
    """Return the table with the constraints on these columns marked as still to be checked."""
    used = {(table.oid, id) for id in ids}
    return replace(
        table,
        columns=tuple(replace(c, not_null=False) if c.id in ids else c for c in table.columns),
        checks=tuple(check for check in table.checks if used.isdisjoint(check.uses)),
        foreign_keys=tuple(key for key in table.foreign_keys if ids.isdisjoint(key.columns)),
    )


def _initial_value(edit: Edit, table: TableDef, column: ColumnDef) -> TableExpression | None:
    text = column.generated or column.default
    if text is None:
        return None
    return bind_table_expression(text, "using", table, edit.names, column.type)


def _evaluate(edit: Edit, expression: Expr) -> Value:
    edit.host.transaction.note_reads(expression)
    return compile_value(expression, Compiler())(Run(edit.host))


def _shape(index: IndexDef) -> object:
    return index.oid, index.keys, index.predicate


def _link(key: ForeignKeyDef) -> object:
    return key.oid, key.columns, key.parent_columns


def _scan(table: TableDef, row: Row) -> Scan:
    return Scan(tuple(ref for _, ref in row), table, tuple(id for id, _ in row), table.name)


def _batches(run: Run, plan: Plan) -> Iterator[Batch]:
    """Yield the batches that have rows."""
    run.host.transaction.note_reads(plan)
    plan = optimize(plan, Statistics(run.host.names(), run.view), True)
    for batch in Compiler().compile(plan)(run):
        run.host.check_for_interrupt()
        if batch.size:
            yield batch


def _any_row(edit: Edit, table: TableDef, row: Row, condition: Expr) -> bool:
    return next(_batches(Run(edit.host), Filter(_scan(table, row), condition)), None) is not None


def check_rows(edit: Edit, old: TableDef, staged: TableDef, table: TableDef) -> None:
    """Check the NOT NULL and CHECK constraints that `table` has and `old` had not."""
    without_nulls = {column.id for column in old.columns if column.not_null}
    for column in table.columns:
        if column.not_null and column.id not in without_nulls:
            ref = ColumnRef.new(column.type, column.name)
            if _any_row(edit, staged, ((column.id, ref),), IsNull(BOOL, ref)):
                message = f'column "{column.name}" of relation "{table.name}" contains null values'
                raise errors.NotNullViolation(
                    message, schema=table.schema, table=table.name, column=column.name
                )
    proven = {(check.oid, check.uses) for check in old.checks if check.validated}
    for check in table.checks:
        if check.validated and (check.oid, check.uses) not in proven:
            _check_condition(edit, staged, table, check)


def _check_condition(edit: Edit, staged: TableDef, table: TableDef, check: CheckDef) -> None:
    bound = bind_table_expression(check.condition, "check", table, edit.names)
    if _any_row(edit, staged, bound.row, Not(BOOL, bound.expression)):
        raise errors.CheckViolation(
            f'check constraint "{check.name}" of relation "{table.name}" is violated by some row',
            schema=table.schema,
            table=table.name,
            constraint=check.name,
        )
