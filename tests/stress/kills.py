"""Kill a writer at random moments. After each kill the file must hold exactly its commits."""

import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import pairwise

import numpy as np

import sqlvec
from tests.stress import PROCESSES, staging_at
from tests.stress.workload import Workload, perform, summary


def _write(path, workload, pipe, stage_bytes):
    """For ever, announcing each step with the number of commits that have returned."""
    with staging_at(stage_bytes), sqlvec.connect(path) as db:
        while True:
            acknowledged = workload.done
            for kind, sql, rows in workload.next():
                pipe.send((kind, acknowledged, time.perf_counter()))
                perform(db, sql, rows)
            pipe.send(("commit", acknowledged, time.perf_counter()))
            db.commit()
            pipe.send(("idle", workload.done, time.perf_counter()))


def _kill_a_writer(path, workload, random, durations):
    """The step that it died in, and how many commits it had acknowledged."""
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
    for _ in range(kills):
        with ExitStack() as stack:
            # LMDB starts its locks afresh if nobody has the file open, and must mend them if not.
            if random.random() < 0.5:
                stack.enter_context(sqlvec.connect(path))
            kind, acknowledged = _kill_a_writer(path, workload, random, durations)
            db = stack.enter_context(sqlvec.connect(path))
            db.execute("LOCK log NOWAIT")
            workload = workload.catch_up(db, acknowledged)
            workload.compare(db)
            recalls.append(workload.recalls(db, random))
            db.rollback()
            assert sqlvec.check(path) == []
        figures[f"kills during {kind}"] += 1
        figures["commits that stood unacknowledged"] += workload.done > acknowledged
    return {**figures, **summary(recalls), "transactions": workload.done}
