"""Nothing that was deleted or overwritten is in a backup, or in the file after VACUUM FULL."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import sqlvec
from sqlvec.storage import transaction
from sqlvec.tables.vectors import building, upkeep
from sqlvec.tables.vectors.stored import VectorIndex
from tests.vectors import recall

pytestmark = pytest.mark.usefixtures("brief_calibration")

ROWS, DIMENSIONS = 1500, 160
VECTORS = np.random.default_rng(0).standard_normal((ROWS, DIMENSIONS)).astype(np.float32)
NUMBERS = np.random.default_rng(1).integers(1 << 60, 1 << 62, ROWS)
FEW, MANY = "id % 300 = 0", "id % 5 = 0"  # for the tail, and for the blocks
BLANKED = "body = NULL, long = '', n = NULL, tags = NULL, v = NULL"
WRITES = {
    "a few deleted": f"DELETE FROM t WHERE {FEW}",
    "many deleted": f"DELETE FROM t WHERE {MANY}",
    "most deleted": "DELETE FROM t WHERE id % 5 <> 1",
    "a few updated": f"UPDATE t SET {BLANKED} WHERE {FEW}",
    "many updated": f"UPDATE t SET {BLANKED} WHERE {MANY}",
    "vectors moved": f"UPDATE t SET v = v + v WHERE {FEW}; UPDATE t SET n = 1",
    "masked": "UPDATE t SET n = nullif(n, n), v = CASE WHEN id % 5 > 0 THEN v END",
    "masked and repacked": "UPDATE t SET n = nullif(n, n); DELETE FROM t WHERE id % 2 = 0",
    "twice in the tail": "INSERT INTO t (id, long) VALUES (-1, 'private-0-end');"
    "UPDATE t SET body = NULL, long = '' WHERE id <= 0",
    "columns dropped": "UPDATE t SET n = n WHERE id = 1; ALTER TABLE t DROP body, DROP n, DROP v",
    "truncated": "TRUNCATE t",
}


def traces(id):
    """Return a row's values as they would lie in a file, by column."""
    return {
        "body": f"private-{id}-end".encode(),
        "long": f"long-{id}-end".encode(),
        "tags": f"tag-{id}-end".encode(),
        "n": NUMBERS[id].tobytes(),
        "v": VECTORS[id, :4].tobytes(),
    }


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with sqlvec.connect(path := tmp_path_factory.mktemp("whole") / "db", autocommit=True) as db:
        db.execute(f"""CREATE TABLE t (id int PRIMARY KEY, body text UNIQUE, long text, n bigint,
                                       tags text[], v vector({DIMENSIONS}));
                       CREATE INDEX ON t USING gin (tags); CREATE INDEX ON t (lower(body))""")
        texts = [{k: v.decode("latin-1") for k, v in traces(id).items()} for id in range(ROWS)]
        columns = {
            "body": [each["body"] for each in texts],
            "long": [
                each["long"] + " " * (3000 * (id % 150 == 0)) for id, each in enumerate(texts)
            ],
            "tags": [[each["tags"]] for each in texts],
        }
        db.load("t", {"id": range(ROWS), "n": NUMBERS, "v": VECTORS} | columns)
    return path


@pytest.fixture
def db(whole, path):
    with sqlvec.connect(shutil.copy(whole, path), autocommit=True) as db:
        yield db


def copy_of(db, path, how):
    if how == "backup":
        sqlvec.backup(db, copy := f"{path}2")
        return copy
    db.execute(how)
    return path


def rows_of(db):
    rows = db.execute("SELECT * FROM t ORDER BY id")
    return [[each.tobytes() if isinstance(each, np.ndarray) else each for each in r] for r in rows]


def traces_wanted(db):
    cursor = db.execute("SELECT * FROM t WHERE id >= 0")
    for row in cursor.fetchall():
        for column, value in list(zip(cursor.description, row, strict=True))[1:]:
            trace = traces(row[0])[column.name]
            stored = np.array(value).tobytes() if column.name in "nv" else str(value).encode()
            if trace in stored:
                yield trace


