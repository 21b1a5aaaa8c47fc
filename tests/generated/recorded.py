"""Digests of PostgreSQL's answers: a line for each seed, a word for each statement.

After a change to the grammar, write them again with `python -m tests.generated URL --record`.
"""

import hashlib
from pathlib import Path

import sqlvec

RECORDED = Path(__file__).with_name("answers.txt")


def digest(lines):
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:6]


def read_digests():
    return {int(seed): rest for seed, *rest in map(str.split, RECORDED.read_text().splitlines())}


# Values of sqlvec.rewrites and sqlvec.execution. A statement's first run is in batches anyway.
MODES = [("on", "auto"), ("off", "auto"), ("on", "rows")]


def connect(rewrites, execution="auto"):
    db = sqlvec.connect(":memory:", autocommit=True)
    db.execute("CREATE EXTENSION vector; CREATE EXTENSION pg_trgm; SET TIME ZONE 'UTC'")
    db.execute(f"SET sqlvec.rewrites = {rewrites}; SET sqlvec.execution = {execution}")
    return db
