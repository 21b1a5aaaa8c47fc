"""ON CONFLICT: which unique indexes it means, and what it does."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.assignments import bind_assignments
from sqlvec.sql.binder.coercion import resolve_unknown
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.scalars import bind_condition
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.binder.table_expressions import bind_stored, freeze_literals, row_scope
from sqlvec.sql.binder.targets import Target
from sqlvec.sql.implication import ALWAYS, all_hold, any_holds, implied, same
from sqlvec.sql.tree import conjuncts, substitute


def bind_conflict(node: s.OnConflict, target: Target, rules: p.Rules, scope: Scope) -> p.OnConflict:
    scan, proposed = target.scan, target.seen_as(dict(rules.row))
    found = _arbiters(node, target.table, rules, scope.seeing([proposed]))
    arbiters = tuple(index for index, _ in found)
    is_settled = all(proviso is ALWAYS for _, proviso in found)
    provisos = () if is_settled else tuple(proviso for _, proviso in found)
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
) -> list[tuple[IndexDef, e.Expr]]:
    unique = tuple(index for index in table.indexes if index.unique)
    if node.constraint is not None:
        return [(index, ALWAYS) for index in _constraint(node.constraint, table)]
    if not node.elements:
        if node.assignments:
            raise errors.SqlSyntaxError(
                "ON CONFLICT DO UPDATE requires inference specification or constraint name",
                hint="For example, ON CONFLICT (column_name).",
            )
        return [(index, ALWAYS) for index in unique]
    if any(element.descending or element.nulls_first for element in node.elements):
        raise errors.InvalidColumnReference("ASC/DESC is not allowed in ON CONFLICT clause")
    inner = scope.within(clauses.INDEX_KEY)
    keys = [
        freeze_literals(resolve_unknown(bind_expression(x.key.expression, inner)))
        for x in node.elements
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
        proviso = all_hold(
            [
                *(any_holds(same(key, each) for key in keys) for each in indexed),
                *(any_holds(same(key, each) for each in indexed) for key in keys),
                ALWAYS if index.predicate is None else implied(facts, meanings[index.predicate]),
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


def _constraint(name: str, table: TableDef) -> tuple[IndexDef, ...]:
    found = tuple(index for index in table.indexes if index.constraint and index.name == name)
    if found:
        return found
    if name in [c.name for c in table.checks] + [key.name for key in table.foreign_keys]:
        raise errors.WrongObjectType("constraint in ON CONFLICT clause has no associated index")
    raise errors.UndefinedObject(f'constraint "{name}" for table "{table.name}" does not exist')
