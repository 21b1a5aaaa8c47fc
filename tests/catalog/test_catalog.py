"""What recorded SQL cannot show about DDL: the stored catalog, locks, counters and refusals."""

import pytest

import sqlvec
from sqlvec.catalog.catalog import Catalog
from sqlvec.storage.counters import Counters
from sqlvec.tables.workspace import Workspace

# Written by the first release. Every later one must read it.
FIRST_FORMAT = (
    b'{"catalog":1}\n'
    b'{"is":"SchemaDef","oid":2200,"name":"public"}\n'
    b'{"is":"TableDef","oid":16402,"schema":"public","name":"t","columns":['
    b'{"is":"ColumnDef","id":1,"name":"a","type":{"is":"type","oid":1043,"modifier":[20]},'
    b'"not_null":true},'
    b'{"is":"ColumnDef","id":3,"name":"b","type":{"is":"array","element":{"is":"enum","oid":16400,'
    b'"name":"size","spelling":"size","labels":["s","m"],"orders":[1.0,1.5]}}}],'
    b'"indexes":[{"is":"IndexDef","oid":16403,"name":"i","method":"btree",'
    b'"keys":[{"is":"IndexKey","column":1,"descending":true}]}]}'
)


def calls_to(monkeypatch, method, owner=Workspace):
    """The arguments of each later call of a method."""
    calls, original = [], getattr(owner, method)

    def record(workspace, *arguments):
        calls.append((workspace, *arguments))
        return original(workspace, *arguments)

    monkeypatch.setattr(owner, method, record)
    return calls


def test_the_first_format_is_read_and_written():
    catalog = Catalog.decode(FIRST_FORMAT)
    table = catalog.relations["public", "t"]
    assert [repr(column.type) for column in table.columns] == ["character varying(20)", "size[]"]
    assert table.column(3).type.parse("{m}") == [1.5]
    assert catalog.relations["public", "i"].index.keys[0].descending
    assert catalog.put(table).encode() == FIRST_FORMAT


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"catalog":1', b'"catalog":2'), (b"not_null", b"policy"), (b"1043", b"9"), (b"}]}]}", b"")],
)
def test_an_unknown_or_damaged_catalog_is_refused(old, new):
    with pytest.raises(sqlvec.Error) as raised:
        Catalog.decode(FIRST_FORMAT.replace(old, new))
    assert raised.value.sqlstate == "XX001"


def test_every_kind_of_object_outlives_the_connection(tmp_path):
    with sqlvec.connect(tmp_path / "a.db") as db:
        db.execute("""
            CREATE SCHEMA app;
            SET search_path = app;
            CREATE TYPE size AS ENUM ('small', 'large');
            CREATE TABLE box (id serial PRIMARY KEY, s size DEFAULT 'large' CHECK (s > 'small'));
            INSERT INTO box DEFAULT VALUES;
            ALTER TABLE box ADD note text DEFAULT E'two\\nlines';
            CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
            CREATE VIEW shown AS SELECT twice(id), s, note FROM box;
            ALTER TABLE box RENAME TO crate;
            CREATE TEMP TABLE scratch (a int)""")
    with sqlvec.connect(tmp_path / "a.db") as db:
        db.execute("INSERT INTO app.crate (note) VALUES ('new')")
        rows = db.execute("SELECT * FROM app.shown ORDER BY 1").fetchall()
        assert rows == [(2, "large", "two\nlines"), (4, "large", "new")]
        assert db.execute("SELECT to_regclass('scratch')").fetchone() == (None,)


