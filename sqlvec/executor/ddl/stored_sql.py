"""Expressions and queries that the catalog keeps as text, and how they outlive a rename.

An expression is stored as it deparses with every schema written out, so that it means the same
under any `search_path`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from sqlvec import errors
from sqlvec.catalog.catalog import is_temporary
from sqlvec.catalog.dependencies import enum_oid
from sqlvec.catalog.names import Names
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.embedding import with_revisions
from sqlvec.executor.run import Host
from sqlvec.schema import (
    NO_TABLE,
    WHOLE,
    EnumDef,
    FunctionDef,
    Reference,
    StoredQuery,
    TableDef,
    ViewDef,
)
from sqlvec.sql import syntax
from sqlvec.sql.binder import (
    Bound,
    Kind,
    TableExpression,
    Uses,
    bind_stored_query,
    bind_table_expression,
    deferred_literal,
)
from sqlvec.sql.deparse import deparse
from sqlvec.sql.expressions import Call, Cast, Const, Expr, SqlFunction
from sqlvec.sql.parser import parse_expression
from sqlvec.sql.tree import Node, free_columns, substitute, transform, walk
from sqlvec.types.base import Type
from sqlvec.types.environment import Environment, environment


@dataclass(frozen=True)
class Kept:
    """A checked expression, with what the catalog records of it."""

    expression: Expr
    text: str
    uses: tuple[Reference, ...]
    bound: TableExpression


def keep(
    edit: Edit, written: syntax.Stored, kind: Kind, table: TableDef, type: Type | None = None
) -> Kept:
    """Check an expression over `table`; `kind` and `type` are for `bind_table_expression`."""
    checks_bodies = edit.host.settings.values["check_function_bodies"]
    names = edit.names if checks_bodies else edit.names.for_definitions
    bound = bind_table_expression(written.expression, kind, table, names, type, inline=False)
    read = free_columns(bound.expression)
    if kind in ("index", "predicate") and read - {column.id for _, column in bound.row}:
        raise errors.FeatureNotSupported("index creation on system columns is not supported")
    uses = _references(bound.uses, bound.expression)
    if not table.temporary and any(is_temporary(oid) for oid, _ in uses):
        raise errors.unsupported("a temporary object in the definition of a permanent one")
    stored = bound.expression
    if kind in ("generated", "index"):
        stored = with_revisions(edit.host, stored, is_index=kind == "index")
    return Kept(bound.expression, _spell(edit, stored), uses, bound)


def as_written(text: str) -> syntax.Stored:
    """Parse stored text into the form in which a statement would give it."""
    return syntax.Stored(parse_expression(text), text)


def _references(uses: Uses, bound: Node) -> tuple[Reference, ...]:
    """Return what was named, and the enums and relations that constants bring in."""
    objects = {*uses.relations, *uses.functions}
    for node in walk(bound):
        if isinstance(node, Const | Cast | Call) and (enum := enum_oid(node.type)):
            objects.add(enum)
        elif isinstance(node, Const) and node.type == REGCLASS and node.value is not None:
            objects.add(node.value)
        elif isinstance(node, Cast) and node.type == REGCLASS and (name := deferred_literal(node)):
            objects.add(REGCLASS.parse(name))
    return tuple(sorted({*((oid, WHOLE) for oid in objects), *uses.columns}))


def keep_query(names: Names, text: str, bound: Bound) -> StoredQuery:
    used = _references(bound.uses, bound.plan)
    objects = (names.by_oid(oid) for oid, column in used if column == WHOLE)
    aliases = tuple(
        (o.schema, o.name, o.oid) for o in objects if isinstance(o, EnumDef | FunctionDef)
    )
    return StoredQuery(text, names.schemas, dict(bound.uses.pins), aliases, used)


def views_using(names: Names, wanted: Callable[[Reference], bool]) -> Iterator[TableDef | ViewDef]:
    """Return the views, materialized or not, that use something `wanted`."""
    relations: list[TableDef | ViewDef] = [*names.all(ViewDef), *names.all(TableDef)]
    return (view for view in relations if view.query and any(map(wanted, view.query.uses)))


@contextmanager
def restating(edit: Edit, is_renamed: Callable[[Reference], bool]) -> Iterator[None]:
    """Bind the expressions that a rename concerns before it, and write them again after it."""
    names = edit.names
    bound = {
        (table.oid, text): bind_table_expression(text, "using", table, names, inline=False)
        for table in names.all(TableDef)
        for text, uses in _expressions(table)
        if any(map(is_renamed, uses))
    }
    defaults = {
        parameter: bind_table_expression(parameter.default, "using", NO_TABLE, names, inline=False)
        for function in names.all(FunctionDef)
        for parameter in function.parameters
        if parameter.default and (enum := enum_oid(parameter.type)) and is_renamed((enum, WHOLE))
    }
    yield
    _restate_defaults(edit, {p.default: _spell(edit, b.expression) for p, b in defaults.items()})
    tables = map(edit.names.table, {oid for oid, _ in bound})
    edit.put(*(_restated(edit, table, bound) for table in tables))
    for view in views_using(edit.names, is_renamed):
        assert view.query is not None
        try:
            bound_view = bind_stored_query(view.query, edit.names.for_definitions)
            _references(bound_view.uses, bound_view.plan)
        except errors.Error as error:
            feature = f'renaming what view "{view.name}" names in a string constant'
            raise errors.unsupported(feature) from error


def _restate_defaults(edit: Edit, texts: dict[str | None, str]) -> None:
    for function in list(edit.names.all(FunctionDef)):
        old = function.parameters
        new = tuple(replace(p, default=texts.get(p.default, p.default)) for p in old)
        if new != old:
            edit.put(replace(function, parameters=new))


def _expressions(table: TableDef) -> Iterator[tuple[str, tuple[Reference, ...]]]:
    for column in table.columns:
        texts = (column.default, column.generated, column.expression)
        yield from ((text, column.uses) for text in texts if text is not None)
    yield from ((check.condition, check.uses) for check in table.checks)


def _restated(
    edit: Edit,
    table: TableDef,
    bound: dict[tuple[int, str], TableExpression],
) -> TableDef:
    def again(text: Any) -> Any:
        old = bound.get((table.oid, text))
        if old is None:
            return text
        current = {column.id: column.name for column in table.columns}
        renamed = {ref.id: replace(ref, name=current.get(id, ref.name)) for id, ref in old.row}
        return _spell(edit, substitute(old.expression, dict(renamed)))

    columns = tuple(
        replace(
            c,
            default=again(c.default),
            generated=again(c.generated),
            expression=again(c.expression),
        )
        for c in table.columns
    )
    checks = tuple(replace(check, condition=again(check.condition)) for check in table.checks)
    return replace(table, columns=columns, checks=checks)


class _WithoutSearchPath:
    """A session in which regclass constants print with their schemas."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._names = replace(host.names(), search_path=())

    def names(self) -> Names:
        return self._names

    def __getattr__(self, name: str) -> Any:
        return getattr(self._host, name)


def _spell(edit: Edit, expression: Expr) -> str:
    session = _WithoutSearchPath(edit.host)

    def qualify(node: Any) -> Any:
        if isinstance(node, Call) and isinstance(node.function, SqlFunction):
            now = session.names().by_oid(node.function.oid)
            assert isinstance(now, FunctionDef)
            node = replace(node, function=replace(node.function, schema=now.schema, name=now.name))
        if isinstance(node, Expr) and enum_oid(node.type):
            return replace(node, type=session.names().type_by_oid(node.type.oid) or node.type)
        return node

    token = environment.set(cast(Environment, session))
    try:
        return deparse(transform(expression, qualify))
    finally:
        environment.reset(token)
