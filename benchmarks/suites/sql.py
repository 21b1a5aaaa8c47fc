"""Plain SQL: look-ups against PostgreSQL, and a million rows against sqlite3."""

import json
import math
import re
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np

import sqlvec
from benchmarks import targets
from benchmarks.datasets import wordnet_glosses
from benchmarks.postgres import copy_into
from benchmarks.timing import Contender, alternate, timed

_SHOP = (
    "CREATE TABLE customers (id integer PRIMARY KEY, name text, country text)",
    "CREATE TABLE orders (id integer PRIMARY KEY, customer integer, status text,"
    " quantity integer, price double precision, day integer)",
)
_ANALYSES = {
    "filter on numbers": "SELECT count(*), sum(price) FROM orders"
    " WHERE quantity > 40 AND day BETWEEN 100 AND 400",
    "filter on text": "SELECT id, price FROM orders WHERE status = 'returned' AND price > 990"
    " ORDER BY id",
    "group into 5": "SELECT status, count(*), avg(price), max(quantity) FROM orders"
    " GROUP BY status ORDER BY status",
    "group into 100,000": "SELECT customer, sum(quantity) AS total FROM orders GROUP BY customer"
    " ORDER BY total DESC, customer LIMIT 100",
    "count distinct": "SELECT count(DISTINCT customer) FROM orders WHERE day < 500",
    "join and group": "SELECT country, count(*), sum(price * quantity) FROM orders"
    " JOIN customers ON customers.id = customer GROUP BY country ORDER BY country",
    "join a few": "SELECT orders.id, name FROM orders JOIN customers ON customers.id = customer"
    " WHERE day = 7 AND country = 'country-3' ORDER BY orders.id",
    "sort, top 100": "SELECT id, price FROM orders ORDER BY price DESC, id LIMIT 100",
    "sort and return all": "SELECT id FROM orders ORDER BY day, price, id",
}
_GLOSSES = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    "CREATE TABLE glosses (id integer PRIMARY KEY, gloss text, meta jsonb,"
    " words tsvector GENERATED ALWAYS AS (to_tsvector('english', gloss)) STORED)",
)
_GLOSS_INDEXES = (
    "CREATE INDEX ON glosses USING gin (words)",
    "CREATE INDEX ON glosses USING gin (gloss gin_trgm_ops)",
    "CREATE INDEX ON glosses USING gin (meta jsonb_path_ops)",
    "VACUUM ANALYZE glosses",
)
_BY_KEY = "row by primary key"
_LOOK_UPS = {
    _BY_KEY: "SELECT id, gloss FROM glosses WHERE id = $1",
    "full text": "SELECT id FROM glosses WHERE words @@ plainto_tsquery('english', $1)",
    "trigram %": "SELECT id FROM glosses WHERE gloss % $1",
    "trigram ILIKE": "SELECT id FROM glosses WHERE gloss ILIKE $1",
    "jsonb @>": "SELECT id FROM glosses WHERE meta @> $1::jsonb",
}


def run(bench):
    with sqlvec.connect(bench.new_folder() / "sql.db", autocommit=True) as db:
        for part in (_analyses, _look_ups):
            with bench.report.attempt(part.__name__.strip("_")):
                part(db, bench)
            bench.report.verdicts()


def _runner(cursor, sql):
    execute = cursor.execute
    return lambda *parameters: execute(sql, parameters).fetchall()


def _agree(ours, theirs):
    """Sums of floats may differ in their last digits."""
    return ours == theirs or (
        len(ours) == len(theirs)
        and all(
            math.isclose(a, b) if isinstance(a, float) else a == b
            for row, other in zip(ours, theirs, strict=True)
            for a, b in zip(row, other, strict=True)
        )
    )


def _compare(cursors, sql, arguments, bench, order=list):
    """The first answers' mean size and each engine's rate. Answers that differ are an error."""
    answers, checked = [], arguments[:50]
    for cursor in cursors.values():
        found = []
        timed(_runner(cursor, sql), checked, bench.seconds(0.5), 3, found)
        answers.append(list(map(order, found)))
        checked = checked[: len(found)]
    if not all(all(map(_agree, answers[0], other)) for other in answers[1:]):
        raise AssertionError(f"the answers differ: {sql}")
    contenders = {
        name: Contender(partial(_runner, cursor, sql), arguments)
        for name, cursor in cursors.items()
    }
    timings = alternate(contenders, bench.report, bench.seconds(0.3), rounds=3)
    return sum(map(len, answers[0])) // len(answers[0]), {n: t.rate for n, t in timings.items()}


