"""What recorded SQL cannot show: Python's own values, stored forms, and sqlvec's limits."""

import datetime as dt
import random
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import sqlvec
from sqlvec.types.operator_classes import EVERYTHING, OPERATOR_CLASSES, AtLeast, Term
from sqlvec.types.temporal import INTERVAL, Interval, calendar
from sqlvec.types.text import TEXT
from sqlvec.types.text_search import TSQUERY, TSVECTOR


def test_calendar_agrees_with_python():
    ordinals = random.Random(0).sample(range(1, dt.date.max.toordinal()), 5000)
    dates = list(map(dt.date.fromordinal, ordinals))
    days = np.array(ordinals) - dt.date(1970, 1, 1).toordinal()
    assert np.transpose(calendar.civil(days)).tolist() == [[d.year, d.month, d.day] for d in dates]
    assert (calendar.days_of(*calendar.civil(days)) == days).all()
    weeks = np.transpose([calendar.iso_year(days), calendar.iso_week(days)])
    assert weeks.tolist() == [list(d.isocalendar()[:2]) for d in dates]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (dt.date(1, 1, 1), "0001-01-01"),
        (dt.time(1, 2, 3, 400), "01:02:03.0004"),
        (dt.datetime.max, "9999-12-31 23:59:59.999999"),
        (dt.datetime(2031, 7, 4, tzinfo=ZoneInfo("Asia/Tokyo")), "2031-07-03 15:00:00+00"),
        (dt.timedelta(hours=-1), "-1 days +23:00:00"),
        (pd.Timestamp("1960-01-02 03:04:05.678"), "1960-01-02 03:04:05.678"),
        (pd.Timestamp("2031-07-04", tz="Europe/Oslo"), "2031-07-03 22:00:00+00"),
        (pd.Timedelta("36h"), "1 day 12:00:00"),
        (np.datetime64("1960-01-02T03:04:05", "ms"), "1960-01-02 03:04:05"),
        (np.timedelta64(90, "m"), "01:30:00"),
    ],
)
def test_python_values_come_back_equal(db, value, text):
    returned, shown = db.execute("SELECT ?, ?::text", (value, value)).fetchone()
    assert (shown, returned) == (text, value)


def test_instants_come_back_in_the_session_zone(db):
    db.execute("SET TIME ZONE 'asia/tokyo'")
    (instant,) = db.execute("SELECT timestamptz '2031-07-04 00:00Z'").fetchone()
    assert (instant.hour, instant.tzinfo) == (9, ZoneInfo("Asia/Tokyo"))


def test_a_repeated_statement_follows_the_zone_and_the_clock(db):
    sql = "SELECT extract(epoch FROM timestamptz '1970-01-01'), 'now'::timestamptz = now()"
    assert db.execute(sql).fetchone() == (0, True)
    assert db.execute(sql).fetchone() == (0, True)
    db.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert db.execute(sql).fetchone() == (-9 * 3600, True)


@pytest.mark.parametrize(
    ("expression", "sqlstate"),
    [
        ("date 'infinity'", "22008"),
        ("timestamp '10000-01-01'", "22008"),
        ("timestamptz '0001-01-01 BC'", "22008"),
        ("time '24:00'", "22008"),
        ("interval 'infinity'", "22008"),
        ("current_time", "0A000"),
        ("to_tsvector('nepali', '')", "0A000"),
        ("ts_rewrite('a'::tsquery, 'a'::tsquery, 'b'::tsquery)", "0A000"),
        ("(repeat('(', 500) || 'a' || repeat(')', 500))::tsquery", "54001"),
    ],
)
def test_limits_are_errors(db, expression, sqlstate):
    with pytest.raises(sqlvec.Error) as caught:
        db.execute(f"SELECT {expression}").fetchall()
    assert caught.value.sqlstate == sqlstate


def test_long_queries_are_not_deep(db):
    text = " ".join(f"w{number}" for number in range(3000))
    sql = "SELECT to_tsvector($1) @@ (plainto_tsquery($1) && phraseto_tsquery($1))"
    assert db.execute(sql.replace("$1", "$1::text"), (text,)).fetchone() == (True,)


def test_stored_forms():
    assert TSVECTOR.encode(TSVECTOR.parse("b ab:1A,40")) == b"\xffab\0\x07\xc2\xa0\xffb\0"
    assert INTERVAL.encode(Interval(1, -1, 2)).hex() == "01000000ffffffff0200000000000000"


@pytest.mark.parametrize(
    ("query", "exact"),
    [("a & (b | c:*)", True), ("", True), ("a:A", False), ("a <-> b", False), ("a & !b", False)],
)
def test_the_index_alone_decides_plain_queries(query, exact):
    lookup = OPERATOR_CLASSES["tsvector_ops"].lookups["@@"](TSQUERY, TSQUERY.parse(query))
    assert lookup.exact == exact
    assert lookup.match != EVERYTHING


@pytest.mark.parametrize(
    ("operator", "pattern", "trigrams"),
    [
        ("~~", "Ab%cde_", [b"  a", b" ab", b"cde"]),
        ("~~*", "%a-b%", [b"  b"]),
        ("~", "abcd?e.*fg$", [b"abc", b"fg "]),
        ("~", "(?x) a b c", []),
    ],
)
def test_patterns_need_their_trigrams(operator, pattern, trigrams):
    match = OPERATOR_CLASSES["gin_trgm_ops"].lookups[operator](TEXT, pattern).match
    while match.count == 1 and isinstance(match.parts[0], AtLeast):
        match = match.parts[0]
    assert match == AtLeast(len(trigrams), tuple(map(Term, trigrams)))
