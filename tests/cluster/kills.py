"""Kill shards, the coordinator and a writing client at random, beside a reader.

Batch n is a set of rows on all shards, or a single row. It is inserted by one statement, and then
changed by a second, so a half of either shows as a batch of the wrong size or of mixed states.
"""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

import sqlvec
import sqlvec.cluster
from tests.cluster.nodes import actor_of
from tests.vectors import embeddings, recall

SHARDS, BASE = 3, embeddings(3000)
BATCHES = "SELECT batch, count(*), min(state), max(state) FROM items WHERE batch > 0 GROUP BY 1"
SEARCH = "SELECT id FROM items WHERE batch = 0 ORDER BY e <-> $1 LIMIT 10"


def size_of(batch):
    return (1, 12, 12, 40, 300)[batch % 5]


def write(folder, address, batch):
    """The client. It prints each statement that was acknowledged."""
    db = sqlvec.cluster.connect(folder, address=address)
    while True:
        ids = 10_000 + 1000 * batch + np.arange(size_of(batch))
        vectors, state = embeddings(len(ids), seed=batch), 0
        try:
            if batch % 2:
                db.load("items", {"id": ids, "batch": [batch] * len(ids), "e": vectors})
            else:
                rows = [(id, batch, vector) for id, vector in zip(ids, vectors, strict=True)]
                db.executemany("INSERT INTO items (id, batch, e) VALUES (?, ?, ?)", rows)
            os.write(1, b"%d %d\n" % (batch, state))
            # A third of these give the rows other keys, which moves them between shards.
            moved = ", id = -id" * (batch % 3 == 0)
            db.execute(f"UPDATE items SET state = 1{moved} WHERE batch = ?", (batch,))
            os.write(1, b"%d 1\n" % batch)
        except (
            sqlvec.errors.ConnectionFailure,
            sqlvec.errors.TransactionResolutionUnknown,
        ) as error:
            os.write(1, b"%d %s\n" % (batch, error.sqlstate.encode()))
        batch += 1


class Run:
    def __init__(self, folder, address):
        self.folder, self.address, self.seen = str(folder), address, Counter()
        self.acknowledged, self.progress = {}, threading.Condition()
        self.next_batch, self.faults, self.is_over = 1, [], False
        self.db = sqlvec.cluster.connect(folder, SHARDS, address)
        self.db.execute("""CREATE TABLE items (
            id bigint PRIMARY KEY, batch int, state int DEFAULT 0, serial serial, e vector(48));
            CREATE INDEX ON items (batch)""")
        self.db.load("items", {"id": np.arange(len(BASE)), "batch": [0] * len(BASE), "e": BASE})
        self.db.execute("CREATE INDEX ON items USING hnsw (e vector_l2_ops)")

    def start_client(self):
        arguments = self.folder, self.address, str(self.next_batch + 2)
        self.client = subprocess.Popen(
            [sys.executable, "-m", __name__, *arguments], stdout=subprocess.PIPE, text=True
        )
        self.listener = threading.Thread(target=self.listen, args=[self.client])
        self.listener.start()

    def kill_client(self):
        self.client.kill()
        self.client.wait()
        self.listener.join()

    def listen(self, client):
        with client.stdout:
            for line in client.stdout:
                batch, state = line.split()
                with self.progress:
                    self.next_batch = int(batch) + 1
                    if len(state) == 1:
                        self.acknowledged[int(batch)] = int(state)
                    self.seen["acknowledged" if len(state) == 1 else f"writer's {state}"] += 1
                    self.progress.notify_all()

    def await_writes(self):
        with self.progress:
            goal = self.seen["acknowledged"] + 2
            assert self.progress.wait_for(lambda: self.seen["acknowledged"] >= goal, 120)

    def verify(self, db):
        with self.progress:
            before = dict(self.acknowledged)
        batches = {batch: rest for batch, *rest in db.execute(BATCHES)}
        for batch, (count, least, most) in batches.items():
            assert (count, least) == (size_of(batch), most), f"half of a statement in {batch}"
        for batch, state in before.items():
            assert batch in batches and batches[batch][1] >= state, f"{batch} has lost a statement"
        assert len(db.execute(SEARCH, (BASE[0],)).fetchall()) == 10

    def read(self):
        with sqlvec.cluster.connect(self.folder, address=self.address) as db:
            while not self.is_over:
                try:
                    self.verify(db)
                    self.seen["reads"] += 1
                except sqlvec.errors.ConnectionFailure:
                    self.seen["reader's 08006"] += 1
                except Exception as error:
                    self.faults.append(error)
                time.sleep(0.02)


def kills(folder, address, victims, seed=0):
    """`victims` are "client", "coordinator" or "shard", or "both" of the last two."""
    run, chance = Run(folder, address), random.Random(seed)
    (reader := threading.Thread(target=run.read)).start()
    run.start_client()
    try:
        for victim in victims:
            run.await_writes()
            shard = f"shard-{chance.randrange(SHARDS)}"
            names = {"shard": [shard], "coordinator": [victim], "both": [shard, "coordinator"]}
            actors = [actor_of(Path(folder, f"{name}.db")) for name in names.get(victim, ())]
            time.sleep(chance.uniform(0, 0.1))
            for actor in actors:
                actor.kill()
            if victim == "client":
                run.kill_client()
                run.start_client()
            run.seen[f"kills of {victim}"] += 1
            assert not run.faults, run.faults
        run.await_writes()
    finally:
        run.is_over = True
        run.kill_client()
        reader.join()
    assert not run.faults, run.faults
    with run.db as db:
        run.verify(db)
        assert db.execute("SELECT count(*) - count(DISTINCT serial) FROM items").fetchone() == (0,)
        assert recall(db, SEARCH, "l2", BASE, embeddings(30, seed=1), 10) >= 0.97
    for file in Path(folder).glob("*.db"):
        assert sqlvec.check(file) == []
    return run.seen


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2], int(sys.argv[3]))
