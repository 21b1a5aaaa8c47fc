"""What the `processes` suite runs in other processes. Their inputs are mapped files."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count, cycle

import numpy as np

import sqlvec
from benchmarks.timing import timed

_ids = count(10**9)


@cache
def _cursor(path, thread=0):
    return sqlvec.connect(path, autocommit=True).cursor()


def _rows(path, name):
    vectors = np.asarray(np.load(path.with_name(f"{name}.npy"), mmap_mode="r"))
    return vectors, np.load(path.with_name(f"{name}-tenants.npy")).tolist()


def read(path, sql, seconds, threads=1):
    """Search for so long, with a connection for each thread. Returns the round of each."""
    queries, tenants = _rows(path, "queries")
    arguments = list(zip(queries, tenants, strict=True) if "$2" in sql else zip(queries))

    def search(thread):
        execute = _cursor(path, thread).execute
        first = thread * len(arguments) // threads
        turn = cycle(arguments[first:] + arguments[:first])
        return timed(lambda *parameters: execute(sql, parameters).fetchall(), turn, seconds)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(search, range(threads)))


def write(path, seconds):
    """Insert one row a commit, without pause, for so long. Returns how many."""
    vectors, tenants = _rows(path, "new")
    deadline, commits = time.perf_counter() + seconds, 0
    while time.perf_counter() < deadline:
        id = next(_ids)
        row = (id, vectors[id % len(vectors)], tenants[id % len(vectors)])
        _cursor(path).execute("INSERT INTO docs VALUES ($1, $2, $3)", row)
        commits += 1
    return commits