def test_only_a_name_that_another_is_taking_is_waited_for(tmp_path):
    path = tmp_path / "a.db"
    with sqlvec.connect(path) as writer, sqlvec.connect(path, autocommit=True) as other:
        writer.execute("CREATE TABLE held (a int)")
        other.execute("SET lock_timeout = '10ms'")
        other.execute("CREATE TEMP TABLE mine AS SELECT 1 AS a")
        other.execute("CREATE INDEX ON mine (a); ALTER TABLE mine ADD b int; DROP TABLE mine")
        other.execute("CREATE TEMP TABLE held (a int); CREATE TABLE shared (a int)")
        with pytest.raises(sqlvec.Error) as raised:
            other.execute("CREATE TABLE public.held (a int)")
        assert raised.value.sqlstate == "55P03"


def test_adding_and_dropping_columns_rewrites_no_row(db, monkeypatch):
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 5000) AS a, 0 AS b")
    updates = calls_to(monkeypatch, "update")
    db.execute("ALTER TABLE t ADD c int NOT NULL DEFAULT 2, DROP b")
    assert db.execute("SELECT sum(c) FROM t").fetchone() == (10_000,)
    assert not updates


def test_nextval_sets_its_counter_once_for_a_batch(db, monkeypatch):
    db.execute("CREATE SEQUENCE s")
    changes = calls_to(monkeypatch, "set", Counters)
    assert db.execute("SELECT max(nextval('s')) FROM generate_series(1, 5000)").fetchone() == (
        5000,
    )
    assert len(changes) < 5


def test_counters_of_dropped_and_restarted_sequences_do_not_pile_up(db, monkeypatch):
    changes = calls_to(monkeypatch, "set", Counters)
    db.execute("CREATE TABLE t (id serial)")
    for _ in range(10):
        assert db.execute("INSERT INTO t DEFAULT VALUES RETURNING id").fetchone() == (1,)
        db.execute("TRUNCATE t RESTART IDENTITY")
    assert len(changes[0][0].all()) < 5


def test_skipped_and_cascading_statements_give_notice(db):
    db.execute("CREATE TABLE t (a int); CREATE VIEW v AS TABLE t")
    db.execute("CREATE TABLE IF NOT EXISTS t (); DROP TABLE IF EXISTS t, u CASCADE")
    assert db.notices == [
        'relation "t" already exists, skipping',
        'table "u" does not exist, skipping',
        "drop cascades to view v",
    ]


def test_vector_indexes_take_more_dimensions_than_pgvector_allows(db):
    db.execute("CREATE TABLE t (v vector(16000)); CREATE INDEX ON t USING hnsw (v vector_l2_ops)")
    assert db.execute("SELECT indexname FROM pg_indexes WHERE tablename = 't'").fetchall() == [
        ("t_v_idx",)
    ]


@pytest.mark.parametrize(
    ("sql", "feature"),
    [
        ("CREATE TABLE u (a inet)", "type inet"),
        ("CREATE TABLE u (a t)", "composite type"),
        ("CREATE TABLE u (a int UNIQUE DEFERRABLE)", "deferrable unique"),
        ("CREATE INDEX ON t USING brin (a)", "brin"),
        ("CREATE EXTENSION hstore", "hstore"),
        ("ALTER TYPE size RENAME VALUE 'small' TO 'little'", 'view "v"'),
        ("CREATE FUNCTION f() RETURNS int LANGUAGE sql SET timezone = 'UTC' RETURN 1", "timezone"),
        ("CREATE FUNCTION f() RETURNS int SET sqlvec.recall = 1 RETURN 1", "sqlvec.recall"),
        ("CREATE FUNCTION f() RETURNS int SET app.tenant = 7 RETURN 1", "app.tenant"),
        ("CREATE FUNCTION f() RETURNS int SET pg_trgm.similarity_threshold = 1 RETURN 1", "trgm"),
    ],
)
def test_what_is_not_built_is_refused_by_name(db, sql, feature):
    db.execute("CREATE TYPE size AS ENUM ('small'); CREATE TABLE t (a int, s size)")
    db.execute("CREATE VIEW v AS SELECT a FROM t WHERE s = 'small'")
    with pytest.raises(sqlvec.NotSupportedError, match=feature):
        db.execute(sql)
