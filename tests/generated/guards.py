"""Filters in which some terms fail for rows that other terms reject.

Wherever PostgreSQL answers one, sqlvec must give the same answer. Whether it fails depends on its
plan, so then it is asked twice more, with the terms true and false where they would fail. If that
changes the answer sqlvec must fail, and if not, give that answer. To compare, or record a sample:

    python -m tests.generated.guards postgresql://postgres@localhost/postgres --seeds 0:2000
    python -m tests.generated.guards postgresql://postgres@localhost/postgres --seeds 0:300 --record
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from random import Random

import sqlvec
from tests.generated.recorded import connect, digest
from tests.oracle import answer, scratch_postgres

RECORDED = Path(__file__).with_name("guards.txt")
FAILS = ["fails"]  # with the error of whichever row and term come first

# A row is of a shop if its id is a multiple of 3, and only then does every term work for it.
SETUP = """
CREATE TABLE collections (id int PRIMARY KEY, name text UNIQUE);
INSERT INTO collections VALUES (0, 'shop'), (1, 'news'), (2, 'mail');
CREATE TABLE bare (id int, collection int, kind text, raw text, n int, m jsonb, e vector);
INSERT INTO bare SELECT i, i % 3, (ARRAY['shop', 'news', 'mail'])[i % 3 + 1],
  CASE WHEN i % 3 = 0 THEN (i % 100)::text ELSE 'x' || i END, (i % 3 = 0)::int * (i % 7 + 1),
  CASE WHEN i % 3 = 0 THEN jsonb_build_object('kind', 'shop', 'price', i % 90)
    ELSE jsonb_build_object('kind', 'other', 'price', 'unknown') END,
  (CASE WHEN i % 3 = 0 THEN ARRAY[1, i / 100.0, 1] ELSE ARRAY[1, i] END)::vector
