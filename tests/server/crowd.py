"""Many connections that search, look up, transfer and replace rows, and now and then reconnect.

No error but a lock time-out may occur, no transfer may be lost, and memory must level off.
"""

import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import numpy as np
import psycopg

import sqlvec
from tests.server.process import ServerProcess, connect
from tests.vectors import embeddings

ROWS, ACCOUNTS = 6000, 100
_MOST_GROWTH = 0.05


def fill(path, vectors):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(f"""
            CREATE TABLE docs (id int PRIMARY KEY, embedding vector({vectors.shape[1]}));
            CREATE TABLE accounts (id int PRIMARY KEY, balance int, debits int);
            INSERT INTO accounts SELECT generate_series(0, {ACCOUNTS - 1}), 0, 0""")
        db.load("docs", {"id": np.arange(ROWS), "embedding": vectors})
        db.execute("CREATE INDEX ON docs USING hnsw (embedding vector_l2_ops)")


def act(db, random, vectors):
    """One thing that an application does. Returns its name."""
    row, account, other = map(int, random.integers([ROWS, ACCOUNTS, ACCOUNTS]))
    vector, choice = str(vectors[row].tolist()), random.random()
    if choice < 0.45:
        found = db.execute("SELECT id FROM docs ORDER BY embedding <-> %s LIMIT 10", [vector])
        assert len(set(found.fetchall())) == 10
        return "searches"
    if choice < 0.75:
        assert db.execute("SELECT id FROM docs WHERE id = %s", [row]).fetchall() == [(row,)]
        return "look-ups"
    if choice < 0.8:  # with a literal, so that each text is new to the caches
        assert db.execute(f"SELECT sum(balance) + {row} FROM accounts").fetchone() == (row,)
        return "audits"
    with db.transaction():
        if choice < 0.9:
            db.execute("DELETE FROM docs WHERE id = %s", [row])
            db.execute("INSERT INTO docs VALUES (%s, %s)", [row, vector])
            return "replacements"
        debit = "UPDATE accounts SET balance = balance - 1, debits = debits + 1 WHERE id = %s"
        db.execute(debit, [account])
        db.execute("UPDATE accounts SET balance = balance + 1 WHERE id = %s", [other])
        return "transfers"


def work(server, vectors, seed, all_in, stop):
    random, done = np.random.default_rng(seed), Counter()
    db = connect(server)
    try:
        all_in.wait(120)
        while not stop.is_set():
            try:
                done[act(db, random, vectors)] += 1
            except psycopg.errors.LockNotAvailable:
                done["lock time-outs"] += 1
            except (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected):
                done["collisions"] += 1  # two chose the same rows, as they may in PostgreSQL
            if random.random() < 0.002:
                db.close()
                db, done["reconnections"] = connect(server), done["reconnections"] + 1
    finally:
        db.close()
        stop.set()
    return done


def crowd(folder, seconds, connections, workers=1):
    """What was done, and the server's mean private memory in MB in each tenth of the time."""
    path, vectors = Path(folder, "crowd.db"), embeddings(ROWS)
    fill(path, vectors)
    all_in, stop, memory = threading.Barrier(connections + 1), threading.Event(), []
    with (
        ServerProcess(path, "--workers", str(workers)) as server,
        ThreadPoolExecutor(connections) as pool,
    ):
        jobs = [pool.submit(work, server, vectors, n, all_in, stop) for n in range(connections)]
        try:
            all_in.wait(120)
            while len(memory) < 200 and not stop.wait(seconds / 200):
                usages = [each.memory_info() for each in (server.usage, *server.usage.children())]
                memory.append(sum(each.rss - getattr(each, "shared", 0) for each in usages) >> 20)
        finally:
            stop.set()
            done = sum((job.result() for job in jobs), Counter())
        with connect(server) as db:
            totals = db.execute("SELECT sum(balance), sum(debits) FROM accounts").fetchone()
        assert totals == (0, done["transfers"])
        assert len(server.log.splitlines()) == 2, server.log
    return done, [round(mean(memory[at : at + 20])) for at in range(0, 200, 20)]


def growth(memory):
    """From tenths 2 to 4 to the last three. In the first, caches are still filling."""
    return mean(memory[-3:]) / mean(memory[1:4]) - 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        done, memory = crowd(folder, float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
    print(dict(done), f"MB: {memory}", f"Growth: {growth(memory):+.1%}", sep="\n")
    if growth(memory) > _MOST_GROWTH:
        sys.exit(f"Memory grew by more than {_MOST_GROWTH:.0%}.")
