"""Run each kind of write with no room, then with more and more, until it succeeds.

By default the room is a limit on the size of files. To fill a real file system instead, give a
folder on a small one that is empty, such as a tmpfs of 64 MB: python -m tests.full_disk FOLDER
"""

import os
import resource
import shutil
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import sqlvec
from sqlvec.storage import transaction

ROWS = "SELECT i, repeat(md5(i::text), 40), ARRAY[i, i % 7, 1]::vector FROM generate_series"
SETUP = f"""
CREATE TABLE docs (id serial PRIMARY KEY, body text, v vector(3));
INSERT INTO docs {ROWS}(1001, 1600) i;
INSERT INTO docs {ROWS}(2001, 2255) i
"""
STATEMENTS = {
    "a small commit": "UPDATE docs SET body = repeat('x', 9000) WHERE id = 2001",
    "sealing the tail": "INSERT INTO docs (body) VALUES ('one more')",
    "a large insert": f"INSERT INTO docs {ROWS}(3001, 4500) i",
    "a large update": "UPDATE docs SET body = upper(body)",
    "a large delete": "DELETE FROM docs WHERE id % 2 = 0",
    "a B-tree": "CREATE INDEX ON docs (body)",
    "a vector index": "CREATE INDEX ON docs USING hnsw (v vector_l2_ops)",
    "REINDEX": "REINDEX TABLE docs",
    "ALTER TABLE": "ALTER TABLE docs ALTER body TYPE bytea USING body::bytea",
    "savepoints": "BEGIN; DELETE FROM docs WHERE id < 1300; SAVEPOINT a; "
    "UPDATE docs SET body = upper(body); ROLLBACK TO a; UPDATE docs SET body = body || id; COMMIT",
    "a temporary table": "UPDATE docs SET body = 'with it' WHERE id = 1001; "
    f"CREATE TEMP TABLE docs_copy AS {ROWS}(1, 900) i",
    "VACUUM FULL": "VACUUM FULL",
}


def _connect_to(path):
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE t (n int)")


def _repack(db, path):
    db.execute("VACUUM FULL")


# Each takes the connection and its path.
WRITES = {name: lambda db, _, sql=sql: db.execute(sql) for name, sql in STATEMENTS.items()} | {
    "VACUUM FULL of deleted rows": _repack,
    "a backup": lambda _, path: sqlvec.backup(path, path.with_name("backup.db")),
    "a new database": lambda _, path: _connect_to(path.with_name("new.db")),
    "a throw-away database": lambda *_: _connect_to(":memory:"),
}


@contextmanager
def limited_files(folder, room):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        # The limit is on every file, and Python would install a cut .pyc that breaks later imports.
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def filled_disk(folder, room):
    with tempfile.TemporaryFile(dir=folder) as ballast:
        if (size := shutil.disk_usage(folder).free - room) > 0:
            os.posix_fallocate(ballast.fileno(), 0, size)
        yield


def _state(db):
    names = db.execute("SELECT relname FROM pg_class WHERE relname LIKE 'docs%'")
    rows = db.execute("SELECT * FROM docs ORDER BY id")
    return sorted(names), [(id, body, v.tolist()) for id, body, v in rows]


def refusals(name, folder, with_room, growth):
    """How often the write was refused. After each refusal, all must be as it was."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir=folder) as own:
        patch.setattr(transaction, "STAGE_BYTES", 200_000)  # so that these writes have stages
        patch.setattr(tempfile, "tempdir", own)
        with closing(sqlvec.connect(path := Path(own, "full.db"), autocommit=True)) as db:
            db.execute(SETUP)
            if WRITES[name] is _repack:
                db.execute("DELETE FROM docs WHERE id % 3 = 0")
            before, room, count = _state(db), 0, 0
            while True:
                with with_room(own, room):
                    try:
                        WRITES[name](db, path)
                        break
                    except sqlvec.errors.DiskFull:
                        with suppress(sqlvec.errors.NoActiveSqlTransaction):
                            db.rollback()
                        assert _state(db) == before
                assert sqlvec.check(path) == []
                kinds = {file.suffix for file in Path(own).iterdir()}
                assert kinds <= {".db", ".db-lock", ".db-locks"}
                assert not Path(own, "backup.db").exists()
                room, count = int(room * growth) + 4096, count + 1
            db.execute("INSERT INTO docs (id) VALUES (-1)")
        assert [sqlvec.check(each) for each in Path(own).glob("*.db")] in ([[]], [[], []])
        return count


if __name__ == "__main__":
    for each in WRITES:
        print(f"{each}: {refusals(each, sys.argv[1], filled_disk, 1.1)} refusals", flush=True)
