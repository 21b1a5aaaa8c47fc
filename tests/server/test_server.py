"""The server as its users meet it: logging in, limits, bad clients, and several drivers."""

import asyncio
import gc
import socket
import ssl
import stat
import struct
import subprocess
import sys
import time
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import asyncpg
import numpy as np
import pg8000.native
import psycopg
import psycopg2
import psycopg2.extras
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from pgvector.psycopg import register_vector

import sqlvec
from sqlvec.session import bulk
from tests.server import raw
from tests.server.crowd import crowd
from tests.server.fuzz import fuzz
from tests.server.process import PASSWORD, ServerProcess, connect, wait_for
from tests.server.raw import RawClient, query

WRITE = query("BEGIN; INSERT INTO t VALUES (1)")


@pytest.fixture
def start(path):
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE t (id int PRIMARY KEY, s text)")
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            sqlvec.serve(path, port=0, **{"password": PASSWORD, **options})
        )


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "root.pem")
    issued = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    issued.write_to_path(tmp_path / "server.pem")
    return tmp_path / "server.pem", tmp_path / "root.pem"


def assert_rolled_back(server):
    with connect(server) as db:
        assert db.execute("DELETE FROM t").rowcount == 0  # which waits for the write lock


def test_the_command(path):
    with (
        ServerProcess(path, "--database", "mine", password=None) as server,
        RawClient(server.port) as client,
    ):
        file = Path(f"{path}-password")
        password = file.read_text().strip()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600 and len(password) >= 32
        assert server.url.startswith("postgresql://postgres@127.0.0.1:") and str(file) in server.log
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            connect(server, user=password, password="wrong guess")
        with pytest.raises(psycopg.OperationalError, match="no password supplied"):
            connect(server, password="")
        client.log_in(password, user="anyone", database="mine")
        client.ask(query("CREATE TABLE t (id int)"))
        assert client.ask(WRITE).endswith("Z:T")
        client.send(query("SELECT pg_sleep(100)"))
        server.process.terminate()
        assert client.ask().endswith("E:57P01")
        assert server.process.wait(60) == 0
    assert "28P01" in server.log and password not in server.log and "wrong guess" not in server.log
    with sqlvec.serve(path, port=0) as again, connect(again, password=password) as db:
        assert db.execute("TABLE t").fetchall() == []


def test_what_would_be_unsafe_does_not_start(path, server, monkeypatch):
    monkeypatch.delenv("SQLVEC_PASSWORD", raising=False)
    Path(f"{path}-password").write_text("known\n")
    Path(f"{path}-password").chmod(0o640)
    for options, problem in [
        ({"password": None}, "open to other users"),
        ({"password": ""}, "empty"),
        ({"host": "0.0.0.0"}, "needs TLS"),
        ({"tls_cert": path}, "could not load the certificate"),
        ({"port": server.port}, "could not listen"),
        ({"port": 70_000}, "port"),
        ({"idle_timeout": 0}, "above zero"),
    ]:
        with pytest.raises(sqlvec.Error, match=problem):
            sqlvec.serve(path, **{"port": 0, "password": PASSWORD, **options})
    command = [sys.executable, "-m", "sqlvec", "serve", path, "--host", "0.0.0.0"]
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert refusal.returncode == 1 and "--no-tls" in refusal.stderr


def test_tls(start, tls, monkeypatch):
    monkeypatch.setattr("sqlvec.server.is_loopback", lambda _: False)
    server = start(tls_cert=tls[0])
    verified = {"sslmode": "verify-full", "sslrootcert": tls[1], "channel_binding": "require"}
    for negotiation in ("postgres", "direct"):
        with connect(server, sslnegotiation=negotiation, **verified) as db:
            assert db.execute("SELECT repeat('a', 1000000)").fetchone() == ("a" * 1_000_000,)
    with pytest.raises(psycopg.OperationalError, match="requires TLS"):
        connect(server, sslmode="disable")
    with RawClient(server.port) as client:  # what comes before the handshake is not trusted
        client.send(raw.TLS_REQUEST, raw.startup())
        assert client.read(1) == b"S" and client.ask() == "E:08P01"
    with connect(start(no_tls=True)) as db:
        assert not db.pgconn.ssl_in_use


