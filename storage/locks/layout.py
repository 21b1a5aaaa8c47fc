"""The lock table's part of DB-lock: a header, and then a record for each connection.

Byte n of the header is set once there are `8 << n` records. The word at byte 48 has a bit for
each bucket in which ACCESS EXCLUSIVE may be wanted (`reads.py`), and from byte 56 on come the first
cells of the counters (`cells.py`). A record has:

    0     32 words, named below
    256   the filter: a byte for each of 256 buckets, with the modes that it may hold or await there
    512   the first 16 entries of its session's log of locks
    896   the first 60 of its transaction's
    2336  4 hints, by table: the last row that its transaction has taken for a new one, with a tag

The rest of a log is in a file of the folder DB-locks. Only its owner writes to a record, but for
the words marked `*`, which are never a matter of who holds what.
"""

import struct

from sqlvec.storage.locks.modes import ENTRY

(
    PID,  # 0 if the record is free
    GENERATION,  # how many connections have had it
    TOKEN,  # a random number, which names the files of its logs
    HELD,  # entries of the transaction's log
    CLAIMED,  # the same, with those that it has yet to find free
    EPOCH,  # changes when entries of that log may be written over
    SESSION_ENTRIES,
    TICKET,  # * its place in a queue
    *_AWAITED,  # the five fields of the lock that it waits for
    WAIT_START,  # 0 if it does not wait. Times are in microseconds.
    HEARTBEAT,  # when it last woke from its wait
    BELL,  # waiters sleep until this changes
    IS_AWAITED,  # * whether anybody does
    SIGNAL,  # * its pid, if its statement is to stop
    TERMINATED,  # * its pid, if it is to end
    BACKEND_START,  # from here on, the words describe the connection
    TRANSACTION_START,  # of a transaction block, and negated if that has failed
    STATEMENT_START,
    IDLE_SINCE,  # in nanoseconds; 0 during a statement
    TEXTS,  # their address on a board, which takes four words
) = range(24)
READS, MOST_READS = 27, 5  # the last words: tables that it has read, and then zeros

WAIT = struct.Struct("=5qQ2q")  # the words from TICKET to HEARTBEAT

FILTER, BUCKETS = 256, 256
LATCH = 127  # the bucket that is the latch of the counters
SESSION_LOG, SESSION_INLINE = 512, 16
LOG, INLINE = SESSION_LOG + ENTRY.size * SESSION_INLINE, 60
HINTS, MOST_HINTS = (LOG + ENTRY.size * INLINE) // 8, 4  # in words
RECORD = 2368  # an odd number of cache lines, so that a byte of each falls in a different set

EXCLUDED, CELLS, HEADER = 48, 56, 64 + 24 * 256
FEWEST_RECORDS = 8
