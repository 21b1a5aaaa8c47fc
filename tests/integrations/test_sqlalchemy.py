"""SQLAlchemy in process, with pgvector-python and pandas. Its own suite is in .ci/compliance."""

import asyncio
import datetime as dt
import gc
import json
import os
import uuid
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pgvector.sqlalchemy as pgvector
import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects.postgresql import JSONB, insert
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

import sqlvec
from sqlvec.integrations.sqlalchemy import VECTOR
from sqlvec.integrations.sqlalchemy.vectors import as_printed


class Base(orm.DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str] = orm.mapped_column(unique=True)
    meta = orm.mapped_column(JSONB)
    embedding = orm.mapped_column(pgvector.VECTOR(3))


@pytest.fixture
def engine():
    engine = sa.create_engine("sqlvec://")
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()


def names(connection):
    return connection.scalars(sa.select(Item.name).order_by(Item.name)).all()


def round_trip(engine, type, value):
    table = sa.Table("trip", sa.MetaData(), sa.Column("value", type))
    with engine.connect() as connection:
        table.create(connection)
        connection.execute(table.insert(), {"value": value})
        return connection.scalar(sa.select(table))


# Statements that take no parameters

AWKWARD = "'; DROP TABLE items; -- \\' $1 %s %% ? \n'"


def test_settings_take_bound_values(engine):
    with engine.connect() as connection:
        connection.execute(sa.text("SET hnsw.ef_search = :n"), {"n": 77})
        connection.execute(sa.text("/* :n */ SET LOCAL sqlvec.recall TO :r"), {"n": 1, "r": 0.5})
        both = sa.text("SET enable_seqscan = :on; SET app.user_name = :name")
        connection.execute(both, {"on": False, "name": AWKWARD})
        connection.exec_driver_sql("SET app.sign = %(n)s; SET app.all = '100%%'", {"n": -1})
        names = "hnsw.ef_search sqlvec.recall enable_seqscan app.user_name app.sign app.all"
        shown = [connection.scalar(sa.text(f"SHOW {name}")) for name in names.split()]
        assert shown == ["77", "0.5", "off", AWKWARD, "-1", "100%"]
        with pytest.raises(sa.exc.DataError):
            connection.execute(sa.text("SET hnsw.ef_search = :n"), {"n": "1; DROP TABLE items"})


@pytest.mark.parametrize(
    "value",
    [
        *(AWKWARD, None, True, -3, 2**70, float("inf"), Decimal("1.50"), b"'\\\0", {"'": [1]}),
        *([1, None], [AWKWARD], dt.date(2020, 1, 2), dt.timedelta(days=-1, seconds=5)),
        *(dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC), dt.datetime(2020, 1, 2, 3), uuid.UUID(int=7)),
    ],
)
def test_a_definition_keeps_a_bound_value(engine, value):
    with engine.connect() as connection:
        connection.execute(sa.text("CREATE VIEW v AS SELECT :value AS value"), {"value": value})
        assert connection.scalar(sa.text("TABLE v")) == value


def test_a_table_made_from_a_query_keeps_its_parameters(engine):
    with engine.connect() as connection:
        sql = sa.text("CREATE TABLE d AS SELECT '[3,4]'::vector <-> :query")
        connection.execute(sql, {"query": np.zeros(2)})
        assert connection.scalar(sa.text("TABLE d")) == 5


# URLs and pools


@pytest.mark.parametrize("url", ["sqlvec://", "sqlvec:///:memory:", "postgresql+sqlvec://"])
def test_connections_of_a_memory_engine_share_data_but_not_transactions(url):
    engine, other = sa.create_engine(url), sa.create_engine(url)
    Base.metadata.create_all(engine)
    with engine.connect() as writer, engine.connect() as reader:
        writer.execute(sa.insert(Item).values(name="a"))
        assert names(reader) == []
        writer.commit()
        assert names(reader) == ["a"]
    assert not sa.inspect(other).has_table("items")


