"""Three shards on two Ray nodes. Ray takes over a process, so these run in one of their own:

.ci/offline python -m pytest tests/cluster/cases.py
"""

import _thread
import datetime as dt
import enum
import gc
import io
import operator
import os
import shutil
import threading
import time
from collections import defaultdict
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import ray

import sqlvec
from sqlvec import cluster, errors
from sqlvec.cluster import protocol
from sqlvec.cluster.members import MemberWorkspace
from tests.cluster import crashes
from tests.cluster.kills import kills
from tests.cluster.mix import differences
from tests.cluster.nodes import actor_of, two_nodes
from tests.oracle import answer, read_cases
from tests.search.test_search_shapes import MATCH_CHUNKS, SHAPES, agreement
from tests.searches import DOCS, IDS, KNOWN_DOCS, QUERIES, TAGS, VECTORS, create
from tests.vectors import plan_of, recall

pytestmark = pytest.mark.filterwarnings("default")  # Ray leaves files open


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as running:
        yield running


@pytest.fixture(scope="module")
def folder(nodes, tmp_path_factory):
    """It has the search tests' library."""
    path = tmp_path_factory.mktemp("shards")
    with cluster.connect(path, 3, nodes.address) as db:
        create(db, "hnsw", VECTORS, tag=TAGS, doc=DOCS, x=VECTORS[:, 0])
        db.execute("CREATE INDEX by_cosine ON chunks USING ivfflat (e vector_cosine_ops)")
        db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, owner int); {MATCH_CHUNKS}")
        db.load("docs", {"id": KNOWN_DOCS, "owner": KNOWN_DOCS % 100})
        yield path


@pytest.fixture(scope="module")
def connection(folder):
    with cluster.connect(folder) as db:
        yield db


@pytest.fixture
def db(connection):
    connection.execute("CREATE SCHEMA own; SET search_path = own, public")
    yield connection
    connection.execute("RESET ALL; DROP SCHEMA own CASCADE")


def rows_by_shard(folder, sql):
    files = (sqlvec.connect(folder / f"shard-{n}.db") for n in range(3))
    return [file.execute(sql).fetchall() for file in files]


def refused(error, db, sql, *parameters):
    with pytest.raises(error) as caught:
        db.execute(sql, *parameters)
    return str(caught.value)


# Answers


def test_the_shards_are_on_both_nodes(db, folder):
    actors = [crashes.actor(folder / f"shard-{n}.db") for n in range(3)]
    places = [a.__ray_call__.remote(lambda _: ray.util.get_node_ip_address()) for a in actors]
    assert len(set(ray.get(places))) == 2


def test_a_rows_shard_is_part_of_the_format(db, folder):
    db.execute("CREATE TABLE t (a int, b text, PRIMARY KEY (a, b))")
    db.execute("INSERT INTO t SELECT n, 'k' || n FROM generate_series(1, 9) n")
    found = rows_by_shard(folder, "SELECT a FROM own.t ORDER BY a")
    assert [[a for (a,) in rows] for rows in found] == [[1, 8, 9], [2, 4], [3, 5, 6, 7]]
    sizes = rows_by_shard(folder, "SELECT count(*) FROM chunks")
    assert all(abs(size - len(IDS) / 3) < 300 for ((size,),) in sizes)


def test_generated_statements_give_what_one_file_does(db):
    assert [pair for pair in differences(db, seed=0) if pair[1]] == []


def test_pages_in_an_indexs_order_are_postgresqls(db):
    for sql, expected in read_cases(Path(__file__).parent.parent / "sql" / "index_order.sql"):
        assert answer(db, sql, sqlvec.Error) == expected, sql
    page = "SELECT id FROM t WHERE (a, b) < (?, ?) ORDER BY a DESC, b DESC, id DESC LIMIT 5"
    assert plan_of(db, page, (3, "k5")).count("Index Scan Backward") == 3


def test_each_shard_chooses_a_partial_index_by_the_parameters(db):
    db.execute("""
        CREATE TABLE t AS SELECT id, tag, e FROM chunks WHERE id < 2400;
        CREATE INDEX of_common ON t USING ivfflat (e vector_l2_ops) WHERE tag = 'common'""")
    sql = "SELECT tag FROM t WHERE tag = ? ORDER BY e <-> ? LIMIT 2"
    for tag in ("common", "other"):
        assert db.execute(sql, (tag, QUERIES[0])).fetchall() == [(tag,)] * 2
        assert ("Index: of_common" in plan_of(db, sql, (tag, QUERIES[0]))) == (tag == "common")


