"""Binds RETURNING."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec.catalog.system.column_types import XID
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import FALSE, TRUE, columns_used
from sqlvec.sql.binder.coercion import resolve_unknown
from sqlvec.sql.binder.ordering import SelectList
from sqlvec.sql.binder.results import project
from sqlvec.sql.binder.scope import Field, Query, Scope
from sqlvec.sql.binder.targets import Target
from sqlvec.sql.binder.triggers import instead_of
from sqlvec.types.boolean import BOOL


def bind_returning(
    items: Sequence[s.Target], write: p.Write, target: Target, scope: Scope
) -> Query:
    """Bind RETURNING. The target's own name means the row as written, or as it was if it is gone.

    `scope` has the other relations of the statement, and perhaps the target as it was.
    """
    if not items:
        return Query(_carried_out(write, target), (), returns_rows=False)
    conflict = write.on_conflict if isinstance(write, p.Insert) else None
    is_new: e.Expr = TRUE if isinstance(write, p.Insert) else FALSE
    if conflict and conflict.assignments:
        is_new = e.IsNull(BOOL, target.stored[SLOT])
    old = target.seen_unless(is_new, target.stored)
    new = target.seen_unless(TRUE if isinstance(write, p.Delete) else FALSE, dict(write.rules.row))
    written = old if isinstance(write, p.Delete) else new
    if isinstance(write, p.Insert) and written.system:
        written = replace(written, system=(*written.system, _xmax(is_new)))
    visible = [written if relation is target.relation else relation for relation in scope.relations]
    taken = {relation.name for relation in visible}
    visible += [
        replace(row, name=name, schema=None, qualified_only=True, nullable=True)
        for name, row in (("old", old), ("new", new))
        if name not in taken
    ]
    returned = SelectList.bind(items, scope.seeing(visible).within(clauses.RETURNING))
    values = list(map(resolve_unknown, returned.values))
    reads_old = columns_used(values) & {column.id for column in target.scan.outputs}
    if isinstance(write, p.Insert) and conflict and reads_old:
        write = replace(write, on_conflict=replace(conflict, returned=True))
    return Query(
        project(_carried_out(write, target), values, returned.names), tuple(returned.names)
    )


def _carried_out(write: p.Write, target: Target) -> p.Plan:
    return instead_of(write, target.scan.outputs, target.instead[0]) if target.instead else write


def _xmax(is_new: e.Expr) -> Field:
    """Return the system column `xmax`.

    Programs test `xmax = 0` to learn whether an upsert inserted its row. It means no more.
    """
    return Field("xmax", e.Case(XID, (is_new,), (e.Const(XID, 0),), e.Const(XID, 1)))
