"""NOT NULL, CHECK, UNIQUE, PRIMARY KEY and FOREIGN KEY, as additions to a table's definition."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from sqlvec import errors
from sqlvec.executor.ddl.columns import with_not_null
from sqlvec.executor.ddl.edit import Edit, creation_schema
from sqlvec.executor.ddl.indexes import with_index
from sqlvec.executor.ddl.lookup import column_ids, find_column, find_table
from sqlvec.executor.ddl.naming import check_constraint_name_is_free, constraint_name
from sqlvec.executor.ddl.stored_sql import keep
from sqlvec.schema import CheckDef, ForeignKeyDef, IndexDef, TableDef
from sqlvec.sql import syntax
from sqlvec.types.base import Type
from sqlvec.types.casts import find_cast
from sqlvec.types.registry import CastContext

# Types that compare with one another as they are, so either may refer to the other.
_FAMILIES = (
    {"int2", "int4", "int8"},
    {"float4", "float8"},
    {"date", "timestamp", "timestamptz"},
)


def with_constraints(
    edit: Edit, table: TableDef, constraints: Sequence[syntax.Constraint]
) -> TableDef:
    """Return the table with these constraints. Keys come first, as foreign keys may need them."""
    for constraint in constraints:
        if isinstance(constraint, syntax.NotNull):
            if constraint.not_valid:
                raise errors.unsupported("NOT NULL ... NOT VALID", constraint.position)
            column = find_column(table, constraint.column)
            table = with_not_null(edit, table, column, constraint.name)
        elif isinstance(constraint, syntax.Check):
            table = _with_check(edit, table, constraint)
    for unique in _without_repeats(c for c in constraints if isinstance(c, syntax.Unique)):
        table = _with_key(edit, table, unique)
    for constraint in constraints:
        if isinstance(constraint, syntax.ForeignKey):
            table = _with_foreign_key(edit, table, constraint)
    return table


def _with_check(edit: Edit, table: TableDef, written: syntax.Check) -> TableDef:
    kept = keep(edit, written.condition, "check", table)
    used = [c.name for c in table.columns if (table.oid, c.id) in kept.uses]
    name = constraint_name(edit.names, table, written.name, used if len(used) == 1 else [], "check")
    oid = edit.new_oid(table.temporary)
    check = CheckDef(oid, name, kept.text, not written.not_valid, kept.uses)
    # PostgreSQL tests them in order of name, which decides the one that an error reports.
    return replace(table, checks=tuple(sorted((*table.checks, check), key=lambda c: c.name)))


def _without_repeats(keys: Iterable[syntax.Unique]) -> list[syntax.Unique]:
    """Return the distinct keys, the primary one first. A repeat only lends its name."""
    kept: list[syntax.Unique] = []
    for key in sorted(keys, key=lambda key: not key.primary):
        shape = replace(key, name=None, primary=False)
        for at, earlier in enumerate(kept):
            if not key.primary and replace(earlier, name=None, primary=False) == shape:
                kept[at] = replace(earlier, name=earlier.name or key.name)
                break
        else:
            kept.append(key)
    return kept


def _with_key(edit: Edit, table: TableDef, written: syntax.Unique) -> TableDef:
    kind: Literal["primary key", "unique"] = "primary key" if written.primary else "unique"
    if written.deferrable:
        raise errors.unsupported(f"a deferrable {kind} constraint", written.position)
    if written.primary and table.primary_key:
        message = f'multiple primary keys for table "{table.name}" are not allowed'
        raise errors.InvalidTableDefinition(message, position=written.position)
    if written.index is None:
        statement = _key_index(table, written, kind)
        table = with_index(edit, table, statement, "pkey" if written.primary else "key")
        index = table.indexes[-1]
    else:
        index = _adopted_index(edit, table, written.index, written.name)
    check_constraint_name_is_free(table, index.name)
    table = table.with_part(replace(index, constraint=kind))
    for key in index.keys if written.primary else ():
        table = with_not_null(edit, table, table.column(key.column))
    return table


def _key_index(table: TableDef, written: syntax.Unique, kind: str) -> syntax.CreateIndex:
    for at, name in enumerate(written.columns):
        if table.find_column(name) is None:
            message = f'column "{name}" named in key does not exist'
            raise errors.UndefinedColumn(message, position=written.position)
        if name in written.columns[:at]:
            message = f'column "{name}" appears twice in {kind} constraint'
            raise errors.DuplicateColumn(message, position=written.position)
    keys = (syntax.Stored(syntax.ColumnName((name,)), name) for name in written.columns)
    return syntax.CreateIndex(
        written.name,
        syntax.Name(table.name),
        tuple(map(syntax.IndexElement, keys)),
        unique=True,
        nulls_distinct=written.nulls_distinct,
        include=written.include,
        options=written.options,
    )


def _adopted_index(edit: Edit, table: TableDef, name: str, new_name: str | None) -> IndexDef:
    """Return the index that USING INDEX names, renamed after the constraint."""
    index = next((index for index in table.indexes if index.name == name), None)
    if index is None and edit.names.find_relation(table.schema, name) is None:
        raise errors.UndefinedObject(f'index "{name}" does not exist')
    if index is None or index.constraint:
        message = f'index "{name}" belongs to another table or constraint'
        raise errors.ObjectNotInPrerequisiteState(message)
    if not _is_plain_key(table, index) or any(k.descending or k.nulls_first for k in index.keys):
        detail = "A constraint needs a unique index on plain ascending columns, of all rows."
        raise errors.WrongObjectType(f'index "{name}" cannot back a constraint', detail=detail)
    if new_name is None or new_name == name:
        return index
    edit.is_free(table.schema, new_name)
    edit.notice(f'ADD CONSTRAINT USING INDEX will rename index "{name}" to "{new_name}"')
    return replace(index, name=new_name)


def _is_plain_key(table: TableDef, index: IndexDef) -> bool:
    return index.unique and not any(table.column(id).hidden for id in index.column_ids)


def _with_foreign_key(edit: Edit, table: TableDef, written: syntax.ForeignKey) -> TableDef:
    name = constraint_name(edit.names, table, written.name, written.columns, "fkey")
    parent = _parent(edit, table, written.table)
    columns = column_ids(table, written.columns)
    cleared = column_ids(table, written.delete_columns)
    if not set(cleared) <= set(columns):
        message = "a column referenced in ON DELETE SET action must be part of foreign key"
        raise errors.InvalidColumnReference(message)
    index, parent_columns = _referenced_key(parent, written.referenced)
    if len(columns) != len(parent_columns):
        message = "number of referencing and referenced columns for foreign key disagree"
        raise errors.InvalidForeignKey(message)
    actions = {written.on_update, written.on_delete}
    assigns = written.on_update == "cascade" or actions & {"set null", "set default"}
    if assigns and any(table.column(id).generated for id in columns):
        message = "invalid action for foreign key constraint containing generated column"
        raise errors.SqlSyntaxError(message)
    key = ForeignKeyDef(
        edit.new_oid(table.temporary),
        name,
        columns,
        parent.oid,
        index.oid,
        parent_columns,
        on_delete=written.on_delete,
        on_update=written.on_update,
        match_full=written.match_full,
        deferrable=written.deferrable,
        initially_deferred=written.deferred,
        validated=not written.not_valid,
        on_delete_columns=cleared,
    )
    check_key_types(table, key, parent)
    return replace(table, foreign_keys=(*table.foreign_keys, key))


def _parent(edit: Edit, table: TableDef, name: syntax.Name) -> TableDef:
    """Return the referenced table. It may be `table` itself, which the catalog may not have yet."""
    names = edit.names
    is_new = name.name == table.name and names.by_oid(table.oid) is None
    if is_new and (name.schema or creation_schema(names, name, table.temporary)) == table.schema:
        return table
    parent = find_table(names, name)
    if parent.temporary != table.temporary:
        kind = "temporary" if table.temporary else "permanent"
        message = f"constraints on {kind} tables may reference only {kind} tables"
        raise errors.InvalidTableDefinition(message)
    return table if parent.oid == table.oid else parent


def _referenced_key(parent: TableDef, names: Sequence[str]) -> tuple[IndexDef, tuple[int, ...]]:
    if not names:
        if parent.primary_key is None:
            message = f'there is no primary key for referenced table "{parent.name}"'
            raise errors.UndefinedObject(message)
        return parent.primary_key, tuple(key.column for key in parent.primary_key.keys)
    columns = column_ids(parent, names)
    for index in parent.indexes:
        if _is_plain_key(parent, index) and sorted(k.column for k in index.keys) == sorted(columns):
            return index, columns
    raise errors.InvalidForeignKey(
        f'there is no unique constraint matching given keys for referenced table "{parent.name}"'
    )


def check_key_types(table: TableDef, key: ForeignKeyDef, parent: TableDef) -> None:
    pairs = zip(map(table.column, key.columns), map(parent.column, key.parent_columns), strict=True)
    for own, theirs in pairs:
        if not _may_refer(own.type.base, theirs.type.base):
            raise errors.DatatypeMismatch(
                f'foreign key constraint "{key.name}" cannot be implemented',
                detail=f'Key columns "{own.name}" and "{theirs.name}" are of incompatible types: '
                f"{own.type.base} and {theirs.type.base}.",
            )


def _may_refer(own: Type, theirs: Type) -> bool:
    related = any({own.name, theirs.name} <= family for family in _FAMILIES)
    return own == theirs or related or find_cast(own, theirs) is CastContext.IMPLICIT
