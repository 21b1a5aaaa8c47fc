"""ON CONFLICT: which unique indexes it means, and what it does."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlvec import errors
from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.assignments import bind_assignments
from sqlvec.sql.binder.coercion import settle
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.scalars import bind_condition
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.binder.table_expressions import bind_stored, freeze_literals, row_scope
from sqlvec.sql.binder.targets import Target
from sqlvec.sql.tree import children, conjuncts, free_columns, map_children, substitute, walk
from sqlvec.types.comparison import COMPARISONS

# What some parameters must equal for two expressions to be the same. None if they never are.
Proviso = tuple[tuple[e.Expr, e.Expr], ...]


def bind_conflict(node: s.OnConflict, target: Target, rules: p.Rules, scope: Scope) -> p.OnConflict:
    scan, proposed = target.scan, target.seen_as(dict(rules.row))
    found = _arbiters(node, target.table, rules, scope.seeing([proposed]))
    arbiters = tuple(index for index, _ in found)
    provisos = tuple(proviso for _, proviso in found) if any(each for _, each in found) else ()
    if not node.assignments:
        return p.OnConflict(arbiters, scan, provisos=provisos)
    scope = scope.seeing([target.relation, replace(proposed, name="excluded", schema=None)])
    assignments, rows = bind_assignments(node.assignments, target, scope)
    replacements = {column.id: row for column, row in rows.items()}
    assignments = tuple((id, substitute(value, replacements)) for id, value in assignments)
    condition = bind_condition(node.where, scope.within(clauses.WHERE)) if node.where else None
    return p.OnConflict(arbiters, scan, assignments, condition, provisos=provisos)


def _arbiters(
    node: s.OnConflict, table: TableDef, rules: p.Rules, scope: Scope
) -> list[tuple[IndexDef, Proviso]]:
    unique = tuple(index for index in table.indexes if index.unique)
    if node.constraint is not None:
        return [(index, ()) for index in _constraint(node.constraint, table)]
    if not node.elements:
        if node.assignments:
            raise errors.SqlSyntaxError(
                "ON CONFLICT DO UPDATE requires inference specification or constraint name",
                hint="For example, ON CONFLICT (column_name).",
            )
        return [(index, ()) for index in unique]
    if any(element.descending or element.nulls_first for element in node.elements):
        raise errors.InvalidColumnReference("ASC/DESC is not allowed in ON CONFLICT clause")
    inner = scope.within(clauses.INDEX_KEY)
    keys = [
        freeze_literals(settle(bind_expression(x.key.expression, inner))) for x in node.elements
    ]
    where = (
        bind_condition(node.index_where, scope.within(clauses.INDEX_PREDICATE))
        if node.index_where
        else None
    )
    facts = conjuncts(freeze_literals(where)) if where else []
    stored = row_scope(table, rules.row, scope.names)
    meanings: dict[int, e.Expr] = dict(rules.row)
    meanings.update(
        (c.id, bind_stored(c.expression, stored)) for c in table.columns if c.expression
    )
    arbiters = []
    for index in unique:
        indexed = [meanings[key.column] for key in index.keys]
        proviso = _all(
            [
                *(_any(_same(key, each) for key in keys) for each in indexed),
                *(_any(_same(key, each) for each in indexed) for key in keys),
                () if index.predicate is None else _implied(meanings[index.predicate], facts),
            ]
        )
        if proviso is not None:
            arbiters.append((index, proviso))
    if not arbiters:
        raise no_arbiter()
    return arbiters


def no_arbiter() -> errors.Error:
    return errors.InvalidColumnReference(
        "there is no unique or exclusion constraint matching the ON CONFLICT specification"
    )


def _implied(predicate: e.Expr, facts: list[e.Expr]) -> Proviso | None:
    if isinstance(predicate, e.And):
        return _all(_implied(term, facts) for term in predicate.operands)
    terms = predicate.operands if isinstance(predicate, e.Or) else ()
    stated = [_same(fact, predicate) for fact in facts]
    return _any([*stated, *(_implied(term, facts) for term in terms)])


def _same(given: Any, stored: Any) -> Proviso | None:
    """PostgreSQL finds the index when it knows the parameters, so one can stand for a constant."""
    if given == stored:
        return ()
    if not free_columns(given) and not free_columns(stored):
        has_parameter = any(isinstance(node, e.Param) for node in walk(given))
        is_alike = given.type.oid == stored.type.oid or _are_integers(given, stored)
        return ((given, stored),) if has_parameter and is_alike else None
    if _outline(given) != _outline(stored):
        return None
    return _all(map(_same, children(given), children(stored)))


def _outline(node: e.Expr) -> object:
    """Without its operands. Integers compare alike, whatever their widths."""
    match node:
        case e.Call(function=function, arguments=arguments) if function.name in COMPARISONS:
            if _are_integers(*arguments):
                return function.name
    return map_children(node, lambda _: None)


def _are_integers(*values: e.Expr) -> bool:
    return all(value.type.name in ("int2", "int4", "int8") for value in values)


def _all(provisos: Iterable[Proviso | None]) -> Proviso | None:
    pairs: Proviso = ()
    for proviso in provisos:
        if proviso is None:
            return None
        pairs += proviso
    return pairs


def _any(provisos: Iterable[Proviso | None]) -> Proviso | None:
    """The one that asks for least."""
    return min((each for each in provisos if each is not None), key=len, default=None)


def _constraint(name: str, table: TableDef) -> tuple[IndexDef, ...]:
    found = tuple(index for index in table.indexes if index.constraint and index.name == name)
    if found:
        return found
    if name in [c.name for c in table.checks] + [key.name for key in table.foreign_keys]:
        raise errors.WrongObjectType("constraint in ON CONFLICT clause has no associated index")
    raise errors.UndefinedObject(f'constraint "{name}" for table "{table.name}" does not exist')
