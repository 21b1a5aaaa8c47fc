"""CREATE INDEX CONCURRENTLY, which builds from a snapshot while others write to the table's tail.

Any index overlays the tail, so most need nothing more. One that is unique, or has expressions, must
see each row of writers that do not know of it. It catches up with them, at last under a brief lock.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlvec import errors
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.rows import computed_columns, save
from sqlvec.schema import TableDef
from sqlvec.storage.drafts import Roots
from sqlvec.storage.locks import Mode
from sqlvec.tables.tail import MAX_ROWS

_ROUNDS = 4  # of catching up before the lock is asked for, at most
_SHORTEST_WAIT, _LONGEST_WAIT = 0.01, 0.4  # seconds for which writers may queue behind it
_PAUSE_PER_WAIT = 4


@contextmanager
def one_snapshot(edit: Edit, table: TableDef) -> Iterator[None]:
    """Lock a table for a change to its indexes, and then keep others' commits out of view."""
    edit.await_kernels(table)
    edit.locks.storage(table.oid)
    edit.locks.definitions([table])
    isolation = edit.workspace.isolation
    keeps_snapshot, isolation.keeps_snapshot = isolation.keeps_snapshot, lambda: True
    try:
        yield
    finally:
        isolation.keeps_snapshot = keeps_snapshot


def follow_commits(edit: Edit, command: str) -> None:
    """Begin a statement that works beside writers, and so at READ COMMITTED in any case."""
    edit.outside_transaction_block(command)
    edit.host.settings.set("transaction_isolation", "read committed")


def add_concurrently(edit: Edit, table: TableDef) -> None:
    """Save a table that has a new last index."""
    with one_snapshot(edit, table):
        seen = edit.workspace.shared.base
        save(edit, table)
    index = table.indexes[-1]
    hidden = [id for id in index.column_ids if table.column(id).hidden]
    if not edit.workspace.isolation.is_contested(table) or not (index.unique or hidden):
        return
    for _ in range(_ROUNDS):
        seen, count = _catch_up(edit, table, hidden, seen)
        if count < MAX_ROWS:
            break
    _keep_out_writers(edit, table)
    _catch_up(edit, table, hidden, seen)


def _catch_up(edit: Edit, table: TableDef, hidden: list[int], seen: Roots) -> tuple[Roots, int]:
    """Index the rows written since the roots `seen`. Return the latest, and how many there were."""
    workspace = edit.workspace
    changes = workspace.isolation.changes(table, seen)
    latest, table = workspace.shared.base, edit.names.table(table.oid)
    if changes is None:
        return latest, 0
    slots = workspace.local_table(table).tail_slots
    workspace.amend(table, slots, computed_columns(edit, table, hidden, slots))
    return latest, len(slots)


def _keep_out_writers(edit: Edit, table: TableDef) -> None:
    """Take a SHARE lock, in short attempts, so that an idle writer does not hold up the others."""
    locks = edit.workspace.isolation.locks
    start, timeout, wait = time.monotonic(), locks.patience().lock_timeout, _SHORTEST_WAIT
    while timeout is None or time.monotonic() + wait < start + timeout:
        with suppress(errors.LockNotAvailable):
            return locks.lock_table_within(table.oid, Mode.SHARE, wait)
        pause = time.monotonic() + _PAUSE_PER_WAIT * wait
        while time.monotonic() < pause:
            if locks.lock_table(table.oid, Mode.SHARE, False):
                return None
            edit.host.check_for_interrupt()
            time.sleep(_SHORTEST_WAIT)
        wait = min(2 * wait, _LONGEST_WAIT)
    return locks.lock_table_within(table.oid, Mode.SHARE, _SHORTEST_WAIT)