FROM generate_series(1, 900) i;
CREATE TABLE indexed AS SELECT *, ARRAY[id, 1]::vector(2) AS v FROM bare;
ALTER TABLE indexed ADD PRIMARY KEY (id);
CREATE INDEX ON indexed (collection);
CREATE INDEX ON indexed (((m ->> 'price')::float)) WHERE kind = 'shop';
CREATE INDEX ON indexed ((raw::int)) WHERE collection = 0;
CREATE INDEX ON indexed USING hnsw ((e::vector(3)) vector_l2_ops) WHERE kind = 'shop';
CREATE INDEX ON indexed USING hnsw (v vector_l2_ops);
ALTER TABLE bare ADD v vector(2);
UPDATE bare SET v = ARRAY[id, 1];
CREATE TABLE picks (id int PRIMARY KEY, doc int, raw text);
INSERT INTO picks SELECT i, 3 * i, (3 * i)::text FROM generate_series(1, 6) i;
CREATE TABLE nothing (id int);
ANALYZE
"""

FALLIBLE = [
    "(d.m ->> 'price')::float > {n}",
    "d.raw::int > {n}",
    "d.raw::int + d.id > {n}",
    "100 / d.n > {n}",
    "1 - (d.e <=> '[1,2,3]') > 0.{n}",
    "d.e::vector(3) <-> '[1,1,1]' < {n}",
    "ln(d.n) * 30 > {n}",
    "(d.m -> 'price')::numeric BETWEEN 3 AND {n}",
    "d.raw::int IN (SELECT doc FROM picks)",
    "d.id > (SELECT p.id FROM picks p WHERE p.id = 1 OR d.n = 0)",
]
LEAKY = ["d.collection <> 1", "d.id % 3 = 0 OR d.id = 800"]  # they let some failing rows through
GUARDS = [
    "d.kind = 'shop'",
    "d.collection = 0",
    "d.m ->> 'kind' = 'shop'",
    "jsonb_typeof(d.m -> 'price') = 'number'",
    "vector_dims(d.e) = 3",
    """d.m @> '{{"kind": "shop"}}'""",
    "d.raw ~ '^[0-9]+$'",
    "d.id % 3 = 0",
    "d.kind LIKE 'sh%'",
    "d.collection = (SELECT id FROM collections WHERE name = 'shop')",
    "d.collection IN (SELECT id FROM collections WHERE name = 'shop')",
    "d.id IN (SELECT doc FROM picks)",
    "d.id = ANY (ARRAY(SELECT doc FROM picks))",
    "EXISTS (SELECT FROM picks p WHERE p.doc = d.id)",
    "NOT EXISTS (SELECT FROM collections c WHERE c.id = d.collection AND c.name <> 'shop')",
    "d.collection NOT IN (1, 2)",
    "d.v <-> '[3,1]' < 0.5",
    "(SELECT count(*) FROM nothing) > 0",
    *LEAKY,
]
NEUTRAL = ["d.id > {n}", "d.id % 2 = 0", "length(d.raw) > 1", "d.m ? 'price'"]

# `all` is every term; `a` and `b` share them out; `bad` leaves out the guard.
SHAPES = [
    "SELECT id FROM {t} d WHERE {all}",
    "SELECT id FROM {t} d WHERE NOT ({denied})",
    "SELECT id FROM {t} d WHERE ({all} AND d.id < 50) OR ({all} AND d.id > 800)",
    "SELECT id FROM {t} d WHERE {bad} OR 1 = 1",
    "SELECT id FROM (SELECT * FROM {t} d WHERE {a}) d WHERE {b}",
    "WITH w AS (SELECT * FROM {t} d WHERE {a}) SELECT id FROM w d WHERE {b}",
    "SELECT id FROM (SELECT * FROM {t} d WHERE {a} UNION ALL SELECT * FROM {t} d WHERE {a}) d "
    "WHERE {b}",
    "SELECT id FROM (SELECT DISTINCT * FROM {t} d WHERE {a}) d WHERE {b}",
    "SELECT id FROM (SELECT * FROM {t} d WHERE {a} ORDER BY n) d WHERE {b}",
    "SELECT id FROM (SELECT *, raw::int AS k FROM {t}) d WHERE k > 9 AND {all}",
    "SELECT d.id FROM {t} d JOIN collections c ON c.id = d.collection AND {a} WHERE {b}",
    "SELECT d.id FROM {t} d JOIN collections c ON c.id = d.collection AND c.name = 'shop' "
    "WHERE {bad}",
    "SELECT d.id FROM picks p JOIN {t} d ON d.id = p.doc WHERE {bad}",
    "SELECT d.id FROM picks p JOIN {t} d ON d.id = p.raw::int WHERE {bad}",
    "SELECT d.id FROM nothing x JOIN {t} d ON d.id = x.id WHERE {bad}",
    "SELECT d.id FROM {t} d JOIN picks p ON p.id = d.raw::int WHERE {all}",
    "SELECT d.id FROM {t} d JOIN indexed o ON o.id = d.raw::int JOIN picks p ON p.doc = d.id",
    "SELECT d.id FROM {t} d JOIN picks p ON p.doc = d.raw::int AND p.doc = d.id WHERE p.id = 2",
    "SELECT p.id, d.id FROM picks p LEFT JOIN {t} d ON d.id = p.doc AND {bad}",
    "SELECT p.id, d.id FROM picks p LEFT JOIN {t} d ON d.id = p.id AND {all}",
    "SELECT d.id, p.id FROM {t} d LEFT JOIN picks p ON p.id = d.n AND {a} WHERE {b}",
    "SELECT p.id, k FROM picks p LEFT JOIN (SELECT id, raw::int AS k FROM {t}) d ON d.id = p.doc",
    "SELECT id FROM picks p WHERE EXISTS (SELECT FROM {t} d WHERE d.id = p.doc AND {bad})",
    "SELECT id FROM picks p WHERE NOT EXISTS (SELECT FROM {t} d WHERE {bad} AND d.id = p.doc)",
    "SELECT id FROM picks p WHERE doc IN (SELECT id FROM {t} d WHERE {bad})",
    "SELECT id, EXISTS (SELECT FROM {t} d WHERE {bad} AND d.id = p.doc) FROM picks p",
    "SELECT id, (SELECT count(*) FROM {t} d WHERE {bad} AND d.id = p.doc) FROM picks p",
    "SELECT p.id, x.id FROM picks p, LATERAL (SELECT id FROM {t} d WHERE {bad} AND d.id = p.doc) x",
    "SELECT id FROM {t} d GROUP BY id, collection, kind, raw, n, m, e, v HAVING {all}",
    "SELECT raw FROM {t} d GROUP BY raw HAVING raw::int > 50 AND min(n) > 0",
    "SELECT kind FROM {t} d GROUP BY kind HAVING min(raw)::int >= 0 AND min(n) > 0",
    "SELECT count(*) FILTER (WHERE {all}) FROM {t} d",
    "SELECT id FROM (SELECT * FROM {t} WHERE id IN (3, 4) ORDER BY id OFFSET 0) d "
    "WHERE 100 / n > 0 LIMIT 1",
    "SELECT id FROM {t} d WHERE {all} ORDER BY id LIMIT 5",
    "SELECT id FROM {t} d WHERE {all} ORDER BY v <-> '[0,1]' LIMIT 2",
    "SELECT id FROM {t} d WHERE 100 / n > 0 ORDER BY v <-> '[3,1]' LIMIT 1",
    "SELECT id FROM {t} d WHERE {a} AND kind = 'shop' AND {b} "
    "ORDER BY e::vector(3) <-> '[1,0,1]' LIMIT 2",
    "SELECT d.id FROM {t} d JOIN picks p ON p.doc = d.id WHERE {bad} "
    "ORDER BY v <-> '[0,1]' LIMIT 2",
    "UPDATE {t} d SET n = n WHERE {all} RETURNING id",
    "UPDATE {t} d SET n = n FROM picks p WHERE {bad} AND p.doc = d.id RETURNING d.id",
    "DELETE FROM {t} d WHERE {all} RETURNING id",
    "MERGE INTO {t} d USING picks p ON p.doc = d.id AND {bad} WHEN MATCHED THEN DELETE "
    "RETURNING d.id",
]


def statement(seed, instead=None):
    """Return a seed's statement. With `instead`, its terms have that value where they fail."""
    random = Random(seed)
    bad = random.sample(FALLIBLE, random.choice([1, 1, 2]))
    if instead is not None:
        bad = [f"CASE WHEN d.id % 3 = 0 THEN {term} ELSE {instead} END" for term in bad]
    bad += random.sample(NEUTRAL, random.randrange(2))
    bad = [term.format(n=random.randrange(10, 80)) for term in bad]
    terms = [*bad, f"({random.choice(GUARDS).format()})"]
    random.shuffle(terms)
    cut = random.randrange(1, len(terms))
    parts = {"all": terms, "a": terms[:cut], "b": terms[cut:], "bad": bad}
    return SHAPES[seed % len(SHAPES)].format(
        t=random.choice(["bare", "indexed"]),
        denied=" OR ".join(f"NOT ({term})" for term in terms),
        **{name: " AND ".join(part) for name, part in parts.items()},
    )


