"""The two ends of a foreign key: which keys a parent has, and which rows refer to them."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from operator import is_

import numpy as np

from sqlvec import errors
from sqlvec.executor.lookup import same_keys
from sqlvec.executor.writes.keys import find_unique, is_worth_an_index, matched
from sqlvec.executor.writes.rows import row_texts
from sqlvec.schema import ForeignKeyDef, IndexDef, TableDef
from sqlvec.storage.locks import RowMode
from sqlvec.tables.isolation import serialization_failure
from sqlvec.tables.reader import TableReader, find_all
from sqlvec.tables.workspace import Workspace
from sqlvec.types.apply import on_columns
from sqlvec.types.base import Array, Type
from sqlvec.types.casts import converter, find_cast
from sqlvec.types.column import Column, take_each
from sqlvec.types.registry import CastContext

Keys = list[Column]  # a column for each column of the foreign key, in its order


class Reference:
    """A foreign key over the latest rows of its tables.

    Keys compare in `types`: the parent's, but for a child's that holds more, such as a timestamp
    which refers to a date.
    """

    def __init__(
        self, workspace: Workspace, child: TableDef, key: ForeignKeyDef, parent: TableDef
    ) -> None:
        self.workspace, self.child, self.key, self.parent = workspace, child, key, parent
        self.child_types = [child.column(id).type for id in key.columns]
        self.parent_types = [parent.column(id).type for id in key.parent_columns]
        self.types = list(map(_wider, self.child_types, self.parent_types))

    @property
    def parent_index(self) -> IndexDef:
        return next(index for index in self.parent.indexes if index.oid == self.key.parent_index)

    def keys_of_child(self, values: Sequence[Column]) -> Keys:
        return list(map(_as_key, values, self.child_types, self.types))

    def keys_of_parent(self, values: Sequence[Column]) -> Keys:
        return list(map(_as_key, values, self.parent_types, self.types))

    def as_child_values(self, parent_values: Sequence[Column]) -> Keys:
        return list(map(_cast, parent_values, self.parent_types, self.child_types))

    def missing(self, keys: Keys, locks: bool = True) -> Keys:
        """Return those of `keys` that have no NULL and that no row of the parent has.

        If it `locks`, the rows that have the others keep them until the transaction ends.
        """
        if not (keys := complete_keys(keys))[0].size:
            return keys
        isolation, find = self.workspace.isolation, partial(self._parents, keys)
        (slots,) = isolation.lock_found(self.parent, find, RowMode.KEY_SHARE) if locks else find()
        # Taking copies the keys, so they outlive the statement that read them.
        return take_each(keys, np.flatnonzero(slots < 0))

    def _parents(self, keys: Keys) -> tuple[Array]:
        stored, ids = self.workspace.table(self.parent), self.key.parent_columns
        index, sought = self.parent_index, list(map(_as_key, keys, self.types, self.parent_types))
        by_column = dict(zip(ids, sought, strict=True))
        slots = find_unique(stored, index, [by_column[key.column] for key in index.keys])
        if not all(map(is_, sought, keys)):  # they were cut short, and may have found another key
            found = slots[slots >= 0]
            theirs = self.keys_of_parent([stored.read(id, found) for id in ids])
            slots = matched(self.types, keys, theirs, found)
        return (slots,)

    def referring(self, keys: Keys, mode: int = RowMode.KEY_SHARE) -> tuple[Array, Array]:
        """Lock the child's rows that have one of `keys`. Return their slots, and which each has."""
        workspace, child = self.workspace, self.child
        isolation = workspace.isolation

        def find() -> tuple[Array, Array]:
            slots, which = self._in(workspace.table(child), keys)
            if changes := isolation.unseen(child):  # of those, the latest commit tells
                is_current = ~changes.among(slots)[0]
                return slots[is_current], which[is_current]
            return slots, which

        found = isolation.lock_found(child, find, mode)
        if mode == RowMode.KEY_SHARE and len(found[0]):  # a row may have been given another parent
            found = find()
        # A row that a kept snapshot does not show must not be left without its parent either.
        if changes := isolation.unseen(child):
            slots, which = self._in(isolation.committed(child), keys)
            if (is_unseen := changes.among(slots)[0]).any():
                if mode != RowMode.KEY_SHARE:
                    raise serialization_failure()
                return slots[is_unseen], which[is_unseen]
        return found

    def _in(self, stored: TableReader, keys: Keys) -> tuple[Array, Array]:
        complete = complete_rows(keys)
        if not len(complete) or not stored.count:
            return complete[:0], complete[:0]
        keys = take_each(keys, complete)
        index = self._child_index()
        if index is not None and is_worth_an_index(len(complete), stored):
            by_column = dict(zip(self.key.columns, keys, strict=True))
            leading = [by_column[id] for id in self._leading_columns(index)]
            slots = np.unique(find_all(stored, index, leading)[1])
        else:
            slots = stored.slots()
        values = self.keys_of_child([stored.read(id, slots) for id in self.key.columns])
        found = matched(self.types, values, keys, complete)
        return slots[found >= 0], found[found >= 0]

    def _child_index(self) -> IndexDef | None:
        if not all(map(same_keys, self.child_types, self.types)):
            return None
        ordered = (i for i in self.child.indexes if i.method in ("btree", "hash"))
        usable = [i for i in ordered if i.predicate is None and self._leading_columns(i)]
        return max(usable, key=lambda index: len(self._leading_columns(index)), default=None)

    def _leading_columns(self, index: IndexDef) -> list[int]:
        ids = (key.column for key in index.keys)
        return list(takewhile(self.key.columns.__contains__, ids))

    def child_values(self) -> Keys:
        stored = self.workspace.table(self.child)
        slots = stored.slots()
        return [stored.read(id, slots) for id in self.key.columns]

    def not_present(self, keys: Keys, row: int) -> errors.Error:
        shown = self._shown(self.child, self.key.columns, keys, row)
        return self._bad_reference(f'{shown} is not present in table "{self.parent.name}".')

    def partly_null(self) -> errors.Error:
        return self._bad_reference(
            "MATCH FULL does not allow mixing of null and nonnull key values."
        )

    def _bad_reference(self, detail: str) -> errors.Error:
        child, name = self.child.name, self.key.name
        message = f'insert or update on table "{child}" violates foreign key constraint "{name}"'
        return errors.ForeignKeyViolation(
            message, detail=detail, schema=self.child.schema, table=child, constraint=name
        )

    def still_referenced(self, keys: Keys, row: int, restrict: bool) -> errors.Error:
        child, name = self.child.name, self.key.name
        setting, still = ("RESTRICT setting of ", "") if restrict else ("", "still ")
        shown = self._shown(self.parent, self.key.parent_columns, keys, row)
        return (errors.RestrictViolation if restrict else errors.ForeignKeyViolation)(
            f'update or delete on table "{self.parent.name}" violates {setting}'
            f'foreign key constraint "{name}" on table "{child}"',
            detail=f'{shown} is {still}referenced from table "{child}".',
            schema=self.child.schema,
            table=child,
            constraint=name,
        )

    def _shown(self, table: TableDef, ids: tuple[int, ...], keys: Keys, row: int) -> str:
        names = ", ".join(table.column(id).name for id in ids)
        return f"Key ({names})=({', '.join(row_texts(self.types, keys, row))})"


def complete_rows(keys: Sequence[Column]) -> Array:
    """Return the positions of the keys without a NULL, which alone refer to anything."""
    masks = [column.nulls for column in keys if column.nulls is not None]
    return np.flatnonzero(~np.logical_or.reduce(masks)) if masks else np.arange(keys[0].size)


def complete_keys(keys: Keys) -> Keys:
    """Return a copy of the keys that have no NULL."""
    return take_each(keys, complete_rows(keys))


def any_partly_null(keys: Sequence[Column]) -> bool:
    nulls = np.array([column.null_mask() for column in keys])
    return bool((nulls.any(axis=0) != nulls.all(axis=0)).any())


def _wider(child: Type, parent: Type) -> Type:
    if child.oid == parent.oid:
        return parent
    loses = parent.name == "name" or find_cast(child, parent) is not CastContext.IMPLICIT
    return child if loses else parent


def _as_key(column: Column, source: Type, target: Type) -> Column:
    return column if same_keys(source, target) else _cast(column, source, target.base)


def _cast(column: Column, source: Type, target: Type) -> Column:
    function = converter(source, target, False)
    if function is None:
        return column
    return on_columns(function, (source,), target)((column,), column.size)
