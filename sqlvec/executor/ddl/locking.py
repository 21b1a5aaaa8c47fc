"""The locks that DDL takes: on tables, on objects of the catalog, and on new names.

A statement takes each as it comes to need it. If another transaction has changed the thing locked
since the statement began, it starts again with the locks that it has.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from xxhash import xxh3_64_intdigest

from sqlvec.catalog.catalog import is_temporary
from sqlvec.catalog.dependencies import Edges
from sqlvec.executor.run import Host
from sqlvec.schema import Definition, SchemaDef, SequenceDef, TableDef, ViewDef
from sqlvec.sql import syntax as s
from sqlvec.storage.locks import Mode, RowMode
from sqlvec.tables.isolation import serialization_failure
from sqlvec.tables.merging import CATALOG

_RELATIONS = TableDef | ViewDef | SequenceDef


class Outdated(Exception):
    """The statement must start again, from the latest commit."""


def table_mode(statement: s.Statement) -> int:
    """Return the mode in which a statement locks the relations that it changes."""
    match statement:
        case s.CreateIndex(concurrently=True) | s.Reindex(concurrently=True) | s.Comment():
            return Mode.SHARE_UPDATE_EXCLUSIVE
        case s.CreateIndex() | s.Reindex():
            return Mode.SHARE
        case s.Alter(kind="sequence") | s.CreateTrigger():
            return Mode.SHARE_ROW_EXCLUSIVE
        case s.Alter(kind="table" | "index" | "materialized view" | "view"):
            return max(map(partial(_action_mode, statement.kind), statement.actions))
        case s.Alter() | s.RefreshView() | s.Drop(concurrently=True):
            return Mode.EXCLUSIVE
    return Mode.ACCESS_EXCLUSIVE


def _action_mode(kind: str, action: s.Action) -> int:
    match action:
        case s.ValidateConstraint() | s.SetOptions() | s.SetIndexStatistics() | s.NoEffect():
            return Mode.SHARE_UPDATE_EXCLUSIVE
        case s.Rename() if kind == "index":
            return Mode.SHARE_UPDATE_EXCLUSIVE
        case s.AddConstraint(constraint=s.ForeignKey()) | s.SwitchTriggers():
            return Mode.SHARE_ROW_EXCLUSIVE
    return Mode.ACCESS_EXCLUSIVE


class DefinitionLocks:
    """One statement's locks, through all its attempts."""

    def __init__(self, host: Host, mode: int) -> None:
        self._host, self._mode = host, mode
        self._isolation, self._locks = host.workspace.isolation, host.workspace.isolation.locks
        self._held: set[tuple[object, ...]] = set()
        self.start()

    def start(self) -> None:
        """Note what an attempt begins with."""
        self._roots, self._catalog = self._host.workspace.shared.base, self._host.names().shared

    def relation(self, oid: int, mode: int | None = None) -> None:
        if oid in self._catalog.objects:  # nobody else can see a new one
            self._take(oid, self._locks.lock_table, oid, mode or self._mode)

    def storage(self, oid: int) -> None:
        """Lock a table, and take the right to replace its blocks."""
        if oid in self._catalog.objects:
            self.relation(oid)
            self._take(oid, self._isolation.lock_blocks, oid)

    def definitions(self, changed: Iterable[Definition], removed: Iterable[int] = ()) -> None:
        """Lock what a change to the catalog alters, the names that it takes and what it needs."""
        if not self._isolation.is_needed:
            return
        for oid in removed:
            self._existing(oid)
        edges = Edges(self._host.names())
        for new in (each for each in changed if not is_temporary(each.oid)):
            old = self._existing(new.oid)
            for name in sorted(set(_names(new)).difference(_names(old) if old else ())):
                self._take(CATALOG, self._locks.lock_key, CATALOG, xxh3_64_intdigest(name) >> 1)
            if isinstance(new, TableDef):
                keys = {key.oid for key in old.foreign_keys} if isinstance(old, TableDef) else ()
                for key in (key for key in new.foreign_keys if key.oid not in keys):
                    self.relation(key.parent, Mode.SHARE_ROW_EXCLUSIVE)
            needed = {edge.needs[0] for edge in edges.of(new)} - {new.oid}
            for oid in sorted(
                needed.difference(e.needs[0] for e in (edges.of(old) if old else ()))
            ):
                if isinstance(found := self._catalog.objects.get(oid), _RELATIONS):
                    self._take(CATALOG, self._locks.lock_table, oid, Mode.ACCESS_SHARE)
                elif found is not None:
                    self._take(CATALOG, self._locks.lock_row, CATALOG, oid, RowMode.KEY_SHARE)

    def _existing(self, oid: int) -> Definition | None:
        """Lock an object for a change, and return it, if the attempt began with it."""
        if isinstance(found := self._catalog.objects.get(oid), _RELATIONS):
            self.relation(oid)
        if found is not None:
            self._take(CATALOG, self._locks.lock_row, CATALOG, oid, RowMode.UPDATE)
        return found

    def _take(self, root: int, lock: Callable[..., bool], *arguments: int) -> None:
        """Take a lock, and start again if the catalog or this `root` has changed meanwhile."""
        if not self._isolation.is_needed or (lock, *arguments) in self._held:
            return
        lock(*arguments)
        self._held.add((lock, *arguments))
        self._isolation.catch_up()
        latest = self._host.workspace.shared.latest_roots
        if any(latest.get(key) != self._roots.get(key) for key in (CATALOG, root)):
            raise serialization_failure() if self._host.transaction.keeps_snapshot() else Outdated


def _names(found: Definition) -> Iterator[bytes]:
    schema = "" if isinstance(found, SchemaDef) else found.schema
    for named in (found, *(found.indexes if isinstance(found, TableDef) else ())):
        yield f"{schema}\0{named.name}".encode()
