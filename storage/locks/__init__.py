"""The lock table, which all threads and processes on one file share.

It has no mutex, which a suspended process could keep. Each connection writes its locks in a record
of its own, and only reads the others'. To take a lock it publishes a claim and then looks for
rivals, so of two that conflict at least one sees the other. A record counts only while its owner
holds a byte lock on the file, which the system frees when a process dies.
"""

from sqlvec.storage.locks.backends import Activity, Backend
from sqlvec.storage.locks.modes import Kind, Lock, Mode, RowMode, advisory_lock
from sqlvec.storage.locks.owner import Locks
from sqlvec.storage.locks.reads import Reads
from sqlvec.storage.locks.table import LockTable
from sqlvec.storage.locks.waiting import Patience

__all__ = [
    "Activity",
    "Backend",
    "Kind",
    "Lock",
    "LockTable",
    "Locks",
    "Mode",
    "Patience",
    "Reads",
    "RowMode",
    "advisory_lock",
]