def test_a_memory_database_goes_with_its_engine(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    engine = sa.create_engine("sqlvec://")
    Base.metadata.create_all(engine)
    engine.dispose()
    assert sa.inspect(engine).has_table("items")
    del engine
    gc.collect()
    assert os.listdir(tmp_path) == []


def test_a_relative_path_is_fixed_when_the_engine_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine = sa.create_engine("sqlvec:///app.db")
    monkeypatch.chdir(tmp_path.parent)
    Base.metadata.create_all(engine)
    engine.dispose()
    with sa.create_engine(f"sqlvec:///{tmp_path}/app.db?immutable=true").connect() as connection:
        assert names(connection) == []
        with pytest.raises(sa.exc.DBAPIError, match="immutable"):
            connection.execute(sa.insert(Item).values(name="a"))


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("sqlvec://app.db", "no host"),
        ("sqlvec:///app.db?mode=ro", 'no option "mode"'),
        ("sqlvec:///app.db?immutable=perhaps", "perhaps"),
    ],
)
def test_a_wrong_url_is_refused(url, problem):
    with pytest.raises(sa.exc.ArgumentError, match=problem):
        sa.create_engine(url)


def test_options_of_a_transaction_do_not_outlast_a_checkout(engine):
    options = {"isolation_level": "SERIALIZABLE", "postgresql_readonly": True}
    with engine.connect().execution_options(**options) as connection:
        connection.rollback()
        assert connection.scalar(sa.text("SHOW transaction_isolation")) == "serializable"
        with pytest.raises(sa.exc.InternalError, match="read-only"):
            connection.execute(sa.insert(Item).values(name="a"))
    with engine.begin() as connection:
        assert connection.get_isolation_level() == "READ COMMITTED"
        connection.execute(sa.insert(Item).values(name="a"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_pool_that_pings_replaces_its_connections_after_a_fork():
    engine = sa.create_engine("sqlvec://", pool_pre_ping=True)
    Base.metadata.create_all(engine)
    if (child := os.fork()) == 0:
        try:
            with engine.begin() as connection:
                connection.execute(sa.insert(Item).values(name="child"))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    with engine.connect() as connection:
        assert names(connection) == ["child"]


def test_a_search_that_opens_a_transaction_is_part_of_it(engine):
    """By its third run, such a statement is compiled."""
    with engine.connect() as connection:
        for _ in range(5):
            connection.execute(sa.select(Item.name).where(Item.id == 1))
            assert connection.connection.dbapi_connection.in_transaction
            with pytest.raises(sa.exc.InternalError, match="before any query"):
                connection.execute(sa.text("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"))
            connection.rollback()


# The ORM and types


@pytest.mark.parametrize("count", [3, 20_000])
def test_each_added_object_gets_its_own_key(engine, count):
    with orm.Session(engine) as session:
        rows = [{"name": str(n), "embedding": [n, 1, 0], "meta": {"n": n}} for n in range(count)]
        items = [Item(**row) for row in rows[:50]]
        session.add_all(items)
        session.flush()
        keys = {item.name: item.id for item in items}
        if rest := rows[50:]:
            adding = sa.insert(Item).returning(Item.id, sort_by_parameter_order=True)
            keys |= zip((row["name"] for row in rest), session.scalars(adding, rest), strict=True)
        assert keys == dict(session.execute(sa.select(Item.name, Item.id)).all())
        nearest = sa.select(Item).order_by(Item.embedding.l2_distance([2, 1, 0])).limit(1)
        assert session.scalars(nearest).one().meta == {"n": 2}


def test_a_value_that_is_named_twice_is_one_parameter(engine):
    n = sa.func.generate_series(1, 5).column_valued("n")
    parity = n % 2
    with engine.connect() as connection:
        counts = sa.select(parity, sa.func.count()).group_by(parity).order_by(parity)
        assert connection.execute(counts).all() == [(0, 2), (1, 3)]


def test_upserts_of_many_rows_return_them(engine):
    upsert = insert(Item)
    upsert = upsert.on_conflict_do_update(
        index_elements=["name"], set_={"meta": upsert.excluded.meta}
    )
    with engine.begin() as connection:
        for modulus in (20, 7):
            rows = [{"name": str(n % modulus), "meta": n} for n in range(20)]
            assert connection.scalars(upsert.returning(Item.meta), rows).all() == list(range(20))
        assert connection.scalar(sa.select(Item.meta).where(Item.name == "0")) == 14


def test_an_upsert_finds_a_partial_index_on_an_expression(engine):
    key = sa.func.lower(Item.meta["key"].astext)
    with engine.begin() as connection:
        for least in (0, 1):
            sql = f"CREATE UNIQUE INDEX by_key ON items (lower(meta ->> 'key')) WHERE id > {least}"
            connection.exec_driver_sql(sql)
            upsert = insert(Item).values(name=f"new {least}", meta={"key": "k"})
            upsert = upsert.on_conflict_do_update(
                index_elements=[key], index_where=Item.id > least, set_={"name": "updated"}
            )
            connection.execute(upsert)
            connection.execute(upsert)
            assert names(connection) == ["updated"]
            connection.exec_driver_sql("DELETE FROM items; DROP INDEX by_key")


class Decorated(sa.TypeDecorator):
    impl, cache_ok = pgvector.VECTOR, True


class HomeMade(sa.types.UserDefinedType):
    cache_ok = True

    def get_col_spec(self):
        return "vector(3)"

    def bind_processor(self, dialect):
        return json.dumps

    def result_processor(self, dialect, coltype):
        return json.loads


@pytest.mark.parametrize(
    "type", [pgvector.VECTOR(3), pgvector.HALFVEC(3), Decorated(3), HomeMade()]
)
@pytest.mark.parametrize("value", [[0.1, -2, 3e-5], np.array([0.1, -2, 3e-5], np.float32)])
def test_a_vector_comes_back_as_it_would_from_a_server(engine, type, value):
    value = value if "pgvector" in type.__module__ else [0.1, -2, 3e-5]
    text = (
        "[0.099975586,-2,2.9981136e-05]" if isinstance(type, pgvector.HALFVEC) else "[0.1,-2,3e-05]"
    )
    expected = getattr(type, "impl", type).result_processor(engine.dialect, None)(text)
    assert repr(round_trip(engine, type, value)) == repr(expected)


def test_the_other_types_of_pgvector(engine):
    sparse = round_trip(engine, pgvector.SPARSEVEC(4), [0, 1.5, 0, 2])
    assert sparse.to_list() == [0, 1.5, 0, 2]
    assert round_trip(engine, pgvector.BIT(3), "101") == "101"
    vectors = round_trip(engine, sa.ARRAY(pgvector.VECTOR(2)), [np.array([1, 2]), np.array([3, 4])])
    assert [list(vector) for vector in vectors] == [[1, 2], [3, 4]]
    with pytest.raises(sa.exc.StatementError, match="expected 3 dimensions, not 2"):
        round_trip(engine, pgvector.VECTOR(3), [1, 2])


def test_printed_numbers_are_the_shortest_that_read_back():
    random = np.random.default_rng(0)
    vectors = [random.normal(size=20_000) * scale for scale in (1e-30, 1e-6, 0.05, 1e4, 1e30)]
    for vector in [*vectors, 10.0 ** np.arange(-9, 6), 2.0 ** np.arange(-30, 19), np.zeros(2)]:
        vector = vector.astype(np.float32)
        assert as_printed(vector) == [float(str(number)) for number in vector]


def test_json_is_read_from_its_text_by_the_engines_deserializer():
    engine = sa.create_engine(
        "sqlvec://", json_serializer=str, json_deserializer=partial(json.loads, parse_float=Decimal)
    )
    number = Decimal("0.12345678901234567890123")
    assert round_trip(engine, JSONB, number) == number


# pandas


def test_columns_of_objects_get_types_that_lose_nothing(engine):
    frame = pd.DataFrame(
        {
            "embedding": [np.array([0.5, 1], np.float32), None, [3, 4.5]],
            "ragged": [[1.5], [1, 2], []],
            "large": [[1 << 40], [2], [3]],
            "gaps": [[np.inf], [2.0], [3.0]],
            "tags": [["a", "b"], [], ["c"]],
            "meta": [{"a": 1}, None, {}],
            "data": [b"\0", b"", None],
            "text": ["[1,2]", "b", None],
        }
    )
    assert frame.to_sql("frame", engine, index=False) == 3
    frame.to_sql("frame", engine, index=False, if_exists="append", method="multi", chunksize=2)
    types = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
    types += " WHERE attrelid = 'frame'::regclass AND attnum > 0 ORDER BY attnum"
    assert ", ".join(pd.read_sql(types, engine)["format_type"]) == (
        "vector(2), double precision[], bigint[], double precision[], text[], jsonb, bytea, text"
    )
    for back in pd.read_sql("frame", engine), pd.read_sql("SELECT * FROM frame", engine):
        pd.testing.assert_frame_equal(back[3:].reset_index(drop=True), frame, check_dtype=False)
        pd.testing.assert_frame_equal(back[:3], frame, check_dtype=False)
    sql = "SELECT text FROM frame ORDER BY embedding <-> %(q)s LIMIT 1"
    assert pd.read_sql(sql, engine, params={"q": np.array([0, 1])})["text"][0] == "[1,2]"


def test_pandas_rounds_no_list_of_measurements(engine):
    times = [1700000000.5, 1700000060.5]
    pd.DataFrame({"times": [times]}).to_sql("measured", engine, index=False)
    assert pd.read_sql("SELECT * FROM measured", engine)["times"][0] == times


def test_pandas_obeys_dtype_and_other_databases_are_left_alone(engine):
    frame = pd.DataFrame({"a": [[1.0, 2.0]], "b": [[1.0, 2.0]]})
    frame.to_sql("frame", engine, index=False, dtype={"a": sa.ARRAY(sa.Double), "b": VECTOR()})
    assert [str(c["type"]) for c in sa.inspect(engine).get_columns("frame")] == ["ARRAY", "VECTOR"]
    other = sa.create_engine("sqlite://")
    with pytest.raises(Exception, match="list"):
        frame.to_sql("frame", other, index=False)
    assert str(sa.inspect(other).get_columns("frame")[0]["type"]) == "TEXT"
    other.dispose()


# The async engine


def test_the_async_engine(path):
    async def add(engine, name, flushed=None):
        async with AsyncSession(engine) as session, session.begin():
            session.add(Item(name=name, embedding=[len(name), 1, 0]))
            await session.flush()
            if flushed:
                flushed.set()
            await session.execute(sa.select(sa.func.pg_sleep(600 if flushed else 0)))

    async def main(engine):
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.drop_all)
            await connection.run_sync(Base.metadata.create_all)
        stuck = asyncio.create_task(add(engine, "stuck", flushed := asyncio.Event()))
        await asyncio.wait_for(flushed.wait(), 120)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(stuck, 0.02)
        await asyncio.gather(*(add(engine, "x" * n) for n in range(1, 31)))
        with pytest.raises(sa.exc.IntegrityError) as caught:
            await add(engine, "x")
        assert caught.value.orig.sqlstate == "23505"
        async with engine.connect() as connection:
            nearest = sa.select(Item.name).order_by(Item.embedding.l2_distance([0, 1, 0]))
            rows = await connection.stream_scalars(nearest)
            assert [len(name) async for name in rows] == list(range(1, 31))
        await engine.dispose()

    asyncio.run(main(create_async_engine("sqlvec://", pool_pre_ping=True)))
    creator = partial(sqlvec.connect_async, path)
    asyncio.run(main(create_async_engine("sqlvec://", async_creator=creator)))
