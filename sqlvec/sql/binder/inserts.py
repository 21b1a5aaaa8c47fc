"""INSERT, from SQL or over a plan that the caller brings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.assignments import Value, bind_values, stored_value
from sqlvec.sql.binder.conflicts import bind_conflict
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import bind_statement
from sqlvec.sql.binder.queries import check_same_length, has_clauses
from sqlvec.sql.binder.relations import table_source
from sqlvec.sql.binder.results import ONE_ROW, convert_columns, unnest_sets
from sqlvec.sql.binder.returning import bind_returning
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.binder.table_expressions import bind_default, bind_rules
from sqlvec.sql.binder.targets import Target, bind_target
from sqlvec.sql.binder.triggers import with_triggers_inlined


def bind_insert_from(
    table: TableDef, column_names: Sequence[str] | None, source: p.Plan, names: Names
) -> p.Insert:
    """Insert the rows of `source` into the columns named, or else all that are not generated.

    As in COPY, values may be given for identity columns.
    """
    if column_names is None:
        column_names = [column.name for column in table.visible_columns if not column.generated]
    rows = table_source(table, s.FromTable(s.Name(table.name)), Scope.outermost(names))
    assert isinstance(rows.plan, p.Scan)
    target = Target(rows.plan, rows.relations[0], table.name)
    listed = [s.ColumnTarget(name) for name in column_names]
    columns = filled_columns(target, listed, len(source.columns))
    values = [
        inserted_value(v, c, "system", names) for v, c in zip(source.columns, columns, strict=True)
    ]
    return make_insert(table, source, columns, values, None, names)


def filled_columns(target: Target, listed: Sequence[s.ColumnTarget], width: int) -> list[ColumnDef]:
    """Return the columns that rows of `width` values go into: those listed, or else the first."""
    places = listed or [s.ColumnTarget(field.name) for field in target.relation.fields[:width]]
    columns: dict[int, ColumnDef] = {}
    for place in places:
        if place.subscripts:
            raise errors.unsupported("a subscript in the column list of INSERT", place.position)
        column = target.column(place.name, place.position)
        if column.id in columns:
            raise errors.DuplicateColumn(
                f'column "{place.name}" specified more than once', position=place.position
            )
        columns[column.id] = column
    if width > len(columns):
        raise errors.SqlSyntaxError("INSERT has more expressions than target columns")
    if width < len(columns):
        raise errors.SqlSyntaxError("INSERT has more target columns than expressions")
    return list(columns.values())


def inserted_value(value: Value, column: ColumnDef, overriding: str | None, names: Names) -> e.Expr:
    converted = stored_value(value, column, names)
    if value is not None and (column.generated or (column.identity == "always" and not overriding)):
        raise errors.GeneratedAlways(
            f'cannot insert a non-DEFAULT value into column "{column.name}"',
            hint=None if column.generated else "Use OVERRIDING SYSTEM VALUE to override.",
        )
    return converted


def make_insert(
    table: TableDef,
    source: p.Plan,
    columns: Sequence[ColumnDef],
    values: Sequence[e.Expr],
    overriding: str | None,
    names: Names,
) -> p.Insert:
    """Make an Insert with `values`, already converted, for `columns`, and defaults for the rest."""
    given = {
        column.id: value
        for column, value in zip(columns, values, strict=True)
        if not (column.identity and overriding == "user")
    }
    complete = tuple(
        (column.id, given.get(column.id) or bind_default(column, names))
        for column in table.columns
        if not column.generated
    )
    return p.Insert(source, table, bind_rules(table, names), complete)


@bind_statement.of(s.Insert)
def _insert(node: s.Insert, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_insert)


def _bind_insert(node: s.Insert, scope: Scope) -> Query:
    events = ["insert", "conflict"] if node.on_conflict else ["insert"]
    target, names = bind_target(node.table, scope, events), scope.names
    source: p.Plan = ONE_ROW
    columns: list[ColumnDef] = []
    if isinstance(node.source, s.Values) and not has_clauses(node.source):
        source, columns = _listed_rows(node, node.source, target, scope)
    elif node.source:
        source = bind_statement(node.source, scope.nested()).plan
        columns = filled_columns(target, node.columns, len(source.columns))
        source = convert_columns(
            source, lambda i, value: inserted_value(value, columns[i], node.overriding, names)
        )
    insert = make_insert(target.table, source, columns, source.columns, node.overriding, names)
    if node.on_conflict:
        conflict = bind_conflict(node.on_conflict, target, insert.rules, scope)
        if conflict.assignments:
            values, rules = with_triggers_inlined(
                target.scan, conflict.assignments, insert.rules, names
            )
            insert, conflict = replace(insert, rules=rules), replace(conflict, assignments=values)
        insert = replace(insert, on_conflict=conflict)
    return bind_returning(node.returning, insert, target, scope.seeing([target.relation]))


def _listed_rows(
    node: s.Insert, values: s.Values, target: Target, scope: Scope
) -> tuple[p.Plan, list[ColumnDef]]:
    """Bind VALUES, with each cell converted for its own column rather than to a common type."""
    inner = scope.within(clauses.INSERTED_ROW if len(values.rows) == 1 else clauses.VALUES)
    rows = [bind_values(row, inner) for row in values.rows]
    check_same_length(rows)
    columns = filled_columns(target, node.columns, len(rows[0]))
    default = cache(lambda position: bind_default(columns[position], scope.names))

    def cell(position: int, value: Value) -> e.Expr:
        column = columns[position]
        given = value and inserted_value(value, column, node.overriding, scope.names)
        if column.identity and node.overriding == "user":  # `make_insert` draws the number
            return e.Const(column.type, None)
        return given or default(position)

    cells = tuple(tuple(cell(*item) for item in enumerate(row)) for row in rows)
    outputs = tuple(e.ColumnRef.new(column.type, column.name) for column in columns)
    if sets := {column: call for call, column in scope.block.sets.items()}:
        return p.Project(unnest_sets(ONE_ROW, sets), outputs, cells[0]), columns
    return p.Values(outputs, cells), columns