SCRIPT = """
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE t (id serial PRIMARY KEY, m mood, n numeric, f real, at timestamptz, a int[], j jsonb);
INSERT INTO t (m, n, f, at, a, j)
    SELECT (ARRAY['low', 'high', NULL])[i % 3 + 1]::mood, i / 7.0, i / 4.0,
        '2020-01-01'::date + i, ARRAY[i, NULL], jsonb_build_object('k', i % 5)
    FROM generate_series(1, 4000) i;
SELECT m, avg(n), avg(f), avg(id), sum(id::bigint), count(m), min(at), max(a) FROM t GROUP BY m;
SELECT m, avg(ARRAY[id, f]::vector), avg(id * interval '1 h'), bit_xor(id) FROM t GROUP BY m;
SELECT avg(id) FILTER (WHERE id < 0), count(*), sum(f), bool_and(id > 1) FROM t WHERE id = NULL;
SELECT count(DISTINCT j), round(stddev(id), 6), mode() WITHIN GROUP (ORDER BY n) FROM t;
SELECT count(DISTINCT j -> 'k'), sum(DISTINCT id % 7) FROM t;
SELECT DISTINCT ON (m) m, id FROM t ORDER BY m, n DESC;
SELECT id FROM t ORDER BY id % 1000, id LIMIT 5 OFFSET 3998;
SELECT id FROM (SELECT id FROM t ORDER BY id % 1000 FETCH FIRST 1 ROW WITH TIES) s;
SELECT 1 / (id - 2) FROM t ORDER BY id LIMIT 1;
SELECT id FROM t WHERE id < 0 AND n = (SELECT n FROM t);
SELECT id FROM t WHERE n = (SELECT n FROM t);
SELECT id FROM t ORDER BY id LIMIT -1;
SET TIME ZONE 'Asia/Tokyo';
SELECT count(*) FROM t WHERE extract(hour FROM at) = 9 AND at < now();
SELECT set_config('app.k', '3', false);
SELECT count(*) FROM t WHERE j ->> 'k' = current_setting('app.k');
WITH RECURSIVE r (id) AS (SELECT 1 UNION ALL SELECT t.id * 2 FROM r JOIN t USING (id)) TABLE r;
UPDATE t SET id = id + 1 WHERE id > 3990 RETURNING old.id, new.id;
UPDATE t SET id = 1 WHERE id = 2;
SELECT id FROM t WHERE id IN (1, 2, 3991, 3992, 4001);
INSERT INTO t (m) VALUES ('low');
INSERT INTO t (m) VALUES ('low'), ('high') RETURNING id, m;
SELECT currval('t_id_seq'), lastval();
CREATE TABLE c (id int PRIMARY KEY, t int REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE);
INSERT INTO c SELECT i, i % 50 + 1 FROM generate_series(1, 300) i;
INSERT INTO c VALUES (0, -1);
UPDATE t SET id = -id WHERE id < 20;
WITH gone AS (DELETE FROM t WHERE id BETWEEN 20 AND 30 RETURNING *) SELECT id, a FROM gone;
SELECT t, count(*) FROM c GROUP BY t;
MERGE INTO c USING generate_series(290, 310) s ON id = s WHEN MATCHED THEN DELETE
    WHEN NOT MATCHED THEN INSERT VALUES (s, NULL);
SELECT * FROM c WHERE id > 280;
CREATE TABLE loose AS SELECT id % 100 AS a, id AS b FROM t;
ALTER TABLE loose ADD PRIMARY KEY (a);
ALTER TABLE loose ADD PRIMARY KEY (b), ADD s serial,
    ADD twice int GENERATED ALWAYS AS (2 * b) STORED;
ALTER TABLE loose ALTER a TYPE text, ADD CHECK (b > 0);
SELECT count(DISTINCT s), sum(twice) FROM loose WHERE b IN (40, 41, 42, 43);
ALTER TABLE loose DROP twice, DROP b, ALTER a TYPE text USING concat(a, b, twice);
SELECT a FROM loose;
ALTER TABLE c ALTER id TYPE text USING 'c' || id;
SELECT * FROM c WHERE id IN ('c1', 'c2', 'c3', 'c4', 'c305');
CREATE UNIQUE INDEX ON c (t, id);
CREATE INDEX CONCURRENTLY ON c (t);
REINDEX TABLE c;
CREATE MATERIALIZED VIEW v AS SELECT m, count(*) FROM t GROUP BY m;
TRUNCATE t CASCADE;
TABLE v;
REFRESH MATERIALIZED VIEW v;
TABLE v;
SELECT reltuples, pg_relation_size(oid) > 0 FROM pg_class WHERE relname = 'loose';
VACUUM ANALYZE;
CREATE TABLE p (id int PRIMARY KEY, e vector(1), words tsvector DEFAULT 'fox');
INSERT INTO p SELECT i, ARRAY[i] FROM generate_series(1, 60) i;
CREATE INDEX ON p USING hnsw (e vector_l2_ops);
SELECT id FROM (SELECT id FROM p ORDER BY e <-> '[30]' LIMIT 5) s ORDER BY id LIMIT 3;
SELECT id FROM (SELECT id FROM p ORDER BY e <-> '[30]' LIMIT 5) s LIMIT 8;
SELECT q, ts_rank_cd(words, q) FROM p, unnest('{fox, fo:* & !dog}'::tsquery[]) q
    WHERE id = 1 AND words @@ q;
"""


