"""Prints stored SQL as PostgreSQL would: true under the reader's `search_path`, after any rename.

The catalog keeps a view as it was written. To show it, it is bound again with a note of what each
node means, and its syntax tree is printed from those notes. pg_dump writes the result as it is, so
this is what lets a dump restore into PostgreSQL. `deparse.py` cannot do this job, since it prints
bound trees, and a plan, with its views and functions inlined, cannot be turned back into its query.
"""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.names import Names, per_catalog
from sqlvec.catalog.sql_printer import Shown, SqlPrinter, register_sql_printer
from sqlvec.schema import StoredQuery, TableDef, ViewDef
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.dispatch import bind_expression, stored_text
from sqlvec.sql.binder.results import bind_query
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.binder.table_expressions import new_row, row_scope
from sqlvec.sql.binder.targets import bind_target
from sqlvec.sql.definition_printer.queries import QueryPrinter
from sqlvec.sql.parser import parse, parse_expression


def _bound(names: Names, stored: StoredQuery, pretty: bool) -> tuple[s.Query, QueryPrinter]:
    text = Scope.outermost(names.for_definitions.within(stored), inline=False).text
    text = replace(text, pins=stored.pins, notes={})
    with stored_text():
        (query,) = parse(stored.text).statements
        assert isinstance(query, s.Query)
        bind_query(query, Scope(text))
    return query, QueryPrinter(names, text, stored.text, pretty)


@per_catalog
def _view(names: Names, view: TableDef | ViewDef, pretty: bool) -> Shown:
    assert view.query is not None
    query, printer = _bound(names, view.query, pretty)
    shown = printer.query(query, [column.name for column in view.visible_columns])
    return Shown(f"{shown};", frozenset(printer.extensions), frozenset(printer.text.uses.keys))


def _condition(names: Names, stored: StoredQuery, pretty: bool) -> str:
    query, printer = _bound(names, stored, pretty)
    return printer.query(query, []).partition("\n  WHERE ")[2]


def _expression(names: Names, table: TableDef, source: str) -> Shown:
    stored = replace(names.for_definitions, search_path=())
    scope = row_scope(table, new_row(table), stored, inline=False)
    scope = replace(scope, text=replace(scope.text, notes={}))
    with stored_text():
        bind_expression(node := parse_expression(source), scope)
    printer = QueryPrinter(names, scope.text, source, pretty=False)
    return Shown(printer.expression(node), frozenset(printer.extensions))


@per_catalog
def _writable_columns(names: Names, view: ViewDef) -> frozenset[str] | None:
    node = s.FromTable(s.Name(view.name, view.schema))
    try:
        target = bind_target(node, Scope.outermost(names.for_definitions, inline=False), ())
    except errors.ObjectNotInPrerequisiteState:
        return None
    return frozenset(f.name for f in target.relation.fields if f.value in target.scan.outputs)


register_sql_printer(SqlPrinter(_view, _expression, _writable_columns, _condition))
