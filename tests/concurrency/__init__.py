"""Many transactions at once: random histories, recorded interleavings, and faults in waits."""

from pathlib import Path

import psycopg

import sqlvec

ERRORS = sqlvec.Error, psycopg.Error


def connect(target):
    """Connect to a Path, or by libpq's string. Either connection takes $1 and commits by itself."""
    if isinstance(target, Path):
        return sqlvec.connect(target, autocommit=True)
    return psycopg.connect(target, autocommit=True, cursor_factory=psycopg.RawCursor)


def pid_of(db):
    return db.execute("SELECT pg_backend_pid()").fetchone()[0]


def blockers(db, pid):
    """Return the pids of the connections that hold this one up."""
    return set(db.execute("SELECT pg_blocking_pids($1)", (pid,)).fetchone()[0])
