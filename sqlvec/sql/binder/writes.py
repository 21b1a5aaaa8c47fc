"""INSERT, UPDATE and DELETE, from SQL or over a plan that the caller brings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.assignments import (
    Value,
    bind_assignments,
    bind_values,
    stored_value,
    target_column,
    target_table,
)
from sqlvec.sql.binder.coercion import settle
from sqlvec.sql.binder.conflicts import bind_conflict
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import Query, bind_statement
from sqlvec.sql.binder.joins import bind_from
from sqlvec.sql.binder.ordering import SelectList
from sqlvec.sql.binder.queries import check_same_length, has_clauses
from sqlvec.sql.binder.relations import fields_of, table_source
from sqlvec.sql.binder.results import ONE_ROW, convert_columns, extend, project, unnest_sets
from sqlvec.sql.binder.scope import Relation, Scope
from sqlvec.sql.binder.select import filtered
from sqlvec.sql.binder.table_expressions import bind_default, bind_rules
from sqlvec.sql.binder.values import columns_used

_NO_RULES = p.Rules((), (), ())


def bind_insert_from(
    table: TableDef, column_names: Sequence[str] | None, source: p.Plan, names: Names
) -> p.Insert:
    """Insert the rows of `source` into the columns named, or else all that are not generated.

    As in COPY, values may be given for identity columns.
    """
    if column_names is None:
        column_names = [column.name for column in table.visible_columns if not column.generated]
    columns = _listed_columns(table, [s.ColumnTarget(name) for name in column_names])
    _check_width(len(source.columns), columns, listed=True)
    given = {}
    for column, value in zip(columns, source.columns, strict=True):
        _check_writable(column, "system")
        given[column.id] = stored_value(value, column, names)
    return _insert(table, source, given, names)


def bind_update_from(
    target: p.Scan, source: p.Plan, assignments: Mapping[int, Value], names: Names
) -> p.Update:
    """Update the rows of `target` in `source`. Values go by column id, and None is DEFAULT."""
    table = target.table
    values = [(id, stored_value(v, table.column(id), names)) for id, v in assignments.items()]
    return p.Update(source, table, bind_rules(table, names), target, tuple(values))


def bind_delete_from(target: p.Scan, source: p.Plan, names: Names) -> p.Delete:
    """Delete the rows of `target` in `source`."""
    return p.Delete(source, target.table, _NO_RULES, target)


def _insert(table: TableDef, source: p.Plan, given: dict[int, e.Expr], names: Names) -> p.Insert:
    values = tuple(
        (column.id, given.get(column.id) or bind_default(column, names))
        for column in table.columns
        if not column.generated
    )
    return p.Insert(source, table, bind_rules(table, names), values)


def _listed_columns(table: TableDef, targets: Sequence[s.ColumnTarget]) -> list[ColumnDef]:
    columns: list[ColumnDef] = []
    for target in targets:
        if target.subscripts:
            raise errors.unsupported("a subscript in the column list of INSERT", target.position)
        column = target_column(table, target.name, target.position)
        if any(column is other for other in columns):
            raise errors.DuplicateColumn(
                f'column "{column.name}" specified more than once', position=target.position
            )
        columns.append(column)
    return columns


def _check_width(width: int, columns: Sequence[ColumnDef], listed: bool) -> None:
    if width > len(columns):
        raise errors.SqlSyntaxError("INSERT has more expressions than target columns")
    if width < len(columns) and listed:
        raise errors.SqlSyntaxError("INSERT has more target columns than expressions")


def _check_writable(column: ColumnDef, overriding: str | None) -> None:
    if column.generated or (column.identity == "always" and not overriding):
        raise errors.GeneratedAlways(
            f'cannot insert a non-DEFAULT value into column "{column.name}"',
            hint=None if column.generated else "Use OVERRIDING SYSTEM VALUE to override.",
        )


@bind_statement.of(s.Insert)
def _insert_statement(node: s.Insert, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_insert)


def _bind_insert(node: s.Insert, scope: Scope) -> Query:
    table = target_table(node.table, scope)
    columns = _listed_columns(table, node.columns) or list(table.visible_columns)
    source: p.Plan = ONE_ROW
    if isinstance(node.source, s.Values) and not has_clauses(node.source):
        source = _inserted_rows(node, node.source, columns, scope)
    elif node.source:
        source = bind_statement(node.source, scope.nested()).plan
        _check_width(len(source.columns), columns, bool(node.columns))
        for column in columns[: len(source.columns)]:
            _check_writable(column, node.overriding)
        source = convert_columns(source, lambda i, v: stored_value(v, columns[i], scope.names))
    given: dict[int, e.Expr] = {
        column.id: value
        for column, value in zip(columns, source.columns, strict=False)
        if not (column.identity and node.overriding == "user")
    }
    insert = _insert(table, source, given, scope.names)
    target = table_source(table, node.table, scope)
    old: dict[int, e.Expr] = {column.id: e.Const(column.type, None) for column in table.columns}
    if node.on_conflict:
        conflict = bind_conflict(node.on_conflict, target, insert.rules, scope)
        insert = replace(insert, on_conflict=conflict)
        old = _columns_by_id(conflict.existing) if conflict.assignments else old
    new: dict[int, e.Expr] = dict(insert.rules.row)
    return _returning(node.returning, insert, target.relations, old, new, scope)


def _inserted_rows(
    node: s.Insert, values: s.Values, columns: list[ColumnDef], scope: Scope
) -> p.Plan:
    """VALUES, with each cell converted for its own column rather than to a common type."""
    inner = scope.within(clauses.INSERTED_ROW if len(values.rows) == 1 else clauses.VALUES)
    rows = [bind_values(row, inner) for row in values.rows]
    check_same_length(rows)
    _check_width(len(rows[0]), columns, bool(node.columns))
    default = cache(lambda position: bind_default(columns[position], scope.names))

    def cell(position: int, value: Value) -> e.Expr:
        if value is None:
            return default(position)
        _check_writable(columns[position], node.overriding)
        return stored_value(value, columns[position], scope.names)

    cells = tuple(tuple(cell(*item) for item in enumerate(row)) for row in rows)
    outputs = tuple(e.ColumnRef.new(c.type, c.name) for c in columns[: len(cells[0])])
    if sets := {column: call for call, column in scope.block.sets.items()}:
        return p.Project(unnest_sets(ONE_ROW, sets), outputs, cells[0])
    return p.Values(outputs, cells)


@bind_statement.of(s.Update)
def _update_statement(node: s.Update, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_update)


def _bind_update(node: s.Update, scope: Scope) -> Query:
    target, source, scope = _rows_to_change(node.table, node.from_, node.where, scope)
    assignments, rows = bind_assignments(node.assignments, target, scope)
    rules = bind_rules(target.table, scope.names)
    update = p.Update(extend(source, rows), target.table, rules, target, assignments)
    new: dict[int, e.Expr] = dict(rules.row)
    return _returning(node.returning, update, scope.relations, _columns_by_id(target), new, scope)


@bind_statement.of(s.Delete)
def _delete_statement(node: s.Delete, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_delete)


def _bind_delete(node: s.Delete, scope: Scope) -> Query:
    target, source, scope = _rows_to_change(node.table, node.using, node.where, scope)
    delete = bind_delete_from(target, source, scope.names)
    new: dict[int, e.Expr] = {c.id: e.Const(c.type, None) for c in target.table.columns}
    return _returning(node.returning, delete, scope.relations, _columns_by_id(target), new, scope)


def _rows_to_change(
    table: s.FromTable, others: Sequence[s.FromItem], where: s.Expr | None, scope: Scope
) -> tuple[p.Scan, p.Plan, Scope]:
    target = table_source(target_table(table, scope), table, scope)
    assert isinstance(target.plan, p.Scan)
    source = bind_from(others, scope, target)
    scope = scope.seeing(source.relations)
    return target.plan, filtered(source.plan, where, scope), scope


def _columns_by_id(scan: p.Scan) -> dict[int, e.Expr]:
    return dict(zip(scan.column_ids, scan.outputs, strict=True))


def _returning(
    targets: Sequence[s.Target],
    write: p.Write,
    relations: Sequence[Relation],
    old: dict[int, e.Expr],
    new: dict[int, e.Expr],
    scope: Scope,
) -> Query:
    """The table's own name means the row as written, or as it was if it is gone."""
    if not targets:
        return Query(write, (), returns_rows=False)
    table, (written, *others) = write.table, relations
    fields = fields_of(table, old if isinstance(write, p.Delete) else new)
    visible = [replace(written, fields=fields, scan=None), *others]
    taken = {relation.name for relation in visible}
    visible += [
        Relation(name, fields_of(table, row), qualified_only=True, nullable=True)
        for name, row in (("old", old), ("new", new))
        if name not in taken
    ]
    returned = SelectList.bind(targets, scope.seeing(visible).within(clauses.RETURNING))
    values = list(map(settle, returned.values))
    if isinstance(write, p.Insert) and write.on_conflict:
        conflict = write.on_conflict
        if columns_used(values) & {column.id for column in conflict.existing.columns}:
            raise errors.unsupported("RETURNING old with ON CONFLICT DO UPDATE")
    return Query(project(write, values, returned.names), tuple(returned.names))
