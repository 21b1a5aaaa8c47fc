"""A sort, a join and a whole table over the wire, under a limit far below the table's size.

python -m tests.server.large_table [MEGABYTES [BYTES_IN_A_ROW]]

It checks each answer, prints the growth of the server's private memory at its peak, and fails if
that passes the limit of 100 MB. It needs about four times the table's size on disk.
"""

import sys
import tempfile
import threading
from hashlib import md5
from pathlib import Path

import sqlvec
from tests.server.process import ServerProcess, connect

LIMIT = 100  # megabytes


def body(id, repeats):
    return md5(str(id).encode()).hexdigest() * repeats


def create(path, rows, repeats):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(f"SET sqlvec.statement_memory = '{LIMIT}MB'")
        db.execute("CREATE TABLE t (id int, partner int, body text)")
        db.execute(
            "INSERT INTO t SELECT n, $1 + 1 - n, repeat(md5(n::text), $2) "
            "FROM generate_series(1, $1::int) n",
            (rows, repeats),
        )


def private_megabytes(server):
    usage = server.usage.memory_info()
    return (usage.rss - usage.shared) >> 20


def measure(path, sql, rows, is_right):
    """Return the growth of a new server at its peak, while a client reads the rows of `sql`."""

    def watch():
        while not done.wait(0.005):
            readings.append(private_megabytes(server))

    with ServerProcess(path, "--workers", "1") as server, connect(server) as db:
        db.execute(f"SET sqlvec.statement_memory = '{LIMIT}MB'")
        readings, done = [private_megabytes(server)], threading.Event()
        threading.Thread(target=watch, daemon=True).start()
        count, previous = 0, None
        for row in db.cursor().stream(sql, size=1000):
            assert is_right(row, previous), row[0]
            count, previous = count + 1, row
        done.set()
        assert count == rows, count
        return max(readings) - readings[0], sum(server.usage.cpu_times()[:2])


def main(megabytes=2048, width=1024):
    rows, repeats = (megabytes << 20) // width, width // 32
    checks = {
        "SELECT * FROM t": lambda row, last: (
            row[0] == 1 + (last[0] if last else 0) and row[2] == body(row[0], repeats)
        ),
        "SELECT * FROM t ORDER BY body": lambda row, last: (
            row[2] == body(row[0], repeats) and (not last or last[2] < row[2])
        ),
        "SELECT a.id, a.body, b.body FROM t a JOIN t b ON a.partner = b.id": lambda row, _: (
            row[1:] == (body(row[0], repeats), body(rows + 1 - row[0], repeats))
        ),
    }
    worst = 0
    with tempfile.TemporaryDirectory() as folder:
        create(path := Path(folder, "large.db"), rows, repeats)
        print(f"{rows:,} rows, {path.stat().st_size >> 20} MB", flush=True)
        for sql, is_right in checks.items():
            growth, seconds = measure(path, sql, rows, is_right)
            print(f"+{growth} MB, {seconds:.0f} s of the server's CPU: {sql}", flush=True)
            worst = max(worst, growth)
    return worst > LIMIT


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
