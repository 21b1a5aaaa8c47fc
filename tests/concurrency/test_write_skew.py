"""SERIALIZABLE counts a table as read, by whatever way a statement came to read it."""

import io

import pytest

from sqlvec import errors

SETUP = """
CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u (k int);
CREATE VIEW v AS TABLE t; CREATE MATERIALIZED VIEW m AS TABLE t;
CREATE FUNCTION size() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM t';
CREATE FUNCTION each_row() RETURNS SETOF t LANGUAGE sql AS 'TABLE t';
CREATE TABLE plain AS SELECT 1 AS k;
CREATE TABLE defaulted (k int, n bigint DEFAULT size());
CREATE TABLE checked (k int CHECK (k <= size()));
PREPARE whole AS TABLE t"""
READS = [
    "TABLE v",
    "SELECT size()",
    "SELECT * FROM each_row()",
    "SELECT * FROM ts_stat('SELECT to_tsvector(id::text) FROM t')",
    "DECLARE c CURSOR FOR TABLE t; FETCH 1 c; CLOSE c",
    "EXECUTE whole",
    "EXPLAIN ANALYZE TABLE t",
    "DELETE FROM t WHERE id = 9",
    "INSERT INTO defaulted VALUES (1)",
    "INSERT INTO checked VALUES (1)",
    "COPY t TO STDOUT",
    "COPY defaulted (k) FROM STDIN",
    "COPY checked FROM STDIN",
    "COPY plain FROM STDIN WHERE k <= size()",
    "load defaulted",
    "CREATE TABLE copied AS TABLE t",
    "REFRESH MATERIALIZED VIEW m",
    "ALTER TABLE plain ADD n bigint DEFAULT size()",
    "ALTER TABLE plain ALTER k TYPE bigint USING size()",
    "ALTER TABLE plain ADD CHECK (k <= size())",
]


def perform(db, sql):
    if sql.startswith("COPY"):
        db.cursor().copy(sql, io.BytesIO(b"1\n"))
    elif sql.startswith("load"):
        db.load(sql.split()[1], {"k": [1]})
    else:
        db.execute(sql)


@pytest.mark.parametrize("sql", READS)
def test_write_skew_is_refused(pair, sql):
    one, other = pair
    one.execute(SETUP)
    for _ in range(3):  # by now it may be cached and compiled
        one.execute("BEGIN")
        perform(one, sql)
        one.execute("ROLLBACK")
    one.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    perform(one, sql)
    one.execute("INSERT INTO u VALUES (1)")
    other.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE u; INSERT INTO t VALUES (9); COMMIT")
    with pytest.raises(errors.SerializationFailure):
        one.commit()
