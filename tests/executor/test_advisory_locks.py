"""Advisory locks between connections and between processes."""

import subprocess
import sys
import threading

import pytest

from sqlvec import errors


def call(db, function):
    return db.execute(f"SELECT {function}").fetchone()[0]


def is_free(db, key):
    return call(db, f"pg_try_advisory_xact_lock({key})")


def test_a_session_lock_is_held_until_it_is_given_back_as_often_as_taken(pair):
    first, second = pair
    first.execute("BEGIN; SELECT pg_advisory_lock(-1), pg_advisory_lock(-1); ROLLBACK")
    assert is_free(second, "0, -1")
    for _ in range(2):
        assert not is_free(second, -1)
        assert not call(second, "pg_advisory_unlock(-1)")
        assert call(first, "pg_advisory_unlock(-1)")
    assert is_free(second, -1)


def test_a_failed_upgrade_keeps_the_shared_lock(pair):
    first, second = pair
    assert all(call(db, "pg_try_advisory_lock_shared(1)") for db in pair)
    assert not call(first, "pg_try_advisory_lock(1)")
    second.execute("DISCARD ALL")
    assert not is_free(second, 1)
    assert call(first, "pg_try_advisory_lock(1)")
    first.close()
    assert is_free(second, 1)


def test_a_transaction_lock_ends_with_its_savepoint_or_transaction(pair):
    first, second = pair
    first.execute("BEGIN; SELECT pg_advisory_xact_lock(1); SAVEPOINT s")
    first.execute("SELECT pg_advisory_xact_lock(2), pg_advisory_unlock_all(); ROLLBACK TO s")
    assert (is_free(second, 1), is_free(second, 2)) == (False, True)
    first.commit()
    assert is_free(second, 1)


def test_a_waiter_times_out_or_gets_its_turn(pair):
    first, second = pair
    call(first, "pg_advisory_lock(1)")
    with pytest.raises(errors.LockNotAvailable, match="advisory lock 1"):
        second.execute("SET lock_timeout = 20; SELECT pg_advisory_lock(1)")
    (timer := threading.Timer(0.05, call, (first, "pg_advisory_unlock(1)"))).start()
    call(second, "pg_advisory_lock(1)")
    timer.join()
    assert not is_free(first, 1)


def test_another_process_holds_a_lock_until_it_dies(pair, path):
    program = (
        "import sqlvec, sys; db = sqlvec.connect(sys.argv[1]);"
        "db.execute('SELECT pg_advisory_lock(1)'); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as holder:
        holder.stdout.readline()
        assert not is_free(pair[0], 1)
        holder.kill()
    assert is_free(pair[0], 1)
