"""The two ends of a foreign key: which keys a parent has, and which rows refer to them."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from sqlvec import errors
from sqlvec.executor.lookup import same_keys
from sqlvec.executor.writes.keys import find_unique, is_worth_an_index, matched
from sqlvec.executor.writes.rows import row_texts
from sqlvec.schema import ForeignKeyDef, IndexDef, TableDef
from sqlvec.tables.workspace import Workspace
from sqlvec.types.apply import on_columns
from sqlvec.types.base import Array, Type
from sqlvec.types.casts import converter
from sqlvec.types.column import Column, take_each

Keys = list[Column]  # a column for each column of the foreign key, in its order


class Reference:
    """A foreign key over the latest rows of its tables. Keys compare as the parent's types do."""

    def __init__(
        self, workspace: Workspace, child: TableDef, key: ForeignKeyDef, parent: TableDef
    ) -> None:
        self.workspace, self.child, self.key, self.parent = workspace, child, key, parent
        self.child_types = [child.column(id).type for id in key.columns]
        self.types = [parent.column(id).type for id in key.parent_columns]

    def as_parent_keys(self, values: Sequence[Column]) -> Keys:
        return [
            column if same_keys(own, theirs) else _cast(column, own, theirs.base)
            for column, own, theirs in zip(values, self.child_types, self.types, strict=True)
        ]

    def as_child_values(self, keys: Sequence[Column]) -> Keys:
        return list(map(_cast, keys, self.types, self.child_types))

    def missing(self, keys: Keys) -> Keys:
        """Those of `keys` that have no NULL and that no row of the parent has."""
        keys = take_each(keys, complete_rows(keys))
        if not keys[0].size:
            return keys
        index = next(index for index in self.parent.indexes if index.oid == self.key.parent_index)
        by_column = dict(zip(self.key.parent_columns, keys, strict=True))
        ordered = [by_column[key.column] for key in index.keys]
        slots = find_unique(self.workspace.table(self.parent), index, ordered)
        # Taking copies the keys, so they outlive the statement that read them.
        return take_each(keys, np.flatnonzero(slots < 0))

    def referring(self, keys: Keys) -> tuple[Array, Array]:
        """The slots of the child's rows that have one of `keys`, and which one each has."""
        stored, complete = self.workspace.table(self.child), complete_rows(keys)
        if not len(complete) or not stored.count:
            return complete[:0], complete[:0]
        keys = take_each(keys, complete)
        index = self._child_index()
        if index is not None and is_worth_an_index(len(complete), stored):
            by_column = dict(zip(self.key.columns, keys, strict=True))
            leading = [by_column[id] for id in self._leading_columns(index)]
            slots = np.unique(stored.find_all(index, leading)[1])
        else:
            slots = stored.slots()
        values = self.as_parent_keys([stored.read(id, slots) for id in self.key.columns])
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
    """The positions of the keys without a NULL, which are the only ones that refer to anything."""
    masks = [column.nulls for column in keys if column.nulls is not None]
    return np.flatnonzero(~np.logical_or.reduce(masks)) if masks else np.arange(keys[0].size)


def any_partly_null(keys: Sequence[Column]) -> bool:
    nulls = np.array([column.null_mask() for column in keys])
    return bool((nulls.any(axis=0) != nulls.all(axis=0)).any())


def _cast(column: Column, source: Type, target: Type) -> Column:
    function = converter(source, target, False)
    if function is None:
        return column
    return on_columns(function, (source,), target)((column,), column.size)
