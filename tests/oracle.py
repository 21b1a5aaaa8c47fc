"""SQL beside the answers that PostgreSQL gave, in tests/sql/*.sql.

A case is a statement, then its answer on lines that begin with `-->`, then a blank line.
To record or refresh answers, in a scratch database that this makes and drops:

    python -m tests.oracle postgresql://postgres@localhost/postgres tests/sql/NAME.sql
"""

import re
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np

MARK = "-->"
FIRST_EXTENSION_OID = 16384


def read_cases(path):
    """Each statement with the lines of its recorded answer."""
    for block in re.split(r"\n\n+", path.read_text(encoding="utf-8").strip()):
        lines = block.split("\n")
        sql = "\n".join(line for line in lines if not line.startswith(MARK))
        yield sql, [line[len(MARK) + 1 :] for line in lines if line.startswith(MARK)]


def show(value):
    """Text that tells Python types apart. Floats keep 6 digits: cast to text to pin more."""
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{show(value.tolist())}"
    if isinstance(value, list | tuple):
        return ("[%s]" if isinstance(value, list) else "(%s)") % ", ".join(map(show, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in value.items()) + "}"
    if value is None or type(value) in (bool, int, str, bytes):
        return repr(value)
    return f"{type(value).__name__}({value})"


def is_ordered(sql):
    outermost, removed = re.sub(r"'[^']*'|--.*", "", sql), 1
    while removed:
        outermost, removed = re.subn(r"\([^()]*\)", "", outermost)
    return re.search(r"\border\s+by\b", outermost, re.IGNORECASE) is not None


def answer(connection, sql, error_class):
    """The SQLSTATE, the count of rows written, or the columns with their type oids and the rows."""
    try:
        cursor = connection.execute(sql)
        if cursor.description is None:
            writes = re.match(r"(--.*\n)*\s*(insert|update|delete|with)\b", sql, re.IGNORECASE)
            return [f"ok {cursor.rowcount}" if writes else "ok"]
        rows = [" | ".join(map(show, row)) for row in cursor.fetchall()]
    except error_class as error:
        return [f"error {error.sqlstate}"]
    header = " | ".join(
        f"{column[0]}:{column[1] if column[1] < FIRST_EXTENSION_OID else 'extension'}"
        for column in cursor.description
    )
    return [header, *(rows if is_ordered(sql) else sorted(rows))]


@contextmanager
def empty_database(url):
    """The name of a new database on this server, in UTC. It is dropped afterwards."""
    import psycopg

    name = f"scratch_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            admin.execute(f"ALTER DATABASE {name} SET timezone = 'UTC'")
            yield name
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def scratch_postgres(url):
    """A connection to a new database with both extensions, which returns vectors as arrays."""
    import psycopg
    from psycopg.types import TypeInfo

    class AsArray(psycopg.adapt.Loader):
        def load(self, data):
            return np.fromstring(bytes(data)[1:-1].decode(), np.float32, sep=",")

    with (
        empty_database(url) as name,
        psycopg.connect(url, dbname=name, autocommit=True, prepare_threshold=None) as db,
    ):
        db.execute("CREATE EXTENSION vector; CREATE EXTENSION pg_trgm; SET TIME ZONE 'UTC'")
        for info in (TypeInfo.fetch(db, "vector"), TypeInfo.fetch(db, "halfvec")):
            info.register(db)
            db.adapters.register_loader(info.oid, AsArray)
        yield db


def record(url, path):
    import psycopg

    with scratch_postgres(url) as db:
        blocks = [
            "\n".join([sql, *(f"{MARK} {line}" for line in answer(db, sql, psycopg.Error))])
            for sql, _ in read_cases(path)
        ]
    path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for file in sys.argv[2:]:
        record(sys.argv[1], Path(file))
