"""A client that inserts, changes and deletes ranges of rows under unique and foreign keys.

Each transaction has a random level, and enters in a ledger what its statements said that they did.
So in every snapshot the table must add up to the ledger, with no key twice and no orphan.
"""

import time

from tests.concurrency import ERRORS, connect
from tests.concurrency.anomalies import LEVELS, READ_COMMITTED
from tests.concurrency.runs import SETTINGS, run_clients

_IDS = 1500
_PARENTS = "SELECT i, i, 1, ARRAY[i, 1] FROM generate_series($1::int, $2::int) i"
_CHILD = "FOREIGN KEY (parent) REFERENCES parents ON DELETE CASCADE ON UPDATE CASCADE"
SETUP = [
    "DROP TABLE IF EXISTS parents, children, pins, ledger",
    "CREATE TABLE parents (id int PRIMARY KEY, code int UNIQUE, n int, e vector(2))",
    f"CREATE TABLE children (id serial PRIMARY KEY, parent int, CONSTRAINT up {_CHILD})",
    "CREATE TABLE pins (code int REFERENCES parents (code) DEFERRABLE INITIALLY DEFERRED)",
    "CREATE TABLE ledger (added int, amount int)",
    "CREATE INDEX ON parents (n)",
    "CREATE INDEX ON parents USING hnsw (e vector_l2_ops)",
]
CHORES = [
    "ALTER TABLE parents ADD IF NOT EXISTS extra int DEFAULT 1",
    "ALTER TABLE parents DROP IF EXISTS extra",
    "ALTER TABLE children ALTER id TYPE int USING id + 0",
    f"ALTER TABLE children DROP CONSTRAINT up, ADD CONSTRAINT up {_CHILD}",
    "CREATE INDEX CONCURRENTLY IF NOT EXISTS spare ON children (parent)",
    "CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS spare ON parents ((id + 1))",
    "DROP INDEX IF EXISTS spare",
    "REINDEX TABLE CONCURRENTLY parents",
    "TRUNCATE children, pins",
]

# Each takes the first and last of a range. It returns what each row adds to the count and the sum.
_IN, _INSERT = "BETWEEN $1::int AND $2::int", "INSERT INTO parents AS p (id, code, n, e)"
_CHANGE = """(new.id IS NOT NULL)::int - (old.id IS NOT NULL)::int,
    coalesce(new.n, 0) - coalesce(old.n, 0)"""
_WRITES = [
    f"{_INSERT} {_PARENTS} RETURNING 1, n",
    *[f"{_INSERT} {_PARENTS} ON CONFLICT DO NOTHING RETURNING 1, n"] * 3,
    f"{_INSERT} {_PARENTS} ON CONFLICT (id) DO UPDATE SET n = p.n + 1 RETURNING {_CHANGE}",
    f"UPDATE parents SET n = n + 1, e = ARRAY[id, n] WHERE id {_IN} RETURNING 0, 1",
    f"UPDATE parents SET n = n / 2 WHERE code {_IN} AND n > 1 RETURNING {_CHANGE}",
    f"UPDATE parents SET code = (code + {_IDS // 2}) % {_IDS} WHERE id {_IN} RETURNING 0, 0",
    f"UPDATE parents SET id = (id + {_IDS // 2}) % {_IDS} WHERE id {_IN} RETURNING 0, 0",
    f"""UPDATE parents p SET n = n + 1 FROM children
        WHERE parent = p.id AND p.id {_IN} RETURNING 0, 1""",
    f"DELETE FROM parents WHERE id {_IN} RETURNING -1, -n",
    f"""DELETE FROM parents WHERE id IN (SELECT id FROM parents WHERE id {_IN}
        ORDER BY n DESC LIMIT 2 FOR UPDATE SKIP LOCKED) RETURNING -1, -n""",
    f"""MERGE INTO parents p USING generate_series($1::int, $2::int) i ON p.id = i
        WHEN MATCHED AND n > 2 THEN DELETE WHEN MATCHED THEN UPDATE SET n = n + 2
        WHEN NOT MATCHED THEN INSERT (id, n) VALUES (i, 1) RETURNING {_CHANGE}""",
    *[f"INSERT INTO children (parent) SELECT id FROM parents WHERE id {_IN} RETURNING 0, 0"] * 2,
    f"UPDATE children SET parent = parent + 1 WHERE parent {_IN} RETURNING 0, 0",
    f"INSERT INTO pins SELECT code FROM parents WHERE id {_IN} LIMIT 1 RETURNING 0, 0",
    f"DELETE FROM pins WHERE code {_IN} OR code % 2 = $1 % 2 RETURNING 0, 0",
]
_SUMS = """SELECT (SELECT count(*) FROM parents) - coalesce(sum(added), 0),
    (SELECT count(*) FROM parents WHERE n >= 0) - coalesce(sum(added), 0),
    (SELECT coalesce(sum(n), 0) FROM parents) - coalesce(sum(amount), 0) FROM ledger"""
