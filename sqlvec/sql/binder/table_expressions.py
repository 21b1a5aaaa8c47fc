"""Expressions that a table keeps: defaults, checks, generated columns and index keys."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.coercion import as_boolean, assign, fold, resolve_unknown
from sqlvec.sql.binder.dispatch import bind_expression, located, stored_text
from sqlvec.sql.binder.relations import fields_of
from sqlvec.sql.binder.results import column_name
from sqlvec.sql.binder.scope import Field, Relation, Scope, Uses
from sqlvec.sql.parser import parse_expression
from sqlvec.sql.tree import free_columns, transform, volatility
from sqlvec.types.base import Type
from sqlvec.types.casts import value_converter
from sqlvec.types.integers import OID
from sqlvec.types.registry import Volatility
from sqlvec.types.text import TEXT

Kind = Literal["default", "check", "generated", "index", "predicate", "using"]
Row = tuple[tuple[int, e.ColumnRef], ...]  # a table's columns, by id

_CLAUSES: dict[Kind, clauses.Clause] = {
    "default": clauses.DEFAULT,
    "check": clauses.CHECK,
    "generated": clauses.GENERATED,
    "index": clauses.INDEX_KEY,
    "predicate": clauses.INDEX_PREDICATE,
    "using": clauses.TRANSFORM,
}

_parse_stored = lru_cache(maxsize=1024)(parse_expression)


@dataclass(frozen=True, slots=True)
class TableExpression:
    expression: e.Expr
    row: Row
    uses: Uses
    name: str  # what a result column computed by it would be called


def bind_table_expression(
    expression: s.Expr | str,
    kind: Kind,
    table: TableDef,
    names: Names,
    type: Type | None = None,
    inline: bool = True,
) -> TableExpression:
    """Bind an expression over one row of `table`, converted as for a column of `type` if given.

    As in PostgreSQL, its literals of time and names of objects are read now and for good.
    Unless `inline`, calls of SQL functions are kept, so that it can be deparsed but not run.
    """
    node = _parse_stored(expression) if isinstance(expression, str) else expression
    row = new_row(table)
    scope = row_scope(table, row, names, inline).within(_CLAUSES[kind])
    with located(node):
        value, name = bind_expression(node, scope), column_name(node, scope)
        if kind in ("check", "predicate"):
            value = as_boolean(value, "CHECK" if kind == "check" else "WHERE")
        value = assign(value, type, name, scope.clause.name) if type else resolve_unknown(value)
        value = freeze_literals(value)
        if kind in ("generated", "index", "predicate") and volatility(value) > Volatility.IMMUTABLE:
            if not (inline and scope.text.uses.functions):
                raise errors.InvalidObjectDefinition(
                    f"functions in {scope.clause.name} must be marked IMMUTABLE"
                )
            # A function declared IMMUTABLE is taken at its word, whatever its body calls.
            bind_table_expression(node, kind, table, names, type, inline=False)
        if kind == "generated":
            _check_sources(value, table, row)
    return TableExpression(value, row, scope.text.uses, name)


def freeze_literals(value: e.Expr) -> e.Expr:
    def freeze(node: Any) -> Any:
        text = e.deferred_literal(node)
        if text is None:
            return node
        return e.Const(node.type, value_converter(TEXT, node.type, False)(text))

    return transform(value, freeze)


def _check_sources(value: e.Expr, table: TableDef, row: Row) -> None:
    used = free_columns(value)
    for id, column in row:
        if column.id in used and table.column(id).generated:
            raise errors.InvalidObjectDefinition(
                f'cannot use generated column "{column.name}" in column generation expression'
            )


def new_row(table: TableDef, alias: str | None = None) -> Row:
    return tuple(
        (c.id, e.ColumnRef.new(c.type, c.name, alias or table.name)) for c in table.columns
    )


def row_scope(table: TableDef, row: Row, names: Names, inline: bool = True) -> Scope:
    # What is to be stored keeps the name, as the table has another oid once a dump is restored.
    oid = e.Const(OID, table.oid) if inline else e.ColumnRef.new(OID, "tableoid", table.name)
    system = (Field("tableoid", oid),) if table.oid else ()
    relation = Relation(table.name, fields_of(table, dict(row)), table.schema, system=system)
    return Scope.outermost(names, inline).seeing([relation])


def bind_stored(text: str, scope: Scope) -> e.Expr:
    with stored_text():
        return freeze_literals(resolve_unknown(bind_expression(_parse_stored(text), scope)))


def _stored_value(text: str, column: ColumnDef, scope: Scope) -> e.Expr:
    with stored_text():
        value = assign(bind_expression(_parse_stored(text), scope), column.type, column.name)
        return freeze_literals(value)


def bind_rules(table: TableDef, names: Names) -> p.Rules:
    row = new_row(table)
    scope = row_scope(table, row, names)
    # An index's hidden column may be computed from a generated one, but not the other way round.
    columns = sorted(table.columns, key=lambda column: column.hidden)
    generated = [(c.id, _stored_value(c.generated, c, scope)) for c in columns if c.generated]
    checks = sorted(table.checks, key=lambda check: check.name)
    conditions = [(check.name, bind_stored(check.condition, scope)) for check in checks]
    return p.Rules(row, tuple(generated), tuple(conditions))


def bind_default(column: ColumnDef, names: Names) -> e.Expr:
    if column.default is None:
        return e.Const(column.type, None)
    return fold(_stored_value(column.default, column, Scope.outermost(names)))


def bind_defaults(table: TableDef, names: Names) -> dict[int, e.Expr]:
    """Return by column id the default, or else NULL, of each column that is not generated."""
    return {c.id: bind_default(c, names) for c in table.columns if not c.generated}
