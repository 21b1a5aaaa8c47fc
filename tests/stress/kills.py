"""Kill some of eight writers at random moments. The file must then hold exactly their commits."""

import time
from collections import Counter
from contextlib import closing, suppress
from itertools import pairwise

import numpy as np

import sqlvec
from tests.stress import PROCESSES, staging_at
from tests.stress.neighbours import SETTINGS, Neighbours
from tests.stress.workload import Workload, perform, summary


def _write(path, workload, pipe, stage_bytes):
    """For ever, announcing each step with the number of commits that have returned."""
    with staging_at(stage_bytes), sqlvec.connect(path) as db:
        db.execute(f"{SETTINGS}; COMMIT")
        while True:
            acknowledged, steps = workload.done, workload.next()
            while not _perform_all(db, steps, pipe, acknowledged):
                db.rollback()
            pipe.send(("commit", acknowledged, time.perf_counter()))
            db.commit()
            pipe.send(("idle", workload.done, time.perf_counter()))


def _perform_all(db, steps, pipe, acknowledged):
    """Return False if the transaction was chosen to end a deadlock."""
    with suppress(sqlvec.errors.DeadlockDetected):
        for kind, sql, rows in steps:
            pipe.send((kind, acknowledged, time.perf_counter()))
            perform(db, sql, rows)
        return True
    return False


def _kill_a_writer(path, workload, random, durations):
    """Return the step that it died in, and how many commits it had acknowledged."""
    reader, writer = PROCESSES.Pipe(duplex=False)
    stage_bytes = random.choice([None, 100_000])
    process = PROCESSES.Process(target=_write, args=(path, workload, writer, stage_bytes))
    process.start()
    writer.close()
    steps, wants_commit = [], random.random() < 0.4
    with reader:
        try:
            wanted = random.integers(1, 14)
            while len(steps) < wanted or (wants_commit and steps[-1][0] != "commit"):
                assert reader.poll(600), "the writer is stuck"
                steps.append(reader.recv())
                if steps[-1][0] == "index" and random.random() < 0.3:  # they are rare
                    break
            time.sleep(random.random() * durations.get(steps[-1][0], 0.005))
            assert process.is_alive(), "the writer failed"
        finally:
            process.kill()
            process.join()
        with suppress(EOFError, BrokenPipeError):
            while True:
                steps.append(reader.recv())
    for (kind, _, start), (_, _, end) in pairwise(steps):
        durations[kind] = (durations.get(kind, end - start) * 3 + end - start) / 4
    return steps[-1][:2]


def run(path, kills, seed):
    random, workload = np.random.default_rng(seed), Workload(seed)
    workload.create(path)
    figures, durations, recalls = Counter(), {}, []
    with closing(Neighbours(path, seed)) as neighbours:
        for _ in range(kills):
            neighbours.start()
            kind, acknowledged = _kill_a_writer(path, workload, random, durations)
            # The lock file starts afresh if nobody has the database open, and is mended if not.
            figures["kills of its neighbours"] += neighbours.kill(random.choice([0, 1, 2, 7]))
            with sqlvec.connect(path) as db:
                db.execute("LOCK log NOWAIT")
                workload = workload.catch_up(db, acknowledged)
                workload.compare(db)
                recalls.append(workload.recalls(db, random))
                db.rollback()
                neighbours.compare(db)
            assert sqlvec.check(path) == []
            figures[f"kills during {kind}"] += 1
            figures["commits that stood unacknowledged"] += workload.done > acknowledged
        figures["transactions of its neighbours"] = sum(neighbours.acknowledged)
    return {**figures, **summary(recalls), "transactions": workload.done}
