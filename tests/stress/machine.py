"""A state machine of two connections, beside a model of dictionaries that are copied on write."""

import os
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import sqlvec
from tests.stress import staging_at
from tests.vectors import embeddings

POOL = embeddings(3000, 8)
TEXTS = [str(vector) for vector in POOL.tolist()]
TEMPORARY = "scratch"
INDEXES = {
    "btree": "(n)",
    "hnsw": "USING hnsw (e vector_l2_ops)",
    "ivfflat": "USING ivfflat (e vector_l2_ops)",
}
STEPS_AT_ONCE = 200


@dataclass(frozen=True)
class Table:
    rows: dict = field(default_factory=dict)  # by id: n, and the number of its vector in POOL
    indexes: frozenset = frozenset()
    has_extra: bool = False


class Refusal(Exception):
    """With the SQLSTATE that the model expects."""


@dataclass
class Client:
    db: sqlvec.Connection
    in_block: bool = False
    has_failed: bool = False
    # By name: its own `Table`, None for a dropped one, or the rows that it has changed, by id.
    shared: dict = field(default_factory=dict)
    touched: set = field(default_factory=set)  # the tables on which it may have locks
    snapshot: tuple | None = None  # of a repeatable read: the tables, and the count of commits
    temporary: dict = field(default_factory=dict)
    committed_temporary: dict = field(default_factory=dict)
    savepoints: list = field(default_factory=list)


def _with_changes(tables, changes):
    changed = dict(tables)
    for name, change in changes.items():
        if isinstance(change, dict) and name in tables:
            rows = {id: row for id, row in (tables[name].rows | change).items() if row}
            changed[name] = replace(tables[name], rows=rows)
        elif not isinstance(change, dict):
            changed[name] = change
    return {name: table for name, table in changed.items() if table}


clients = st.sampled_from([0, 0, 1])
names = st.sampled_from(["a", "a", "a", "b", TEMPORARY])
savepoints = st.sampled_from("st")
numbers = st.integers(0, 9)
spans = st.builds(
    lambda start, size: range(start, start + size),
    st.integers(0, 20) | st.integers(0, 1500),
    st.sampled_from(
        [1, 1, 1, 1, 2, 2, 5, 10, 40, 100, 300]
    ),  # to the tail, or straight into blocks
)


