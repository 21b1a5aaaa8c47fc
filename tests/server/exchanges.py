"""Conversations, and in exchanges.json what PostgreSQL replies to each.

python -m tests.server.exchanges PORT DATABASE records the replies.
"""

import json
import sys
from pathlib import Path

from tests.server import raw
from tests.server.raw import COPY_DONE, FLUSH, SYNC, bind, close, describe, execute, parse, run
from tests.server.raw import copy_data as data
from tests.server.raw import query as q

REPLIES = Path(__file__).with_name("exchanges.json")
COUNT, FIVE = q("SELECT count(*) FROM t"), "SELECT generate_series(1, 5)"
ONE, TWO = "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)"
COPY, BINARY = q("COPY t FROM STDIN"), q("COPY t FROM STDIN (FORMAT binary)")
ROWS = raw.binary_copy([[(1).to_bytes(4), b"a"], [(2).to_bytes(4), None]])


def described(sql, *oids):
    return parse(sql, oids=oids) + describe("S") + SYNC


def many(*rows, statement="m", results=()):
    """As `executemany` sends them."""
    binds = (bind(*row, statement=statement, results=results) for row in rows)
    return b"".join(each + describe("P") + execute() for each in binds)


ADD, DOZEN = "INSERT INTO t VALUES ($1, $2)", [(b"%d" % n, b"a") for n in range(12)]
EXCHANGES = {
    "empty queries": [q(""), q(" ; -- no"), parse(""), bind(), describe("P"), execute(), SYNC],
    "no columns": [q("SELECT"), q("SELECT FROM t")],
    "a text fails as one": [q(f"{ONE}; SELECT 1/0; {TWO}"), COUNT],
    "a syntax error runs nothing": [q(f"{ONE}; SELEC"), COUNT],
    "commit within a text": [q(f"{ONE}; COMMIT; {TWO}; SELECT 1/0"), COUNT],
    "begin within a text": [q(f"{ONE}; BEGIN; {TWO}"), q("ROLLBACK"), COUNT],
    "one time for a text": [
        q("INSERT INTO t VALUES (1, now()); SELECT pg_sleep(0.01); SELECT s = now()::text FROM t")
    ],
    "local to a text": [q("SET LOCAL work_mem = '1MB'; SHOW work_mem"), q("SHOW work_mem")],
    "a failed block": [
        *(q("BEGIN"), parse("SELECT 1", "a"), q("SELECT 1/0"), q("SELECT 1"), parse("SELECT 2")),
        *(SYNC, run("COMMIT"), SYNC),
    ],
    "a savepoint survives a bad bind": [
        *(q(f"BEGIN; {ONE}; SAVEPOINT s"), parse("SELECT $1::int"), bind(b"x"), SYNC),
        *(q("ROLLBACK TO s; COMMIT"), COUNT),
    ],
    "a pipeline fails as one": [run(ONE), run(ONE), run(TWO), q("SELECT 1"), SYNC, COUNT],
    "a bad parse undoes the pipeline": [run(ONE), parse("SELECT nothing"), SYNC, COUNT],
    "each sync commits": [run(ONE), SYNC, run(TWO), FLUSH, run("SELECT 1/0"), SYNC, COUNT],
    "a pipeline sees its own tables": [run("CREATE TEMP TABLE u (a int)"), run("TABLE u"), SYNC],
    "a deferred key fails at the end": [
        q("CREATE TEMP TABLE u (a int REFERENCES t DEFERRABLE INITIALLY DEFERRED)"),
        *(run("INSERT INTO u VALUES (1)"), SYNC, q("INSERT INTO u VALUES (1)"), q("TABLE u")),
    ],
    "many inserts": [
        *(
            parse(f"{ADD} RETURNING id", "m"),
            many(*DOZEN),
            execute(),
            SYNC,
            COUNT,
            q("DELETE FROM t"),
        ),
        *(many(*DOZEN[:6], (b"20", None)), many(*DOZEN[6:], results=(1,)), SYNC, COUNT),
    ],
    "one of many inserts fails": [
        *(parse(ADD, "m"), many(*DOZEN, (b"3", b"b"), (None, b"c")), SYNC, COUNT),
        *(many(*DOZEN, (b"x", b"b"), (b"3", b"c")), SYNC, COUNT),
        *(q(f"BEGIN; {ONE}; SAVEPOINT s"), many(*DOZEN[::-1]), SYNC, q("ROLLBACK TO s"), COUNT),
    ],
    "many inserts with conflicts": [
        *(q(ONE), parse(f"{ADD} ON CONFLICT DO NOTHING", "m"), many(*DOZEN[:10]), SYNC),
        parse(f"{ADD} ON CONFLICT (id) DO UPDATE SET s = t.s || excluded.s RETURNING *", "u"),
        *(many(*DOZEN[::-1], statement="u"), SYNC, many(*DOZEN[:5] * 2, statement="u"), SYNC),
    ],
    "many inserts take from a sequence in turn": [
        q("CREATE TEMP TABLE u (id int UNIQUE, n serial, m int); INSERT INTO u VALUES (3)"),
        parse("INSERT INTO u VALUES ($1) ON CONFLICT DO NOTHING", "m"),
        parse("INSERT INTO u VALUES ($1 + 20, DEFAULT, currval('u_n_seq'))", "c"),
        parse("INSERT INTO u VALUES ($1 + 40, DEFAULT, nextval('u_n_seq'))", "n"),
        *(many(*(row[:1] for row in DOZEN), statement=name) + SYNC for name in "mcn"),
        q("TABLE u ORDER BY id"),
    ],
    "many upserts take from a sequence in turn": [
        q("CREATE TEMP TABLE u (id int UNIQUE, n serial); INSERT INTO u VALUES (3), (7)"),
        parse("INSERT INTO u VALUES ($1) ON CONFLICT (id) DO UPDATE SET n = DEFAULT", "m"),
        *(many(*(row[:1] for row in DOZEN)), SYNC, q("TABLE u ORDER BY id")),
    ],
    "many inserts compute in their own types": [
        parse("INSERT INTO t VALUES ($1, coalesce($2, '05'))", "m", oids=(23, 23)),
        parse("INSERT INTO t VALUES ($1, coalesce($2, '05'))", "n", oids=(23, 25)),
        *(many((b"20", None), statement="n"), many(*((row[0], b"7") for row in DOZEN))),
        *(many((b"21", None), statement="n"), SYNC, q("TABLE t ORDER BY id")),
    ],
    "a failure among many inserts takes no later lock": [
        parse("INSERT INTO t VALUES ($1, pg_try_advisory_lock($1 + 0))", "m"),
        *(many((b"0",), *(row[:1] for row in DOZEN)), SYNC),
        q("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"),
    ],
    "to give up a lock that is not held warns": [
        q("SET client_min_messages = warning"),
        *(parse("SELECT pg_advisory_unlock(1)"), bind(), execute(), SYNC),
    ],
    "many inserts cannot refer ahead": [
        q("CREATE TEMP TABLE u (id int PRIMARY KEY, parent int REFERENCES u)"),
        *(parse("INSERT INTO u VALUES ($1, 5)", "m"), many(*(row[:1] for row in DOZEN)), SYNC),
    ],
    "many inserts with changing types": [
        *(
            parse(ADD, name, oids)
            for name, oids in (("s", (21, 0)), ("m", (20, 0)), ("f", (701, 0)))
        ),
        *(many(*DOZEN[:9], statement="s"), many((b"70000", None)), SYNC, q("DELETE FROM t")),
        *(many(*DOZEN[:9], statement="s"), many((b"70.6", b"b"), statement="f"), SYNC),
        q("SELECT max(id) FROM t"),
    ],
    "row limits": [parse(FIVE), bind(), *(execute(most=n) for n in (2, 3, 1, 0)), SYNC],
    "a limit on a write": [
        *(parse("INSERT INTO t VALUES (1), (2), (3) RETURNING id"), bind(), execute(most=1)),
        *(execute(), SYNC, COUNT),
    ],
    "a write runs once": [run(ONE), execute(), SYNC, COUNT],
    "portals end with the transaction": [
        *(parse(FIVE), bind(portal="a"), SYNC, execute("a"), SYNC, q("BEGIN"), parse(FIVE)),
        *(bind(portal="a"), execute("a", 1), SYNC, execute("a", 1), run("COMMIT"), execute("a")),
        SYNC,
    ],
    "portals end with a savepoint": [
        *(q("BEGIN; SAVEPOINT s"), parse(FIVE), bind(portal="a"), execute("a", 1), SYNC),
        *(q("ROLLBACK TO s"), execute("a", 1), SYNC),
    ],
    "names are unique": [
        *(parse(FIVE, "a"), parse(FIVE, "a"), SYNC, q("PREPARE a AS SELECT 1")),
        *(bind(statement="a", portal="p"), bind(statement="a", portal="p"), SYNC),
    ],
    "closing": [
        *(parse(FIVE, "a"), close("S", "a"), close("S", "b"), close("P", "c"), describe("S", "a")),
        *(SYNC, parse(FIVE), q("SELECT 1"), bind(), SYNC),
    ],
    "SQL and the protocol share statements": [
        *(parse("SELECT $1::int", "a"), SYNC, q("EXECUTE a(4); DEALLOCATE a"), describe("S", "a")),
        *(SYNC, q("PREPARE b AS SELECT $1::int8 AS n"), bind(b"5", statement="b"), describe("P")),
        *(execute(), described("EXECUTE b(1)")),
    ],
    "a cursor is a portal": [
        *(q(f"BEGIN; DECLARE c CURSOR FOR {FIVE}"), describe("P", "c"), execute("c", 2)),
        *(parse("FETCH 1 c"), bind(results=(1,)), describe("P"), execute(), close("P", "c"), SYNC),
        q("FETCH c"),
    ],
    "a portal is a cursor": [
        *(q("BEGIN"), parse(FIVE), bind(portal="p"), execute("p", 1), SYNC, q("FETCH 2 p")),
        *(execute("p", 1), SYNC, q("CLOSE p"), execute("p"), SYNC),
    ],
    "one FETCH, two cursors": [
        *(q(f"BEGIN; DECLARE c CURSOR FOR {FIVE}"), parse("FETCH c", "f"), SYNC),
        *(q("CLOSE c; DECLARE c CURSOR FOR SELECT 'a' AS a"), bind(statement="f"), describe("P")),
        *(execute(), parse(FIVE), bind(portal="p"), SYNC, q("FETCH p")),
    ],
    "descriptions": [
        *map(described, ("SELECT $1, $2 + 1.5, $3::uuid[]", "UPDATE t SET s = $2 WHERE id = $1")),
        *map(described, ("SHOW timezone", "EXPLAIN (FORMAT json) SELECT $1::date", "BEGIN")),
        described("SELECT 1::numeric(5, 2) AS a, 'a'::varchar(3) AS b, 'a'::name AS c, now()"),
        described("SELECT * FROM t LIMIT $1", 0, 23),
        described("SELECT s AS label, id + 1 FROM (SELECT * FROM t) AS u ORDER BY id"),
        described("DELETE FROM t RETURNING id"),
        described("DECLARE c CURSOR FOR SELECT $1::bool"),
        described("SELECT 1; SELECT 2"),
    ],
    "a changed result": [
        *(parse("TABLE t", "a"), SYNC, q("ALTER TABLE t ADD n int"), bind(statement="a")),
        *(execute(), SYNC, described("TABLE t")),
    ],
    "a portal shows the tables as they were at Bind": [
        *(q(f"BEGIN; {ONE}"), parse("SELECT id FROM t"), bind(portal="a"), bind(portal="b"), SYNC),
        *(q(TWO), execute("a"), SYNC, q("DELETE FROM t; FETCH ALL b"), q("ROLLBACK")),
        *(parse("TABLE t"), bind(portal="a"), run(ONE), execute("a"), SYNC, COUNT),
    ],
    "a portal's errors and writes wait for Execute": [
        *(q(f"CREATE TEMP SEQUENCE n; {ONE}"), q("BEGIN"), parse("SELECT nextval('n')")),
        *(bind(portal="n"), parse("DELETE FROM t RETURNING id"), bind(portal="w")),
        *(parse("SELECT 1 / (id - 1) FROM t"), bind(portal="e"), SYNC, q("SELECT nextval('n')")),
        *(q(TWO), execute("w"), SYNC, execute("e"), SYNC),
    ],
    "describing notices ALTER and DROP": [
        *(parse("TABLE t", "a"), parse("SELECT id FROM t", "b"), parse(ONE, "c"), SYNC),
        *(q("PREPARE d AS TABLE t"), q("ALTER TABLE t DROP s"), q("EXECUTE d")),
        *(describe("S", name) + SYNC for name in "abcd"),
        *(bind(statement="a"), describe("P"), execute(), SYNC),
        *(bind(statement="a"), describe("P"), SYNC, q("DROP TABLE t")),
        *(describe("S", name) + SYNC for name in "abcd"),
        *(bind(statement="c"), SYNC, q("CREATE TEMP TABLE t (s text, id int)")),
        *(describe("S", "b"), SYNC, q("BEGIN; SELECT 1/0"), describe("S", "b"), SYNC),
    ],
    "a pipeline is a block after its first statement": [
        *(run("LOCK t"), SYNC, run("SELECT 1"), run("LOCK t"), run(ONE), SYNC, run("LOCK t"), SYNC),
        *(run("SELECT 1"), run("SET LOCAL work_mem = '1MB'"), run("SHOW work_mem")),
        *(run(f"DECLARE c CURSOR FOR {FIVE}"), run("FETCH c"), SYNC, q("SHOW work_mem")),
        *(run("SELECT 1"), run("COMMIT"), run("LOCK t"), SYNC),
    ],
    "command tags": [
        q(sql)
        for sql in (
            "BEGIN; SET LOCAL client_min_messages = warning",
            "CREATE MATERIALIZED VIEW m AS SELECT 1 AS n WITH NO DATA",
            "CREATE MATERIALIZED VIEW IF NOT EXISTS m AS SELECT 1",
            "REFRESH MATERIALIZED VIEW m; ALTER MATERIALIZED VIEW m RENAME n TO k",
            "DROP MATERIALIZED VIEW m; CREATE MATERIALIZED VIEW m AS SELECT 1",
            "CREATE TABLE a AS SELECT 1 WITH NO DATA; CREATE TABLE IF NOT EXISTS a AS SELECT 1",
            "SELECT 1 AS n INTO b; CREATE UNIQUE INDEX i ON b (n); REINDEX TABLE b; ANALYZE b",
            "CREATE OR REPLACE VIEW v AS SELECT 1; COMMENT ON VIEW v IS 'v'; TRUNCATE a",
            "CREATE TYPE e AS ENUM (); ALTER TYPE e ADD VALUE 'a'; CREATE SEQUENCE n",
            "CREATE FUNCTION f() RETURNS int RETURN 1; CREATE SCHEMA s; ALTER INDEX i RENAME TO j",
            "RESET SESSION AUTHORIZATION; SET CONSTRAINTS ALL DEFERRED; DISCARD PLANS",
            "ROLLBACK",
        )
    ],
    "an enum gains a label": [
        *(q("CREATE TYPE pg_temp.e AS ENUM ('a')"), parse("SELECT $1::pg_temp.e::text", "a"), SYNC),
        *(q("ALTER TYPE pg_temp.e ADD VALUE 'b'"), bind(b"b", statement="a"), execute(), SYNC),
    ],
    "bad binds": [
        *(parse("SELECT $1::int", "a"), bind(statement="a"), SYNC),
        *(bind(b"1", statement="a", formats=(0, 0)), SYNC, bind(b"\xff", statement="a"), SYNC),
        *(bind(b"12345", statement="a", formats=(1,)), SYNC),
        *(bind(b"1", statement="a", results=(1, 1)), SYNC, bind(None, statement="a"), execute()),
        SYNC,
    ],
    "bad UTF-8": [raw.message("Q", b"SELECT '\xff'\0"), parse("SELECT $1"), bind(b"a\0"), SYNC],
    "notices": [
        *(q("COMMIT"), q("DROP TABLE IF EXISTS none"), q("BEGIN"), q("BEGIN"), q("END")),
        *(q("SET client_min_messages = warning"), q("DROP TABLE IF EXISTS none"), q("END")),
    ],
    "changed settings are reported": [
        *(q("BEGIN; SET TimeZone = 'Asia/Tokyo'"), q("ROLLBACK")),
        *(q("SET application_name = other"), q("RESET ALL")),
    ],
    "copy in": [COPY, data(b"1\ta\n2"), FLUSH, SYNC, data(b"\t\\N\n"), COPY_DONE, q("TABLE t")],
    "copy in, extended": [run("COPY t FROM STDIN"), SYNC, data(b"1\ta\n"), COPY_DONE, SYNC, COUNT],
    "copy within a text": [
        *(q("COPY t FROM STDIN; COPY t TO STDOUT; SELECT 1/0"), data(b"1\ta\n"), COPY_DONE, COUNT)
    ],
    "copy fails": [
        *(COPY, data(b"1\ta\n\\.\n"), raw.message("f", b"no\0"), COPY, data(b"x\ta\n"), COPY_DONE),
        *(data(b"late"), COPY_DONE, q("COPY none FROM STDIN"), q("COPY none TO STDOUT"), COUNT),
    ],
    "binary copy": [
        q("COPY t TO STDOUT (FORMAT binary)"),
        *(BINARY, *(data(bytes([byte])) for byte in ROWS), COPY_DONE),
        *(q("COPY t TO STDOUT (FORMAT binary)"), q("COPY t TO STDOUT (FORMAT csv, HEADER)")),
    ],
    "bad binary copy": [
        message
        for bad in (b"", ROWS[1:], ROWS[:30], ROWS + b"x", raw.binary_copy([[b"1234"]]), ROWS[:-2])
        for message in (BINARY, data(bad), COPY_DONE)
    ],
}


def transcript(port, messages, **login):
    with raw.RawClient(port) as client:
        client.log_in(application_name="test", TimeZone="UTC", **login)
        client.ask(q("CREATE TEMP TABLE t (id int PRIMARY KEY, s text)"))
        replies = client.ask(*messages, raw.message("X"), last="")
    return replies.replace(" 2 E:", " E:")  # PostgreSQL plans at Bind, so may fail a step sooner


if __name__ == "__main__":
    port, database = int(sys.argv[1]), sys.argv[2]
    replies = {name: transcript(port, sent, database=database) for name, sent in EXCHANGES.items()}
    REPLIES.write_text(json.dumps(replies, indent=1) + "\n")
