"""Everyday statements through each interface, beside PostgreSQL through its own."""

import shutil
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count, cycle, islice

import numpy as np
import sqlalchemy as sa
from pgvector.sqlalchemy import VECTOR

import sqlvec
from benchmarks.engines.served import served
from benchmarks.postgres import copy_into
from benchmarks.report import ratio
from benchmarks.timing import Contender, alternate

_NEAREST = "SELECT id, title FROM things {} ORDER BY embedding <-> CAST($1 AS vector) LIMIT 10"
_PEERS = {"SQLAlchemy": "SQLAlchemy, PostgreSQL", "Shell": "psql"}
_PSYCOPG = "psycopg, PostgreSQL"


def _features(data):
    """By name: the statement, its parameters for each call, and the calls in a shell's script."""
    ids = np.random.default_rng(0).integers(len(data.vectors), size=1000).tolist()
    filtered = list(zip(data.queries, data.query_labels.tolist(), strict=True))
    return {
        "Row by key": ("SELECT title FROM things WHERE id = $1", [(id,) for id in ids], 1000),
        "Top 10": (_NEAREST.format(""), [(query,) for query in data.queries], 300),
        "Top 10 in a category": (_NEAREST.format("WHERE label = $2"), filtered, 300),
        "Group all rows": (
            "SELECT label, count(*), max(title) FROM things GROUP BY 1",
            [()] * 20,
            20,
        ),
        "Join a page": (
            "SELECT b.title FROM things a JOIN things b ON b.id = a.id + 1 "
            "WHERE a.id BETWEEN $1 AND CAST($1 AS integer) + 20",
            [(id,) for id in ids],
            300,
        ),
        "Fetch 5,000 rows": ("SELECT id, label, title FROM things WHERE id < 5000", [()] * 20, 20),
        "Fetch 500 vectors": ("SELECT embedding FROM things WHERE id < 500", [()] * 20, 5),
        "Insert a row": ("INSERT INTO log (note) VALUES ($1)", [("a note",)] * 1000, 300),
        "Update a row": (
            "UPDATE things SET seen = seen + 1 WHERE id = $1",
            [(i,) for i in ids],
            300,
        ),
    }


def _fill(db, data, load):
    size, dimensions = data.vectors.shape
    db.execute(
        "CREATE TABLE things (id integer PRIMARY KEY, label integer, title text, "
        f"seen integer DEFAULT 0, embedding vector({dimensions}))"
    )
    db.execute("CREATE TABLE log (id serial PRIMARY KEY, note text)")
    titles = [f"thing number {n}" for n in range(size)]
    load(
        {
            "id": range(size),
            "label": data.labels.tolist(),
            "title": titles,
            "embedding": data.vectors,
        }
    )
    db.execute("CREATE INDEX ON things USING hnsw (embedding vector_l2_ops)")
    db.execute("CREATE INDEX ON things (label)")
    db.execute("ANALYZE things")


def run(bench):
    data, folder, server = bench.data, bench.new_folder(), bench.server
    db = bench.enter_context(sqlvec.connect(path := folder / "things.db", autocommit=True))
    _fill(db, data, partial(db.load, "things"))
    sqlvec.cluster.from_file(path, folder / "shards", 2)
    ways = {
        "DB-API": partial(_direct, db),
        "Wire": partial(_direct, bench.enter_context(served(path)), binary=True),
        "SQLAlchemy": partial(_through_sqlalchemy, _connection(bench, f"sqlvec:///{path}")),
        "Cluster": partial(_direct, bench.enter_context(sqlvec.cluster.connect(folder / "shards"))),
    }
    shells = {"Shell": [sys.executable, "-m", "sqlvec", path, "--format", "csv", "-f"]}
    if server:
        types = {"id": "integer", "label": "integer", "title": "text", "embedding": "vector"}
        _fill(server, data, partial(copy_into, server, "things", types))
        bench.callback(server.execute, "DROP TABLE things, log")
        url = sa.make_url(bench.options.postgres).set(database=server.info.dbname)
        ways[_PSYCOPG] = partial(_direct, server, binary=True)
        connection = _connection(bench, url.set("postgresql+psycopg"))
        ways[_PEERS["SQLAlchemy"]] = partial(_through_sqlalchemy, connection)
        if psql := shutil.which("psql"):
            shells["psql"] = [psql, url.render_as_string(False), "-X", "--csv", "-f"]
    rates = {}
    for feature, (sql, calls, scripted) in _features(data).items():
        contenders = {name: Contender(partial(way, sql), calls) for name, way in ways.items()}
        rounds = alternate(contenders, bench.report, bench.seconds(0.15))
        rates[feature] = {name: round.rate for name, round in rounds.items()}
        for name, command in shells.items():
            rates[feature][name] = _in_shell(command, folder / "script.sql", sql, calls, scripted)
    bench.report.note(
        "Statements a second, with default settings; the cluster has two shards. In a shell they "
        "have literals for parameters, and the time of a script of one statement is taken off."
    )
    bench.report.table([{"Work": feature, **own} for feature, own in rates.items()])
    bench.report.note("The same, against PostgreSQL through psycopg, SQLAlchemy or psql.")
    names = "DB-API", "Wire", "SQLAlchemy", "Shell", "Cluster"
    bench.report.table(
        [
            {"Work": feature}
            | {name: ratio(own.get(name), own.get(_PEERS.get(name, _PSYCOPG))) for name in names}
            for feature, own in rates.items()
        ]
    )


def _direct(db, sql, **options):
    cursor = db.cursor(**options)
    if sql.startswith("SELECT"):
        return lambda *parameters: cursor.execute(sql, parameters).fetchall()
    return lambda *parameters: cursor.execute(sql, parameters)


def _connection(bench, url):
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    bench.callback(engine.dispose)
    return bench.enter_context(closing(engine.connect()))


def _through_sqlalchemy(connection, sql):
    statement = sa.text(sql.replace("$", ":p"))
    if "vector" in sql:
        statement = statement.bindparams(sa.bindparam("p1", type_=VECTOR()))
    elif "embedding" in sql:
        statement = statement.columns(embedding=VECTOR())

    def call(*values):
        result = connection.execute(statement, dict(zip(("p1", "p2"), values, strict=False)))
        return result.all() if result.returns_rows else None

    return call


def _in_shell(command, script, sql, calls, statements):
    def written(values):
        text = sql
        for number, value in zip(count(1), values):
            literal = f"'{value.tolist()}'" if isinstance(value, np.ndarray) else repr(value)
            text = text.replace(f"${number}", literal)
        return f"{text};\n"

    def seconds(size):
        script.write_text("".join(map(written, islice(cycle(calls), size))))
        start = time.perf_counter()
        subprocess.run([*command, script], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    alone = min(seconds(1), seconds(1))
    while (more := seconds(statements + 1) - alone) < max(alone, 0.2):  # or noise would decide
        statements *= 4
    return statements / more
