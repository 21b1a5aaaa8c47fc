"""Values on their way into columns, and the SET clause."""

from collections.abc import Sequence

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.schema import ColumnDef
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import row_fields
from sqlvec.sql.binder.coercion import assign, fold
from sqlvec.sql.binder.columns import bind_items
from sqlvec.sql.binder.containers import assign_subscript
from sqlvec.sql.binder.dispatch import bind_expression, located
from sqlvec.sql.binder.predicates import bind_subquery, only_row
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.binder.table_expressions import bind_default
from sqlvec.sql.binder.targets import Target

Value = e.Expr | None  # None is DEFAULT


def bind_values(nodes: Sequence[s.Expr], scope: Scope) -> list[Value]:
    """Bind a row to be written, where DEFAULT may stand."""
    return [
        value
        for node in nodes
        for value in ([None] if isinstance(node, s.Default) else bind_items((node,), scope))
    ]


def bind_assignments(
    nodes: Sequence[s.Assignment], target: Target, scope: Scope
) -> tuple[tuple[tuple[int, e.Expr], ...], dict[e.ColumnRef, e.Expr]]:
    """Bind a SET clause.

    The result is the new values by column id, and the rows of subqueries that some of them are
    taken from.
    """
    scope = scope.within(clauses.UPDATE)
    table, old = target.table, target.stored
    rows: dict[e.ColumnRef, e.Expr] = {}
    new: dict[int, e.Expr] = {}
    replaced: set[int] = set()  # the columns that are assigned whole
    for node in nodes:
        for place, value in zip(node.targets, _values(node, rows, scope), strict=True):
            column = target.column(place.name, place.position)
            with located(node.value):
                if column.id in replaced or (column.id in new and not place.subscripts):
                    raise errors.SqlSyntaxError(
                        f'multiple assignments to same column "{column.name}"'
                    )
                if value is not None and (column.generated or column.identity == "always"):
                    raise errors.GeneratedAlways(
                        f'column "{column.name}" can only be updated to DEFAULT'
                    )
                if not place.subscripts:
                    replaced.add(column.id)
                    new[column.id] = stored_value(value, column, scope.names)
                elif value is None:
                    raise errors.FeatureNotSupported("cannot set an array element to DEFAULT")
                else:
                    whole = new.get(column.id, old[column.id])
                    new[column.id] = assign_subscript(whole, place, value, scope)
    return tuple(item for item in new.items() if not table.column(item[0]).generated), rows


def stored_value(value: Value, column: ColumnDef, names: Names) -> e.Expr:
    if value is None:
        return bind_default(column, names)
    return fold(assign(value, column.type, column.name))


def _values(node: s.Assignment, rows: dict[e.ColumnRef, e.Expr], scope: Scope) -> Sequence[Value]:
    values: Sequence[Value]
    match node.value:
        case s.Default() if not node.multiple:
            return [None]
        case value if not node.multiple:
            return [bind_expression(value, scope)]
        case s.Row(fields):
            values = bind_values(fields, scope)
        case s.Subquery("scalar", query):
            row = only_row(bind_subquery(query, scope).plan)
            rows[column := e.ColumnRef.new(row.type, "row")] = row
            values = [field.value for field in row_fields(column)]
        case _:
            raise errors.FeatureNotSupported(
                "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression"
            )
    if len(values) != len(node.targets):
        raise errors.SqlSyntaxError("number of columns does not match number of values")
    return values
