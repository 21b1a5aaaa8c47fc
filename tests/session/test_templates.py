"""Statements that differ only in their literals share a plan, and give what each would alone."""

import psycopg
import pytest

import sqlvec
from sqlvec.session import Session
from tests.oracle import answer
from tests.server.process import ServerProcess, connect

TABLE = """
CREATE TABLE t (id int PRIMARY KEY, "it's 1" text, n numeric, at timestamptz, v vector(2));
INSERT INTO t SELECT i, 'k' || i % 3, i / 4.0, '2020-01-01'::date + i, ARRAY[i, -i]
FROM generate_series(-5, 20) i"""

# Each has its literals, and says whether it is to be parsed only the first few times.
FORMS = [
    ("SELECT n FROM t WHERE id = {}", [1, 2, -3, 4, 2**31, 2**63, 1.5, 7, 8, 9, -1, 0], True),
    ("SELECT id FROM t WHERE \"it's 1\" = '{}' LIMIT 99",
     ["k0", "k1", "a''b", "--", "$1", "k2"], True),
    ("SELECT id FROM t ORDER BY v <-> '{}' LIMIT 1",
     ["[1,0]", "[9,0]", "[4,-4]", "[1]", "[x]", "[2,0]"], True),
    ("SELECT (ARRAY[" + "0, " * 70 + "{}]::vector)::text AS v",
     [1.5, 2.5, "-1e-05", "1e39", 3, "1e", "+1.5", 4.5], False),
    ("SELECT id FROM t WHERE id = ANY (array[" + "0," * 70 + "{}])", [1, 2, -3, 4, 5, 6], True),
    ("SELECT count(*) FROM t WHERE at < '{}'",
     ["2020-01-03", "2020-01-09", "now", "2020-13-01", "epoch"], True),
    ("SELECT '{}'::varchar(2)", ["a", "abc", "", "abcd", "é"], True),
    ("SELECT -{0} AS a, 1 -{0} AS b, -{0}::text", [1, 2, 3, 2**31, 4], False),
    ("SELECT 7 / {0}, {0}e1, 1.{0}0", [1, 2, 3, 0, 4], True),
    ("SELECT id FROM t ORDER BY id LIMIT {}", [1, 2, 3, -1, 0], True),
    ("INSERT INTO t (id, n) VALUES ({0}, {0}.5) RETURNING n", [30, 31, 32, 31, 33, 34], True),
    ("UPDATE t SET n = n + {0} WHERE id = {0} RETURNING n", [1, 2, 3, 4, 5], True),
    ("SELECT -id, id FROM t ORDER BY {} LIMIT 2", [1, 2, 3, 1, 2], False),
    ("SELECT id % {0}, count(*) FROM t GROUP BY id % {0}", [2, 3, 4, 5], False),
    ("SELECT 'x'::char({})", [1, 2, 3, 4], False),
    ("SELECT interval '{}' hour", [1, 2, 3, 4], False),
    ("SELECT E'\\'{0}', $$'{0}$$ /* '{0} */", [1, 2, 3, 4], False),
    ("SELECT 'a'\n'{}'", [1, 2, 3, 4], False),
]  # fmt: skip


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], Session._parse
    monkeypatch.setattr(Session, "_parse", lambda *a: texts.append(a[1]) or parse(*a))
    return texts


@pytest.mark.parametrize("form, literals, is_shared", FORMS, ids=range(len(FORMS)))
def test_each_gives_what_it_would_alone(db, parsed, form, literals, is_shared):
    with sqlvec.connect(":memory:", autocommit=True) as alone:
        for each in db, alone:
            each.execute(TABLE)
        for sql in map(form.format, literals):
            assert answer(db, sql, sqlvec.Error) == answer(alone, f"/**/{sql}", sqlvec.Error), sql
    assert not is_shared or sql not in parsed


def test_an_error_still_shows_its_place(db):
    for text in "123":
        db.execute(f"SELECT 1 + '{text}'")
    with pytest.raises(sqlvec.errors.InvalidTextRepresentation) as caught:
        db.execute("SELECT 1 + 'x'")
    assert caught.value.position == 12


def test_a_changed_table_is_seen(db):
    db.execute("CREATE TABLE t AS SELECT 1 AS a")
    assert [db.execute(f"SELECT a = '0{n}' FROM t").fetchone() for n in (3, 2, 1)][-1] == (True,)
    db.execute("ALTER TABLE t ALTER a TYPE text")
    assert db.execute("SELECT a = '01' FROM t").fetchone() == (False,)


def test_partial_indexes_still_see_their_literals(db, parsed):
    db.execute("CREATE TABLE t (a int, b int); CREATE INDEX ON t (b) WHERE a = 3")
    for n in range(4):
        db.execute(sql := f"SELECT b FROM t WHERE a = {n} AND b = 1")
    assert sql in parsed


def test_a_server_shares_them_too(tmp_path):
    with ServerProcess(tmp_path / "a.db") as server, connect(server) as db:
        db.execute(TABLE)
        for id in range(8):
            sql = f"SELECT id, '{id}''' FROM t WHERE id = {id}"
            assert db.execute(sql, prepare=False).fetchall() == [(id, f"{id}'")]
            sql = f"SELECT id FROM t WHERE id = {id}"
            assert db.execute(sql, prepare=False).fetchall() == [(id,)]
        with pytest.raises(psycopg.errors.InFailedSqlTransaction), db.transaction():
            with pytest.raises(psycopg.errors.DivisionByZero):
                db.execute("SELECT 1 / 0")
            db.execute("SELECT id FROM t WHERE id = 9", prepare=False)
