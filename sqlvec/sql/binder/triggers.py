"""What triggers change in the plan of a write: some stand in for it, and some are inlined."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlvec import errors
from sqlvec.catalog.names import Names, row_type
from sqlvec.schema import FunctionDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import is_repeatable, negate, row_fields
from sqlvec.sql.binder.coercion import assign, fold
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.overloads import construct
from sqlvec.sql.binder.parameters import Parameters
from sqlvec.sql.binder.results import extend, new_cte_id
from sqlvec.sql.binder.routines import program_of, routine_of
from sqlvec.sql.binder.scope import Scope, Statement, Text
from sqlvec.sql.binder.variables import Variables
from sqlvec.sql.parser import parse_expression
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.sql.tree import has_effects, walk
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import OID
from sqlvec.types.text import TEXT

Assignments = tuple[tuple[int, e.Expr], ...]


def instead_of(write: p.Write, old: p.Columns, view: ViewDef) -> p.Plan:
    """Return the rows of a write to a view, as its INSTEAD OF triggers have returned them."""
    type, event = row_type(view), write.events[0]
    values: dict[int, e.Expr] = {column.id: old[at] for at, column in enumerate(view.columns)}
    rows = [construct("$row", type, *values.values()), e.Const(type, None)]
    if isinstance(write, p.Insert | p.Update):
        values.update(write.values if isinstance(write, p.Insert) else write.assignments)
        new = construct("$row", type, *values.values())
        rows = [rows[isinstance(write, p.Insert)], new]
    call = construct(e.INSTEAD_OF, type, e.Const(OID, view.oid), e.Const(TEXT, event), *rows)
    result = e.ColumnRef.new(type, "row")
    done = p.Filter(extend(write.source, {result: call}), negate(e.IsNull(BOOL, result)))
    fields = zip(write.rules.row, row_fields(result), strict=False)
    plan, cte = extend(done, {column: each.value for (_, column), each in fields}), new_cte_id()
    return p.With(p.CteScan(plan.columns, cte, "written"), cte, "written", plan, timing="first")


class _NotPlain(Exception):
    """A trigger does more than set columns of its row."""


@dataclass(frozen=True, eq=False)
class _Rows(Variables):
    """OLD and NEW, whose fields are expressions of the statement."""

    fields: Mapping[tuple[str, ...], e.Expr] = field(default_factory=dict)

    def find(self, parts: tuple[str, ...], must_have_field: bool = True) -> e.Expr:
        if parts not in self.fields or not is_repeatable(self.fields[parts]):
            raise _NotPlain
        return self.fields[parts]


def with_triggers_inlined(
    scan: p.Scan, assignments: Assignments, rules: p.Rules, names: Names
) -> tuple[Assignments, p.Rules]:
    """Add to the SET clause of an update what its triggers assign, if they do nothing else.

    `BEGIN NEW.updated_at := now(); RETURN NEW; END` then costs what the assignment would.
    """
    table = scan.table
    if not (triggers := table.triggers_on("update")):
        return assignments, rules
    values = dict(assignments)
    try:
        for trigger in triggers:
            is_for_all = trigger.for_each_row and not (trigger.condition or trigger.columns)
            if trigger.timing != "before" or not is_for_all:
                raise _NotPlain
            _assign_as(names.function(trigger.function), scan, values, names)
    except (_NotPlain, errors.Error):  # the function raises those itself, if a row reaches it
        return assignments, rules
    return tuple(values.items()), replace(rules, has_update_triggers=True)


def _assign_as(
    function: FunctionDef, scan: p.Scan, values: dict[int, e.Expr], names: Names
) -> None:
    tree, table = program_of(function), scan.table
    *steps, last = tree.block.body or [None]
    returned = last.value.text.lower().split() if isinstance(last, pl.Return) and last.value else []
    if returned != ["select", "new"] or tree.block.declared or tree.block.handlers:
        raise _NotPlain
    stored = dict(zip(scan.column_ids, scan.outputs, strict=True))
    columns = [column for column in table.visible_columns if not column.generated]
    for step in steps:
        if not isinstance(step, pl.Assign) or step.value.element or function.tuning:
            raise _NotPlain
        column = next((each for each in columns if each.name == step.target.field), None)
        if column is None or tree.variables[step.target.slot].name != "new":
            raise _NotPlain
        fields: dict[tuple[str, ...], e.Expr] = {("old", c.name): stored[c.id] for c in columns}
        fields |= {("new", c.name): values.get(c.id, stored[c.id]) for c in columns}
        text = Text(
            Statement(Parameters(())),
            names.within_function(function),
            expanding=(function.oid,),
            variables=_Rows(step.value.slots, (), fields=fields),
        )
        written = parse_expression(step.value.text.removeprefix("SELECT "))
        value = bind_expression(written, Scope(text, clause=clauses.VALUE))
        value = fold(assign(value, column.type, column.name))
        needs_call = any(map(_needs_call, walk(value)))
        if needs_call or has_effects(value) or not is_repeatable(fields["new", column.name]):
            raise _NotPlain
        values[column.id] = value


def _needs_call(node: object) -> bool:
    """Return whether `node` could tell that its trigger's function was not really called."""
    is_depth = isinstance(node, e.Call) and node.function.name == "pg_trigger_depth"
    return is_depth or isinstance(node, e.Subquery) or routine_of(node) is not None


def condition_query(name: str, condition: s.Stored) -> str:
    """Return a trigger's WHEN as a query, which can be kept like that of a view."""
    return f"SELECT FROM {name} AS old, {name} AS new WHERE {condition.text}"


def condition_parts(plan: p.Plan) -> tuple[e.Expr, p.Plan, p.Plan]:
    """Return the condition of a bound `condition_query`, and the sources of OLD and NEW."""
    rows = plan.source if isinstance(plan, p.Project) else plan
    assert isinstance(rows, p.Filter) and isinstance(rows.source, p.Join)
    return rows.condition, rows.source.left, rows.source.right