def test_merges_keys_and_definitions_give_what_one_file_does(db):
    with sqlvec.connect(":memory:", autocommit=True) as file:
        for sql in sqlvec.split_statements(SCRIPT)[0]:
            expected = answer(file, sql, sqlvec.Error)
            assert answer(db, sql, sqlvec.Error) == expected, sql
            assert expected[0][:8] not in ("error 42", "error 0A"), sql


@pytest.mark.parametrize("metric, operator", [("l2", "<->"), ("cosine", "<=>")])
@pytest.mark.parametrize(
    "k, tag", [(1, None), (10, None), (200, None), (10, "rare"), (10, "other")]
)
def test_recall_holds(connection, metric, operator, k, tag):
    where = f"WHERE tag = '{tag}'" if tag else ""
    sql = f"SELECT id FROM chunks {where} ORDER BY e {operator} $1 LIMIT {k}"
    assert plan_of(connection, sql, (QUERIES[0],)).count(f"using by_{metric}") == 3
    assert recall(connection, sql, metric, VECTORS, QUERIES, k, tag and tag == TAGS) >= 0.97


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_of_search_reaches_the_indexes(connection, name):
    try:
        assert "Vector Search using by_" in plan_of(connection, SHAPES[name], (QUERIES[0],))
        assert agreement(connection, SHAPES[name], QUERIES[:4]) >= 0.9
    finally:
        connection.execute("RESET ALL")


def test_a_key_look_up_visits_one_shard(connection):
    assert plan_of(connection, "SELECT tag FROM chunks WHERE id = $1", (7,)).count("Shard ") == 1
    assert plan_of(connection, "SELECT tag FROM chunks WHERE doc = $1", (7,)).count("Shard ") == 3


# The DB-API


def test_values_parameters_and_bulk_paths(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n numeric, d date, j jsonb, e vector(2))")
    row = 1, Decimal("1.50"), dt.date(2020, 2, 29), {"a": [1]}, np.float32([1, 2])
    db.execute("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", row)
    found = db.execute("SELECT * FROM t WHERE id = %(id)s", {"id": 1}).fetchone()
    assert found[:4] == row[:4] and found[4].tolist() == [1, 2] and found[4].flags.writeable

    def reusing_a_buffer(buffer):
        for id in range(2, 40):
            buffer[:] = id
            yield {"id": id, "e": buffer}

    sql = "INSERT INTO t (id, e) VALUES (%(id)s, %(e)s) RETURNING id"
    cursor = db.executemany(sql, reusing_a_buffer(np.zeros(2)), returning=True)
    assert cursor.fetchall() == [(id,) for id in range(2, 40)]
    assert db.executemany("DELETE FROM t WHERE id = ?", [(1,), (2,), (77,)]).rowcount == 2
    assert db.load("t", pd.DataFrame({"id": [50, 51], "n": [None, 2.5]})) == 2
    db.cursor().copy("COPY t (id, e) FROM STDIN", io.BytesIO(b"60\t[60,60]\n"))
    db.cursor().copy("COPY t (id, e) TO STDOUT", copied := io.BytesIO())
    lines = copied.getvalue().splitlines()
    assert len(lines) == 40 and {b"39\t[39,39]", b"60\t[60,60]", b"50\t\\N"} <= set(lines)
    assert db.execute("SELECT id FROM t WHERE id > 40 ORDER BY 1").df().id.tolist() == [50, 51, 60]
    cursor = db.execute("DROP TABLE IF EXISTS none; SELECT 1")
    assert cursor.nextset() and cursor.fetchall() == [(1,)] and "skipping" in db.notices[-1]


