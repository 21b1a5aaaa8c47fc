"""What a statement writes: a table, or a view that is a plain window on one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.catalog.system_relation import SystemRelation
from sqlvec.schema import ColumnDef, SequenceDef, TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.dispatch import Source
from sqlvec.sql.binder.relations import bind_relation, find_relation
from sqlvec.sql.binder.scope import Relation, Scope
from sqlvec.sql.tree import substitute

Row = Mapping[int, e.Expr]  # values for a table's columns, by id


@dataclass(frozen=True, slots=True)
class Target:
    scan: p.Scan
    relation: Relation  # its fields are expressions over the columns of `scan`
    name: str
    conditions: tuple[e.Expr, ...] = ()  # that a row must meet to be in the view
    # A view that triggers write, with its rows. `scan` only names their columns.
    instead: tuple[ViewDef, p.Plan] | None = None

    @property
    def table(self) -> TableDef:
        return self.scan.table

    @property
    def stored(self) -> Row:
        return dict(zip(self.scan.column_ids, self.scan.outputs, strict=True))

    def source(self) -> Source:
        plan = self.instead[1] if self.instead else self.scan
        for condition in self.conditions:
            plan = p.Filter(plan, condition)
        return Source(plan, (self.relation,))

    def seen_as(self, row: Row) -> Relation:
        """Return the relation, with `row` in place of the stored one.

        It has no slot, and so no `ctid`.
        """
        values = {self.scan.outputs[self.scan.column_ids.index(id)].id: row[id] for id in row}
        relation = _with_values(self.relation, lambda value: substitute(value, values))
        return replace(relation, scan=None, system=relation.system[1:])

    def seen_unless(self, missing: e.Expr, row: Row) -> Relation:
        """Return the relation over `row`, with even a view's computed columns NULL if `missing`."""

        def or_null(value: e.Expr) -> e.Expr:
            null = e.Const(value.type, None)
            if isinstance(missing, e.Const):
                return null if missing.value else value
            if isinstance(value, e.ColumnRef):
                return value
            return e.Case(value.type, (missing,), (null,), value)

        relation = _with_values(self.seen_as(row), or_null)
        system = tuple(replace(field, value=or_null(field.value)) for field in relation.system)
        return replace(relation, system=system, missing=missing)

    def column(self, name: str, position: int | None = None) -> ColumnDef:
        """Return the table's column that a value for `name` is stored in."""
        found = [field for field in self.relation.fields if field.name == name]
        if not found:
            raise errors.UndefinedColumn(
                f'column "{name}" of relation "{self.name}" does not exist', position=position
            )
        for id, column in self.stored.items():
            if column == found[0].value:
                return self.table.column(id)
        raise errors.FeatureNotSupported(
            f'cannot write to column "{name}" of view "{self.name}"',
            detail="View columns that are not columns of their base relation are not updatable.",
            position=position,
        )


def _with_values(relation: Relation, change: Callable[[e.Expr], e.Expr]) -> Relation:
    fields, row = (
        tuple(replace(field, value=change(field.value)) for field in fields)
        for fields in (relation.fields, relation.row)
    )
    return replace(relation, fields=fields, row=row)


def bind_target(node: s.FromTable, scope: Scope, events: Collection[str]) -> Target:
    found = find_relation(node.name, scope)
    if isinstance(found, SystemRelation):
        raise errors.InsufficientPrivilege(f"permission denied for table {found.name}")
    if not isinstance(found, TableDef | ViewDef) or (isinstance(found, TableDef) and found.query):
        kind = {TableDef: "materialized view", SequenceDef: "sequence"}.get(type(found), "index")
        raise errors.WrongObjectType(f'cannot change {kind} "{found.name}"')
    source = bind_relation(found, node, scope)
    plan, (relation,) = source.plan, source.relations
    if isinstance(found, ViewDef) and _has_instead_of(found, events, scope.names):
        return _written_by_triggers(found, plan, relation, events)
    conditions: list[e.Expr] = []
    while isinstance(plan, p.Project | p.Filter | p.Sort):
        if isinstance(plan, p.Filter):
            conditions.append(plan.condition)
        elif isinstance(plan, p.Project):
            values = {c.id: v for c, v in zip(plan.outputs, plan.expressions, strict=True)}
            relation = _with_values(relation, partial(substitute, replacements=values))
            conditions = [substitute(condition, values) for condition in conditions]
        plan = plan.source
    if not isinstance(plan, p.Scan) or plan.table.query:
        raise errors.ObjectNotInPrerequisiteState(
            f'cannot write to view "{found.name}"',
            detail="Only a view of one table, without grouping, DISTINCT, LIMIT, WITH, "
            "set operations or window functions, is automatically updatable.",
        )
    statement = scope.text.statement
    statement.written.add(plan.table.oid)
    statement.has_target |= isinstance(statement.root, s.Write) and node is statement.root.table
    return Target(plan, relation, found.name, tuple(reversed(conditions)))


def _has_instead_of(view: ViewDef, events: Collection[str], names: Names) -> bool:
    below = (names.by_oid(pin.oid) for pin in view.query.pins.values())
    return any(map(view.is_written_by_trigger, events)) or any(
        isinstance(each, ViewDef) and _has_instead_of(each, events, names) for each in below
    )


def _written_by_triggers(
    view: ViewDef, rows: p.Plan, relation: Relation, events: Collection[str]
) -> Target:
    if len(events) > 1:
        raise errors.unsupported("MERGE or ON CONFLICT into a view with INSTEAD OF triggers")
    if not view.is_written_by_trigger(*events):
        raise errors.unsupported("writing through a view to one with INSTEAD OF triggers")
    table = TableDef(view.oid, view.schema, view.name, view.columns)
    ids = tuple(column.id for column in view.columns)
    scan = p.Scan(rows.columns[: len(ids)], table, ids, view.name)
    return Target(scan, relation, view.name, instead=(view, rows))
