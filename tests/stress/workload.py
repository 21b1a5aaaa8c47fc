"""A seeded series of transactions, and what the database must hold after each of them."""

import copy

import numpy as np

import sqlvec
from tests.vectors import embeddings, plan_of, recall

POOL, QUERIES = embeddings(30_000, 24), embeddings(2000, 24, seed=1)
IDS = 6000  # most are in use: enough for an index to be replaced step by step
INDEXES = {
    "by_amount": "(amount)",
    "by_l2": "USING hnsw (e vector_l2_ops)",
    "by_cosine": "USING ivfflat (e vector_cosine_ops)",
}
SEARCHES = {"l2": "<->", "cosine": "<=>"}
# Each kind of change, and how often it comes.
_WEIGHTS = {"insert": 10, "update": 6, "move": 5, "delete": 6, "ddl": 3, "index": 1, "undone": 2}


def _note(pick):
    return f"{pick} " * (500 if pick % 50 == 0 else 1)  # a long value has a block of its own


class Workload:
    """The state after `done` transactions. Each is a list of (kind, SQL, rows of parameters)."""

    def __init__(self, seed):
        self.seed, self.done = seed, 0
        self.live, self.amount = np.zeros(IDS, bool), np.zeros(IDS, int)
        self.pick = np.zeros(IDS, int)  # of the vector in POOL
        self.indexes, self.extra, self.copied = set(INDEXES), None, None

    def create(self, path):
        with sqlvec.connect(path) as db:
            db.execute("CREATE TABLE log (id serial PRIMARY KEY, number int)")
            columns = "id int PRIMARY KEY, amount int, note text, e vector(24)"
            db.execute(f"CREATE TABLE items ({columns})")
            db.executemany(*self._insert(np.random.default_rng(self.seed), IDS * 5 // 6))
            for name, definition in INDEXES.items():
                db.execute(f"CREATE INDEX {name} ON items {definition}")

    def next(self):
        self.done += 1
        random = np.random.default_rng([self.seed, self.done])
        weights = np.array(list(_WEIGHTS.values()))
        kinds = random.choice(list(_WEIGHTS), random.integers(1, 4), p=weights / weights.sum())
        steps = []
        for kind in kinds.tolist():
            size = random.choice([1, 5, 60, 400])  # to the tail, or straight into blocks
            steps.append((kind, *getattr(self, f"_{kind}")(random, size)))
        entry = "insert", "INSERT INTO log (number) VALUES (?)", [(self.done,)]
        steps.insert(random.integers(len(steps) + 1), entry)
        return steps

    def _insert(self, random, size):
        ids = random.permutation(np.flatnonzero(~self.live))[:size]
        self.live[ids], self.amount[ids] = True, self.done
        self.pick[ids] = random.integers(len(POOL), size=len(ids))
        pairs = zip(ids.tolist(), self.pick[ids].tolist(), strict=True)
        rows = [(id, self.done, _note(pick), POOL[pick]) for id, pick in pairs]
        return "INSERT INTO items (id, amount, note, e) VALUES (?, ?, ?, ?)", rows

    def _update(self, random, size):
        start = random.integers(IDS)
        self.amount[start : start + size] += 7
        sql = "UPDATE items SET amount = amount + 7 WHERE id >= ? AND id < ?"
        return sql, [(start, start + size)]

    def _move(self, random, size):
        """Give some rows the vectors of others."""
        ids, gap = random.permutation(IDS // 2)[:size], random.integers(1, IDS // 2)
        moved = ids[self.live[ids + gap]]
        self.pick[moved] = self.pick[moved + gap]
        return (
            "UPDATE items SET e = o.e, note = o.note FROM items o"
            " WHERE o.id = items.id + ? AND items.id = ANY(?)",
            [(gap, ids.tolist())],
        )

    def _delete(self, random, size):
        ids = random.permutation(IDS)[: size if self.live.sum() > IDS * 3 // 4 else 1]
        self.live[ids] = False
        return "DELETE FROM items WHERE id = ANY(?)", [(ids.tolist(),)]

    def _ddl(self, random, size):
        if random.random() < 0.5:
            self.extra = None if self.extra else self.done
            change = f"ADD extra int DEFAULT {self.extra}" if self.extra else "DROP extra"
            return f"ALTER TABLE items {change}", None
        self.copied = None if self.copied else (self.live.sum(), self.amount[self.live].sum())
        return "CREATE TABLE copied AS TABLE items" if self.copied else "DROP TABLE copied", None

    def _index(self, random, size):
        name = min(INDEXES.keys() - self.indexes, default=str(random.choice(list(INDEXES))))
        if name in self.indexes and random.random() < 0.6:
            return f"REINDEX INDEX {name}", None
        self.indexes ^= {name}
        if name in self.indexes:
            return f"CREATE INDEX {name} ON items {INDEXES[name]}", None
        return f"DROP INDEX {name}", None

    def _undone(self, random, size):
        return f"SAVEPOINT s; DELETE FROM items WHERE id < {size}; ROLLBACK TO s", None

    def catch_up(self, db, acknowledged):
        """A copy, as far on as the database is. One commit may not have been acknowledged yet."""
        count, last = db.execute("SELECT count(*), coalesce(max(number), 0) FROM log").fetchone()
        assert count == last, "a transaction is missing"
        assert acknowledged <= last <= acknowledged + 1, f"{acknowledged=}, but {last=}"
        later = copy.deepcopy(self)
        while later.done < last:
            later.next()
        return later

    def compare(self, db):
        ids = np.flatnonzero(self.live)
        rows = db.execute("SELECT * FROM items ORDER BY id").fetchall()
        found, amounts, notes, vectors, *extra = zip(*rows, strict=True)
        assert np.array_equal(found, ids)
        assert np.array_equal(amounts, self.amount[ids])
        assert list(notes) == list(map(_note, self.pick[ids].tolist()))
        assert np.array_equal(vectors, POOL[self.pick[ids]])
        assert list(map(set, extra)) == ([{self.extra}] if self.extra else [])
        names = db.execute("SELECT relname FROM pg_class WHERE relname ~ '^(by_|copied)'")
        assert {name for (name,) in names} == self.indexes | ({"copied"} if self.copied else set())
        if self.copied:
            assert db.execute("SELECT count(*), sum(amount) FROM copied").fetchone() == self.copied

    def recalls(self, db, random):
        """Of 200 searches on each vector index that exists now."""
        db.execute("SET sqlvec.strategy = 'ANN-then-filter'")
        queries, found = random.choice(QUERIES, 200), {}
        for metric, operator in SEARCHES.items():
            if f"by_{metric}" in self.indexes:
                sql = f"SELECT id FROM items ORDER BY e {operator} ? LIMIT 10"
                assert f"using by_{metric}" in plan_of(db, sql, (queries[0],))
                found[metric] = recall(db, sql, metric, POOL[self.pick], queries, 10, self.live)
        return found


def perform(db, sql, rows):
    if rows is None:
        db.execute(sql)
    else:
        db.executemany(sql, rows)


def summary(recalls):
    """Of many results of `Workload.recalls`, which must be at the default target."""
    figures = {}
    for metric in SEARCHES:
        found = [each[metric] for each in recalls if metric in each]
        figures[f"recall, {metric}"] = f"mean {np.mean(found):.4f}, least {min(found):.2f}"
        assert np.mean(found) >= 0.97 and min(found) >= 0.95, figures
    return figures