def test_direct_tls_needs_its_alpn(start, tls):
    server, context = start(tls_cert=tls[0]), ssl.create_default_context(cafile=tls[1])
    for protocols, reply in ([], b"E"), (["h2"], b"E"), (["postgresql"], b"R"):
        context.set_alpn_protocols(protocols)
        with context.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as client:
            client.connect(("127.0.0.1", server.port))
            client.sendall(raw.startup() * (reply == b"R"))
            client.settimeout(10)
            assert client.recv(1) == reply


def test_a_certificate_signed_by_eddsa_works_but_binds_no_channel(start, tmp_path):
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=127.0.0.1")
    lifetime = datetime(2020, 1, 1), datetime(2120, 1, 1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, *lifetime).sign(key, None)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    (file := tmp_path / "server.pem").write_bytes(secret + signed.public_bytes(pem))
    server = start(tls_cert=file)
    with connect(server, sslmode="verify-full", sslrootcert=file) as db:
        assert db.pgconn.ssl_in_use
    with pytest.raises(psycopg.OperationalError, match="channel binding"):
        connect(server, sslmode="require", channel_binding="require")


def test_it_answers_only_to_its_own_names(start, path):
    server, names = start(database=["shop", "postgres"]), ["postgres", Path(path).stem, "shop"]
    for name in names:
        with connect(server, dbname=name) as db:
            own = """SELECT current_database(), d.datname, pg_database_size(d.oid) >= 0
                FROM pg_stat_activity JOIN pg_database d ON d.oid = datid
                WHERE pid = pg_backend_pid()"""
            assert db.execute(own).fetchall() == [(name, name, True)]
            listed = db.execute("SELECT datname FROM pg_database ORDER BY oid")
            assert [name for (name,) in listed] == names
    for login in {"database": "shop_test"}, {"database": "Shop"}, {"user": "shop_test"}:
        with RawClient(server.port) as client:
            refusal = raw.report(client.log_in(**login).greeting[-1][1])
            assert (refusal["S"], refusal["C"]) == ("FATAL", "3D000") and "shop" in refusal["H"]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        connect(server, dbname="shop_test", password="wrong")  # and so it learns no name
    connect(start(database="shop"), dbname="shop").close()


def test_a_portal_misses_what_others_commit_after_its_bind(server):
    with connect(server) as other, RawClient(server.port).log_in() as client:
        client.ask(query("BEGIN"))
        client.ask(raw.parse("SELECT count(*) FROM t"), raw.bind(portal="p"), raw.SYNC)
        other.execute("INSERT INTO t VALUES (1)")
        assert "D:1" in client.ask(query("SELECT count(*) FROM t"))
        assert "D:0" in client.ask(raw.execute("p"), raw.SYNC)


@pytest.mark.parametrize(
    ("effect", "look"),
    [
        ("nextval('s')", "SELECT is_called FROM s"),
        ("pg_advisory_lock(7)", "SELECT pg_advisory_unlock(7)"),
        ("set_config('a.b', 'on', false)", "SELECT current_setting('a.b') = 'on'"),
    ],
)
def test_a_portal_has_no_effect_until_it_is_executed(server, effect, look):
    with RawClient(server.port).log_in() as client:
        client.ask(query("BEGIN; CREATE SEQUENCE s; INSERT INTO t VALUES (1); SET a.b = off"))
        client.ask(raw.parse(f"SELECT {effect} FROM t"), raw.bind(portal="p"), raw.SYNC)
        assert "D:f" in client.ask(query(look))
        client.ask(raw.execute("p"), raw.SYNC)
        assert "D:t" in client.ask(query(look))


