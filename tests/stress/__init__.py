"""Kills, Ctrl-C, contention and a state machine: brief in the tests, and long in `__main__`."""

import multiprocessing
from contextlib import contextmanager

from sqlvec.storage import transaction

# A fork starts with the parent's modules and kernels loaded, which saves a second each time.
PROCESSES = multiprocessing.get_context(
    "fork" if "fork" in multiprocessing.get_all_start_methods() else "spawn"
)


@contextmanager
def staging_at(size):
    """Have small transactions put blocks in the file before they commit, as large ones do."""
    usual, transaction.STAGE_BYTES = transaction.STAGE_BYTES, size or transaction.STAGE_BYTES
    try:
        yield
    finally:
        transaction.STAGE_BYTES = usual
