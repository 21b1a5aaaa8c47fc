"""Run clients on threads in several processes, some of which are stopped or killed."""

import os
import pickle
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from unittest.mock import patch

from tests.concurrency import ERRORS, connect
from tests.stress import PROCESSES, staging_at

SETTINGS = """
SET deadlock_timeout = '30ms'; SET lock_timeout = '60s';
SET sqlvec.strategy = 'ANN-then-filter'; SET hnsw.iterative_scan = strict_order"""
_TRANSACTIONS_PER_CHORE = 50


def run_clients(
    target, setup, new_client, chores, transactions, seed, processes=3, threads=3, kill_every=100
):
    """Return all that the clients recorded, and counts of how their transactions ended.

    `target` is as for `connect`. One more process runs a statement of `chores` now and then.
    A seed fixes each client's choices; how they interleave is up to the system.
    """
    with connect(target) as db:
        for sql in setup:
            db.execute(sql)
    with tempfile.TemporaryDirectory() as folder:
        run = _Run(target, new_client, chores, transactions, seed, Path(folder))
        kills = _supervise(run, processes, threads, kill_every)
        entries = list(run.entries())
    ends = Counter(each for each in entries if isinstance(each, str))
    return [each for each in entries if not isinstance(each, str)], ends + Counter(kills=kills)


@dataclass
class _Run:
    target: Path | str
    new_client: Callable
    chores: list[str]
    transactions: int
    seed: int
    folder: Path

    def __post_init__(self):
        self.begun = PROCESSES.RawValue("q")  # with no lock, which a kill could leave held

    def is_on(self):
        return self.begun.value < self.transactions

    def serve(self, numbers):
        """Run a client for each number. The first failure ends the run."""
        random = Random(f"{self.seed} {numbers}")
        with (
            staging_at(random.choice([None, 4000])),
            patch("sqlvec.tables.isolation.BULK_ROWS", random.choice([300, 10_000])),
            ThreadPoolExecutor(len(numbers)) as pool,
        ):
            for future in as_completed([pool.submit(self.work, number) for number in numbers]):
                if future.exception():
                    self.begun.value = 2 * self.transactions
                    future.result()

    def work(self, number):
        with connect(self.target) as db, (self.folder / str(number)).open("wb", 0) as log:
            client = self.new_client(db, number, Random(f"{self.seed} {number}"), self.begun)
            while self.is_on():
                self.begun.value += 1
                end = client.transact(lambda entry: log.write(pickle.dumps(entry)))
                log.write(pickle.dumps(end))

    def do_chores(self):
        random = Random(self.seed)
        with connect(self.target) as db:
            db.execute(SETTINGS)
            for due in range(0, self.transactions, _TRANSACTIONS_PER_CHORE):
                while self.begun.value < due:
                    time.sleep(0.02)
                try:
                    db.execute(random.choice(self.chores))
                except ERRORS as error:
                    if error.sqlstate != "40P01":
                        raise

    def entries(self):
        for path in self.folder.iterdir():
            with path.open("rb") as log, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(log)


def _suspend(process, seconds):
    if process.is_alive():
        os.kill(process.pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(process.pid, signal.SIGCONT)


def _supervise(run, processes, threads, kill_every):
    """Keep the processes going to the end of the run. Returns how many were killed on the way."""
    random, numbers, kills = Random(run.seed), count(1), 0
    # A long run can spare enough time for a suspended process to be passed over.
    pauses = [0.05] * 9 + [2.5] * (run.transactions > 2000)

    def start(work, *arguments):
        (process := PROCESSES.Process(target=work, args=arguments)).start()
        return process

    def start_clients():
        return start(run.serve, [next(numbers) for _ in range(threads)])

    running = [*(start_clients() for _ in range(processes)), start(run.do_chores)]
    try:
        while run.is_on() and not any(each.exitcode for each in running):
            time.sleep(random.random() / 50)
            if run.is_on() and run.begun.value > (kills + 1) * kill_every:
                _suspend(random.choice(running), random.choice(pauses))
                victim = random.randrange(processes)
                running[victim].kill()
                running[victim].join()
                running[victim], kills = start_clients(), kills + 1
        for process in running:
            process.join(0 if run.is_on() else 120)
        codes = [each.exitcode for each in running]
        assert codes == [0] * len(running), f"a client failed or hangs: {codes}"
    finally:
        for process in running:
            process.kill()
            process.join()
    return kills
