"""What every DDL statement works with: the catalog as it stands, and ways to change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch

from sqlvec import errors
from sqlvec.catalog.builtin_types import FIRST_OID
from sqlvec.catalog.catalog import (
    FIRST_TEMPORARY_OID,
    TEMPORARY_SCHEMA,
    Catalog,
    is_temporary,
)
from sqlvec.catalog.names import Names
from sqlvec.catalog.sequences import COUNTERS_PER_SEQUENCE
from sqlvec.catalog.system_relation import SYSTEM_SCHEMAS
from sqlvec.executor.ddl.locking import DefinitionLocks
from sqlvec.executor.run import Host
from sqlvec.schema import Definition, SequenceDef, TableDef, ViewDef
from sqlvec.sql import syntax
from sqlvec.storage.locks import Kind, Lock, Mode
from sqlvec.tables.workspace import Workspace
from sqlvec.types.base import Type, Value

# Holds the next oid. No rollback undoes a counter, so whatever remembers an oid can trust it.
_OID_COUNTER = 0


class _Swept(set[bool]):
    """The catalogs whose counters a transaction has swept: True for the temporary one."""


@dataclass(frozen=True)
class Edit:
    host: Host
    parameters: Sequence[Value] = ()
    parameter_types: Sequence[Type] = ()
    mode: int = Mode.ACCESS_EXCLUSIVE  # in which it locks the relations that it changes

    @cached_property
    def locks(self) -> DefinitionLocks:
        return DefinitionLocks(self.host, self.mode)

    @property
    def names(self) -> Names:
        return self.host.names()

    @property
    def workspace(self) -> Workspace:
        return self.host.workspace

    def new_oid(self, temporary: bool, count: int = 1) -> int:
        """Return the first of `count` unused oids."""
        counters = self.workspace.counters(temporary)

        def take() -> int:
            oid = counters.get(_OID_COUNTER) or (FIRST_TEMPORARY_OID if temporary else FIRST_OID)
            counters.set(_OID_COUNTER, oid + count)
            return oid

        oid: int = counters.atomically(take)
        return oid

    def new_counters(self, temporary: bool) -> int:
        """Return the first of a sequence's counters, which no sweep takes before the commit."""
        first = self.new_oid(temporary, COUNTERS_PER_SEQUENCE)
        for key in () if temporary else range(first, first + COUNTERS_PER_SEQUENCE):
            self.workspace.shared.locks.lock(Lock(Mode.SHARE, Kind.SEQUENCE, key))
        return first

    def put(self, *definitions: Definition, removing: Sequence[int] = ()) -> None:
        """Add or replace objects in the catalog, and take out others by oid."""
        self.locks.definitions(definitions, removing)
        names = self.names
        for temporary, catalog in ((False, names.shared), (True, names.temporary)):
            added = [d for d in definitions if is_temporary(d.oid) == temporary]
            removed = [oid for oid in removing if is_temporary(oid) == temporary]
            if added or removed:
                self._sweep_counters(catalog, temporary)
                changed = catalog.put(*added, removing=set(removed))
                self.workspace.write_catalog(temporary, changed.encode())

    def await_kernels(self, *tables: TableDef) -> None:
        """Wait for what it takes to `conform` these tables, before any is locked."""
        for table in tables:
            self.workspace.await_kernels(self.names.table(table.oid), table)

    def conform(self, table: TableDef) -> None:
        """Give a table's storage the columns and indexes of this definition."""
        self.locks.storage(table.oid)
        self.workspace.alter(table)

    def truncate(self, table: TableDef) -> None:
        self.locks.storage(table.oid)
        self.workspace.truncate(table)

    def drop_rows(self, table: TableDef) -> None:
        self.locks.storage(table.oid)
        self.workspace.drop(table)

    def _sweep_counters(self, catalog: Catalog, temporary: bool) -> None:
        """Remove the counters of sequences that are gone, once no rollback can bring them back.

        That is so at a transaction's first change, when `catalog` is still the committed one.
        """
        if temporary not in (swept := self.host.transaction.state[_Swept]):
            swept.add(temporary)
            firsts = [sequence.counter for sequence in catalog.all(SequenceDef)]
            used = {first + n for first in firsts for n in range(COUNTERS_PER_SEQUENCE)}
            counters = self.workspace.counters(temporary)
            unused = list(counters.to_save(counters.all()).keys() - used - {_OID_COUNTER})
            for counter in unused if temporary or not unused else self._unclaimed(unused):
                counters.atomically(counters.drop, counter)

    def _unclaimed(self, counters: list[int]) -> list[int]:
        """Leave out the counters that may be of a sequence which this transaction cannot see."""
        locks = self.workspace.shared.locks
        mark = locks.mark()
        free = [c for c in counters if locks.lock(Lock(Mode.EXCLUSIVE, Kind.SEQUENCE, c), False)]
        locks.release(mark)
        return [] if self.workspace.newer_catalog(Catalog.decode) else free

    def notice(self, message: str) -> None:
        self.host.notices.append(message)

    def refuse(self, error: errors.Error, excused: bool) -> None:
        """Raise `error`, unless IF EXISTS or IF NOT EXISTS makes it a notice."""
        if not excused:
            raise error
        self.notice(f"{error.message}, skipping")

    def outside_transaction_block(self, command: str) -> None:
        if self.host.transaction.in_block:
            raise errors.ActiveSqlTransaction(f"{command} cannot run inside a transaction block")

    def is_free(self, schema: str, name: str, if_not_exists: bool = False) -> bool:
        """Return whether a new relation may have this name. If not, raise or give notice."""
        if self.names.find_relation(schema, name) is None:
            return True
        self.refuse(errors.DuplicateTable(f'relation "{name}" already exists'), if_not_exists)
        return False

    def check_type_name_is_free(self, schema: str, name: str) -> None:
        """Raise if an enum, or the row type of a table or a view, has this name."""
        relation = self.names.find_relation(schema, name)
        if self.names.find_enum(schema, name) or isinstance(relation, TableDef | ViewDef):
            raise errors.DuplicateObject(f'type "{name}" already exists')


def creation_schema(names: Names, name: syntax.Name, temporary: bool = False) -> str:
    """Return the schema in which an object of this name is to be created."""
    names.check_schema(name.schema, name.position)
    if temporary:
        if name.schema not in (None, TEMPORARY_SCHEMA):
            message = "cannot create temporary relation in non-temporary schema"
            raise errors.InvalidTableDefinition(message, position=name.position)
        return TEMPORARY_SCHEMA
    schema = name.schema or next(iter(names.schemas), None)
    if schema is None:
        message = "no schema has been selected to create in"
        raise errors.InvalidSchemaName(message, position=name.position)
    if schema in SYSTEM_SCHEMAS:
        raise errors.InsufficientPrivilege(f'permission denied to create "{schema}.{name.name}"')
    return schema


@singledispatch
def perform(statement: syntax.Statement, edit: Edit) -> int | None:
    """Carry out one statement, and count the rows if it stores a query's. Modules register here."""
    raise NotImplementedError(type(statement).__name__)
