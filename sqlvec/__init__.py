"""PostgreSQL with pgvector, in one file and one `pip install`."""

import gc
import os

# In a checkout, storage/, index/ and repl/ lie beside this package instead of inside it.
if not os.path.isdir(os.path.join(__path__[0], "storage")):
    __path__.append(os.path.dirname(__path__[0]))

# The imports make many objects and no garbage, so collecting meanwhile only slows the start.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from sqlvec import errors
    from sqlvec.dbapi import (
        BINARY,
        DATETIME,
        NUMBER,
        ROWID,
        STRING,
        Binary,
        Connection,
        Cursor,
        Date,
        DateFromTicks,
        Time,
        TimeFromTicks,
        Timestamp,
        TimestampFromTicks,
        apilevel,
        connect,
        paramstyle,
        threadsafety,
    )
    from sqlvec.errors import (
        DatabaseError,
        DataError,
        Error,
        IntegrityError,
        InterfaceError,
        InternalError,
        NotSupportedError,
        OperationalError,
        ProgrammingError,
        Warning,
    )
    from sqlvec.sql.parser import split_statements
finally:
    if _was_collecting:
        gc.enable()

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "connect",
    "errors",
    "paramstyle",
    "split_statements",
    "threadsafety",
]
