"""Press Ctrl-C at random moments. The connection must go on, with all of a transaction or none."""

import copy
import signal
import time
from collections import Counter

import numpy as np

import sqlvec
from tests.stress import staging_at
from tests.stress.workload import Workload, perform, summary


def _interrupt(db, workload, delay):
    """Run transactions until a timer's signal comes. Returns the step, and the commits before."""
    kind, acknowledged, error = "idle", workload.done, None
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        steps = workload.next()
        signal.setitimer(signal.ITIMER_REAL, delay)
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            for kind, sql, rows in steps:  # noqa: B007
                perform(db, sql, rows)
            kind = "commit"
            db.commit()
            kind, acknowledged = "idle", workload.done
            steps = workload.next()
        time.sleep(0.01)
        kind = "a finalizer, where Python ignores it"
    except KeyboardInterrupt as interrupt:
        error = interrupt
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    return kind, acknowledged, error


def run(path, interrupts, seed):
    random, workload = np.random.default_rng(seed), Workload(seed)
    workload.create(path)
    figures, recalls = Counter(), []
    with sqlvec.connect(path) as db, sqlvec.connect(path) as other:
        for _ in range(interrupts):
            delay = random.exponential(0.05)
            with staging_at(random.choice([None, 100_000])):
                # The exception is kept, as by an interactive Python, with all that it refers to.
                kind, acknowledged, _error = _interrupt(db, copy.deepcopy(workload), delay)
            db.rollback()
            other.execute("LOCK log NOWAIT")
            workload = workload.catch_up(other, acknowledged)
            other.rollback()
            workload.compare(db)
            recalls.append(workload.recalls(db, random))
            db.rollback()
            figures[f"interrupts during {kind}"] += 1
    assert sqlvec.check(path) == []
    return {**figures, **summary(recalls), "transactions": workload.done}
