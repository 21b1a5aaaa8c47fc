"""What the system catalogs do that has no answer to record from PostgreSQL."""

import pytest

from sqlvec import errors
from sqlvec.catalog.system_relation import system_relations


@pytest.fixture
def db(db):
    db.execute(
        """
        CREATE EXTENSION vector;
        CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE t (id serial PRIMARY KEY, up int REFERENCES t CHECK (up > 0), m mood);
        CREATE TEMP TABLE scratch (id int GENERATED ALWAYS AS IDENTITY);
        CREATE INDEX ON t USING hash (m);
        CREATE VIEW v AS SELECT id FROM t;
        CREATE MATERIALIZED VIEW kept AS SELECT 1 AS one;
        CREATE FUNCTION f(n int) RETURNS TABLE (x int) LANGUAGE sql AS 'SELECT n';
        COMMENT ON VIEW v IS 'ids';
        """
    )
    return db


def test_every_relation_has_the_columns_that_pg_attribute_lists(db):
    for schema, name in system_relations():
        cursor = db.execute(f"SELECT * FROM {schema}.{name}")
        assert all(len(row) == len(cursor.description) for row in cursor.fetchall())
        listed = db.execute(
            """SELECT attname, t.oid::int FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
            WHERE attrelid = ?::regclass ORDER BY attnum""",
            (f"{schema}.{name}",),
        )
        assert listed.fetchall() == [tuple(column[:2]) for column in cursor.description]


def test_types_are_laid_out_as_in_postgresql(db):
    expected = {
        "_interval": (-1, False, "d", "x"),
        "_tid": (-1, False, "i", "x"),
        "date": (4, True, "i", "p"),
        "mood": (4, True, "i", "p"),
        "record": (-1, False, "d", "x"),
        "tid": (6, False, "s", "p"),
        "unknown": (-2, False, "c", "p"),
    }
    rows = db.execute("SELECT typname, typlen, typbyval, typalign, typstorage FROM pg_type")
    assert {row[0]: row[1:] for row in rows if row[0] in expected} == expected


def test_reltuples_is_exact_without_analyze(db):
    count = "SELECT reltuples FROM pg_class WHERE oid = 't'::regclass"
    assert db.execute(count).fetchall() == [(0,)]
    db.execute("INSERT INTO t (up) VALUES (NULL), (1)")
    assert db.execute(count).fetchall() == [(2,)]


def test_rows_follow_a_rollback(db):
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
    db.execute("BEGIN; CREATE TABLE u (a int)")
    assert db.execute(tables).fetchall() == [("t",), ("u",)]
    db.execute("ROLLBACK")
    assert db.execute(tables).fetchall() == [("t",)]


def test_an_embedded_connection_sees_its_own_activity(db):
    db.execute("SET application_name = 'app'")
    rows = db.execute(
        """SELECT pid = pg_backend_pid(), datname = current_database(), usename, application_name,
            state, xact_start = now(), backend_xid FROM pg_stat_activity"""
    )
    assert rows.fetchall() == [(True, True, "postgres", "app", "active", True, None)]


@pytest.mark.parametrize("name", ["pg_stats", "pg_cursors", "information_schema.attributes"])
def test_a_relation_that_only_postgresql_has_is_refused_by_name(db, name):
    with pytest.raises(errors.FeatureNotSupported, match=name):
        db.execute(f"SELECT * FROM {name}")
    with pytest.raises(errors.UndefinedTable):
        db.execute("SELECT * FROM pg_nothing")
