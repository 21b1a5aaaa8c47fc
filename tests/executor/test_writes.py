"""What recorded answers cannot show of writes: the fields of errors, and writes in pieces."""

import pytest

import sqlvec
from sqlvec.executor.writes import statements


@pytest.fixture
def db(db):
    db.execute("""
        CREATE TABLE p (a int, b text, PRIMARY KEY (a, b));
        CREATE TABLE c (id int NOT NULL CHECK (id > 0), a int, b text,
            CONSTRAINT to_p FOREIGN KEY (a, b) REFERENCES p MATCH FULL ON DELETE RESTRICT);
        INSERT INTO p VALUES (1, 'x');
        INSERT INTO c VALUES (1, 1, 'x');
    """)
    return db


@pytest.mark.parametrize(
    ("sql", "message", "detail", "culprit"),
    [
        (
            "INSERT INTO c VALUES (2, 1, 'x'), (NULL, 1, repeat('é', 50))",
            'null value in column "id" of relation "c" violates not-null constraint',
            f"Failing row contains (null, 1, {'é' * 32}...).",
            "id",
        ),
        (
            "UPDATE c SET id = -1",
            'new row for relation "c" violates check constraint "c_id_check"',
            "Failing row contains (-1, 1, x).",
            "c_id_check",
        ),
        (
            "UPDATE c SET b = 'y'",
            'insert or update on table "c" violates foreign key constraint "to_p"',
            'Key (a, b)=(1, y) is not present in table "p".',
            "to_p",
        ),
        (
            "UPDATE c SET b = NULL",
            'insert or update on table "c" violates foreign key constraint "to_p"',
            "MATCH FULL does not allow mixing of null and nonnull key values.",
            "to_p",
        ),
        (
            "UPDATE p SET a = 2",
            'update or delete on table "p" violates foreign key constraint "to_p" on table "c"',
            'Key (a, b)=(1, x) is still referenced from table "c".',
            "to_p",
        ),
        (
            "DELETE FROM p",
            'update or delete on table "p" violates RESTRICT setting '
            'of foreign key constraint "to_p" on table "c"',
            'Key (a, b)=(1, x) is referenced from table "c".',
            "to_p",
        ),
    ],
    ids=["not null", "check", "missing", "partly null", "no action", "restrict"],
)
def test_violations_read_as_in_postgresql(db, sql, message, detail, culprit):
    with pytest.raises(sqlvec.IntegrityError) as caught:
        db.execute(sql)
    error = caught.value
    assert (error.message, error.detail) == (message, detail)
    assert (error.table, error.column or error.constraint) == ("c", culprit)


def test_an_insert_in_pieces_is_still_one_statement(db, monkeypatch):
    monkeypatch.setattr(statements, "PIECE_ROWS", 2)
    db.execute("CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree)")
    pieces = "VALUES (1, 4), (2, 4) UNION ALL VALUES (3, 4), (4, 4) UNION ALL VALUES ({}, 1)"
    upsert = f"INSERT INTO tree {pieces.format(1)} ON CONFLICT (id) DO UPDATE SET parent = NULL"
    with pytest.raises(sqlvec.errors.CardinalityViolation):
        db.execute(upsert)
    inserted = db.execute(f"INSERT INTO tree {pieces.format(5)} RETURNING id").fetchall()
    assert inserted == [(1,), (2,), (3,), (4,), (5,)]


def test_each_row_of_executemany_may_update_the_same_row(db):
    db.execute("CREATE TABLE hits (page text PRIMARY KEY, n int)")
    upsert = "INSERT INTO hits VALUES (?, 1) ON CONFLICT (page) DO UPDATE SET n = hits.n + 1"
    db.executemany(upsert, [("home",)] * 40)
    assert db.execute("SELECT * FROM hits").fetchall() == [("home", 40)]
