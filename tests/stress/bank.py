"""Eight processes move money and vectors in open transactions, while four add up and search."""

import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, wait
from functools import partial

import numpy as np

import sqlvec
from sqlvec import errors
from tests.stress import PROCESSES
from tests.vectors import embeddings, plan_of

ACCOUNTS, OPENING, WRITERS, READERS = 5000, 1000, 8, 4
POOL = embeddings(20_000, 24)
SEARCH = "SELECT id, pick, e <-> $1 FROM accounts ORDER BY e <-> $1 LIMIT 10"
# The data takes 2 MB. The rest is what is rewritten while the slowest reader holds one snapshot.
MOST_BYTES = 200 << 20


def _add(db, id, amount):
    db.execute("UPDATE accounts SET balance = balance + ? WHERE id = ?", (amount, id))


def _read_then_write(db, id, amount, locking=""):
    (balance,) = db.execute(
        f"SELECT balance FROM accounts WHERE id = ? {locking}", (id,)
    ).fetchone()
    db.execute("UPDATE accounts SET balance = ? WHERE id = ?", (balance + amount, id))


def _transfer(db, writer, random):
    """One transaction, by one of the safe ways to write. Returns the changes that it committed."""
    ways = ["add", "for update", "repeatable read", "serializable", "rolled back"]
    way = random.choice([*ways, *ways, "many"])
    changes, amount = np.zeros(ACCOUNTS, int), int(random.integers(1, 100))
    # Half the time among a few rows, so that a lost update would be likely.
    ids = random.choice(ACCOUNTS if way == "many" or random.random() < 0.5 else 4, 2, False)
    db.execute(f"BEGIN ISOLATION LEVEL {way}" if way in ways[2:4] else "BEGIN")
    db.execute("UPDATE books SET transfers = transfers + 1 WHERE writer = ?", (writer,))
    for id, signed in zip(ids.tolist(), (-amount, amount), strict=True):
        time.sleep(random.random() / 200)  # for the others to get in between
        if way == "many":
            sql = "UPDATE accounts SET balance = balance + ? WHERE id % 10 = ?"
            db.execute(sql, (signed, id % 10))
            changes[id % 10 :: 10] += signed
            continue
        if way in ("add", "rolled back"):
            _add(db, id, signed)
        else:
            _read_then_write(db, id, signed, "FOR UPDATE" * (way == "for update"))
        changes[id] += signed
    id, pick = random.integers(ACCOUNTS), random.integers(len(POOL))
    db.execute("UPDATE accounts SET pick = ?, e = ? WHERE id = ?", (pick, POOL[pick], id))
    db.execute("ROLLBACK" if way == "rolled back" else "COMMIT")
    return None if way == "rolled back" else changes


def _write(path, seconds, seed, writer):
    random, counts, ledger = np.random.default_rng(seed), Counter(), np.zeros(ACCOUNTS, int)
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("SET deadlock_timeout = '50ms'; SET lock_timeout = '30s'")
        end = time.monotonic() + seconds
        while time.monotonic() < end or not counts["commits"]:
            try:
                if (changes := _transfer(db, writer, random)) is not None:
                    ledger += changes
                    counts["commits"] += 1
                    assert _transfers(db) >= counts["commits"]
            except (errors.SerializationFailure, errors.DeadlockDetected) as error:
                db.rollback()
                counts[f"errors {error.sqlstate}"] += 1
    return counts, ledger


def _transfers(db):
    return db.execute("SELECT sum(transfers) FROM books").fetchone()[0]


def _sum(db, start=0, stop=ACCOUNTS):
    sql = "SELECT sum(balance) FROM accounts WHERE id >= ? AND id < ?"
    return db.execute(sql, (start, stop)).fetchone()[0]


def _search(db, query):
    ids, picks, distances = zip(*db.execute(SEARCH, (query,)), strict=True)
    assert len(set(ids)) == 10 and list(distances) == sorted(distances)
    # A row's vector and its `pick` change together.
    assert np.allclose(distances, np.linalg.norm(POOL[list(picks)] - query, axis=1), atol=1e-3)
    return ids


def _read(path, seconds, seed):
    random, counts, seen = np.random.default_rng(seed), Counter(), 0
    with sqlvec.connect(path, autocommit=True) as db:
        end = time.monotonic() + seconds
        while time.monotonic() < end or not counts:
            query, middle = random.choice(POOL), int(random.integers(1, 4))
            assert _sum(db) == ACCOUNTS * OPENING, "a torn read"
            _search(db, query)
            with db.transaction():
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                earlier, seen = seen, _transfers(db)
                part, nearest = _sum(db, stop=middle), _search(db, query)
                time.sleep(random.random() / 50)  # for commits to pass
                assert part + _sum(db, start=middle) == ACCOUNTS * OPENING, "a torn read"
                assert _search(db, query) == nearest
                assert earlier <= seen == _transfers(db)
            counts.update(sums=2, searches=3)
    return counts, 0


def run(path, seconds, seed):
    ids = np.arange(ACCOUNTS)
    with sqlvec.connect(path) as db:
        db.execute(f"""
            CREATE TABLE books AS SELECT generate_series(1, {WRITERS}) AS writer, 0 AS transfers;
            CREATE TABLE accounts
                (id int PRIMARY KEY, balance int DEFAULT {OPENING}, pick int, e vector(24));
            CREATE INDEX ON accounts USING hnsw (e vector_l2_ops)""")
        db.load("accounts", {"id": ids, "pick": ids, "e": POOL[ids]})
        assert "Vector Search using" in plan_of(db, SEARCH, (POOL[0],))
    sizes = [os.path.getsize(path)]
    jobs = [partial(_write, writer=n + 1) for n in range(WRITERS)] + [_read] * READERS
    with ProcessPoolExecutor(len(jobs), PROCESSES) as pool:
        futures = [pool.submit(job, path, seconds, [seed, n]) for n, job in enumerate(jobs)]
        for _ in range(10):
            wait(futures, seconds / 10)
            sizes.append(os.path.getsize(path))
        # A writer that is kept waiting raises after 30 s, so an unnoticed deadlock ends here too.
        counts, ledgers = zip(*(future.result() for future in futures), strict=True)
    figures = sum(counts, Counter())
    with sqlvec.connect(path) as db:
        balances = [
            balance for (balance,) in db.execute("SELECT balance FROM accounts ORDER BY id")
        ]
        assert np.array_equal(balances, OPENING + sum(ledgers)), "a lost update"
        assert _transfers(db) == figures["commits"], "a lost update"
    assert sqlvec.check(path) == []
    assert sizes[-1] - sizes[0] < MOST_BYTES, f"the file grew: {sizes}"
    return {
        **figures,
        "commits of each writer": [each["commits"] for each in counts[:WRITERS]],
        "MB at each tenth of the run": [round(size / 1e6, 1) for size in sizes],
    }
