"""What a statement writes: a table, or a view that is a plain window on one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlvec import errors
from sqlvec.catalog.system import SystemRelation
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

    @property
    def table(self) -> TableDef:
        return self.scan.table

    @property
    def stored(self) -> Row:
        return dict(zip(self.scan.column_ids, self.scan.outputs, strict=True))

    @property
    def absent(self) -> Row:
        return {id: e.Const(column.type, None) for id, column in self.stored.items()}

    def source(self) -> Source:
        plan: p.Plan = self.scan
        for condition in self.conditions:
            plan = p.Filter(plan, condition)
        return Source(plan, (self.relation,))

    def seen_as(self, row: Row) -> Relation:
        """The relation, with `row` in place of the stored one. It has no slot, and so no `ctid`."""
        values = {self.scan.outputs[self.scan.column_ids.index(id)].id: row[id] for id in row}
        fields = tuple(replace(f, value=substitute(f.value, values)) for f in self.relation.fields)
        return replace(self.relation, fields=fields, scan=None, system=self.relation.system[1:])

    def column(self, name: str, position: int | None = None) -> ColumnDef:
        """The table's column that a value for `name` is stored in."""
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


def bind_target(node: s.FromTable, scope: Scope) -> Target:
    found = find_relation(node.name, scope)
    if isinstance(found, SystemRelation):
        raise errors.InsufficientPrivilege(f"permission denied for table {found.name}")
    if not isinstance(found, TableDef | ViewDef) or (isinstance(found, TableDef) and found.query):
        kind = {TableDef: "materialized view", SequenceDef: "sequence"}.get(type(found), "index")
        raise errors.WrongObjectType(f'cannot change {kind} "{found.name}"')
    source = bind_relation(found, node, scope)
    plan, (relation,) = source.plan, source.relations
    fields, conditions = relation.fields, []
    while isinstance(plan, p.Project | p.Filter | p.Sort):
        if isinstance(plan, p.Filter):
            conditions.append(plan.condition)
        elif isinstance(plan, p.Project):
            values = {c.id: v for c, v in zip(plan.outputs, plan.expressions, strict=True)}
            fields = tuple(replace(f, value=substitute(f.value, values)) for f in fields)
            conditions = [substitute(condition, values) for condition in conditions]
        plan = plan.source
    if not isinstance(plan, p.Scan) or plan.table.query:
        raise errors.ObjectNotInPrerequisiteState(
            f'cannot write to view "{found.name}"',
            detail="Only a view of one table, without grouping, DISTINCT, LIMIT, WITH, "
            "set operations or window functions, is automatically updatable.",
        )
    return Target(plan, replace(relation, fields=fields), found.name, tuple(reversed(conditions)))
