"""A row that any term of a condition rejects raises nothing. See tests/generated/guards.py."""

import pytest

import sqlvec
from tests.generated.guards import RECORDED, SETUP, rolled_back, statement
from tests.generated.recorded import connect, digest
from tests.marks import slow
from tests.vectors import calibrating_briefly


@pytest.fixture(scope="module", params=["batches", "rows"])
def db(request):
    with connect("on", request.param) as db, calibrating_briefly():
        db.execute(SETUP)
        yield db


@pytest.mark.parametrize("lines", [slice(60), slow(slice(60, None))], ids=["first", "rest"])
def test_generated_filters_give_the_recorded_answers(db, lines):
    for seed, expected in map(str.split, RECORDED.read_text().splitlines()[lines]):
        sql = statement(int(seed))
        got = rolled_back(db, sql, sqlvec.Error)
        assert digest(got) == expected, f"{sql}\n{got[:5]}"


def test_terms_that_fail_guard_each_other(db):
    sql = "SELECT i FROM generate_series(1, 9) i WHERE 9 / (i - 2) > 1 AND 9 / (i - {}) < 0"
    assert db.execute(sql.format(1).replace("< 0", "< 3")).fetchall() == [(5,), (6,)]
    with pytest.raises(sqlvec.errors.DivisionByZero):
        db.execute(sql.format(7))


def test_a_join_that_fails_late_yields_each_row_once(db):
    rows = db.execute("""
        SELECT i FROM (SELECT i FROM generate_series(1, 150000) i WHERE 7 / (i - 140001) <> 9) a
        JOIN (VALUES (0), (500)) b(k) ON k = i % 1000""").fetchall()
    assert sorted(rows) == [(i,) for i in range(500, 150001, 500)]


def test_a_cte_that_failed_does_not_look_finished(db):
    with pytest.raises(sqlvec.errors.InvalidTextRepresentation):
        db.execute("""
            WITH w AS MATERIALIZED (SELECT raw::int AS k FROM bare)
            SELECT id FROM picks WHERE id::text::int > 0 AND doc > (SELECT count(k) FROM w)""")


def test_a_term_with_an_effect_is_not_tested_twice(db):
    db.execute("CREATE SEQUENCE calls")
    rows = db.execute("""
        SELECT id FROM bare WHERE raw::int >= 0 AND kind LIKE 'sh%' AND nextval('calls') > 0""")
    assert len(rows.fetchall()) == db.execute("SELECT currval('calls')").fetchone()[0] == 300
