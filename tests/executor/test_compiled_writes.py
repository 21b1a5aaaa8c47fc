"""Writes by rows have the effects and the errors of the batch operators."""

import random
from contextlib import closing

import numpy as np
import pytest

import sqlvec
from sqlvec import errors

SETUP = """
CREATE TABLE owners (id int PRIMARY KEY, code varchar(8) UNIQUE, UNIQUE (code, id));
CREATE SEQUENCE laps MAXVALUE 7 CYCLE;
CREATE TABLE things (
    id bigserial PRIMARY KEY, lap int DEFAULT nextval('laps'), name text NOT NULL,
    owner bigint REFERENCES owners ON DELETE CASCADE, parent bigint REFERENCES things
    ON DELETE SET NULL, n smallint DEFAULT 1 CHECK (n <> 13), weight real, price numeric(6, 2),
    meta jsonb, v vector(2), twice int GENERATED ALWAYS AS (n * 2) STORED
);
CREATE UNIQUE INDEX ON things (lower(name));
CREATE UNIQUE INDEX ON things (owner, n) WHERE n > 30;
CREATE TABLE marks (
    owner int, code text, n int, UNIQUE NULLS NOT DISTINCT (owner, n),
    FOREIGN KEY (owner, code) REFERENCES owners (id, code) MATCH FULL ON DELETE CASCADE
    DEFERRABLE INITIALLY DEFERRED
);
CREATE TEMP TABLE hits (page int UNIQUE, n bigint GENERATED ALWAYS AS IDENTITY, seen int);
INSERT INTO owners SELECT n, 'c' || n FROM generate_series(0, 29) n;
INSERT INTO things (name, owner) SELECT 'old' || n, n % 30 FROM generate_series(1, 300) n;
"""
A, B = "$1::int", "$2::int"
WRITES = [
    f"INSERT INTO owners VALUES ({A}, 'c' || {A}), ({B}, 'c' || {B}) ON CONFLICT DO NOTHING",
    f"INSERT INTO things (name, lap, owner, n, weight, price, meta, v) VALUES ('T' || {A} * {B}, 0,"
    f" {A}, {B}, {A} / 7.0, {B} / 3.0, jsonb_build_object('b', {B}), ARRAY[{A}, 0.1]) RETURNING *",
    f"INSERT INTO things (name, lap, parent) VALUES ('a' || {A}, 0, {B}), ('b' || {B}, 0, {A} * 20)"
    " RETURNING id, twice, (SELECT count(*) FROM things t WHERE t.id = things.id)",
    f"INSERT INTO things (name) SELECT name || {B} FROM things WHERE id = {A} RETURNING id, lap",
    f"INSERT INTO things (name, lap, n) VALUES ('t' || {A}, 0, {B}), ('T' || {B}, 0, 3)"
    " ON CONFLICT (lower(name)) DO UPDATE SET n = things.n + excluded.n, owner = excluded.n"
    " WHERE things.n < 40 RETURNING id, old.n, new.n, twice, xmax = 0",
    f"INSERT INTO things (name, lap, owner, n) VALUES ('p' || {A} + {B}, 0, {A} % 3, {B} + 20)"
    " ON CONFLICT (owner, n) WHERE n > 30 DO UPDATE SET name = excluded.name RETURNING name, v",
    f"INSERT INTO marks VALUES ({A} % 9, 'c' || {A} % 9, {B} % 3)"
    " ON CONFLICT (owner, n) DO UPDATE SET n = marks.n + 1 RETURNING *",
    f"INSERT INTO marks VALUES ({A}, 'c' || coalesce({B} % 2, 0) + {A}, {B})",
    f"INSERT INTO hits (page) VALUES ({A}) ON CONFLICT (page) DO UPDATE SET seen = {B} RETURNING n",
    f"UPDATE things SET n = n + {B}, weight = weight / 3 WHERE id = {A} RETURNING old.n, things.*",
    f"UPDATE things SET name = 'T' || {B}, parent = {B} * 9 WHERE id IN ({A}, {A} * {B} + 900)",
    f"UPDATE things SET owner = {B} WHERE id = {A} * 3 RETURNING 10 / (owner - 5)",
    f"UPDATE things t SET price = o.id FROM owners o WHERE o.id IN ({B}, 3) AND t.id = {A}"
    " RETURNING t.id, o.code",
    f"DELETE FROM things WHERE id = {A} * {B} RETURNING name, meta",
    f"DELETE FROM owners WHERE id = {A} AND {B} < 9",
]
CONTROL = "SAVEPOINT s", "SAVEPOINT s", "ROLLBACK TO s", "COMMIT", "COMMIT", "ROLLBACK"
STATE = [
    *(f"SELECT * FROM {table} ORDER BY {table}::text" for table in ("owners", "marks", "hits")),
    "SELECT * FROM things ORDER BY id",
    "SELECT lastval(), nextval('things_id_seq'), nextval('laps')",
]


