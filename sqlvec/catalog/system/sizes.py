"""How many bytes things take in sqlvec's file, which is not what they take in PostgreSQL."""

from functools import partial

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.catalog.system.session import (
    TABLESPACE,
    TABLESPACE_OID,
    database,
    database_oids,
    session,
)
from sqlvec.schema import TableDef
from sqlvec.types.integers import INT8, OID
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import NAME, TEXT

_volatile = partial(function, volatility=Volatility.VOLATILE)


@_volatile("pg_table_size", [REGCLASS], INT8)
@_volatile("pg_relation_size", [REGCLASS, TEXT], INT8, defaults=("main",))
def _own_size(oid: int, fork: str = "main") -> int | None:
    if fork not in ("main", "fsm", "vm", "init"):
        hint = 'Valid fork names are "main", "fsm", "vm", and "init".'
        raise errors.InvalidParameterValue("invalid fork name", hint=hint)
    match session().names().by_oid(oid):
        case None:
            return None
        case IndexOf(table=table, index=index) if fork == "main":
            return session().workspace.table(table).stored_bytes(index)
        case TableDef() as table if fork == "main":
            return session().workspace.table(table).stored_bytes(None)
    return 0


@_volatile("pg_indexes_size", [REGCLASS], INT8)
def _indexes_size(oid: int) -> int | None:
    found = session().names().by_oid(oid)
    if isinstance(found, TableDef):
        return sum(map(session().workspace.table(found).stored_bytes, found.indexes))
    return None if found is None else 0


@_volatile("pg_total_relation_size", [REGCLASS], INT8)
def _total_size(oid: int) -> int | None:
    own = _own_size(oid)
    return None if own is None else own + (_indexes_size(oid) or 0)


@_volatile("pg_tablespace_size", [NAME], INT8)
@_volatile("pg_tablespace_size", [OID], INT8)
def _tablespace_size(tablespace: str | int) -> int:
    if tablespace not in (TABLESPACE, TABLESPACE_OID):
        raise errors.UndefinedObject(f'tablespace "{tablespace}" does not exist')
    return _database_size(database())


@_volatile("pg_database_size", [NAME], INT8)
@_volatile("pg_database_size", [OID], INT8)
def _database_size(name: str | int) -> int:
    """Return what its tables and indexes take, without the free space in the file."""
    if not any(name in known for known in database_oids().items()):
        raise errors.InvalidCatalogName(f'database "{name}" does not exist')
    tables = session().names().all(TableDef)
    return sum(_total_size(table.oid) or 0 for table in tables if not table.temporary)
