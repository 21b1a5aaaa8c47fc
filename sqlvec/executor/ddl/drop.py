"""DROP, for every kind of object."""

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.dependencies import Part
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl.dependencies import describe, drop
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.lookup import (
    NOT_FOUND,
    RELATION_KINDS,
    Object,
    find_object,
    find_relation,
    find_table_or_view,
    find_trigger,
    kind_of,
    wrong_kind,
)
from sqlvec.executor.ddl.sequences import identity_column_of
from sqlvec.schema import SequenceDef
from sqlvec.sql import syntax


@perform.register
def drop_objects(statement: syntax.Drop, edit: Edit) -> None:
    if statement.concurrently:
        edit.outside_transaction_block("DROP INDEX CONCURRENTLY")
        if statement.cascade or statement.objects[1:]:
            raise errors.unsupported("DROP INDEX CONCURRENTLY with CASCADE or several indexes")
    targets = []
    for written in statement.objects:
        try:
            targets.append(_part(edit.names, statement.kind, written))
        except NOT_FOUND as error:
            edit.refuse(error, statement.if_exists)
    drop(edit, targets, statement.cascade)


def _part(names: Names, kind: str, written: syntax.ObjectName) -> Part:
    if kind == "trigger":
        relation = find_table_or_view(names, written.name)
        return Part("trigger", relation.oid, find_trigger(relation, written.member).oid)
    _check_stands_alone(names, found := _find(names, kind, written))
    return Part.of(found)


def _find(names: Names, kind: str, written: syntax.ObjectName) -> Object:
    if kind not in RELATION_KINDS:
        return find_object(names, kind, written)
    try:
        found = find_relation(names, written.name)
    except errors.UndefinedTable:
        missing = errors.UndefinedObject if kind == "index" else errors.UndefinedTable
        raise missing(f'{kind} "{written.name.name}" does not exist') from None
    if (actual := kind_of(found)) != kind:
        raise wrong_kind(found, kind, f"Use DROP {actual.upper()} to remove it.")
    return found


def _check_stands_alone(names: Names, found: Object) -> None:
    """Raise for a constraint's index or an identity's sequence, which go only with their owners."""
    if isinstance(found, IndexOf) and found.index.constraint:
        owner = Part("constraint", found.table.oid, found.oid)
    elif isinstance(found, SequenceDef) and found.owner and identity_column_of(names, found):
        owner = Part("column", *found.owner)
    else:
        return
    raise errors.DependentObjectsStillExist(
        f"cannot drop {kind_of(found)} {found.name} because {describe(names, owner)} requires it",
        hint=f"You can drop {describe(names, owner)} instead.",
    )
