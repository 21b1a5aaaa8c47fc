"""Scalar indexes, and those that scanned chunks get in memory, agree with plain Python."""

import json
import random
from collections import namedtuple

import pytest

from sqlvec.executor import chunk_index

Row = namedtuple("Row", "n tag meta")
TAGS = ["", "a", "a\x01", "ab", "b", "é", None]
METAS = [None, {}, {"k": None}, {"k": "a"}, {"k": "ab", "in": [1, 2]}, {"k": 1.0, "in": [2]}]
INDEXES = ["(n)", "(tag, n DESC)", "((meta ->> 'k')) WHERE n > 5", "USING gin (meta)"]


def has(row, key):
    return (row.meta or {}).get(key)


FILTERS = [
    *(("tag = $1", tag, lambda r, v: v is not None and r.tag == v) for tag in [*TAGS, "z"]),
    ("n > 5 AND meta ->> 'k' = $1", "a", lambda r, v: (r.n or 0) > 5 and has(r, "k") == v),
    ("NOT tag = $1", "a", lambda r, v: r.tag not in (v, None)),
    ("n = 3 OR upper(tag) = $1", "AB", lambda r, v: r.n == 3 or r.tag == "ab"),
    ("n BETWEEN 2.5 AND $1", 4, lambda r, v: r.n in (3, 4)),
    ("n IS NULL AND tag > $1", "a", lambda r, v: r.n is None and (r.tag or "") > v),
    ("meta @> $1", "{}", lambda r, v: r.meta is not None),
    ("meta @> $1", '{"k": 1}', lambda r, v: has(r, "k") == 1),
    ("meta @> $1", '{"k": null}', lambda r, v: r.meta == {"k": None}),
    ("meta @> $1", '{"in": [2, 1]}', lambda r, v: has(r, "in") == [1, 2]),
    ("meta @> $1", '{"in": 2}', lambda r, v: False),
    ("meta -> 'in' @> $1", "2", lambda r, v: has(r, "in") is not None),
]


def write(db, rows, ids, draw):
    for id in ids:
        rows[id] = Row(draw.choice([None, *range(40)]), draw.choice(TAGS), draw.choice(METAS))
    n, tags, metas = map(list, zip(*map(rows.get, ids), strict=True))
    db.execute(
        """INSERT INTO t SELECT * FROM unnest(?::int[], ?::int[], ?::text[], ?::text[]::jsonb[])
        ON CONFLICT (id) DO UPDATE SET n = excluded.n, tag = excluded.tag, meta = excluded.meta""",
        (list(ids), n, tags, [None if meta is None else json.dumps(meta) for meta in metas]),
    )


def check(db, rows):
    for where, value, passes in FILTERS * 3:  # a chunk is indexed after a few scans
        found = db.execute(f"SELECT id FROM t WHERE {where}", (value,)).fetchall()
        assert sorted(found) == [(id,) for id in sorted(rows) if passes(rows[id], value)], where
    ordered = sorted((row.n for row in rows.values()), key=lambda n: 99 if n is None else n)
    for direction, expected in (("ASC", ordered), ("DESC", ordered[::-1])):
        page = db.execute(f"SELECT n FROM t ORDER BY n {direction} LIMIT 30 OFFSET 40")
        assert [n for (n,) in page] == expected[40:70]


@pytest.mark.parametrize("indexes", [[], INDEXES], ids=["in memory", "stored"])
def test_filters_and_orders_stay_true_through_writes(db, monkeypatch, indexes):
    rows, draw, look_ups, between = {}, random.Random(0), [], chunk_index._between
    monkeypatch.setattr(chunk_index, "_between", lambda *a: look_ups.append(a) or between(*a))
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int, tag text, meta jsonb)")
    for index in indexes:
        db.execute(f"CREATE INDEX ON t {index}")
    write(db, rows, range(3000), draw)
    for changes in (1, 40, 1500):
        check(db, rows)
        committed = rows.copy()
        for end in ("ROLLBACK", "COMMIT"):
            rows = committed.copy()
            db.execute("BEGIN")
            gone = draw.sample(sorted(rows), changes)
            db.execute("DELETE FROM t WHERE id = ANY(?)", (gone,))
            for id in gone:
                del rows[id]
            write(db, rows, draw.sample(range(4000), changes), draw)
            check(db, rows)
            db.execute(end)
    assert look_ups or indexes


def test_a_deleted_row_that_an_expression_fails_on_does_not_fail_its_chunk(db):
    db.execute("CREATE TABLE t AS SELECT i::text AS tag FROM generate_series(1, 3000) i")
    db.execute("INSERT INTO t SELECT 'x' FROM generate_series(1, 3000)")
    db.execute("DELETE FROM t WHERE tag = 'x'")
    for _ in range(8):
        assert db.execute("SELECT tag FROM t WHERE tag::int::text = '7'").fetchall() == [("7",)]
