"""SELECT, from its rows to its result columns."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import columns_used
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import bind_statement, located
from sqlvec.sql.binder.grouping import Grouping, grouping_sets
from sqlvec.sql.binder.joins import bind_from
from sqlvec.sql.binder.locking import check_locking
from sqlvec.sql.binder.ordering import SelectList, order_and_limit
from sqlvec.sql.binder.results import unnest_sets
from sqlvec.sql.binder.scalars import bind_condition
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.binder.windows import declare_windows
from sqlvec.sql.tree import free_columns


@bind_statement.of(s.Select)
def _select(node: s.Select, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_select)


def _bind_select(node: s.Select, scope: Scope) -> Query:
    source = bind_from(node.from_, scope)
    scope, block = scope.seeing(source.relations), scope.block
    if node.group:
        block.key_subqueries = dict.fromkeys(_subqueries_among_keys(node))
    declare_windows(node.windows, scope)
    targets = SelectList.bind(node.targets, scope.within(clauses.SELECT))
    plan = filtered(source.plan, node.where, scope)
    having = bind_condition(node.having, scope.within(clauses.HAVING)) if node.having else None
    in_sets = any(isinstance(item, s.GroupingSet) for item in node.group)
    sets = grouping_sets(node.group, lambda key: _group_key(key, targets, scope, in_sets))
    order = targets.sort_keys(node.order, scope.within(clauses.ORDER_BY))
    distinct = targets.distinct_keys(node, order, scope.within(clauses.ORDER_BY))
    grouped = bool(node.group or having or block.aggregates or block.groupings)
    check_locking(node, grouped, scope)

    values = targets.values
    windows = [  # each is given its source below
        p.Window(p.Plan(), *window, tuple(calls), tuple(calls.values()))
        for window, calls in block.windows.items()
    ]
    pending = {column: call for call, column in block.sets.items()}
    if grouped:
        plan = unnest_sets(plan, pending, columns_used(key for keys in sets for key in keys))
        grouping = Grouping(plan, sets, values, scope)
        values = list(map(grouping.restate, values))
        order = list(map(grouping.restate, order))
        windows = list(map(grouping.restate, windows))
        distinct = distinct and list(map(grouping.restate, distinct))
        having = having and grouping.restate(having)
        pending = {column: grouping.restate(call) for column, call in pending.items()}
        plan = p.Filter(grouping.plan(), having) if having else grouping.plan()
    for window in windows:
        keys = (*window.partition, *(key.expression for key in window.order))
        plan = replace(window, source=unnest_sets(plan, pending, columns_used(keys)))
    # As in PostgreSQL, ORDER BY postpones the sets past DISTINCT ON, unless one of them is a key.
    keyed = columns_used(key.expression for key in order)
    if not (node.distinct_on and node.order) or any(column.id in keyed for column in pending):
        plan = unnest_sets(plan, pending)
    return order_and_limit(node, plan, values, targets.names, order, distinct, scope, pending)


def _subqueries_among_keys(node: s.Select) -> list[s.Subquery]:
    numbered = {s.Literal("integer", str(n)): t.expression for n, t in enumerate(node.targets, 1)}
    keys = (numbered.get(key) if isinstance(key, s.Literal) else key for key in node.group)
    return [key for key in keys if isinstance(key, s.Subquery)]


def filtered(plan: p.Plan, where: s.Expr | None, scope: Scope) -> p.Plan:
    if where is None:
        return plan
    return p.Filter(plan, bind_condition(where, scope.within(clauses.WHERE)))


def _group_key(node: s.Expr, targets: SelectList, scope: Scope, in_sets: bool) -> e.Expr:
    """Bind a key of GROUP BY.

    Here, unlike in ORDER BY, a name means a column of FROM before one of the select list.
    """
    scope = scope.within(clauses.GROUP_BY)
    with located(node):
        name = node.parts if isinstance(node, s.ColumnName) else ()
        is_input = len(name) == 1 and scope.local_field(name[0]) is not None
        key = targets.key(node, scope, "equality", by_name=not is_input, in_sets=in_sets)
        used = free_columns(key)
        if used & scope.block.aggregate_ids:
            raise errors.GroupingError("aggregate functions are not allowed in GROUP BY")
        if used & scope.block.window_ids:
            raise errors.WindowingError("window functions are not allowed in GROUP BY")
    return key