def outcome(db, sql, parameters=None):
    """What a statement gave, and whether a pipeline made it."""
    try:
        cursor = db.execute(sql, parameters)
    except errors.Error as error:
        return (error.sqlstate, error.message, error.detail), False
    rows = cursor.description and cursor.fetchall()
    return (cursor.statusmessage, repr(rows)), cursor._result._tuples is not None


@pytest.mark.parametrize("seed", range(2))
def test_writes_by_rows_agree_with_batches(tmp_path, seed):
    chance, compiled, failed = random.Random(seed), set(), set()
    paths = tmp_path / "batches.db", tmp_path / "rows.db"
    with closing(sqlvec.connect(paths[0])) as batches, closing(sqlvec.connect(paths[1])) as rows:

        def both(sql, parameters=None):
            (expected, _), (found, by_rows) = (
                outcome(db, sql, parameters) for db in (batches, rows)
            )
            assert found == expected, (sql, parameters)
            if by_rows:
                compiled.add(sql)
            if len(found) == 3:
                failed.add(found[0])

        for db, mode in (batches, "batches"), (rows, "rows"):
            db.execute(f"{SETUP}; SET sqlvec.execution = {mode}; COMMIT")
        for _ in range(900):
            numbers = [None if chance.random() < 0.05 else chance.randrange(36) for _ in "ab"]
            both("SAVEPOINT row")
            both(chance.choice(WRITES), numbers)
            both("RELEASE row" if not rows._session.transaction.has_failed else "ROLLBACK TO row")
            if chance.random() < 0.1:
                both(chance.choice(CONTROL))
                if rows._session.transaction.has_failed:
                    both("ROLLBACK")
        for sql in "COMMIT", *STATE:
            both(sql)
    assert compiled >= set(WRITES)
    assert failed >= {"21000", "22012", "23502", "23503", "23505", "23514"}
    assert sqlvec.check(paths[1]) == []


def test_each_row_gets_its_own_volatile_default(db):
    db.execute("CREATE TABLE t (id uuid DEFAULT gen_random_uuid(), n serial, m int)")
    for _ in range(4):
        cursor = db.execute("INSERT INTO t (m) VALUES (1), (2), (3)")
    assert cursor._result._tuples is not None
    assert db.execute("SELECT count(DISTINCT id), count(DISTINCT n) FROM t").fetchone() == (12, 12)


def test_a_function_with_effects_is_not_called_twice_when_a_row_fails(db):
    db.execute("CREATE TABLE t (n int NOT NULL, x text); SET sqlvec.execution = rows; COMMIT")
    with pytest.raises(errors.NotNullViolation):
        db.execute("INSERT INTO t VALUES (NULL, pg_advisory_lock(1)::text)")
    db.rollback()
    assert db.execute("SELECT pg_advisory_unlock(1), pg_advisory_unlock(1)").fetchone() == (
        True,
        False,
    )


def test_a_written_vector_is_not_the_callers_array(db):
    db.execute("CREATE TABLE t (id int, v vector(2))")
    buffer = np.zeros(2, np.float32)
    for id in range(5):
        buffer[:] = id
        db.execute("INSERT INTO t VALUES (?, ?)", (id, buffer))
    buffer[:] = -1
    assert db.execute("SELECT v::text FROM t").fetchall() == [(f"[{n},{n}]",) for n in range(5)]
