"""A search and a bulk insert through SQLAlchemy and asyncio, beside the plain DB-API."""

import asyncio
import time
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import sqlalchemy as sa
from pgvector.sqlalchemy import VECTOR
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import create_async_engine

import sqlvec
from benchmarks import targets
from benchmarks.engines import Pgvector, SqlvecHnsw
from benchmarks.report import ratio
from benchmarks.targets import RECALL
from benchmarks.tasks import Task
from benchmarks.timing import Contender, alternate
from benchmarks.tuning import one_thread, tune

_IN_ONE_TASK = 50  # searches, so that starting the event loop does not count
_INSERTED, _INSERT_ROUNDS = 5000, 3


def run(bench):
    built = bench.engines([SqlvecHnsw, Pgvector])
    urls = {SqlvecHnsw.name: f"sqlvec:///{built[SqlvecHnsw.name].path}"}
    if Pgvector.name in built:
        server = sa.make_url(bench.options.postgres)
        urls[Pgvector.name] = server.set("postgresql+psycopg", database=bench.server.info.dbname)
    with asyncio.Runner() as runner, one_thread():
        _searches(bench, built, urls, runner)
        _inserts(bench, built[SqlvecHnsw.name], urls, runner)


def _engines(url, settings):
    """A plain one and an async one. Their connections have these settings."""
    plain, concurrent = sa.create_engine(url), create_async_engine(url)

    def configure(connection, _):
        for name, value in settings.items():
            connection.cursor().execute(f"SET {name} = {value}")
        connection.commit()

    for engine in plain, concurrent.sync_engine:
        sa.event.listen(engine, "connect", configure)
    return plain, concurrent


def _searches(bench, built, urls, runner):
    task, contenders, recalls, opened = Task(bench.data), {}, {}, []
    batches = [
        (bench.data.queries[at : at + _IN_ONE_TASK],)
        for at in range(0, max(len(bench.data.queries) - _IN_ONE_TASK + 1, 1), _IN_ONE_TASK)
    ]

    def enter(key, search, is_async=False):
        async def in_one_task(queries):
            return [await search(query) for query in queries]

        def call(queries):
            return runner.run(in_one_task(queries)) if is_async else [*map(search, queries)]

        contenders[key] = Contender(lambda: call, batches)

    for name, engine in built.items():
        best, is_own = tune(engine, task, bench.seconds(0.5), 100), name == SqlvecHnsw.name
        recalls[name] = best.recall
        settings = {f"{'sqlvec' if is_own else 'hnsw'}.{k}": v for k, v in best.setting.items()}
        plain, concurrent = _engines(urls[name], settings)
        opened.append((plain, concurrent))
        direct = engine.searcher(task, best.setting)
        enter((name, "DB-API"), direct)
        if is_own:
            db = runner.run(_connect(engine.path, settings))
            enter((name, "Async connection"), partial(_fetch, db, engine.sql()), is_async=True)
        statement = _nearest(engine, is_own)
        enter((name, "SQLAlchemy"), partial(_request, plain, statement))
        enter((name, "Async SQLAlchemy"), partial(_async_request, concurrent, statement), True)
        query = bench.data.queries[0]
        assert _request(plain, statement, query) == direct(query)
    rounds = alternate(contenders, bench.report, bench.seconds(0.4), fewest=1)
    rates = {key: len(batches[0][0]) * round.rate for key, round in rounds.items()}
    runner.run(db.close())
    for plain, concurrent in opened:
        plain.dispose()
        runner.run(concurrent.dispose())
    bench.report.note(
        f"Top 10, each at its cheapest setting with a recall of {RECALL}. Through SQLAlchemy, a "
        "search takes a connection from the pool, runs a statement on pgvector-python's VECTOR, "
        "and gives the connection back. One task awaits one search at a time."
    )
    bench.report.table(
        [
            {"Engine": name, "Through": way, "Recall": recalls[name], "Queries/s": rate}
            for (name, way), rate in rates.items()
        ]
    )
    _judge(bench, targets.SQLALCHEMY_SEARCH, rates)


def _judge(bench, targets_by_way, rates):
    for way, target in targets_by_way.items():
        own, peer = (rates.get((kind.name, way)) for kind in (SqlvecHnsw, Pgvector))
        if own and peer:
            bench.report.judge(target, ratio(own, peer))


async def _connect(path, settings):
    db = await sqlvec.connect_async(path, autocommit=True)
    for name, value in settings.items():
        await db.execute(f"SET {name} = {value}")
    return db


async def _fetch(db, sql, query):
    return await (await db.execute(sql, (query,))).fetchall()


def _nearest(engine, is_own):
    embedding = sa.column("embedding", VECTOR(engine.dimensions))
    table = sa.table("docs" if is_own else engine.table, sa.column("id"), embedding)
    angle = embedding.cosine_distance if is_own else embedding.max_inner_product
    distance = angle if engine.is_cosine else embedding.l2_distance
    return sa.select(table.c.id).order_by(distance(sa.bindparam("query"))).limit(10)


def _request(engine, statement, query):
    with engine.connect() as connection:
        return connection.execute(statement, {"query": query}).all()


async def _async_request(engine, statement, query):
    async with engine.connect() as connection:
        return (await connection.execute(statement, {"query": query})).all()


def _inserts(bench, own, urls, runner):
    vectors = np.array(bench.data.vectors[:_INSERTED])
    rows = [{"title": f"row {n}", "embedding": vector} for n, vector in enumerate(vectors)]
    tuples, frame = [tuple(row.values()) for row in rows], pd.DataFrame(rows)
    sql = "INSERT INTO arrivals (title, embedding) VALUES ($1, $2)"

    class Arrival(orm.declarative_base()):
        __tablename__ = "arrivals"
        id = sa.Column(sa.Integer, primary_key=True)
        title = sa.Column(sa.Text)
        embedding = sa.Column(VECTOR(vectors.shape[1]))

    def core(engine):
        with engine.begin() as connection:
            connection.execute(sa.insert(Arrival), rows)

    def objects(engine):
        with orm.Session(engine) as session, session.begin():
            session.add_all([Arrival(**row) for row in rows])

    def to_sql(engine):
        types = {"embedding": Arrival.embedding.type}
        frame.to_sql("arrivals", engine, index=False, if_exists="append", dtype=types)

    db = runner.run(_connect(own.path, {}))
    own_ways = {
        "DB-API": lambda _: own.db.executemany(sql, tuples),
        "Async connection": lambda _: runner.run(db.executemany(sql, tuples)),
    }
    ways, rates = {"SQLAlchemy": core, "ORM": objects, "to_sql": to_sql}, {}
    for name, url in urls.items():
        engine = sa.create_engine(url)
        for way, insert in ((own_ways if name == own.name else {}) | ways).items():
            seconds = []
            for _ in range(_INSERT_ROUNDS):
                Arrival.metadata.create_all(engine)
                start = time.perf_counter()
                insert(engine)
                seconds.append(time.perf_counter() - start)
                with engine.begin() as connection:
                    assert connection.scalar(sa.func.count(Arrival.id)) == len(rows)
                    Arrival.metadata.drop_all(connection)
            rates[name, way] = len(rows) / median(seconds)
        engine.dispose()
    runner.run(db.close())
    bench.report.note(
        f"{len(rows):,} rows in one durable transaction, into a table with a serial key and no "
        "vector index: by `executemany`, by a list of dicts, by `Session.add_all` and by pandas."
    )
    bench.report.table(
        [{"Engine": name, "Through": way, "Rows/s": rate} for (name, way), rate in rates.items()]
    )
    _judge(bench, targets.SQLALCHEMY_INSERT, rates)