def test_a_pipeline_has_one_time_and_can_have_one_snapshot(server):
    with connect(server) as other, RawClient(server.port).log_in() as client:
        client.ask(query("SET default_transaction_isolation = 'repeatable read'"))
        look = raw.run("SELECT count(*), now() FROM t") + raw.FLUSH
        first = client.ask(look, last="C")
        other.execute("INSERT INTO t VALUES (1)")
        assert client.ask(look, last="C") == first


def test_a_client_cannot_reach_files_or_models(server, tmp_path):
    (tmp_path / "secret").write_text("1\tsecret\n")
    with connect(server) as db:
        for sql in (
            f"COPY t FROM '{tmp_path}/secret'",
            f"COPY t FROM '{tmp_path}/absent'",
            f"COPY (SELECT 1) TO '{tmp_path}/secret'",
            f"SELECT embed('a', '{tmp_path}')",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute(sql)
        with pytest.raises(psycopg.errors.FeatureNotSupported):
            db.execute("COPY t FROM PROGRAM 'true'")
    assert (tmp_path / "secret").read_text() == "1\tsecret\n"


@pytest.mark.parametrize(
    "message",
    [
        raw.message("?"),
        raw.message("Q", b"SELECT 1"),
        raw.message("B", b"\0\0\0\0\0\1\0\0\0\x09a\0\0"),
        raw.message("D", b"X\0"),
        raw.message("S", b"x"),
        b"Q" + struct.pack(">i", 3),
        b"Q" + struct.pack(">i", 100_005),
        b"E" + struct.pack(">i", 20_000),
        query("COPY t FROM STDIN") + query("SELECT 1"),
    ],
)
def test_a_bad_message_ends_its_connection_alone(start, message):
    server = start(max_message_bytes=100_000)
    with RawClient(server.port) as client, connect(server) as other:
        client.log_in().ask(WRITE)
        assert client.ask(message, last="").endswith("E:08P01")
        assert other.execute("DELETE FROM t").rowcount == 0


@pytest.mark.parametrize(
    "last_words",
    [
        b"",
        query("COMMIT")[:-3],
        query("SELECT pg_sleep(100)"),
        query("COPY t FROM STDIN") + raw.copy_data(b"2\ta\n"),
    ],
    ids=["idle", "half a message", "running", "copying"],
)
def test_a_client_that_vanishes_is_rolled_back(server, last_words):
    with RawClient(server.port) as client:
        client.log_in().ask(WRITE)
        client.send(last_words)
    assert_rolled_back(server)


def test_idleness_is_bounded_only_where_it_costs_others(start):
    server = start(idle_timeout=0.3)
    with RawClient(server.port) as reader, RawClient(server.port) as writer:
        reader.log_in().ask(query("BEGIN; TABLE t"))
        assert writer.log_in().ask(WRITE, last="").endswith("Z:T E:25P03")
        assert_rolled_back(server)
        assert reader.ask(query("COMMIT")) == "C:COMMIT Z:I"
        assert reader.ask(query("SELECT 1")[:-1], last="") == "E:08P01"
    with RawClient(server.port) as deaf:  # it holds the lock, and does not read
        deaf.log_in().ask(WRITE, query("SELECT repeat('a', 1000) FROM generate_series(1, 50000)"))
        assert_rolled_back(server)
    with RawClient(server.port) as client:
        client.log_in(options="-c idle_in_transaction_session_timeout=50")
        assert client.ask(query("BEGIN"), last="") == "C:BEGIN Z:T E:25P03"


def test_a_client_is_not_idle_in_the_middle_of_a_statement(server):
    with RawClient(server.port) as client:
        client.log_in().send(query("SET idle_session_timeout = 100"), query("COPY t FROM STDIN"))
        time.sleep(0.4)
        assert client.ask(raw.COPY_DONE, last="").endswith("C:COPY 0 Z:I E:57P05")


def test_an_idle_connection_lets_go_of_old_tables(start, monkeypatch):
    monkeypatch.setattr("sqlvec.server.host._TRIM_SECONDS", 0)
    monkeypatch.setattr("sqlvec.server.client._SHED_SECONDS", 0)
    server, by_key = start(), "SELECT s FROM t WHERE id = %s"
    with connect(server) as db:
        (session,) = [client._session for client in server._seated]
        db.execute("INSERT INTO t VALUES (1, 'old'); BEGIN")
        for _ in range(3):
            db.execute(by_key, [1])
        (table,) = map(weakref.ref, session.workspace._latest.values())
        db.execute("COMMIT")
        with connect(server) as other:
            other.execute("UPDATE t SET s = 'new'")
        gc.collect()  # the planner's garbage
        wait_for(lambda: table() is None, 10)
        assert db.execute(by_key, [1]).fetchall() == [("new",)]


def test_logging_in_is_bounded(start):
    with RawClient(start(login_timeout=0.2).port) as client:
        assert client.ask(raw.startup()[:6]) == "E:08006"
    server = start(max_connections=1)
    with ExitStack() as silent:
        for _ in range(100):
            silent.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        with connect(server), pytest.raises(psycopg.OperationalError, match="too many clients"):
            connect(server)


def test_nothing_runs_before_login(server):
    for opening in (raw.startup(), raw.startup() + raw.sasl_start("n,,n=,r=a")):
        with RawClient(server.port) as client:
            assert client.ask(opening, query("INSERT INTO t VALUES (1)")).endswith("R E:08P01")
    assert_rolled_back(server)


def test_slow_clients_hold_up_nobody(server):
    with RawClient(server.port) as deaf, RawClient(server.port) as slow, connect(server) as db:
        rows = "INSERT INTO t SELECT generate_series(1, 30000) RETURNING repeat('a', 1000)"
        deaf.log_in().ask(query(rows), last="T")
        slow.log_in().ask(query("COPY t FROM STDIN"), raw.copy_data(b"1\ta\n"), last="G")
        db.execute("SET lock_timeout = 1")
        assert db.execute("DELETE FROM t").rowcount == 30_000
        assert slow.ask(raw.COPY_DONE) == "C:COPY 1 Z:I"


def test_cancelling_needs_the_key(server):
    def cancel(key):
        with RawClient(server.port) as other:
            assert other.ask(raw.cancel_request(key)) == ""

    with RawClient(server.port) as client, ThreadPoolExecutor() as pool:
        key = client.log_in().key
        assert f"D:{int.from_bytes(key[:4])} " in client.ask(query("SELECT pg_backend_pid()"))
        for sent, seconds, reply in ((key[:4] + bytes(4), 0.3, "C:SELECT 1"), (key, 99, "E:57014")):
            answer = pool.submit(client.ask, query(f"SELECT pg_sleep({seconds})"))
            wait_for(lambda: cancel(sent) or answer.done())  # noqa: B023
            assert answer.result().endswith(f"{reply} Z:I")
        assert client.ask(query("SELECT 1")).endswith("D:1 C:SELECT 1 Z:I")


def test_a_late_cancel_neither_fails_a_commit_nor_waits_for_the_next_rows(server):
    def cancel():
        with RawClient(server.port) as other:
            other.ask(raw.cancel_request(client.key))

    with RawClient(server.port) as client:
        rows = "INSERT INTO t SELECT generate_series(1, 30000) RETURNING repeat('a', 1000)"
        client.log_in().ask(query(rows), last="T")
        cancel()
        assert client.replies()[-2] == ("C", b"INSERT 0 30000\0")
        client.ask(query("BEGIN"))
        client.ask(raw.parse("TABLE t"), raw.bind(), raw.execute(most=1), raw.SYNC)
        cancel()
        assert client.ask(raw.execute(most=1000), raw.SYNC).endswith(" s Z:T")


def test_a_lone_client_can_compact_the_file(server):
    with connect(server) as db:
        db.execute("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1")
        db.execute("VACUUM FULL")
        with pytest.raises(psycopg.errors.ActiveSqlTransaction), db.pipeline():
            db.execute("DELETE FROM t")
            db.execute("VACUUM FULL")
        assert db.execute("SELECT id FROM t").fetchall() == [(2,)]


def test_one_session_can_stop_another(server):
    with connect(server) as db, RawClient(server.port) as client:
        client.log_in().ask(WRITE)
        stop = "SELECT pg_cancel_backend(%(id)s), pg_terminate_backend(%(id)s)"
        assert db.execute(stop, {"id": 1}).fetchone() == (False, False)
        assert db.execute(stop, {"id": int.from_bytes(client.key[:4])}).fetchone() == (True, True)
        assert client.ask() == "E:57P01"
    assert_rolled_back(server)


def test_pg_stat_activity(server):
    def others():
        return db.execute(
            """SELECT application_name, state, wait_event_type, query, xact_start IS NULL
            FROM pg_stat_activity WHERE datname = 'test' ORDER BY backend_start"""
        ).fetchall()

    with connect(server) as db, ExitStack() as stack:
        names = "idle", "writer", "failed", "waiter"
        idle, writer, failed, waiter = clients = [
            stack.enter_context(RawClient(server.port)).log_in(database="test", application_name=n)
            for n in names
        ]
        idle.ask(raw.parse("SELECT 1"), raw.bind(), raw.execute(), raw.SYNC)
        writer.ask(query("BEGIN; LOCK t"))
        failed.ask(query("BEGIN; TABLE missing"))
        waiter.send(query("BEGIN; LOCK t IN ACCESS SHARE MODE"))
        expected = [
            ("idle", "idle", "Client", "SELECT 1", True),
            ("writer", "idle in transaction", "Client", "BEGIN; LOCK t", False),
            ("failed", "idle in transaction (aborted)", "Client", "BEGIN; TABLE missing", False),
            ("waiter", "active", "Lock", "BEGIN; LOCK t IN ACCESS SHARE MODE", False),
        ]
        wait_for(lambda: others() == expected, 10)
        own = """SELECT query, client_addr, backend_start < query_start AND query_start <= now()
            FROM pg_stat_activity WHERE pid = pg_backend_pid()"""
        assert db.execute(own).fetchall() == [(own, "127.0.0.1", True)]
        db.execute(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = 'test' AND application_name <> 'waiter'"""
        )
        assert [client.ask() for client in clients] == ["E:57P01"] * 3 + [
            "C:BEGIN C:LOCK TABLE Z:T"
        ]


def test_the_file_is_shared_with_embedded_connections(server, path):
    with sqlvec.connect(path, autocommit=True) as embedded, connect(server) as db:
        embedded.execute("INSERT INTO t VALUES (1)")
        assert db.execute("UPDATE t SET s = 'served'").rowcount == 1
        assert embedded.execute("TABLE t").fetchall() == [(1, "served")]


def test_psycopg(server):
    vectors = np.random.default_rng(1).normal(size=(6000, 8)).astype(np.float32)
    with connect(server, options="-c search_path=a,public --TimeZone=Asia/Tokyo") as db:
        assert db.info.parameter_status("TimeZone") == "Asia/Tokyo"
        db.execute("CREATE EXTENSION vector SCHEMA public; CREATE SCHEMA a")
        db.execute("CREATE TABLE docs (id int PRIMARY KEY, v vector(8))")
        register_vector(db)
        with db.cursor().copy("COPY docs FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int4", "vector"])
            for row in enumerate(vectors):
                copy.write_row(row)
        db.execute("CREATE INDEX ON docs USING hnsw (v vector_l2_ops)")
        search = "SELECT id FROM docs ORDER BY v <-> %s LIMIT 3"
        for id in range(30):
            assert db.execute(search, [vectors[id]], binary=id > 15).fetchone() == (id,)
        with pytest.raises(psycopg.DataError, match="NaN not allowed"):
            db.execute(search, [vectors[0] * np.nan], binary=True)
        with pytest.raises(psycopg.errors.UniqueViolation) as caught:
            db.execute("INSERT INTO docs VALUES (1)")
        told = caught.value.diag
        assert (told.schema_name, told.table_name, told.constraint_name) == (
            "a",
            "docs",
            "docs_pkey",
        )
        with (
            pytest.raises(psycopg.DataError) as caught,
            db.cursor().copy("COPY t FROM STDIN") as copy,
        ):
            copy.write("1\ta\nb\tc\n")
        assert caught.value.diag.context == 'COPY t, line 2, column id: "b"'


def test_asyncpg_prepares_again_when_a_table_changes(server):
    async def run():
        db = await asyncpg.connect(server.url, password=PASSWORD)
        await db.executemany("INSERT INTO t VALUES ($1, $2)", [(1, "a"), (2, None)])
        assert tuple(await db.fetchrow("SELECT * FROM t WHERE id = $1", 1)) == (1, "a")
        await db.execute("ALTER TABLE t ADD n int[] DEFAULT '{7}'")
        assert tuple(await db.fetchrow("SELECT * FROM t WHERE id = $1", 2)) == (2, None, [7])
        await db.close()

    asyncio.run(run())


def test_a_drivers_executemany_runs_in_batches(server, monkeypatch):
    async def with_asyncpg(rows):
        db = await asyncpg.connect(server.url, password=PASSWORD)
        await db.executemany("INSERT INTO t VALUES ($1, $2)", rows)
        await db.close()

    def spy(*arguments):
        batched.append((result := insert_each(*arguments)).count)
        return result

    insert_each, batched = bulk.insert_each, []
    monkeypatch.setattr(bulk, "insert_each", spy)
    monkeypatch.setattr("sqlvec.server.channel._MOMENT_SECONDS", 30)
    rows = [(n + n % 2 * 70_000, str(n) if n % 3 else None) for n in range(600)]
    asyncio.run(with_asyncpg(rows[:300]))
    with connect(server) as db:
        db.cursor().executemany("INSERT INTO t VALUES (%s, %s)", rows[300:])
        assert db.execute("TABLE t ORDER BY id").fetchall() == sorted(rows)
    assert len(batched) == 2 and sum(batched) > 590  # psycopg stops to prepare its four forms


def test_a_long_list_of_parameters(server):
    async def with_asyncpg():
        db = await asyncpg.connect(server.url, password=PASSWORD)
        listed = ", ".join(f"${n}" for n in range(1, 11))
        count = await db.fetchval(f"SELECT count(*) FROM t WHERE s::uuid IN ({listed})", *keys)
        await db.close()
        return count

    keys = [uuid.UUID(int=n) for n in range(10)]
    with connect(server) as db:
        db.cursor().executemany("INSERT INTO t VALUES (%s, %s)", enumerate(map(str, keys[:7])))
        sql = f"SELECT count(*) FROM t WHERE id IN ({', '.join(['%s'] * 10)})"
        assert db.execute(sql, [*range(2, 10), None, 2**40]).fetchone() == (5,)
    assert asyncio.run(with_asyncpg()) == 7


def test_psycopg2(server):
    db = psycopg2.connect(server.url, password=PASSWORD)
    with db, db.cursor() as cursor, db.cursor("named") as named:
        rows = [(n, f"it's {n}\\") for n in range(300)]
        psycopg2.extras.execute_values(cursor, "INSERT INTO t VALUES %s", rows)
        named.execute("SELECT * FROM t ORDER BY id")
        named.itersize = 70
        assert list(named) == rows
    db.close()


def test_pg8000(server):
    with pg8000.native.Connection(
        "postgres", "127.0.0.1", port=server.port, password=PASSWORD
    ) as db:
        assert db.run("INSERT INTO t VALUES (:id, :s) RETURNING *", id=1, s="é") == [[1, "é"]]
        assert db.run("SELECT '[3,4]'::vector <-> :v", v="[0,0]") == [[5]]


@pytest.mark.slow
def test_a_short_fuzz(tmp_path):
    assert fuzz(tmp_path, seconds=600, seed=0, most=200)["22P03"]


@pytest.mark.slow
def test_a_small_crowd(tmp_path):
    done, _ = crowd(tmp_path, seconds=2, connections=20, workers=2)
    assert done["searches"]