def _shop(size):
    random, people = np.random.default_rng(4), max(size // 10, 1)
    statuses = np.array(["new", "paid", "packed", "shipped", "returned"], object)
    customers = {
        "id": np.arange(people),
        "name": np.array([f"customer-{id}" for id in range(people)], object),
        "country": np.array([f"country-{n}" for n in random.integers(50, size=people)], object),
    }
    orders = {
        "id": np.arange(size),
        "customer": random.integers(people, size=size),
        "status": random.choice(statuses, size),
        "quantity": random.integers(1, 51, size),
        "price": random.uniform(1, 1000, size).round(2),
        "day": random.integers(1000, size=size),
    }
    return {"customers": customers, "orders": orders}


def _load_sqlite(db, tables):
    for pragma in ("cache_size = -1000000", "temp_store = memory"):
        db.execute(f"PRAGMA {pragma}")
    for definition, (table, columns) in zip(_SHOP, tables.items(), strict=True):
        db.execute(definition)
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
    db.execute("ANALYZE")
    db.commit()


def _analyses(db, bench):
    size, report, rows = bench.options.rows or 1_000_000, bench.report, []
    tables, cursors = _shop(size), {"sqlvec": db.cursor()}
    for definition, (table, columns) in zip(_SHOP, tables.items(), strict=True):
        db.execute(definition)
        db.load(table, columns)
    if "sqlite3" in bench.peers:
        peer = bench.enter_context(closing(sqlite3.connect(bench.new_folder() / "sqlite.db")))
        _load_sqlite(peer, tables)
        cursors["sqlite3"] = peer.cursor()
    for name, sql in _ANALYSES.items():
        with report.attempt(name):
            found, rates = _compare(cursors, sql, [()], bench)
            times = {f"{engine} ms": 1000 / rate for engine, rate in rates.items()}
            rows.append({"Query": name, "Rows": found, **times})
            if "sqlite3" in rates:
                report.judge(targets.OVER_SQLITE, rates["sqlvec"] / rates["sqlite3"], name)
    report.note(f"{size:,} orders, with only primary keys. SQLite is {sqlite3.sqlite_version}.")
    report.table(rows)


def _glosses(size, queries):
    """The table's columns, and each look-up's parameters, which come from random rows."""
    random = np.random.default_rng(5)
    texts, labels = wordnet_glosses()
    kept = random.permutation(len(texts))[:size]
    texts = [texts[row] for row in kept]
    words = [re.findall("[a-z]{6,}", text) or ["entity"] for text in texts]
    meta = [
        {"file": label, "topic": found[0], "length": len(text)}
        for label, found, text in zip(labels[kept].tolist(), words, texts, strict=True)
    ]
    ids = random.integers(len(texts), size=queries).tolist()
    short = [text for text in texts if 15 <= len(text) <= 40]
    terms = {
        _BY_KEY: ids,
        "full text": [" ".join(words[id][-1 - id % 2 :]) for id in ids],
        "trigram %": [text[:5] + text[6:] for text in (short[id % len(short)] for id in ids)],
        "trigram ILIKE": [f"%{words[id][-1]}%" for id in ids],
        "jsonb @>": [json.dumps({key: meta[id][key] for key in ("file", "topic")}) for id in ids],
    }
    return {"id": list(range(len(texts))), "gloss": texts, "meta": meta}, terms


def _look_ups(db, bench):
    report, rows, cursors = bench.report, [], {"sqlvec": db.cursor()}
    columns, terms = _glosses(bench.options.rows or 100_000, bench.options.queries or 1000)
    loaders = {"sqlvec": db.load}
    if bench.server:
        types = {"id": "integer", "gloss": "text", "meta": "jsonb"}
        cursors["PostgreSQL"] = bench.server.cursor(binary=True)
        loaders["PostgreSQL"] = lambda table, data: copy_into(bench.server, table, types, data)
    for name, cursor in cursors.items():
        for sql in _GLOSSES:
            cursor.execute(sql)
        loaders[name]("glosses", columns)
        for sql in _GLOSS_INDEXES:
            cursor.execute(sql)
    for name, sql in _LOOK_UPS.items():
        with report.attempt(name):
            found, rates = _compare(cursors, sql, [(term,) for term in terms[name]], bench, sorted)
            speeds = {f"{engine} a second": rate for engine, rate in rates.items()}
            rows.append({"Look-up": name, "Rows": found, **speeds})
            if "PostgreSQL" in rates:
                target = targets.KEY_LOOK_UP if name == _BY_KEY else targets.INDEXED_LOOK_UP
                report.judge(target, rates["sqlvec"] / rates["PostgreSQL"], name)
    report.note(f"{len(columns['id']):,} WordNet glosses with GIN indexes, and varying terms.")
    report.table(rows)
