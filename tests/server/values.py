"""Values of every type, with their binary forms as PostgreSQL sends them.

python -m tests.server.values URL records the forms of the expressions in values.txt.
"""

import sys
from pathlib import Path

import psycopg

_FILE = Path(__file__).with_name("values.txt")
_LINES = [line.partition("\t") for line in _FILE.read_text("utf-8").splitlines()]
VALUES = [(*sql.rsplit("::", 1), bytes.fromhex(form)) for sql, _, form in _LINES]


def binary_form(db, sql):
    return db.execute(f"SELECT {sql}", binary=True).pgresult.get_value(0, 0)


if __name__ == "__main__":
    with psycopg.connect(sys.argv[1]) as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        lines = [f"{sql}\t{binary_form(db, sql).hex()}\n" for sql, _, _ in _LINES]
        db.rollback()
    _FILE.write_text("".join(lines), "utf-8")
