"""PostgreSQL with pgvector, in one file and one `pip install`."""

import gc
import os
from typing import TYPE_CHECKING

# In a checkout, storage/, index/ and repl/ lie beside this package instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "storage")):
    __path__.append(os.path.dirname(__path__[0]))

from sqlvec import errors as errors
from sqlvec.errors import DatabaseError as DatabaseError
from sqlvec.errors import DataError as DataError
from sqlvec.errors import Error as Error
from sqlvec.errors import IntegrityError as IntegrityError
from sqlvec.errors import InterfaceError as InterfaceError
from sqlvec.errors import InternalError as InternalError
from sqlvec.errors import NotSupportedError as NotSupportedError
from sqlvec.errors import OperationalError as OperationalError
from sqlvec.errors import ProgrammingError as ProgrammingError
from sqlvec.errors import Warning as Warning

# The public names of each module, which is imported when one of them is first used.
_EXPORTS = {
    "aio": "AsyncConnection AsyncCursor connect_async",
    "dbapi": "BINARY DATETIME NUMBER ROWID STRING Binary Connection Cursor Date DateFromTicks Time "
    "TimeFromTicks Timestamp TimestampFromTicks apilevel connect paramstyle threadsafety",
    "errors": "DataError DatabaseError Error IntegrityError InterfaceError InternalError "
    "NotSupportedError OperationalError ProgrammingError Warning",
    "index.precompile": "compile_kernels",
    "integrations.files.exporting": "Exported export_file",
    "integrations.files.importing": "Imported import_file",
    "integrations.vector_store": "VectorStore",
    "maintenance": "Problem backup check",
    "models": "DEFAULT_MODEL Model load_model register_model",
    "server": "Server serve",
    "session.literals": "bind_literals",
    "sql.parser": "split_statements",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_PACKAGES = "cluster", "graph"

if TYPE_CHECKING:
    from sqlvec import cluster as cluster
    from sqlvec import graph as graph
    from sqlvec.aio import AsyncConnection as AsyncConnection
    from sqlvec.aio import AsyncCursor as AsyncCursor
    from sqlvec.aio import connect_async as connect_async
    from sqlvec.dbapi import BINARY as BINARY
    from sqlvec.dbapi import DATETIME as DATETIME
    from sqlvec.dbapi import NUMBER as NUMBER
    from sqlvec.dbapi import ROWID as ROWID
    from sqlvec.dbapi import STRING as STRING
    from sqlvec.dbapi import Binary as Binary
    from sqlvec.dbapi import Connection as Connection
    from sqlvec.dbapi import Cursor as Cursor
    from sqlvec.dbapi import Date as Date
    from sqlvec.dbapi import DateFromTicks as DateFromTicks
    from sqlvec.dbapi import Time as Time
    from sqlvec.dbapi import TimeFromTicks as TimeFromTicks
    from sqlvec.dbapi import Timestamp as Timestamp
    from sqlvec.dbapi import TimestampFromTicks as TimestampFromTicks
    from sqlvec.dbapi import apilevel as apilevel
    from sqlvec.dbapi import connect as connect
    from sqlvec.dbapi import paramstyle as paramstyle
    from sqlvec.dbapi import threadsafety as threadsafety
    from sqlvec.index.precompile import compile_kernels as compile_kernels
    from sqlvec.integrations.files.exporting import Exported as Exported
    from sqlvec.integrations.files.exporting import export_file as export_file
    from sqlvec.integrations.files.importing import Imported as Imported
    from sqlvec.integrations.files.importing import import_file as import_file
    from sqlvec.integrations.vector_store import VectorStore as VectorStore
    from sqlvec.maintenance import Problem as Problem
    from sqlvec.maintenance import backup as backup
    from sqlvec.maintenance import check as check
    from sqlvec.models import DEFAULT_MODEL as DEFAULT_MODEL
    from sqlvec.models import Model as Model
    from sqlvec.models import load_model as load_model
    from sqlvec.models import register_model as register_model
    from sqlvec.server import Server as Server
    from sqlvec.server import serve as serve
    from sqlvec.session.literals import bind_literals as bind_literals
    from sqlvec.sql.parser import split_statements as split_statements
else:
    __all__ = ["errors", *_MODULES]

    def __getattr__(name: str) -> object:
        if name not in _MODULES and name not in _PACKAGES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from sqlvec.extras import import_whole

        # The imports make many objects and no garbage, so collecting meanwhile only slows them.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            if name in _PACKAGES:
                return import_whole(f"{__name__}.{name}")
            value = globals()[name] = getattr(import_whole(f"{__name__}.{_MODULES[name]}"), name)
        finally:
            if was_collecting:
                gc.enable()
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES, *_PACKAGES})