class Machine(RuleBasedStateMachine):
    def __init__(self, folder, figures):
        super().__init__()
        self.figures, self.stack = figures, ExitStack()
        self.path = os.path.join(
            self.stack.enter_context(tempfile.TemporaryDirectory(dir=folder)), "db"
        )
        self.committed, self.commits = {}, 0
        self.clients = [self.connect(), self.connect()]

    def connect(self):
        db = sqlvec.connect(self.path, autocommit=True)
        db.execute("SET lock_timeout = 1")
        return Client(db)

    @initialize(
        stage_bytes=st.sampled_from([None, 20_000]),
        kind=st.sampled_from(["hnsw", "ivfflat", "btree"]),
        rows=st.sampled_from([300, 10, 10, 30, 100, 600]),
    )
    def start(self, stage_bytes, kind, rows):
        self.stack.enter_context(staging_at(stage_bytes))
        for who, name in ((0, "a"), (1, "b"), (0, TEMPORARY), (1, TEMPORARY)):
            self.create(who, name)
        self.index(0, "a", kind)
        self.insert_many(0, "a", range(rows), 0)

    def teardown(self):
        with self.stack:
            for client in self.clients:
                client.db.close()
            with sqlvec.connect(self.path) as db:
                for name, table in self.committed.items():
                    self.compare(db.execute(f"SELECT * FROM {name} ORDER BY id").fetchall(), table)
            assert sqlvec.check(self.path) == []

    # The model

    def tables(self, client):
        shared = client.snapshot[0] if client.snapshot else self.committed
        return _with_changes(shared, client.shared) | client.temporary

    def table(self, client, name):
        if name not in self.tables(client):
            raise Refusal("42P01")
        return self.tables(client)[name]

    def lock(self, client, name, sqlstate):
        """Allow a refusal that another transaction on the table may have caused."""
        others = (other for other in self.clients if other is not client and other.in_block)
        if sqlstate == "55P03" and any(name in other.touched for other in others):
            raise Refusal(sqlstate)
        if sqlstate == "40001" and client.snapshot and client.snapshot[1] != self.commits:
            raise Refusal(sqlstate)
        if sqlstate == "23505" and client.snapshot and client.snapshot[1] != self.commits:
            raise Refusal(sqlstate)  # the row may be one that the snapshot does not show

    def store(self, client, name, table, ids=None):
        """Keep a change to some rows of a table, or to all of it. It must be the only one."""
        if name == TEMPORARY:
            client.temporary = {name: table} if table else {}
            return
        for other in self.clients:
            if (
                other is not client
                and (theirs := other.shared.get(name, {})) != {}
                and ids != set()
            ):
                both = isinstance(theirs, dict) and ids is not None
                assert both and not ids & theirs.keys(), "the write did not wait"
        if client.snapshot and not isinstance(own := client.shared.get(name, {}), Table):
            seen, latest = (
                each.get(name, Table()) for each in (client.snapshot[0], self.committed)
            )
            for id in seen.rows | latest.rows if ids is None else ids:
                assert own is None or seen.rows.get(id) == latest.rows.get(id), "a lost update"
        if ids is not None and isinstance(own := client.shared.get(name, {}), dict):
            table = own | {id: table.rows.get(id) for id in ids}
        client.shared = client.shared | {name: table}

    def end(self, client, commits):
        if commits:
            client.committed_temporary = client.temporary
            if client.shared:
                self.committed = _with_changes(self.committed, client.shared)
                self.commits += 1
        client.temporary, client.savepoints = client.committed_temporary, []
        client.in_block = client.has_failed = False
        client.shared, client.touched, client.snapshot = {}, set(), None

    def step(self, who, sql, model, parameters=None, recovers=False):
        """Run `sql`, and then `model`, which must refuse it for the same reason or not at all."""
        client, cursor, sqlstate, expected = self.clients[who], None, None, None
        try:
            run = client.db.executemany if isinstance(parameters, list) else client.db.execute
            cursor = run(sql, parameters)
        except sqlvec.Error as error:
            sqlstate = error.sqlstate
        try:
            if client.has_failed and not recovers:
                raise Refusal("25P02")
            model(client, cursor, sqlstate)
            if not client.in_block:
                self.end(client, commits=True)
        except Refusal as refusal:
            expected, was_in_block = refusal.args[0], client.in_block
            if client.savepoints:
                _, client.shared, client.temporary = client.savepoints[-1]
            else:
                self.end(client, commits=False)
            client.in_block = client.has_failed = was_in_block
        assert sqlstate == expected, sql
        assert client.db.in_transaction == client.in_block
        self.figures.update(
            ["steps", f"steps refused with {sqlstate}" if sqlstate else "steps done"]
        )
        if sqlstate == "25P02":  # or most steps would be spent in failed transactions
            self.recover(who)

    def assert_sums(self, name):
        """Hypothesis leaves some rules out of each run, so not all reading is left to it."""
        for client in self.clients:
            if not client.has_failed and (table := self.tables(client).get(name)):
                client.touched.add(name)
                found = client.db.execute(f"SELECT count(*), sum(id * n) FROM {name}").fetchone()
                total = sum(id * n for id, (n, _) in table.rows.items()) if table.rows else None
                assert found == (len(table.rows), total)

    def recover(self, who):
        if saved := self.clients[who].savepoints:
            self.rollback_to(who, saved[-1][0])
        else:
            self.finish(who, "ROLLBACK")

    def write(self, who, name, sql, change, parameters=None):
        """`change` takes the rows, and gives the new ones and how many it touched."""

        def model(client, cursor, sqlstate):
            table = self.table(client, name)
            client.touched.add(name)
            self.lock(client, name, sqlstate)
            rows, count = change(table.rows)
            assert cursor is None or cursor.rowcount == count
            ids = {id for id in rows | table.rows if rows.get(id) is not table.rows.get(id)}
            self.store(client, name, replace(table, rows=rows), ids)

        self.step(who, sql, model, parameters)
        self.assert_sums(name)

    def define(self, who, name, sql, change, creates=False):
        def model(client, cursor, sqlstate):
            client.touched.add(name)
            self.lock(client, name, sqlstate)
            if creates and name in self.tables(client):
                raise Refusal("42P07")
            self.store(client, name, change(None if creates else self.table(client, name)))

        self.step(who, sql, model)

    def query(self, who, name, sql, verify, parameters=None):
        client = self.clients[who]

        def model(client, cursor, sqlstate):
            table = self.table(client, name)
            client.touched.add(name)
            if cursor:
                verify(cursor.fetchall(), table)

        self.step(who, sql, model, parameters)
        if parameters and name in self.tables(client) and not client.has_failed:
            client.db.execute(sql, parameters)
            model(client, client.db.execute(sql, parameters), None)  # a third run is compiled

    # Writes

    @rule(who=clients, name=names, span=spans, n=numbers, conflict=st.sampled_from([0, 1, 2, 2]))
    def insert(self, who, name, span, n, conflict):
        new = {id: (n, (id + 499 * n) % len(POOL)) for id in span}

        def change(rows):
            if not conflict and rows.keys() & new:
                raise Refusal("23505")
            return (new | rows, len(new.keys() - rows)) if conflict == 1 else (rows | new, len(new))

        clause = [
            "",
            "ON CONFLICT DO NOTHING",
            "ON CONFLICT (id) DO UPDATE SET n = excluded.n, e = excluded.e",
        ][conflict]
        vectors = [TEXTS[pick] for _, pick in new.values()]
        source = "SELECT i, ?::int, v::vector FROM unnest(?::int[], ?::text[]) AS given (i, v)"
        sql = f"INSERT INTO {name} (id, n, e) {source} {clause}"
        self.write(who, name, sql, change, (n, list(span), vectors))

    @rule(who=clients, name=names, span=spans, n=numbers)
    def insert_many(self, who, name, span, n):
        new = {id: (n, (id + 251 * n) % len(POOL)) for id in span}
        sql = f"INSERT INTO {name} (id, n, e) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        given = [(id, n, POOL[pick]) for id, (_, pick) in new.items()]
        self.write(who, name, sql, lambda rows: (new | rows, len(new.keys() - rows)), given)

    @rule(who=clients, name=names, span=spans)
    def update(self, who, name, span):
        def change(rows):
            changed = {id: ((n + 1) % 10, pick) for id, (n, pick) in rows.items() if id in span}
            return rows | changed, len(changed)

        sql = f"UPDATE {name} SET n = (n + 1) % 10 WHERE id >= ? AND id < ?"
        self.write(who, name, sql, change, (span.start, span.stop))

    @rule(who=clients, name=names, span=spans, n=st.none() | numbers)
    def delete(self, who, name, span, n):
        def change(rows):
            kept = {
                id: row
                for id, row in rows.items()
                if (id not in span if n is None else row[0] != n)
            }
            return kept, len(rows) - len(kept)

        sql = f"DELETE FROM {name} WHERE {'id >= ? AND id < ?' if n is None else 'n = ?'}"
        self.write(who, name, sql, change, (span.start, span.stop) if n is None else (n,))

    # Definitions

    @rule(who=clients, name=st.sampled_from(["a", "b", TEMPORARY]))
    def create(self, who, name):
        columns = "id int PRIMARY KEY, n int, e vector(8)"
        sql = f"CREATE {'TEMP' * (name == TEMPORARY)} TABLE {name} ({columns})"
        self.define(who, name, sql, lambda _: Table(), creates=True)

    @rule(who=clients, name=names, what=st.sampled_from(["column"] * 4 + ["truncate", "drop"]))
    def alter(self, who, name, what):
        if what == "drop":
            self.define(who, name, f"DROP TABLE {name}", lambda _: None)
            self.create(who, name)
        elif what == "truncate":
            self.define(who, name, f"TRUNCATE {name}", lambda table: replace(table, rows={}))
        elif name != TEMPORARY:
            had = self.tables(self.clients[who]).get(name, Table()).has_extra
            sql = f"ALTER TABLE {name} {'DROP extra' if had else 'ADD extra int DEFAULT 7'}"
            self.define(who, name, sql, lambda table: replace(table, has_extra=not had))

    @rule(who=clients, name=names, kind=st.sampled_from(list(INDEXES)))
    def index(self, who, name, kind):
        had = kind in self.tables(self.clients[who]).get(name, Table()).indexes
        index = f"{name}_{kind}"
        sql = f"DROP INDEX {index}" if had else f"CREATE INDEX {index} ON {name} {INDEXES[kind]}"
        self.define(who, name, sql, lambda table: replace(table, indexes=table.indexes ^ {kind}))

    # Transactions

    @rule(who=clients, repeatable=st.booleans())
    def begin(self, who, repeatable):
        def model(client, cursor, sqlstate):
            client.in_block = True
            client.snapshot = (self.committed, self.commits) if repeatable else None

        if not self.clients[who].in_block:
            self.step(who, "BEGIN" + " ISOLATION LEVEL REPEATABLE READ; SELECT" * repeatable, model)

    @rule(who=clients, command=st.sampled_from(["COMMIT", "COMMIT", "ROLLBACK"]))
    def finish(self, who, command):
        def model(client, cursor, sqlstate):
            commits = command == "COMMIT" and not client.has_failed
            assert cursor.statusmessage == ("COMMIT" if commits else "ROLLBACK")
            self.end(client, commits)

        self.step(who, command, model, recovers=True)
        self.assert_sums("a")

    @rule(who=clients, name=savepoints)
    def savepoint(self, who, name):
        def model(client, cursor, sqlstate):
            client.savepoints.append((name, client.shared, client.temporary))

        self.begin(who, repeatable=False)
        self.step(who, f"SAVEPOINT {name}", model)

    def find(self, client, name):
        found = [at for at, savepoint in enumerate(client.savepoints) if savepoint[0] == name]
        if not found:
            raise Refusal("3B001" if client.in_block else "25P01")
        return found[-1]

    def rollback_to(self, who, name):
        def model(client, cursor, sqlstate):
            del client.savepoints[self.find(client, name) + 1 :]
            _, client.shared, client.temporary = client.savepoints[-1]
            client.has_failed = False

        self.step(who, f"ROLLBACK TO {name}", model, recovers=True)
        self.assert_sums("a")

    @rule(who=clients, name=savepoints, releases=st.sampled_from([False, False, True]))
    def leave_savepoint(self, who, name, releases):
        def model(client, cursor, sqlstate):
            del client.savepoints[self.find(client, name) :]

        if releases:
            self.step(who, f"RELEASE {name}", model)
        elif self.clients[who].savepoints:
            self.rollback_to(who, name)

    @rule(which=st.sampled_from([[0], [1], [1], [0, 1]]), closes=st.booleans())
    def reopen(self, which, closes):
        """Without `closes`, the connection is only dropped."""
        for who in which:
            if closes:
                self.clients[who].db.close()
            self.clients[who].db = None
        for who in which:
            self.clients[who] = self.connect()
        self.figures.update(["steps", "steps done"])
        self.create(which[0], TEMPORARY)

    # Reads

    def compare(self, found, table, wanted=lambda id, n: True):
        rows = sorted((id, *row) for id, row in table.rows.items() if wanted(id, row[0]))
        extra = (7,) * table.has_extra
        assert [row[:2] + row[3:] for row in found] == [row[:2] + extra for row in rows]
        assert b"".join(row[2] for row in found) == POOL[[row[2] for row in rows]].tobytes()

    @rule(who=st.integers(0, 1), name=names, by=st.sampled_from(["", "id", "n"]), key=numbers)
    def read(self, who, name, by, key):
        def verify(found, table):
            self.compare(found, table, lambda id, n: {"": key, "id": id, "n": n}[by] == key)

        clause = {"": "ORDER BY id", "id": "WHERE id = ?", "n": "WHERE n = ? ORDER BY id"}[by]
        self.query(who, name, f"SELECT * FROM {name} {clause}", verify, (key,) if by else None)

    @rule(who=st.integers(0, 1), name=names, pick=st.integers(0, 1999), below=st.none() | numbers)
    def search(self, who, name, pick, below):
        def verify(found, table):
            rows = {id: row for id, row in table.rows.items() if below is None or row[0] < below}
            true = np.linalg.norm(POOL[[row[1] for row in rows.values()]] - POOL[pick], axis=1)
            by_id, distances = dict(zip(rows, true, strict=True)), [row[1] for row in found]
            assert len(dict(found)) == min(5, len(rows)) and distances == sorted(distances)
            assert np.allclose(distances, [by_id[id] for id, _ in found], atol=1e-3)
            hits = sum(distance <= np.sort(true)[:5][-1] + 1e-3 for distance in distances)
            assert hits == len(found) or table.indexes - {"btree"}
            self.figures.update({"neighbours asked for": len(found), "neighbours found": int(hits)})

        condition = "" if below is None else f"WHERE n < {below}"
        sql = f"SELECT id, e <-> $1 FROM {name} {condition} ORDER BY 2 LIMIT 5"
        self.query(who, name, sql, verify, (POOL[pick],))


def run(path, steps, seed):
    figures = Counter()
    while figures["steps"] < steps:
        settings = hypothesis.settings(
            max_examples=max((steps - figures["steps"]) // STEPS_AT_ONCE // 2, 3),
            stateful_step_count=STEPS_AT_ONCE,
            deadline=None,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        make = hypothesis.seed(f"{seed} {figures['steps']}")(
            lambda: Machine(os.path.dirname(path), figures)
        )
        run_state_machine_as_test(make, settings=settings)
    assert figures["neighbours found"] >= 0.97 * figures["neighbours asked for"]
    return figures
