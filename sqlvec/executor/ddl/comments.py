"""Runs COMMENT ON."""

from dataclasses import replace

from sqlvec.catalog.catalog import IndexOf
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.lookup import (
    find_column,
    find_constraint,
    find_object,
    find_table,
    find_table_or_view,
    find_trigger,
)
from sqlvec.schema import IndexDef
from sqlvec.sql import syntax


@perform.register
def comment_on(statement: syntax.Comment, edit: Edit) -> None:
    names, written, text = edit.names, statement.object, statement.text or None
    if written.member is None:
        found = find_object(names, statement.kind, written)
        if isinstance(found, IndexOf):
            edit.put(found.table.with_part(replace(found.index, comment=text)))
        else:
            edit.put(replace(found, comment=text))
    elif statement.kind == "column":
        relation = find_table_or_view(names, written.name)
        edit.put(relation.with_column(replace(find_column(relation, written.member), comment=text)))
    elif statement.kind == "trigger":
        relation = find_table_or_view(names, written.name)
        edit.put(
            relation.with_trigger(replace(find_trigger(relation, written.member), comment=text))
        )
    else:
        table = find_table(names, written.name)
        constraint = find_constraint(table, written.member)
        if isinstance(constraint, IndexDef):
            edit.put(table.with_part(replace(constraint, constraint_comment=text)))
        else:
            edit.put(table.with_part(replace(constraint, comment=text)))