@pytest.mark.parametrize("how", ["backup", "VACUUM FULL"])
@pytest.mark.parametrize("write", WRITES)
def test_a_copy_holds_only_what_the_rows_do(db, path, write, how, monkeypatch):
    monkeypatch.setattr(transaction, "STAGE_BYTES", 200_000)
    db.execute(WRITES[write])
    rows, sought = rows_of(db), {each for id in range(0, ROWS, 25) for each in traces(id).values()}
    wanted = sought.intersection(traces_wanted(db))
    assert wanted < sought
    content = Path(copy := copy_of(db, path, how)).read_bytes()
    assert {trace for trace in sought if trace in content} == wanted
    assert sqlvec.check(copy) == []
    with sqlvec.connect(copy, autocommit=True) as other:
        assert rows_of(other) == rows
        other.execute("INSERT INTO t (id) SELECT generate_series(5001, 5400)")
        assert rows_of(other)[:-400] == rows
        assert other.execute("SELECT count(long) FROM t WHERE id > 5000").fetchone() == (0,)


def test_vacuum_full_of_one_table_erases_in_the_others_too(db, path):
    db.execute(f"CREATE TABLE other (); {WRITES['a few deleted']}")
    db.execute("VACUUM FULL other")
    assert traces(0)["body"] not in Path(path).read_bytes()


@pytest.mark.parametrize("method", ["hnsw", "ivfflat"])
@pytest.mark.parametrize(
    "write",
    [
        "DELETE FROM t WHERE id = 0",
        "UPDATE t SET v = (SELECT v FROM t WHERE id = 1) WHERE id = 0; CREATE INDEX ON t (id)",
    ],
)
@pytest.mark.slow
def test_a_vector_index_in_a_backup_owes_nothing_to_a_vector_that_is_gone(
    whole, tmp_path, method, write
):
    copies = []
    for secret in VECTORS[0], -100 * VECTORS[0]:
        path = shutil.copy(whole, tmp_path / f"{len(copies)}.db")
        with sqlvec.connect(path, autocommit=True) as db:
            db.execute("UPDATE t SET v = ? WHERE id = 0", (secret,))
            db.execute(f"CREATE INDEX ON t USING {method} (v vector_l2_ops); {write}")
            copies.append(index_contents(copy_of(db, path, "backup")))
    assert copies[0] == copies[1]


def index_contents(path):
    """Return all that t's vector index has derived from vectors, in no order and without links."""
    with closing(sqlvec.connect(path)) as db:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM t LIMIT 1")
        table = db._session.workspace.table(db._session.names().relation(None, "t", None))
        (definition,) = (each for each in table.definition.indexes if "_v_" in each.name)
        id = table.sealed.record.indexes[definition.oid]
        index = VectorIndex.open(table.sealed, definition, id)
        assert index.has_true_sketches()
        codes = {row.tobytes() for row in index.codes.read(0, 2 * ROWS)}
        return index.record.centre, codes, index.centres is None or index.centres.tobytes()


def test_a_backup_mends_a_graph_around_the_rows_that_it_has_lost(db, path, monkeypatch):
    db.execute("CREATE INDEX ON t USING hnsw (v vector_l2_ops)")
    db.execute("UPDATE t SET v = NULL WHERE id % 9 = 1; DELETE FROM t WHERE id % 100 = 2")
    db.execute("INSERT INTO t (id, v) SELECT -id - 1, v + v FROM t LIMIT 300")  # these wait
    db.execute("DELETE FROM t WHERE id < 0 AND id % 10 = 0")
    monkeypatch.setattr(building, "build", lambda *_: pytest.fail("built again"))
    copy, ids = copy_of(db, path, "backup"), np.arange(ROWS)
    assert sqlvec.check(copy) == []
    with sqlvec.connect(copy) as other:
        sql = "SELECT id FROM t WHERE id >= 0 ORDER BY v <-> ? LIMIT 10"
        is_left = (ids % 9 != 1) & (ids % 100 != 2)
        assert recall(other, sql, "l2", VECTORS, VECTORS[:50], 10, is_left) > 0.95
    monkeypatch.setattr(upkeep, "scrubbed", lambda *_: pytest.fail("scrubbed again"))
    sqlvec.backup(copy, f"{copy}3")


def test_a_vector_index_that_has_lost_no_row_is_copied_as_it_is(db, path, monkeypatch):
    db.execute("CREATE INDEX ON t USING hnsw (v vector_l2_ops)")
    db.execute("INSERT INTO t (id, v) SELECT -id - 1, v + v FROM t LIMIT 300")
    db.execute(f"UPDATE t SET body = NULL WHERE {FEW}; INSERT INTO t (id) VALUES (-999)")
    monkeypatch.setattr(upkeep, "scrubbed", lambda *_: pytest.fail("scrubbed"))
    assert sqlvec.check(copy_of(db, path, "backup")) == []
