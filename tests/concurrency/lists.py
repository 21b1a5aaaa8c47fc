"""A client that runs random transactions over lists, and records what they saw and did."""

import time
from functools import partial
from itertools import count

from tests.concurrency import ERRORS, connect
from tests.concurrency.anomalies import READ_COMMITTED, Read, Transaction
from tests.concurrency.runs import SETTINGS, run_clients

TABLES = "plain", "indexed"  # a key's table is its remainder
PADDING = 300  # rows with negative keys: enough to make a write large, and a search use its index
_COLUMNS = "(key int PRIMARY KEY, items int[] NOT NULL, e vector(2) NOT NULL)"
_PADS = "SELECT n, '{{}}', ARRAY[n, 0] FROM generate_series({}, {}) n"
SETUP = [
    f"DROP TABLE IF EXISTS {', '.join(TABLES)}",
    *(f"CREATE TABLE {table} {_COLUMNS}" for table in TABLES),
    *(f"INSERT INTO {table} {_PADS.format(-PADDING, -1)}" for table in TABLES),
    "CREATE INDEX ON indexed (cardinality(items))",
    "CREATE INDEX ON indexed USING hnsw (e vector_l2_ops)",
]
CHORES = [
    "CREATE INDEX CONCURRENTLY IF NOT EXISTS spare ON plain (cardinality(items), key)",
    "CREATE INDEX IF NOT EXISTS spare ON indexed USING gin (items)",
    "DROP INDEX IF EXISTS spare",
    "REINDEX TABLE CONCURRENTLY indexed",
    "REINDEX TABLE plain",
    "ANALYZE plain",
]
_KEYS_IN_USE, _TRANSACTIONS_PER_KEY = 6, 4
NEAREST = 4

# Each appends $2 to the list of $1, or writes nothing. A row's vector is its key and its length.
_NEW = "($1::int, ARRAY[$2::int], ARRAY[$1::int, 1]::vector)"
_LONGER = "items = t.items || $2::int, e = ARRAY[t.key, cardinality(t.items) + 1]::vector"
_APPENDS = {
    "update": f"UPDATE {{0}} t SET {_LONGER} WHERE key = $1 RETURNING items",
    "upsert": f"""INSERT INTO {{0}} AS t VALUES {_NEW}
        ON CONFLICT (key) DO UPDATE SET {_LONGER} RETURNING items""",
    "insert": f"INSERT INTO {{0}} VALUES {_NEW} RETURNING items",
    "insert or skip": f"INSERT INTO {{0}} VALUES {_NEW} ON CONFLICT DO NOTHING RETURNING items",
    "merge": f"""MERGE INTO {{0}} t USING (VALUES ($1::int)) s (key) ON t.key = s.key
        WHEN MATCHED THEN UPDATE SET {_LONGER}
        WHEN NOT MATCHED THEN INSERT VALUES {_NEW} RETURNING t.items""",
    "delete and insert": """WITH t AS (DELETE FROM {0} WHERE key = $1 RETURNING *) INSERT INTO {0}
        SELECT key, items || $2::int, ARRAY[key, cardinality(items) + 1] FROM t RETURNING items""",
    "large update": """UPDATE {0} t
        SET items = CASE WHEN key < 0 THEN items ELSE items || $2::int END,
        e = ARRAY[key, (key >= 0)::int * (cardinality(items) + 1)]::vector
        WHERE key = $1 OR key < 0 RETURNING items""",
}
_APPEND_WEIGHTS = 8, 10, 2, 2, 2, 2, 0.5
_MAY_COLLIDE = "insert", "merge"
_ROW_LOCKS = "", "FOR KEY SHARE", "FOR SHARE", "FOR NO KEY UPDATE", "FOR UPDATE"


