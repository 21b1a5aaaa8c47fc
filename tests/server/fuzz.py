"""Damaged conversations, before and after login, with a server that this starts.

Every one must end in good time with well-framed replies and no internal error. Nothing may run
before login, and afterwards the write lock is free and the server's threads and files are gone.
"""

import random
import socket
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from tests.server import raw
from tests.server.process import PASSWORD, ServerProcess, connect, wait_for
from tests.server.raw import RawClient
from tests.server.values import VALUES

_INTRUSION = "INSERT INTO guarded VALUES (1)"
_ROW = [(7).to_bytes(4), b"seven", b"\0\2\0\0" + b"\x3f\x80\0\0" * 2]
_STATEMENTS = [
    *("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s", "", ";", "SELECT 1; SELECT 2"),
    *("SELECT * FROM t", "SELECT $1::int + 1", "SELECT $1::text, $2::vector", "SELECT 1/0"),
    *("INSERT INTO t VALUES ($1, $2, $3) RETURNING *", "DELETE FROM t", "SELECT FROM t"),
    *("SELECT id FROM t ORDER BY v <-> $1 LIMIT 2", "SELECT generate_series(1, 300)"),
    *("DECLARE a CURSOR WITH HOLD FOR SELECT generate_series(1, 5)", "FETCH 2 FROM a", "CLOSE ALL"),
    *("PREPARE a AS SELECT $1::int", "EXECUTE a(1)", "EXECUTE b", "DEALLOCATE ALL", "DISCARD ALL"),
    *("SHOW ALL", "SET TimeZone = 'Asia/Tokyo'", "EXPLAIN SELECT $1::int", "COPY t TO STDOUT"),
    *("COPY t FROM STDIN", "COPY t TO STDOUT (FORMAT binary)", "CREATE TEMP TABLE u AS SELECT $1"),
]
_NAMES = ["", "", "", "a", "b"]
_EDGES = [
    0,
    1,
    3,
    4,
    5,
    255,
    2**15,
    2**16 - 1,
    2**16,
    2**24,
    2**31 - 1,
    2**31,
    2**32 - 2,
    2**32 - 1,
]


def damaged(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 1, 2, 5])):
        at, size = random.randrange(len(data) + 1), random.choice([1, 2, 4])
        match random.randrange(6):
            case 0:
                data[at : at + size] = random.choice(_EDGES).to_bytes(4)[-size:]
            case 1:
                data[at : at + size] = random.randbytes(size)
            case 2:
                del data[at : at + size]
            case 3:
                data[at:at] = random.choice([random.randbytes(size), data[at : at + 20]])
            case 4:
                del data[at:]
            case 5 if at < len(data):
                data[at] ^= 1 << random.randrange(8)
    return bytes(data)


def damaged_message(message, random, header=5):
    """Mostly with a true length, so that the damage gets past the framing."""
    if random.random() < 0.3:
        return damaged(message, random)
    return raw.message(message[: header - 4].decode(), damaged(message[header:], random))


def before_login(random):
    first = f"{random.choice(['n,,', 'y,,', 'p=tls-server-end-point,,'])}n=,r=nonce"
    packets = random.sample([raw.TLS_REQUEST, raw.GSS_REQUEST], random.choice([0, 0, 0, 1, 2]))
    packets += random.choices(
        [
            raw.startup((3, random.randrange(4)), options="-c a.b=c", **{"_pq_.x": "y"}),
            raw.cancel_request(random.randbytes(8)),
        ],
        [9, 1],
    )
    later = [
        raw.sasl_start(first, random.choice(["SCRAM-SHA-256"] * 5 + ["SCRAM-SHA-256-PLUS"])),
        raw.message("p", b"c=biws,r=nonce,p=" + b"A" * 43 + b"="),
        raw.message("p", raw.strings(PASSWORD)),  # as if it had been asked for in the clear
    ]
    parts = [damaged_message(p, random, 4) if random.random() < 0.3 else p for p in packets]
    for message in later[: random.randrange(4)]:
        parts.append(damaged_message(message, random) if random.random() < 0.5 else message)
    return [*parts, random.choice([raw.query(_INTRUSION), raw.run(_INTRUSION) + raw.SYNC])]


def forged_proof(client, random):
    """With the server's own nonce, so that only the proof is wrong."""
    client.send(raw.startup(), raw.sasl_start("n,,n=,r=nonce"))
    nonce = [client.receive(), client.receive()][1][1][4:].split(b",")[0]
    final = raw.message("p", b"c=biws," + nonce + b",p=" + b"A" * 43 + b"=")
    return [damaged_message(final, random), raw.query(_INTRUSION)]