def test_values_of_classes_that_only_the_client_has(db):
    class Name(str):
        pass

    level = enum.IntEnum("Level", "low high")
    db.execute("CREATE TABLE t (n int, name text, j jsonb, b bytea)")
    row = level.high, Name("a"), defaultdict(lambda: 0, k=Name("v")), memoryview(b"b")
    db.execute("INSERT INTO t VALUES (?, ?, ?, ?)", row)
    db.load("t", {name: [value] for name, value in zip(("n", "name", "j", "b"), row, strict=True)})
    assert db.execute("TABLE t").fetchall() == [(2, "a", {"k": "v"}, b"b")] * 2


def test_the_rows_for_executemany_may_come_from_queries(db):
    db.execute("CREATE TABLE t (n int)")
    rows = (db.execute("SELECT ?::int + 1", (n,)).fetchone() for n in range(2))
    db.executemany("INSERT INTO t VALUES (?)", rows)
    assert db.execute("TABLE t ORDER BY n").fetchall() == [(1,), (2,)]


def test_a_failed_write_leaves_nothing_on_any_shard(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (500)")
    for write in (
        lambda: db.load("t", {"id": np.arange(1000)}),
        lambda: db.executemany("INSERT INTO t SELECT ?::int", [(n,) for n in range(490, 510)]),
        lambda: db.execute("CREATE TABLE u (); INSERT INTO t SELECT generate_series(495, 505)"),
    ):
        with pytest.raises(errors.UniqueViolation, match=r"\(id\)=\(500\)"):
            write()
        assert db.execute("TABLE t").fetchall() == [(500,)]
    refused(errors.UndefinedTable, db, "TABLE u")


@pytest.mark.parametrize(
    "sql",
    [
        "BEGIN",
        "INSERT INTO docs VALUES (-1); COMMIT",
        "SAVEPOINT a",
        "DO $$ BEGIN END $$",
        "CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
        "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1; SELECT 2'; SELECT f()",
        "CREATE TRIGGER a AFTER INSERT ON docs EXECUTE FUNCTION f()",
        "CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE)",
        "CREATE TABLE t (email text UNIQUE)",
        "CREATE UNIQUE INDEX ON docs (owner)",
        "ALTER TABLE docs DROP CONSTRAINT docs_pkey, ADD PRIMARY KEY USING INDEX wider",
        "CREATE TEMPORARY TABLE t (n int)",
        "SELECT pg_advisory_lock(1)",
        "COPY docs TO 'docs.csv'",
        "VACUUM FULL",
    ],
)
def test_what_shards_cannot_do_is_refused(db, sql):
    assert "shard" in refused(errors.FeatureNotSupported, db, sql)


def test_there_are_no_transactions(db):
    with pytest.raises(errors.FeatureNotSupported), db.transaction():
        pass
    with pytest.raises(errors.FeatureNotSupported):
        db.autocommit = False
    db.commit()
    assert db.autocommit and not db.in_transaction


def test_a_connection_sees_anothers_definitions(db, folder):
    with cluster.connect(folder) as other:
        db.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        for _ in range(2):
            assert other.execute("TABLE own.t").fetchall() == [(1,)]
        db.execute("ALTER TABLE t ADD b int DEFAULT 2")
        assert other.execute("TABLE own.t").fetchall() == [(1, 2)]
        db.execute("DROP TABLE t")
        refused(errors.UndefinedTable, other, "TABLE own.t LIMIT 0")


def test_readers_see_whole_statements_and_writers_lose_none(db, folder):
    db.execute("CREATE TABLE t AS SELECT id, 0 AS n FROM generate_series(1, 30) id")
    joined = "SELECT min(a.n), max(b.n) FROM own.t a JOIN own.t b ON a.id + b.id = 31"

    def write():
        with cluster.connect(folder) as own:
            for _ in range(25):
                own.execute("UPDATE own.t SET n = n + 1")

    writers, seen = [threading.Thread(target=write) for _ in range(2)], []
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        seen += db.execute("SELECT min(n), max(n) FROM t")
        seen += db.execute(joined)
    assert seen == sorted((least, least) for least, _ in seen) and len(set(seen)) > 3
    assert db.execute(joined).fetchall() == [(50, 50)]


SLOW = "md5(repeat(id::text, 200000)) = ''"


@pytest.mark.parametrize("sql", ["SELECT id FROM chunks WHERE", "DELETE FROM chunks WHERE"])
@pytest.mark.parametrize("how", ["timeout", "cancel", "Ctrl-C"])
def test_a_statement_can_be_stopped(db, sql, how):
    db.execute(f"SET statement_timeout = {300 if how == 'timeout' else 0}")
    stop = {"timeout": lambda: None, "cancel": db.cancel, "Ctrl-C": _thread.interrupt_main}[how]
    with pytest.raises(KeyboardInterrupt if how == "Ctrl-C" else errors.QueryCanceled):
        threading.Timer(0.3, stop).start()
        db.execute(f"{sql} {SLOW}")
    db.execute("RESET statement_timeout; UPDATE chunks SET x = x WHERE id < 9")


def test_a_cancel_that_overtakes_its_call_still_stops_it(connection, folder):
    actor, context = crashes.actor(folder / "shard-0.db"), protocol.CallContext(77, ())
    protocol.call_shards([actor], "cancel", {0: (context.call,)})
    with closing(MemberWorkspace(str(folder / "shard-0.db"), False)) as file:
        file.shared.take_snapshot()
        access = protocol.Latest(file.catalog_digest())
    check = operator.attrgetter("host.is_cancelled")
    for call, is_cancelled in ((77, True), (78, False)):
        asked = {0: (access, context._replace(call=call), check, ())}
        assert protocol.call_shards([actor], "do", asked)[0].value is is_cancelled


# Files


def test_shards_are_ordinary_files_that_only_the_cluster_writes(connection, folder):
    for file in folder.glob("*.db"):
        assert sqlvec.check(file) == []
        with closing(sqlvec.connect(file)) as alone:
            assert "cluster" in refused(errors.ObjectNotInPrerequisiteState, alone, "TRUNCATE docs")


def test_bad_arguments_are_named(connection, folder, tmp_path):
    (tmp_path / "file").write_text("text")
    for error, words, call in (
        (errors.InvalidParameterValue, "3 shards, not 2", lambda: cluster.connect(folder, 2)),
        (errors.InvalidParameterValue, "whole number", lambda: cluster.connect(folder, 0)),
        (errors.IoError, "Not a directory", lambda: cluster.connect(tmp_path / "file")),
        (errors.DuplicateFile, "exists", lambda: cluster.to_file(folder, tmp_path / "file")),
        (errors.UndefinedFile, "missing", lambda: cluster.to_file(tmp_path / "a", tmp_path / "b")),
        (errors.UndefinedFile, "absent", lambda: cluster.from_file(tmp_path / "absent", folder)),
    ):
        with pytest.raises(error, match=words):
            call()
    assert os.listdir(tmp_path) == ["file"]


def test_a_file_goes_into_shards_and_back(nodes, folder, tmp_path):
    first, shards, second = (tmp_path / name for name in ("first.db", "shards", "second.db"))
    with sqlvec.connect(first) as file:
        create(file, "hnsw", VECTORS[:2000], tag=TAGS[:2000])
        file.execute("CREATE TABLE notes (id serial PRIMARY KEY, body text DEFAULT 'b')")
        file.execute("INSERT INTO notes DEFAULT VALUES; CREATE INDEX ON notes (lower(body))")
    with pytest.raises(errors.DuplicateFile):
        cluster.from_file(first, folder)
    with cluster.connect(shards, 2) as db:
        cluster.from_file(first, shards)
        assert db.execute("INSERT INTO notes DEFAULT VALUES RETURNING id").fetchall() == [(2,)]
        db.execute("DELETE FROM notes WHERE lower(body) = 'b' AND id = 2")
        cluster.to_file(shards, second)
    assert sqlvec.check(second) == []
    with sqlvec.connect(first) as before, sqlvec.connect(second) as after:
        for table in ("chunks", "notes", "pg_indexes"):
            sql = f"SELECT t::text FROM {table} t ORDER BY 1"
            assert after.execute(sql).fetchall() == before.execute(sql).fetchall()


def test_a_shards_file_is_deleted_and_restored(nodes, tmp_path):
    shard, earlier, latest = (tmp_path / name for name in ("shard-0.db", "earlier", "latest"))
    with cluster.connect(tmp_path, 1, nodes.address) as db:
        shutil.copy(shard, earlier)
        db.execute("CREATE TABLE t AS SELECT 1 AS n")
        shutil.copy(shard, latest)
        shard.unlink()
        assert "deleted" in refused(errors.IoError, db, "INSERT INTO t VALUES (2)")
        earlier.rename(shard)
        assert "replaced" in refused(errors.IoError, db, "INSERT INTO t VALUES (3)")
        with pytest.raises(errors.DataCorrupted, match=r"shard-0\.db\" is an older copy"):
            cluster.connect(tmp_path)
    shard.unlink()
    with pytest.raises(errors.UndefinedFile, match=r"shard-0\.db"):
        cluster.connect(tmp_path)
    latest.rename(shard)
    never_closed = cluster.connect(tmp_path)
    assert never_closed.execute("TABLE t").fetchall() == [(1,)]
    process = actor_of(shard)
    del never_closed
    gc.collect()
    assert psutil.wait_procs([process], 60)[1] == []


# Faults


@pytest.mark.parametrize(
    "file, moment, outcome",
    [
        ("shard-1", "after prepare", "acknowledged"),  # the statement is run again
        ("shard-1", "before commit", "acknowledged"),
        ("coordinator", "before commit", "lost"),
        ("coordinator", "after commit", "kept"),
    ],
)
def test_a_death_at_each_step_of_a_commit(db, folder, file, moment, outcome):
    db.execute("CREATE TABLE t (n int)")
    crashes.die(str(folder / f"{file}.db"), moment)
    sql, dying = "INSERT INTO t SELECT generate_series(1, 30)", actor_of(folder / f"{file}.db")
    if outcome == "acknowledged":
        assert db.execute(sql).rowcount == 30
    else:
        refused(errors.TransactionResolutionUnknown, db, sql)
    assert db.execute("SELECT count(*) FROM t").fetchone() == (0 if outcome == "lost" else 30,)
    assert actor_of(folder / f"{file}.db") != dying


def test_a_write_that_reads_first_follows_a_shards_restart(db, folder):
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 30) n")
    actor_of(folder / "shard-0.db").kill()
    assert db.execute("UPDATE t SET n = 0").rowcount == 30


