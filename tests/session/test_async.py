"""The async connection."""

import asyncio
import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sqlvec
from sqlvec import errors

FOREVER = "SELECT pg_sleep(600)"


def run(test):
    """A test that hangs fails."""

    def wrapper(path):
        with sqlvec.connect(path) as db:
            db.execute("CREATE TABLE t (n int PRIMARY KEY, v vector(2))")
        asyncio.run(asyncio.wait_for(test(path), 120))

    return wrapper


async def numbers(db):
    return [n async for (n,) in await db.execute("SELECT n FROM t ORDER BY n")]


async def cancelled(coroutine, after):
    task = asyncio.ensure_future(coroutine)
    await asyncio.sleep(after)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@run
async def test_it_does_what_the_plain_connection_does(path):
    async with sqlvec.connect_async(path) as db:
        await db.load("t", {"n": np.arange(1000), "v": np.ones((1000, 2))})
        sql = "INSERT INTO t VALUES (?, ?) RETURNING n"
        cursor = await db.executemany(sql, [(-1, [1, 2]), (-2, None)], returning=True)
        assert await cursor.fetchall() == [(-1,), (-2,)]
        await cursor.execute("SELECT n, v FROM t ORDER BY n")
        assert (cursor.rowcount, cursor.description[1].name) == (1002, "v")
        assert await cursor.fetchone() == (-2, None)
        assert await cursor.fetchmany(1) == [(-1, pytest.approx([1, 2]))]
        assert (await cursor.df())["n"].tolist() == list(range(1000))
    assert db.closed
    with pytest.raises(sqlvec.InterfaceError, match="closed"):
        await db.execute("SELECT 1")
    async with await asyncio.create_task(sqlvec.connect_async(path)) as db:
        assert len(await numbers(db)) == 1002


@run
async def test_transactions_and_savepoints(path):
    async with sqlvec.connect_async(path, autocommit=True) as db:
        async with db.transaction():
            await db.execute("INSERT INTO t VALUES (1)")
            with pytest.raises(errors.UniqueViolation):
                async with db.transaction():
                    await db.execute("INSERT INTO t VALUES (2)")
                    await db.execute("INSERT INTO t VALUES (1)")
        assert not db.in_transaction
        assert await numbers(db) == [1]
    with pytest.raises(sqlvec.OperationalError):
        await sqlvec.connect_async(path + "/missing/x.db")


@run
async def test_cancelling_a_task_stops_its_statement_whenever_that_happens(path):
    async with sqlvec.connect_async(path, autocommit=True) as db:
        for after in (0, 0, 0.0001, 0.001, 0.05):
            await cancelled(db.execute(f"INSERT INTO t VALUES (1); {FOREVER}"), after)
            assert await numbers(db) == []


@run
async def test_cancelling_one_task_leaves_the_others_statements_alone(path):
    async with sqlvec.connect_async(path, autocommit=True) as db:
        first = asyncio.create_task(db.execute("SELECT pg_sleep(0.2)"))
        await asyncio.sleep(0)
        await cancelled(db.execute(f"INSERT INTO t VALUES (1); {FOREVER}"), 0)
        assert (await first).rowcount == 1
        assert await numbers(db) == []


@run
async def test_a_task_that_is_cancelled_again_and_again_still_rolls_back(path):
    async def write(db):
        async with db.transaction():
            await db.execute("INSERT INTO t VALUES (1)")
            await db.execute(FOREVER)

    async with sqlvec.connect_async(path, autocommit=True) as db:
        for after in (0, 0.001, 0.1):
            task = asyncio.create_task(write(db))
            await asyncio.sleep(after)
            while task.cancel():
                await asyncio.sleep(0)
            assert await numbers(db) == []
            assert not db.in_transaction


@run
async def test_writers_that_wait_do_not_starve_the_one_that_holds_the_lock(path):
    async def write(n):
        async with sqlvec.connect_async(path) as db:
            await db.execute("INSERT INTO t VALUES (?)", (n,))

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with sqlvec.connect_async(path) as holder:
        await holder.execute("LOCK t; INSERT INTO t VALUES (0)")
        waiters = [asyncio.create_task(write(n)) for n in range(1, 41)]
        await cancelled(write(99), 0.2)
        assert not any(waiter.done() for waiter in waiters)
        await holder.commit()
        await asyncio.gather(*waiters)
        assert await numbers(holder) == list(range(41))


@run
async def test_a_forgotten_connection_frees_the_lock_and_its_thread(path):
    before = set(threading.enumerate())
    db = await sqlvec.connect_async(path)
    await db.execute("INSERT INTO t VALUES (1)")
    [thread] = set(threading.enumerate()) - before
    del db
    await asyncio.sleep(0)
    gc.collect()
    thread.join(60)
    assert not thread.is_alive()
    async with sqlvec.connect_async(path) as db:
        await db.execute("SET lock_timeout = 1; INSERT INTO t VALUES (1)")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_outlives_an_event_loop_but_not_a_fork(path):
    db = asyncio.run(sqlvec.connect_async(path))
    if (child := os.fork()) == 0:
        try:
            asyncio.run(db.execute("SELECT 1"))
        except sqlvec.InterfaceError as error:
            os._exit(0 if "fork" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert asyncio.run(db.execute("SELECT 1")).rowcount == 1
    asyncio.run(db.close())