class Client:
    def __init__(self, level, db, number, random, begun):
        self.db, self.level, self.random, self.begun = db, level, random, begun
        self._names = (f"T{number}.{n}" for n in count())
        self._values = count(number * 100_000)
        self._expected = {"40P01"} | (set() if level == READ_COMMITTED else {"40001"})
        db.execute(SETTINGS)

    def transact(self, record):
        """Run one transaction, which is recorded before its commit and after. Returns its end."""
        self.transaction = transaction = Transaction(next(self._names), committed=False)
        try:
            self._note(time.monotonic(), {})  # no snapshot is older than this
            self.db.execute(f"BEGIN ISOLATION LEVEL {self.level}")
            for _ in range(self.random.randint(1, 4)):
                self._step()
            if self.random.random() < 0.1:
                self.db.execute("ROLLBACK")
                return "rollbacks"
            transaction.committed = None
            record(transaction)
            self.db.execute("COMMIT")
            transaction.committed, transaction.acknowledged = True, time.monotonic()
            return "commits"
        except ERRORS as error:
            if error.sqlstate not in self._expected:
                raise
            transaction.committed = False
            self.db.execute("ROLLBACK")
            return f"errors {error.sqlstate}"
        finally:
            record(transaction)

    def _step(self):
        steps = {
            self._get: 6,
            self._scan: 3,
            self._search: 1,
            self._append: 6,
            self._read_then_write: 2,
            self._savepoint: 1.5,
            self._insert_many: 0.1,
        }
        time.sleep(self.random.choice([0, 0, 0.002]))  # for others to get in between
        # The few keys in use move on, so that new rows keep appearing.
        key = 2 + self.begun.value // _TRANSACTIONS_PER_KEY + self.random.randrange(_KEYS_IN_USE)
        self.random.choices(list(steps), steps.values())[0](key)

    def _own(self, key):
        return [value for written, value in self.transaction.appends if written == key]

    def _note(self, began, lists, shorter=None):
        """Record what others had written. The transaction's own appends must follow that."""
        theirs = {}
        for key, values in lists.items():
            theirs[key] = values[: len(values) - len(own := self._own(key))]
            assert values == theirs[key] + own, f"{key} is {values}, after appends of {own}"
        self.transaction.reads.append(Read(theirs, shorter or {}, began))

    def _read_rows(self, sql, parameters):
        began = time.monotonic()
        rows = self.db.execute(sql, parameters).fetchall()
        lists = {key: items for key, items, *_ in rows}
        assert len(lists) == len(rows), f"a key came twice: {rows}"
        return began, lists, rows

    def _get(self, key, lock=None):
        lock = self.random.choice([*_ROW_LOCKS, *[""] * 12]) if lock is None else lock
        sql = f"SELECT key, items FROM {TABLES[key % 2]} WHERE key = $1 {lock}"
        began, lists, _ = self._read_rows(sql, (key,))
        # One that waited for a row's deleter does not see the row that took its place.
        if lists or not lock or self.level != READ_COMMITTED:
            self._note(began, {key: lists.get(key, [])})
        return lists.get(key)

    def _scan(self, key):
        keys, length = range(key - 2, key + 3), self.random.choice([1, 1, 2, 3])
        tables = self.random.choice([TABLES, [TABLES[key % 2]]])
        where = "WHERE key BETWEEN $1 AND $2 AND cardinality(items) >= $3"
        sql = " UNION ALL ".join(f"SELECT key, items FROM {table} {where}" for table in tables)
        began, lists, _ = self._read_rows(sql, (keys[0], keys[-1], length))
        assert all(len(values) >= length for values in lists.values()), lists
        absent = [key for key in keys if TABLES[key % 2] in tables and key not in lists]
        assert all(len(self._own(key)) < length for key in absent), "its own rows are missing"
        self._note(began, lists, {key: length - len(self._own(key)) for key in absent})

    def _search(self, key):
        sql = "SELECT key, items, e <-> $1::text::vector AS distance FROM indexed"
        sql += f" ORDER BY distance LIMIT {NEAREST}"
        began, lists, rows = self._read_rows(sql, (f"[{key},0]",))
        assert len(rows) == NEAREST, f"a short answer: {rows}"
        for found, items, distance in rows:
            assert abs(abs(complex(found - key, len(items))) - distance) < 0.01, f"torn: {rows}"
        self._note(began, {key: values for key, values in lists.items() if key >= 0})

    def _append(self, key):
        (way,) = self.random.choices(list(_APPENDS), _APPEND_WEIGHTS)
        if way not in _MAY_COLLIDE:
            return self._write(_APPENDS[way], key)
        self.db.execute("SAVEPOINT collision")
        try:
            self._write(_APPENDS[way], key)
        except ERRORS as error:
            if error.sqlstate != "23505":
                raise
            self.db.execute("ROLLBACK TO collision")
        return self.db.execute("RELEASE collision")

    def _write(self, sql, key, *more):
        began, value = time.monotonic(), next(self._values)
        rows = self.db.execute(sql.format(TABLES[key % 2]), (key, value, *more)).fetchall()
        written = [items for (items,) in rows if items]
        assert len(written) <= 1, f"{key} has several rows: {written}"
        for items in written:
            self.transaction.appends.append((key, value))
            self._note(began, {key: items})

    def _read_then_write(self, key):
        """Append in the client. Only READ COMMITTED needs a lock to make that safe."""
        locks = _ROW_LOCKS[2:] if self.level == READ_COMMITTED else ["", "", *_ROW_LOCKS]
        if items := self._get(key, self.random.choice(locks)):
            time.sleep(0.001)
            sql = """UPDATE {} SET items = $3::int[] || $2::int, e = ARRAY[key, $4::int]::vector
                WHERE key = $1 RETURNING items"""
            self._write(sql, key, items, len(items) + 1)

    def _savepoint(self, key):
        appends, reads = len(self.transaction.appends), len(self.transaction.reads)
        self.db.execute("SAVEPOINT s")
        self._append(key)
        self._step()
        if self.random.random() < 0.7:
            self.db.execute("ROLLBACK TO s")
            # What it read of other rows still counts. PostgreSQL forgets a row that it had written.
            for undone, _ in self.transaction.appends[appends:]:
                for read in self.transaction.reads[reads:]:
                    read.lists.pop(undone, None)
                    read.shorter.pop(undone, None)
            del self.transaction.appends[appends:]
        self.db.execute("RELEASE s")

    def _insert_many(self, key):
        """Make the write large by rows that it deletes again."""
        table, first = TABLES[key % 2], -PADDING * self.random.randrange(3, 10_000)
        self.db.execute(f"INSERT INTO {table} {_PADS.format(first, first + PADDING)}")
        self._append(key)
        self.db.execute(f"DELETE FROM {table} WHERE key < {-PADDING}")


def record_history(target, level, transactions, seed, **options):
    """Run the clients. Returns their transactions, the final lists and some counts."""
    new_client = partial(Client, level)
    entries, counts = run_clients(target, SETUP, new_client, CHORES, transactions, seed, **options)
    history = list({each.name: each for each in entries}.values())  # each as it was last recorded
    with connect(target) as db, db.transaction():
        db.execute(f"{SETTINGS}; LOCK {', '.join(TABLES)}")  # a dead client's commit may go on
        sql = " UNION ALL ".join(f"SELECT key, items FROM {t} WHERE key >= 0" for t in TABLES)
        final = dict(rows := db.execute(sql).fetchall())
    assert len(final) == len(rows), "a key has several rows"
    counts["commits in doubt"] = sum(each.committed is None for each in history)
    return history, final, counts
