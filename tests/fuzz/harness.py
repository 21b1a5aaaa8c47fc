"""Runs inputs, and keeps one of each kind that ends badly."""

import signal
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import sqlvec
from tests.oracle import read_cases

TIMEOUT = "3s"
# Seconds of CPU, after which a statement is cancelled, and then has ignored that.
ALLOWANCE, PATIENCE = 0.3, 1.5


class Overran(BaseException):
    pass


@cache
def corpus():
    """The recorded statements, file by file."""
    files = sorted(Path(__file__).parent.with_name("sql").glob("*.sql"))
    return [[sql for sql, _ in read_cases(file)] for file in files]


def connect():
    db = sqlvec.connect(":memory:", autocommit=True)
    db.execute(f"CREATE EXTENSION vector; SET statement_timeout = '{TIMEOUT}'")
    return db


class Trial:
    def __init__(self, report=None, watches_time=False):
        self.outcomes = Counter()
        self.faults = {}  # descriptions, by where they were raised
        self._report, self._watches_time = report, watches_time

    def execute(self, db, sql, parameters=None):
        """The rows as text, or None. They are also converted to Python's values."""
        with self.attempt(db, sql, parameters):
            cursor = db.execute(sql, parameters)
            if cursor.description is not None and cursor.rowcount < 1000:
                rows = cursor._result.rows(0, cursor.rowcount, as_text=True)
                with suppress(sqlvec.DataError):  # such as a year past 9999
                    cursor.fetchall()
                return rows
        return None

    @contextmanager
    def attempt(self, db, *input):
        try:
            with self._watched(db):
                yield
        except (Exception, Overran) as error:
            if isinstance(error, sqlvec.Error) and not error.sqlstate.startswith("XX"):
                self.outcomes["refused"] += 1
            else:
                self.outcomes["faults"] += 1
                self._keep(error, input)
        else:
            self.outcomes["accepted"] += 1

    @contextmanager
    def _watched(self, db):
        if not self._watches_time:
            yield
            return

        def cancel(*_):
            db.cancel()
            signal.signal(signal.SIGPROF, _give_up)
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)

        signal.signal(signal.SIGPROF, cancel)
        signal.setitimer(signal.ITIMER_PROF, ALLOWANCE)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _keep(self, error, input):
        while isinstance(error, sqlvec.Error) and error.__cause__:
            error = error.__cause__
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if not {"site-packages", "fuzz"} & set(_parts(frame))]
        place = " < ".join(f"{'/'.join(_parts(f)[-2:])}:{f.lineno}" for f in ours[:-4:-1])
        key = type(error).__name__, place.partition(" ")[0]
        if key not in self.faults:
            self.faults[key] = f"{key[0]}: {error!s:.100} at {place}\n    {input!r:.1500}"
            if self._report:
                self._report(self.faults[key])


def _parts(frame):
    return Path(frame.filename).parts


def _give_up(number, frame):
    while frame and not frame.f_code.co_filename.endswith("codegen.py"):
        frame = frame.f_back
    if frame:  # a kernel is being compiled
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    else:
        raise Overran