def test_a_settle_that_was_overtaken_changes_nothing(db, folder):
    db.execute("CREATE TABLE t (n int)")
    actor = crashes.actor(folder / "shard-0.db")
    lease = ray.get(actor.__ray_call__.remote(lambda shard: shard._lease))
    with pytest.raises(protocol.Stale):
        protocol.call_shards([actor], "settle", {0: (lease._replace(number=-1), 0, set())})
    assert ray.get(actor.__ray_call__.remote(lambda shard: shard._lease)) == lease


def test_a_lost_node_is_an_error_until_it_returns(connection, folder, nodes):
    def look_up(id):
        try:
            return connection.execute("SELECT id FROM chunks WHERE id = ?", (id,)).fetchall()
        except errors.ConnectionFailure as error:
            return error.message

    ids = [rows[0][0] for rows in rows_by_shard(folder, "SELECT min(id) FROM chunks")]
    assert look_up(ids[0]) == [(ids[0],)]
    crashes.in_actor(str(folder / "coordinator.db"), setattr, protocol, "PATIENCE", 0.2)
    nodes.worker.kill()
    assert list(map(look_up, ids)) == [[(ids[0],)], "shard 1 is unavailable", [(ids[2],)]]
    refused(errors.ConnectionFailure, connection, "SELECT count(*) FROM chunks")
    refused(errors.ConnectionFailure, connection, "DELETE FROM chunks")
    nodes.worker.start()
    deadline = time.monotonic() + 120
    while look_up(ids[1]) != [(ids[1],)]:
        assert time.monotonic() < deadline
    assert connection.execute("SELECT count(*) FROM chunks").fetchone() == (len(IDS),)


def test_kills_lose_nothing(nodes, tmp_path):
    seen = kills(tmp_path, nodes.address, ["shard", "client", "coordinator"])
    assert seen["reads"] and seen["acknowledged"] >= 8
