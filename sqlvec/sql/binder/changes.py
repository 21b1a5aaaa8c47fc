"""UPDATE and DELETE, from SQL or over a plan that the caller brings."""

from collections.abc import Mapping, Sequence

from sqlvec.catalog.names import Names
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.assignments import Value, bind_assignments, stored_value
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import bind_statement
from sqlvec.sql.binder.joins import bind_from
from sqlvec.sql.binder.locking import lock_written
from sqlvec.sql.binder.results import extend
from sqlvec.sql.binder.returning import bind_returning
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.binder.select import filtered
from sqlvec.sql.binder.table_expressions import bind_rules
from sqlvec.sql.binder.targets import Target, bind_target
from sqlvec.sql.binder.triggers import with_triggers_inlined


def bind_update_from(
    target: p.Scan, source: p.Plan, assignments: Mapping[int, Value], names: Names
) -> p.Update:
    """Update the rows of `target` in `source`. Values go by column id, and None is DEFAULT."""
    table = target.table
    values = [(id, stored_value(v, table.column(id), names)) for id, v in assignments.items()]
    return p.Update(source, table, bind_rules(table, names), target, tuple(values))


def bind_delete_from(target: p.Scan, source: p.Plan, names: Names) -> p.Delete:
    """Delete the rows of `target` in `source`."""
    return p.Delete(source, target.table, p.Rules((), (), ()), target)


def make_update(
    nodes: Sequence[s.Assignment], target: Target, source: p.Plan, scope: Scope
) -> p.Update:
    assignments, rows = bind_assignments(nodes, target, scope)
    rules = bind_rules(target.table, scope.names)
    assignments, rules = with_triggers_inlined(target.scan, assignments, rules, scope.names)
    return p.Update(extend(source, rows), target.table, rules, target.scan, assignments)


@bind_statement.of(s.Update)
def _update(node: s.Update, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_update)


def _bind_update(node: s.Update, scope: Scope) -> Query:
    target, source, scope = _rows_to_change(node.table, node.from_, node.where, "update", scope)
    update = make_update(node.assignments, target, lock_written(source, target.scan, False), scope)
    return bind_returning(node.returning, update, target, scope)


@bind_statement.of(s.Delete)
def _delete(node: s.Delete, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_delete)


def _bind_delete(node: s.Delete, scope: Scope) -> Query:
    target, source, scope = _rows_to_change(node.table, node.using, node.where, "delete", scope)
    delete = bind_delete_from(target.scan, lock_written(source, target.scan, True), scope.names)
    return bind_returning(node.returning, delete, target, scope)


def _rows_to_change(
    table: s.FromTable, others: Sequence[s.FromItem], where: s.Expr | None, event: str, scope: Scope
) -> tuple[Target, p.Plan, Scope]:
    target = bind_target(table, scope, [event])
    source = bind_from(others, scope, target.source())
    scope = scope.seeing(source.relations)
    return target, filtered(source.plan, where, scope), scope