def rolled_back(db, sql, error_class):
    db.execute("BEGIN")
    try:
        lines = answer(db, sql, error_class)
        return FAILS if lines[0].startswith(("error 21", "error 22")) else lines
    finally:
        db.execute("ROLLBACK")


def main():
    import psycopg

    parser = argparse.ArgumentParser(prog="python -m tests.generated.guards", description=__doc__)
    parser.add_argument("url", help="a PostgreSQL server on which a scratch database may be made")
    parser.add_argument("--seeds", default="0:300", metavar="A:B", help="from A up to but not B")
    parser.add_argument("--record", action="store_true", help=f"write {RECORDED.name}")
    options = parser.parse_args()
    counts, lines = Counter(differences=0), []
    with scratch_postgres(options.url) as postgres, connect("on") as db:
        postgres.execute(f"SET jit = off; SET hnsw.iterative_scan = strict_order; {SETUP}")
        db.execute(SETUP)
        for seed in range(*map(int, options.seeds.split(":"))):
            sql = statement(seed)
            expected = rolled_back(postgres, sql, psycopg.Error)
            got = rolled_back(db, sql, sqlvec.Error)
            kind = "PostgreSQL answers"
            if expected == FAILS:
                if_true, if_false = (
                    rolled_back(postgres, statement(seed, instead), psycopg.Error)
                    for instead in (True, False)
                )
                # A row that no term rejects may fail on its way into a sort, even if it comes late.
                may_sort = "LIMIT" in sql and any(guard in sql for guard in LEAKY)
                if FAILS in (if_true, if_false) or may_sort:
                    counts["PostgreSQL gives no verdict"] += 1
                    continue
                expected = if_true if if_true == if_false else FAILS
                kind = "a failing row counts" if expected == FAILS else "no failing row counts"
            counts[kind] += 1
            lines.append(f"{seed} {digest(expected)}\n")
            if got != expected:
                counts["differences"] += 1
                print(f"-- seed {seed}, {kind}: {expected[:4]}, not {got[:4]}\n{sql};")
    if options.record:
        RECORDED.write_text("".join(lines))
    for name, number in sorted(counts.items()):
        print(f"-- {name}: {number}")
    return counts["differences"] > 0


if __name__ == "__main__":
    sys.exit(main())