def exchange(random):
    """A few messages that belong together."""
    sql, name, portal = random.choice(_STATEMENTS), random.choice(_NAMES), random.choice(_NAMES)
    _, type, form = random.choice(VALUES)
    results = random.choice([(), (0,), (1,), (1,), (1, 0, 1), (2,)])
    match random.randrange(10):
        case 0:
            return [raw.query(sql)]
        case 1 | 2:
            values = [random.choice([b"1", b"[1,2]", None, form]) for _ in range(sql.count("$"))]
            formats = random.choice([(), (), (1,), (0, 1)])
            return [
                raw.parse(sql, name, random.choice([(), (), (0,), (23,), (2249,), (2278,), (9,)])),
                raw.bind(*values, statement=name, portal=portal, formats=formats, results=results),
                raw.describe("P", portal),
                raw.execute(portal, random.choice([0, 0, 1, 200, -1])),
                raw.SYNC,
            ]
        case 3 | 4:
            bind = raw.bind(damaged(form, random), formats=(1,), results=results[:1])
            return [raw.parse(f"SELECT $1::{type}"), bind, raw.execute(), raw.SYNC]
        case 5:
            if is_binary := random.random() < 0.7:
                rows = random.choices([_ROW, _ROW, [None] * 3, [_ROW[0], b"", _ROW[2]]], k=4)
                data = raw.binary_copy(rows)
            else:
                data = b"1\tone\t[1,2]\n2\t\\N\t[3,4]\n\\.\n"
            data, cut = random.choice([data, damaged(data, random)]), random.randrange(len(data))
            return [
                raw.query("COPY t FROM STDIN" + " (FORMAT binary)" * is_binary),
                *map(raw.copy_data, (data[:cut], data[cut:])),
                random.choice([raw.COPY_DONE] * 5 + [raw.message("f", b"no\0"), raw.SYNC]),
            ]
        case 6:
            return [random.choice([raw.describe, raw.close])(random.choice("SP"), name), raw.SYNC]
        case 8:  # often enough to be compiled
            sql = "SELECT id FROM points ORDER BY v <-> $1 LIMIT 2"
            bind = raw.bind(_ROW[2], statement=name, formats=(1,), results=results[:1])
            again = [bind, raw.execute("", random.randrange(4)), raw.SYNC]
            return [raw.parse(sql, name), raw.SYNC, *again * 6]
        case 7:
            return [raw.bind(statement=name, portal=portal), raw.execute(name, 2), raw.FLUSH]
    return [
        random.choice([raw.SYNC, raw.execute(name), raw.COPY_DONE, raw.message("F", bytes(10))])
    ]


def after_login(random):
    rate = random.choice([0, 0.01, 0.03, 0.2])
    messages = [message for _ in range(random.randrange(1, 25)) for message in exchange(random)]
    return [damaged_message(each, random) if random.random() < rate else each for each in messages]


def batches(messages):
    ends = [at for at, message in enumerate(messages, 1) if message == raw.SYNC]
    return [messages[start:end] for start, end in pairwise([0, *ends, None])]


def converse(port, random, seen):
    with RawClient(port) as client:
        if is_in := random.random() < 0.5:
            assert client.log_in(statement_timeout="5s").key
            messages = after_login(random)
        else:
            messages = (
                forged_proof(client, random) if random.random() < 0.2 else before_login(random)
            )
        for sent in batches(messages) if is_in else [messages]:
            client.send(*sent)
            time.sleep(0.0005)  # so that each is likely to be a packet of its own
        seen.update(conversations=1, messages=len(messages))
        if random.random() < 0.1:
            return  # it vanishes
        if is_in or random.random() < 0.998:  # or else it falls silent, and runs out of time
            with suppress(OSError):
                client.socket.shutdown(socket.SHUT_WR)
        if not is_in:
            output = client.read(-1)
            assert raw.message("R", bytes(4)) not in output and b"Z\0\0\0\5" not in output, messages
            assert b"CXX000\0" not in output, messages
            return
        for kind, body in client.replies(last=""):
            if kind == "E":
                seen[sqlstate := raw.report(body)["C"]] += 1
                assert not sqlstate.startswith("XX"), (raw.report(body), messages)


def fuzz(folder, seconds, seed, most=float("inf")):
    seen, deadline = Counter(), time.monotonic() + seconds
    limits = "--login-timeout", "3", "--idle-timeout", "3", "--max-message-bytes", "1000000"
    with ServerProcess(Path(folder, "fuzz.db"), *limits) as server, connect(server) as db:
        db.execute("""
            CREATE TABLE guarded (n int);
            CREATE TABLE t (id int, s text, v vector(2));
            CREATE TABLE points AS
                SELECT id, ARRAY[id, id % 9]::vector(2) AS v FROM generate_series(1, 6000) AS id;
            CREATE INDEX ON points USING hnsw (v vector_l2_ops)""")
        db.execute("SELECT id FROM points ORDER BY v <-> '[1,1]' LIMIT 2")  # it may compile
        usage = server.usage
        threads, files = usage.num_threads() + 8, usage.num_fds() + 8  # for pools and caches
        while time.monotonic() < deadline and seen["conversations"] < most:
            for _ in range(100):
                number = seen["conversations"]
                try:
                    converse(server.port, random.Random(f"{seed} {number}"), seen)
                except Exception as error:
                    error.add_note(f"Seed {seed}, conversation {number}.\n{server.log[-3000:]}")
                    raise
            wait_for(lambda: usage.num_threads() <= threads and usage.num_fds() <= files)
            assert db.execute("SELECT count(*) FROM guarded").fetchone() == (0,)
            db.execute("DELETE FROM t")
        seen["MB"] = usage.memory_info().rss >> 20
    for secret in (PASSWORD, "internal error", "Traceback"):
        assert secret not in (log := server.log), log[max(log.find(secret) - 200, 0) :][:3000]
    assert server.process.returncode == 0
    return seen


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(dict(fuzz(folder, float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)))
