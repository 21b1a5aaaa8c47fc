"""MERGE, as one join whose rows are shared out among a write for each clause."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.assignments import bind_values
from sqlvec.sql.binder.builders import FALSE, TRUE, all_of, negate
from sqlvec.sql.binder.changes import bind_delete_from, make_update
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import bind_source, bind_statement, located
from sqlvec.sql.binder.inserts import filled_columns, inserted_value, make_insert
from sqlvec.sql.binder.joins import check_names, join_plans
from sqlvec.sql.binder.locking import lock_merged
from sqlvec.sql.binder.overloads import call_operator
from sqlvec.sql.binder.results import after_write, extend, new_cte_id, project
from sqlvec.sql.binder.returning import bind_returning
from sqlvec.sql.binder.scalars import bind_condition
from sqlvec.sql.binder.scope import Block, Query, Scope
from sqlvec.sql.binder.targets import Target, bind_target
from sqlvec.sql.tree import tables_seen_anew, walk
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4

# Rows make way before others take their keys.
_ORDER = ("delete", "update", "insert")


@bind_statement.of(s.Merge)
def _merge(node: s.Merge, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_merge)


def _bind_merge(node: s.Merge, scope: Scope) -> Query:
    events = ["merge", *(clause.action for clause in node.clauses)]
    target, source = bind_target(node.table, scope, events), bind_source(node.source, scope)
    check_names([target.relation], source.relations)
    both = scope.seeing((*source.relations, target.relation))
    condition = bind_condition(node.on, both.within(clauses.JOIN), "JOIN/ON")
    acting = {clause.when for clause in node.clauses if clause.action != "nothing"}
    kind = {
        (False, False): "inner",
        (True, False): "left",
        (False, True): "right",
        (True, True): "full",
    }["not matched" in acting, "not matched by source" in acting]
    present, slot = e.ColumnRef.new(BOOL, "in_source"), target.stored[SLOT]
    joined = join_plans(kind, extend(source.plan, {present: TRUE}), target.source().plan, condition)

    no_target, no_source = e.IsNull(BOOL, slot), e.IsNull(BOOL, present)
    cases = {
        "matched": (all_of([negate(no_target), negate(no_source)]), both),
        "not matched": (all_of([no_target, negate(no_source)]), scope.seeing(source.relations)),
        "not matched by source": (
            all_of([no_source, negate(no_target)]),
            scope.seeing([target.relation]),
        ),
    }
    action = e.ColumnRef.new(INT4, "clause")
    choice, acts = _choose_clause(node.clauses, cases), negate(e.IsNull(BOOL, action))
    rows: p.Plan = p.Filter(extend(joined, {action: choice}), acts)
    deletes = any(clause.action == "delete" for clause in node.clauses)
    matches = e.Or(BOOL, (no_source, condition))
    in_source = present if "not matched by source" in acting else None
    rows = lock_merged(rows, target.scan, deletes, matches, (action, choice), in_source)

    cte, results = new_cte_id(), []
    numbered = [(n, clause) for n, clause in enumerate(node.clauses) if clause.action != "nothing"]
    for number, clause in sorted(numbered, key=lambda item: _ORDER.index(item[1].action)):
        share = p.CteScan(rows.columns, cte, "merged")
        chosen = p.Filter(share, call_operator("=", action, e.Const(INT4, number)))
        with located(clause):
            write = _write(clause, chosen, target, cases[clause.when][1])
        returning = replace(both, block=Block(merge_action=clause.action.upper()))
        results.append(bind_returning(node.returning, write, target, returning))
    if not results:
        nothing = bind_delete_from(target.scan, p.Filter(rows, FALSE), scope.names)
        nothing = replace(nothing, is_idle=True)
        return bind_returning(
            node.returning, nothing, target, replace(both, block=Block(merge_action=""))
        )
    inputs = [r.plan if r.returns_rows else project(r.plan, (), ()) for r in results]
    plan = p.With(_in_turn(inputs, ()), cte, "merged", rows, materialized=True)
    writes = (each for each in walk(plan) if isinstance(each, p.Write))
    triggers = (t for write in writes for x in write.triggered for t in write.table.triggers_on(x))
    # A function or a trigger can tell the order of the rows.
    if target.table.oid in tables_seen_anew(plan) or any(t.for_each_row for t in triggers):
        return replace(results[0], plan=replace(plan, timing="each row"))
    return replace(results[0], plan=plan)


def _choose_clause(
    nodes: tuple[s.MergeClause, ...], cases: dict[str, tuple[e.Expr, Scope]]
) -> e.Expr:
    """Return the number of the first clause that applies to a row, or NULL if that does nothing."""
    conditions, results, settled = [], [], set[str]()
    for number, clause in enumerate(nodes):
        if clause.when in settled:
            raise errors.SqlSyntaxError(
                "unreachable WHEN clause specified after unconditional WHEN clause",
                position=clause.position,
            )
        applies, scope = cases[clause.when]
        if clause.condition:
            extra = bind_condition(clause.condition, scope.within(clauses.MERGE), "WHEN")
            applies = all_of([applies, extra])
        else:
            settled.add(clause.when)
        conditions.append(applies)
        results.append(e.Const(INT4, None if clause.action == "nothing" else number))
    return e.Case(INT4, tuple(conditions), tuple(results), e.Const(INT4, None))


def _write(clause: s.MergeClause, rows: p.Plan, target: Target, scope: Scope) -> p.Write:
    names = scope.names
    if clause.action == "delete":
        return replace(bind_delete_from(target.scan, rows, names), only_once=True)
    if clause.action == "update":
        return replace(make_update(clause.assignments, target, rows, scope), only_once=True)
    given = bind_values(clause.values or (), scope.within(clauses.VALUES))
    columns = filled_columns(target, clause.columns, len(given))
    values = [
        inserted_value(v, c, clause.overriding, names) for v, c in zip(given, columns, strict=True)
    ]
    return make_insert(target.table, rows, columns, values, clause.overriding, names)


def _in_turn(writes: list[p.Plan], written: tuple[p.Plan, ...]) -> p.Plan:
    """Return the rows of all the writes, each of which runs to its end before any is read."""
    if writes:
        return after_write(writes[0], lambda rows: _in_turn(writes[1:], (*written, rows)))
    outputs = tuple(e.ColumnRef.new(c.type.base, c.name) for c in written[0].columns)
    return p.SetOperation(outputs, "union", True, written)
