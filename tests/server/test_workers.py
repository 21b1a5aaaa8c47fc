"""A server of several processes, which must look like one."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import psycopg
import pytest
import trustme

import sqlvec
from tests.server import raw
from tests.server.process import PASSWORD, ServerProcess, connect, wait_for
from tests.server.raw import RawClient, query


def ports_of(process):
    """Of the clients that a process serves."""
    return {each.raddr.port for each in process.net_connections("tcp") if each.raddr}


def is_served_by(process, client):
    return client.socket.getsockname()[1] in ports_of(process)


def cancel(server, key):
    with RawClient(server.port) as other:
        assert other.ask(raw.cancel_request(key)) == ""


def test_workers_come_as_needed_and_act_as_one_server(path):
    with (
        ServerProcess(path, "--workers", "2", "--max-connections", "3") as server,
        ExitStack() as stack,
    ):

        def log_in():
            return stack.enter_context(RawClient(server.port)).log_in()

        first = log_in()
        cancel(server, first.key)
        assert not server.usage.children()
        second, third = log_in(), log_in()
        (worker,) = server.usage.children()
        assert [is_served_by(worker, each) for each in (first, second, third)] == [0, 1, 0]
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            connect(server)
        wait_for(lambda: "53300" in server.log)

        with ThreadPoolExecutor() as pool:
            answer = pool.submit(second.ask, query("SELECT pg_sleep(99)"))
            wait_for(lambda: cancel(server, second.key) or answer.done())
            assert answer.result().endswith("E:57014 Z:I")

        pid = int.from_bytes(second.key[:4])
        second.send(query("SELECT pg_sleep(98)"))
        stop = query(
            "SELECT pid, pg_cancel_backend(pid) FROM pg_stat_activity WHERE query ~ '98.$'"
            " AND state = 'active'"
        )
        wait_for(lambda: f"D:{pid},t" in first.ask(stop))
        assert second.ask().endswith("E:57014 Z:I")

        first.ask(query("CREATE TABLE t (id int PRIMARY KEY)"))
        assert second.ask(query("BEGIN; INSERT INTO t VALUES (1)")).endswith("Z:T")
        worker.kill()
        assert second.ask() == ""
        assert first.ask(query("INSERT INTO t VALUES (1)")) == "C:INSERT 0 1 Z:I"
        wait_for(lambda: "killed by signal 9, with 1 clients" in server.log)

        fourth = log_in()  # in the seat that has come free
        (worker,) = server.usage.children()
        assert is_served_by(worker, fourth)
        fourth.send(query("SELECT pg_sleep(99)"))
        server.process.kill()
        assert fourth.ask().endswith("E:57P01")
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_tls_and_shutdown_reach_a_worker(path, tmp_path):
    issued = trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    issued.write_to_path(pem := tmp_path / "server.pem")
    with ServerProcess(path, "--workers", "2", "--tls-cert", pem) as server, ExitStack() as stack:
        clients = [
            stack.enter_context(connect(server, sslmode="require", sslnegotiation=negotiation))
            for negotiation in ("postgres", "postgres", "direct", "direct")
        ]
        (worker,) = server.usage.children()
        assert len(ports_of(worker)) == 2 and all(db.pgconn.ssl_in_use for db in clients)
        with ThreadPoolExecutor() as pool:  # the request is encrypted, and lands anywhere
            for db in clients[:2]:
                sleep = pool.submit(db.execute, "SELECT pg_sleep(99)")
                wait_for(lambda: db.cancel_safe() or sleep.done())  # noqa: B023
                assert sleep.exception().sqlstate == "57014"
        os.kill(server.process.pid, signal.SIGINT)
        assert server.process.wait(60) == 0 and not worker.is_running()
        for db in clients:
            with pytest.raises(psycopg.errors.AdminShutdown):
                db.execute("SELECT 1")


def test_a_worker_that_cannot_start_costs_no_client(path, monkeypatch, caplog):
    monkeypatch.setattr("sqlvec.models._models", {})
    monkeypatch.setattr("sys.executable", "false")
    with (
        sqlvec.serve(path, port=0, password=PASSWORD, workers=2) as server,
        connect(server),
        connect(server) as db,
    ):
        assert db.execute("SELECT 1").fetchone() == (1,)
    assert "exited with 1" in caplog.text


def test_an_idle_worker_is_ended(path, monkeypatch):
    monkeypatch.setattr("sqlvec.models._models", {})
    monkeypatch.setattr("sqlvec.server.supervision._IDLE_SECONDS", 0)
    before = set(psutil.Process().children())
    with sqlvec.serve(path, port=0, password=PASSWORD, workers=2) as server, connect(server):
        with connect(server):
            (worker,) = set(psutil.Process().children()) - before
        wait_for(lambda: not worker.is_running())


def test_what_workers_could_not_do_is_refused(path, monkeypatch):
    monkeypatch.setattr("sqlvec.models._models", {})
    sqlvec.register_model("mine", print)
    for workers, problem in (0, "at least 1"), (2, "register_model"):
        with pytest.raises(sqlvec.Error, match=problem):
            sqlvec.serve(path, port=0, password=PASSWORD, workers=workers)
