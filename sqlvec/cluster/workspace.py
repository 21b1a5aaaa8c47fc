"""The coordinator's workspace: the catalog and the sequences are its own, and rows the shards'."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np
from xxhash import xxh3_64_intdigest

from sqlvec.catalog.catalog import Catalog
from sqlvec.cluster import operations
from sqlvec.cluster.ledger import Ledger
from sqlvec.cluster.members import MemberWorkspace
from sqlvec.cluster.placement import by_shard, check_unique_keys, shards_of_rows
from sqlvec.cluster.protocol import Access, Arguments, Lease, Operation, Pinned, Writing
from sqlvec.cluster.statements import refusal
from sqlvec.cluster.tables import SpreadView, in_first_order, spread_slots
from sqlvec.schema import TableDef
from sqlvec.storage.transaction import Transaction
from sqlvec.tables.workspace import View
from sqlvec.types.base import Array
from sqlvec.types.column import Column, concatenate


class SpreadWorkspace(MemberWorkspace):
    # Its session sets these two.
    ledger: Ledger
    call: Callable[[Operation, Arguments, Callable[[int], Access]], dict[int, Any]]

    def __init__(self, path: str | None, immutable: bool) -> None:
        super().__init__(path, immutable)
        self._pin: int | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._spread: SpreadView | None = None
        self._was_writing = False
        self._lease: Lease | None = None
        self._versions: dict[int, int] = {}  # how many writes each shard has had, if any
        self._oldest: dict[int, int] = {}
        self._catalog: bytes | None = None  # if it has changed
        pin, self._pin = self._pin, None
        if pin is not None:
            self.ledger.unpin(pin)

    def advisory_locks(self) -> NoReturn:
        raise refusal("an advisory lock")

    @property
    def _shards(self) -> int:
        return len(self.ledger.shards)

    def _transaction(self, temporary: bool) -> Transaction:
        if temporary:
            raise refusal("a temporary object")
        return self.shared

    # Reading

    def view(self) -> View:
        view, is_writing = self._spread, self.shared.writing
        if view is None or view.shared is not self.shared.roots or self._was_writing != is_writing:
            ask = partial(self._ask_at, self._versions) if is_writing else self._ask_pinned
            view = self._spread = SpreadView(self, self._shards, ask)
            self._was_writing = is_writing
        return view

    def _ask_pinned(self, operation: Operation, arguments: Arguments) -> dict[int, Any]:
        if self._pin is None:
            self._pin = self.ledger.pin(self.catalog_digest(), self.check_for_interrupt)
        access = Pinned(self._pin)
        return self.call(operation, arguments, lambda _: access)

    def _ask_at(
        self,
        versions: dict[int, int],
        operation: Operation,
        arguments: Arguments,
        writes: bool = False,
    ) -> dict[int, Any]:
        lease = self._lease = self._lease or self.ledger.lease(self.check_for_interrupt)

        def access(shard: int) -> Access:
            return Writing(lease, versions.get(shard, 0), self._oldest.get(shard, 0), writes)

        return self.call(operation, arguments, access)

    # Writing

    def _write(self, operation: Operation, arguments: Arguments) -> dict[int, Any]:
        before, self._spread = self._versions, None
        self._versions = before | {shard: before.get(shard, 0) + 1 for shard in arguments}
        return self._ask_at(before, operation, arguments, writes=True)

    def _write_all(self, operation: Operation, *arguments: object) -> None:
        self._write(operation, dict.fromkeys(range(self._shards), arguments))

    def write_catalog(self, temporary: bool, data: bytes) -> None:
        super().write_catalog(temporary, data)
        self._catalog = data
        self._write_all(operations.write_catalog, data)

    def create(self, definition: TableDef) -> None:
        super().create(definition)  # empty for ever, so that the file is an ordinary database
        self._write_all(operations.create, definition)

    truncate = create

    def drop(self, definition: TableDef) -> None:
        super().drop(definition)
        self._write_all(operations.drop, definition)

    def await_kernels(self, old: TableDef, new: TableDef, more_rows: int = 0) -> None:
        """Do nothing, since only the shards call kernels."""

    def alter(self, definition: TableDef) -> None:
        if definition.primary_key:  # now rather than after a long build; the commit checks all
            check_unique_keys(definition)
        super().create(definition)
        each = {shard: (definition, (shard, self._shards)) for shard in range(self._shards)}
        self._take_in(definition, self._write(operations.alter, each))

    def insert(self, definition: TableDef, columns: Mapping[int, Column], size: int) -> Array:
        places = by_shard(shards_of_rows(definition, columns, size, self._shards))
        each = {n: (definition, _taken(columns, at), len(at)) for n, at in places.items()}
        slots = spread_slots(self._write(operations.insert, each), self._shards)
        return slots[in_first_order(places)]

    def update(self, definition: TableDef, slots: Array, columns: Mapping[int, Column]) -> None:
        own, owners = np.divmod(slots, self._shards)
        each = {
            shard: (definition, (shard, self._shards), own[at], _taken(columns, at))
            for shard, at in by_shard(owners).items()
        }
        self._take_in(definition, self._write(operations.update, each))

    def delete(self, definition: TableDef, slots: Array) -> None:
        own, owners = np.divmod(slots, self._shards)
        each = {shard: (definition, own[at]) for shard, at in by_shard(owners).items()}
        self._write(operations.delete, each)

    def _take_in(self, table: TableDef, evicted: Mapping[int, operations.Values | None]) -> None:
        """Rows whose keys have changed go to their new shards."""
        if parts := list(filter(None, evicted.values())):
            columns = {id: concatenate([part[id] for part in parts]) for id in parts[0]}
            self.insert(table, columns, columns[table.columns[0].id].size)

    # Transactions

    def drop_superseded(self, savepoints: object) -> None:
        super().drop_superseded(())
        self._oldest = self._versions

    def commit_shared(self) -> None:
        if self._lease is None or not self._versions:
            super().commit_shared()
        else:
            digest = None
            if self._catalog is not None:
                digest = xxh3_64_intdigest(self._catalog)
                for table in Catalog.decode(self._catalog).all(TableDef):
                    check_unique_keys(table)
            lease, self._lease = self._lease, None  # from here on, the ledger sees to failures
            self.ledger.commit(lease, self._versions, digest, self.shared, super().commit_shared)
        self._start_afresh()

    def rollback(self) -> None:
        if self._lease:  # even with nothing written, as a shard may have refused it
            self.ledger.abort()
        self._start_afresh()
        super().rollback()


def _taken(columns: Mapping[int, Column], rows: Array) -> dict[int, Column]:
    return {id: column.take(rows) for id, column in columns.items()}
