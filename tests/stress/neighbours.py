"""Seven writers that keep transactions open beside a workload, and get in its way."""

import time
from contextlib import suppress

import numpy as np

import sqlvec
from sqlvec.index import calibration
from tests.stress import PROCESSES, staging_at
from tests.stress.workload import IDS

COUNT = 7
SETTINGS = "SET deadlock_timeout = '50ms'; SET lock_timeout = '300s'"
_SETUP = f"""
CREATE TABLE tallies (writer int PRIMARY KEY, done int);
INSERT INTO tallies SELECT generate_series(0, {COUNT - 1}), 0;
CREATE TABLE batches (id serial PRIMARY KEY, writer int, number int, e vector(2));
CREATE INDEX ON batches (writer);
CREATE INDEX ON batches USING hnsw (e vector_l2_ops)"""


def _size(number):
    """Return how many rows a writer has after so many commits."""
    return 300 if number % 50 == 3 else number % 4


def _replace_batch(db, writer, random):
    sql = "UPDATE tallies SET done = done + 1 WHERE writer = ? RETURNING done"
    (number,) = db.execute(sql, (writer,)).fetchone()
    db.execute("DELETE FROM batches WHERE writer = ?", (writer,))
    db.execute(
        """INSERT INTO batches (writer, number, e)
        SELECT $1, $2, ARRAY[n, $2::int] FROM generate_series(1, $3) n""",
        (writer, number, _size(number)),
    )
    time.sleep(random.random() / 5)
    # This changes no value, but it must neither undo the workload's writes nor lose its rows.
    db.execute("UPDATE items SET amount = amount WHERE id = ?", (random.integers(IDS),))
    time.sleep(random.random() / 50)
    return number


class Neighbours:
    def __init__(self, path, seed):
        self._path, self._random, self._running = path, np.random.default_rng(seed), {}
        self.acknowledged, self._attempted = (PROCESSES.RawArray("q", COUNT) for _ in range(2))
        with sqlvec.connect(path) as db:
            db.execute(_SETUP)

    def _write(self, writer, seed, has_begun):
        random = np.random.default_rng(seed)
        calibration.QUERIES = 12  # nobody searches its table, and trials would fill both cores
        with staging_at(random.choice([None, 2000])), sqlvec.connect(self._path) as db:
            db.execute(f"{SETTINGS}; COMMIT")
            while True:
                with suppress(sqlvec.errors.DeadlockDetected):
                    db.execute("SELECT FROM tallies WHERE writer = ? FOR UPDATE", (writer,))
                    has_begun.value = True
                    self._attempted[writer] = number = _replace_batch(db, writer, random)
                    db.commit()
                    self.acknowledged[writer] = number
                db.rollback()

    def start(self):
        """Replace those that were killed, and wait until each is in a transaction."""
        begun = []
        for writer in set(range(COUNT)) - self._running.keys():
            begun.append(PROCESSES.RawValue("b"))
            arguments = writer, self._random.integers(1 << 62), begun[-1]
            self._running[writer] = PROCESSES.Process(target=self._write, args=arguments)
            self._running[writer].start()
        while not all(each.value for each in begun):
            self._assert_alive()
            time.sleep(0.01)

    def _assert_alive(self):
        assert all(each.is_alive() for each in self._running.values()), "a neighbour failed"

    def kill(self, count):
        self._assert_alive()
        for writer in self._random.permutation(list(self._running))[:count]:
            self._running[writer].kill()
            self._running.pop(writer).join()
        return int(count)

    def compare(self, db):
        """Check that each writer's commits are whole and that none is missing, while they go on."""
        least = list(self.acknowledged)
        found = db.execute("""
            SELECT done, count(id), count(id) FILTER (WHERE number = done)
            FROM tallies LEFT JOIN batches USING (writer) GROUP BY writer ORDER BY writer""")
        for writer, (done, rows, current) in enumerate(found):
            assert least[writer] <= done <= self._attempted[writer], (writer, done)
            assert rows == current == _size(done), (writer, done, rows, current)
        self._assert_alive()

    def close(self):
        for process in self._running.values():
            process.kill()
            process.join()
