"""What a shard can be asked to do. Each takes a `Run` on the version that was asked for.

Slots here are the shard's own.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sqlvec.cluster.placement import key_columns, shards_of_rows
from sqlvec.executor.run import Run
from sqlvec.schema import IndexDef, TableDef
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.column import Column

Values = Mapping[int, Column]  # by column id


def count(run: Run, table: TableDef) -> int:
    return run.view.local_table(table).count


def call(run: Run, table: TableDef, method: Callable[..., Any], *arguments: object) -> Any:
    """Call a method of `Table`, or a function that takes one first."""
    return method(run.view.local_table(table), *arguments)


def with_keys(
    run: Run, table: TableDef, index: IndexDef, keys: list[tuple[bytes, ...]]
) -> tuple[Array, Array]:
    """Return how many rows each key has, and their slots end to end."""
    found = run.view.local_table(table).with_keys(index, keys)
    return np.fromiter(map(len, found), np.intp), np.concatenate([NO_SLOTS, *found])


def write_catalog(run: Run, data: bytes) -> None:
    run.host.workspace.write_catalog(False, data)


def create(run: Run, table: TableDef) -> None:
    run.host.workspace.create(table)


def drop(run: Run, table: TableDef) -> None:
    run.host.workspace.drop(table)


def insert(run: Run, table: TableDef, values: Values, size: int) -> Array:
    return run.host.workspace.insert(table, values, size)


def delete(run: Run, table: TableDef, slots: Array) -> None:
    run.host.workspace.delete(table, slots)


def update(
    run: Run, table: TableDef, place: tuple[int, int], slots: Array, values: Values
) -> Values | None:
    """Update rows, and hand back those whose new key belongs to another shard.

    `place` is the shard's number and how many there are. See `_evicted` for the result.
    """
    run.host.workspace.update(table, slots, values)
    is_rekeyed = not values.keys().isdisjoint(key_columns(table))
    return _evicted(run, table, place, slots) if is_rekeyed else None


def alter(run: Run, table: TableDef, place: tuple[int, int]) -> Values | None:
    workspace, key = run.host.workspace, table.primary_key
    is_rekeyed = key and not workspace.local_table(table).has_index(key)
    workspace.alter(table)
    return _evicted(run, table, place, workspace.local_table(table).slots()) if is_rekeyed else None


def _evicted(run: Run, table: TableDef, place: tuple[int, int], slots: Array) -> Values | None:
    """Delete and return those of the rows whose keys now belong on other shards."""
    stored: Table = run.host.workspace.local_table(table)
    keys = {id: stored.read(id, slots) for id in key_columns(table)}
    leaving = slots[shards_of_rows(table, keys, len(slots), place[1]) != place[0]]
    if not len(leaving):
        return None
    run.host.workspace.delete(table, leaving)
    return {column.id: stored.read(column.id, leaving) for column in table.columns}
