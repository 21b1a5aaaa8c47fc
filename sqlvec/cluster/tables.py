"""Tables whose rows are on the shards, as the planner and the executor see them.

Any statement can run over these, by asking the shards for slots and columns. `fragments.py` only
makes that cheaper. A row's slot here is its slot on its shard, times the shards, plus the shard.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from sqlvec import errors
from sqlvec.cluster import operations
from sqlvec.cluster.placement import by_shard, shards_of_keys
from sqlvec.cluster.protocol import Ask, Operation
from sqlvec.schema import SLOT, IndexDef, TableDef
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.tables.workspace import View, Workspace
from sqlvec.types.base import Array
from sqlvec.types.column import Column, concatenate


def spread_slots(own: Mapping[int, Array], shards: int) -> Array:
    """Return the slots here of each shard's own slots, end to end."""
    return np.concatenate([NO_SLOTS, *(slots * shards + shard for shard, slots in own.items())])


def in_first_order(places: Mapping[int, Array]) -> Array:
    """Return the order that undoes `by_shard`, for results that are end to end."""
    order = np.concatenate([NO_SLOTS, *places.values()])
    undone = np.empty_like(order)
    undone[order] = np.arange(len(order))
    return undone


class SpreadView(View):
    """Every table at one moment, which `ask` stands for."""

    __slots__ = ("_spread", "ask", "asks_once", "shards")

    def __init__(
        self, workspace: Workspace, shards: int, ask: Ask, asks_once: bool = False
    ) -> None:
        super().__init__(workspace, workspace.shared.roots, {}, {})
        self.shards, self.ask, self.asks_once = shards, ask, asks_once
        self._spread: dict[TableDef, SpreadTable] = {}

    def table(self, definition: TableDef) -> SpreadTable:
        if definition not in self._spread:
            self._spread[definition] = SpreadTable(definition, self.shards, self.ask)
        return self._spread[definition]

    def local_table(self, definition: TableDef) -> NoReturn:
        raise errors.InternalError(f'table "{definition.name}" is not in this process')


class SpreadTable:
    """A `TableReader` that asks the shards."""

    def __init__(self, definition: TableDef, shards: int, ask: Ask) -> None:
        self.definition, self._shards, self._ask = definition, shards, ask
        self.memo: dict[object, Any] = {}
        self.lasting_memo = self.memo

    def _ask_all(self, operation: Operation, *arguments: object) -> dict[int, Any]:
        each = dict.fromkeys(range(self._shards), (self.definition, *arguments))
        return self._ask(operation, each)

    def slots_from(self, find: Callable[..., Array], *arguments: object) -> Array:
        """Return the slots that `find` gives for each shard's `Table`, ascending."""
        return np.sort(spread_slots(self._ask_all(operations.call, find, *arguments), self._shards))

    @cached_property
    def count(self) -> int:
        return sum(self._ask_all(operations.count).values())

    @cached_property
    def _slots(self) -> Array:
        return self.slots_from(Table.slots)

    def slots(self) -> Array:
        return self._slots

    def live_sample(self) -> Array:
        return self.slots_from(Table.live_sample)

    def stored_bytes(self, index: IndexDef | None) -> int:
        return sum(self._ask_all(operations.call, Table.stored_bytes, index).values())

    def read(self, column_id: int, slots: Array) -> Column:
        if column_id == SLOT:
            return Column(slots)
        if not len(slots):
            return Column.of(self.definition.column(column_id).type, [])
        own, owners = np.divmod(slots, self._shards)
        places = by_shard(owners)
        asked = {n: (self.definition, Table.read, column_id, own[at]) for n, at in places.items()}
        parts = list(self._ask(operations.call, asked).values())
        return parts[0] if len(parts) == 1 else concatenate(parts).take(in_first_order(places))

    def with_keys(self, index: IndexDef, keys: Sequence[tuple[bytes, ...]]) -> list[Array]:
        if not keys:
            return []
        if index.constraint == "primary key" and len(keys[0]) == len(index.keys):
            places = by_shard(shards_of_keys(list(map(b"".join, keys)), self._shards))
        else:
            places = dict.fromkeys(range(self._shards), np.arange(len(keys)))
        asked = {
            shard: (self.definition, index, [keys[i] for i in at.tolist()])
            for shard, at in places.items()
        }
        found = self._ask(operations.with_keys, asked)
        owners = np.concatenate([np.repeat(places[n], sizes) for n, (sizes, _) in found.items()])
        slots = spread_slots({n: own for n, (_, own) in found.items()}, self._shards)
        order = owners.argsort(kind="stable")
        return np.split(slots[order], owners[order].searchsorted(np.arange(1, len(keys))))
