"""A whole database in Ray's object store, on its way between one file and shards.

Each end is a session, so one pair of functions serves both ways. Ray spills to disk what does not
fit in memory.
"""

from dataclasses import replace
from typing import NamedTuple

import ray

from sqlvec import errors
from sqlvec.catalog.catalog import Catalog
from sqlvec.catalog.system.objects import triggers
from sqlvec.cluster.placement import check_unique_keys
from sqlvec.cluster.protocol import translating
from sqlvec.cluster.serialization import Packed, pack, unpack
from sqlvec.cluster.statements import refusal
from sqlvec.schema import TableDef
from sqlvec.session import Session
from sqlvec.tables.reader import TableReader

_ROWS_AT_ONCE = 32_768
_STORE = "Ray's object store"


class Dump(NamedTuple):
    catalog: bytes
    counters: dict[int, int]
    pieces: "dict[int, list[ray.ObjectRef[Packed]]]"  # of rows, by the table's oid


def dump_database(session: Session, is_for_shards: bool = False) -> Dump:
    """Copy one snapshot of the session's database into the object store."""

    def take() -> Dump:
        session.transaction.start_statement()
        workspace, tables = session.workspace, list(session.names().shared.all(TableDef))
        for table in tables if is_for_shards else ():
            check_unique_keys(table)
        if is_for_shards and triggers(session.names()):
            raise refusal("a database with triggers")
        pieces = {table.oid: _pieces(workspace.table(table), session) for table in tables}
        return Dump(workspace.read_catalog(False), workspace.shared.counters, pieces)

    return session.as_statement(take)


def _pieces(table: TableReader, session: Session) -> "list[ray.ObjectRef[Packed]]":
    slots, pieces = table.slots(), []
    for start in range(0, len(slots), _ROWS_AT_ONCE):
        session.check_for_interrupt()
        part = slots[start : start + _ROWS_AT_ONCE]
        columns = {column.id: table.read(column.id, part) for column in table.definition.columns}
        with translating(_STORE):
            pieces.append(ray.put(pack((columns, len(part)))))
    return pieces


def restore_database(session: Session, dump: Dump) -> None:
    """Load a dump, as one commit, into a database that was never written to."""

    def restore() -> None:
        session.transaction.start_writing("COPY")
        workspace = session.workspace
        if workspace.catalog_version(False):
            raise errors.DuplicateFile("the destination is a database that is in use")
        if dump.catalog:
            workspace.write_catalog(False, dump.catalog)
        counters = workspace.counters(False)
        for key, value in dump.counters.items():
            counters.atomically(counters.set, key, value)
        for table in Catalog.decode(dump.catalog).all(TableDef):
            # Other indexes are built faster afterwards. This one tells where each row goes.
            bare = replace(table, indexes=tuple(filter(None, [table.primary_key])))
            workspace.create(bare)
            for piece in dump.pieces[table.oid]:
                with translating(_STORE):
                    workspace.insert(bare, *unpack(ray.get(piece)))
                session.transaction.between_statements()
            workspace.alter(table)

    session.as_statement(restore)