_BREACHES = """
    SELECT 'id', id + 0 FROM parents GROUP BY id + 0 HAVING count(*) > 1
    UNION ALL SELECT 'code', code + 0 FROM parents GROUP BY code + 0 HAVING count(code) > 1
    UNION ALL SELECT 'serial', id + 0 FROM children GROUP BY id + 0 HAVING count(*) > 1
    UNION ALL (SELECT 'child', parent FROM children EXCEPT SELECT 'child', id FROM parents)
    UNION ALL (SELECT 'pin', code FROM pins WHERE code >= 0
        EXCEPT SELECT 'pin', code FROM parents)"""


class Client:
    def __init__(self, db, number, random, begun):
        self.db, self.random = db, random
        db.execute(SETTINGS)

    def transact(self, record):
        db, random = self.db, self.random
        level = random.choice([READ_COMMITTED, *LEVELS])
        self._expected = {"40P01", "23503", "23505"}
        if level != READ_COMMITTED:
            self._expected.add("40001")
        self._added = self._amount = 0
        db.execute(f"BEGIN ISOLATION LEVEL {level}")
        try:
            if random.random() < 0.1:
                breaches = db.execute(_BREACHES).fetchall()
                assert not breaches, breaches
            for _ in range(random.randint(1, 4)):
                self._write()
            db.execute("INSERT INTO ledger VALUES ($1, $2)", (self._added, self._amount))
            db.execute("COMMIT")
            return "commits"
        except ERRORS as error:
            if error.sqlstate not in self._expected:
                raise
            db.execute("ROLLBACK")
            return f"errors {error.sqlstate}"

    def _write(self):
        db, random = self.db, self.random
        first = random.randrange(_IDS if random.random() < 0.3 else 8)
        last = min(first + random.choice([0, 0, 0, 0, 2, 2, 40, 500]), _IDS - 1)
        time.sleep(random.choice([0, 0.002]))  # for others to get in between
        db.execute("SAVEPOINT s")
        try:
            changes = db.execute(sql := random.choice(_WRITES), (first, last)).fetchall()
        except ERRORS as error:
            if error.sqlstate not in self._expected:
                error.add_note(f"{sql} with {first}, {last}")
                raise
            changes = None
        if changes is None or random.random() < 0.1:
            db.execute("ROLLBACK TO s")
        else:
            self._added += sum(added for added, _ in changes)
            self._amount += sum(amount for _, amount in changes)
        if random.random() < 0.2:
            sums = db.execute(_SUMS).fetchone()
            assert sums == (self._added, self._added, self._amount), (sums, sql, first, last)


def churn(target, transactions, seed, **options):
    """Run the clients, and check what they leave. Returns some counts."""
    _, counts = run_clients(target, SETUP, Client, CHORES, transactions, seed, **options)
    with connect(target) as db:
        assert db.execute(_SUMS).fetchone() == (0, 0, 0)
        assert db.execute(_BREACHES).fetchall() == []
    return counts
