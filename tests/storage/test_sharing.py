"""One file among processes that copy it, overwrite it, share a pid or belong to other users."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import lmdb
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.storage import files, layout, store
from tests.storage.test_crashes import in_child
from tests.storage.test_surroundings import ask, client

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork, and files that change while open"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork"),
]

SUM, BY_KEY = "SELECT sum(n) FROM t", "SELECT n FROM t WHERE id = 1"
RAISE = "WITH r AS (UPDATE t SET n = n + 1 RETURNING 1) SELECT count(*) FROM r"
ROWS = 20_000
NEW_PIDS = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
NOBODY = 65534


def create(path, rows=ROWS, n=1):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE t (id int PRIMARY KEY, n bigint)")
        db.execute("INSERT INTO t SELECT generate_series(1, ?), ?", (rows, n))
    return path


def hold_snapshot(reader):
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert reader("SELECT count(*) FROM t") == str(ROWS)


def test_a_process_that_copies_its_folder_keeps_its_snapshot(path, tmp_path_factory):
    with client(create(path), "this process") as reader:
        hold_snapshot(reader)
        shutil.copytree(Path(path).parent, copy := tmp_path_factory.mktemp("copy") / "data")
        with client(path, "another") as writer:
            assert {writer(RAISE) for _ in range(8)} == {str(ROWS)}
        assert reader(SUM) == str(ROWS)
        with client(copy / "test.db", "this process") as other:
            assert (other(SUM), other(RAISE)) == (str(ROWS), str(ROWS))
    assert sqlvec.check(path) == []


def test_a_snapshot_outlasts_two_processes_that_write_by_turns(path):
    with client(create(path), "this process") as reader:
        hold_snapshot(reader)
        with client(path, "another") as one, client(path, "another") as other:
            assert {writer(RAISE) for writer in 5 * (one, other)} == {str(ROWS)}
        assert reader(SUM) == str(ROWS)


def test_processes_with_one_pid_share_a_file(path):
    if not shutil.which("unshare") or subprocess.run([*NEW_PIDS, "true"]).returncode:
        pytest.skip("needs pid namespaces")
    with client(create(path), "another", NEW_PIDS) as reader:
        hold_snapshot(reader)
        for _ in range(2):  # the first one's leaving must not end the reader's snapshot
            with client(path, "another", NEW_PIDS) as writer:
                assert {writer(RAISE) for _ in range(4)} == {str(ROWS)}
        assert reader(SUM) == str(ROWS)
        reader("COMMIT")
        assert (reader(RAISE), reader(SUM)) == (str(ROWS), str(10 * ROWS))
    assert sqlvec.check(path) == []


def test_a_program_that_goes_by_lmdbs_own_locks_is_kept_out_either_way(path):
    with client(create(path), "another") as ours:
        with pytest.raises(lmdb.VersionMismatchError):
            lmdb.open(path, subdir=False)
        assert ours(RAISE) == str(ROWS)
    with lmdb.open(path, subdir=False), closing(files.OpenFile(path, writable=True)) as file:
        file.share()  # as version 0.1 does
        with pytest.raises(errors.ObjectInUse, match="another version"):
            sqlvec.connect(path)
    assert sqlvec.check(path) == []


def overwriter(kind, path):
    """Return what overwrites the file, with the file ready to be opened."""
    other = f"{path}2"
    if kind.startswith("cut"):
        size = 0 if kind == "cut to nothing" else os.path.getsize(path) - 4096
        return lambda: os.truncate(path, size)
    if kind == "a backup":
        sqlvec.backup(path, other)
    elif kind in ("an earlier copy", "a later copy"):
        shutil.copyfile(path, other)
        with sqlvec.connect(path if kind == "an earlier copy" else other) as db:
            db.execute("UPDATE t SET n = 1 WHERE id = 2")
    else:  # one of the same size has the same history, and so the same headers
        create(other, {"larger": 3 * ROWS, "smaller": 10}.get(kind, ROWS), n=2)
    return lambda: shutil.copyfile(other, path)


KINDS = "larger", "smaller", "the same size", "a backup", "an earlier copy", "a later copy"


@pytest.mark.parametrize("kind", [*KINDS, "cut to nothing", "cut by a page"])
def test_a_file_overwritten_while_open_is_noticed_by_the_next_statement(path, kind):
    def use():
        with ExitStack() as stack:
            idle, reading, writing = (
                stack.enter_context(closing(sqlvec.connect(path, autocommit=True)))
                for _ in range(3)
            )
            assert {ask(idle, BY_KEY) for _ in range(5)} == {"1"}
            hold_snapshot(lambda sql: ask(reading, sql))
            writing.execute("BEGIN; INSERT INTO t SELECT generate_series(-999, 0), 1")
            overwrite()
            with pytest.raises(errors.IoError, match="overwritten or cut short while open"):
                writing.commit() if kind in (*KINDS[::2], "cut to nothing") else writing.execute(
                    SUM
                )
            assert [ask(idle, BY_KEY), ask(reading, SUM), ask(idle, RAISE)] == ["58030"] * 3
            with pytest.raises((errors.IoError, errors.DataCorrupted)):
                sqlvec.connect(path)

    overwrite = overwriter(kind, create(path))
    assert in_child(use) == 0
    if kind in KINDS:
        assert Path(path).read_bytes() == Path(f"{path}2").read_bytes()
        assert sqlvec.check(path) == []


@pytest.mark.parametrize("use", ["a statement", "a new connection"])
def test_another_process_notices_an_overwritten_file_too(path, use):
    overwrite = overwriter("the same size", create(path))
    with client(path, "another") as other:
        assert other(RAISE) == str(ROWS)
        overwrite()
        if use == "a statement":
            assert other(SUM) == "58030"
        else:
            with pytest.raises(errors.IoError, match="overwritten"):
                sqlvec.connect(path)


@pytest.mark.parametrize("kind", ["the same size", "a later copy"])
def test_a_file_overwritten_within_a_tick_of_its_clock_is_noticed(path, monkeypatch, kind):
    overwrite = overwriter(kind, create(path))
    monkeypatch.setattr(files.OpenFile, "watcher", lambda _: lambda: "the same time and size")
    monkeypatch.setattr(store, "_CLOCK_TICK", 1e9)
    with client(path, "this process") as db:
        assert db(SUM) == str(ROWS)
        overwrite()
        assert db(SUM) == "58030"


def test_files_whose_heads_have_no_nonce_are_told_apart(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(layout.os, "urandom", bytes)  # as version 0.1 wrote them
        overwrite = overwriter("the same size", create(path))
    os.utime(path, (1e9, 1e9))
    with client(path, "this process") as old:
        assert old(SUM) == str(ROWS)
        overwrite()
        assert old(SUM) == "58030"


def test_a_write_to_a_file_that_was_opened_as_immutable_is_noticed(path):
    with closing(sqlvec.connect(create(path), autocommit=True, immutable=True)) as db:
        assert ask(db, SUM) == str(ROWS)
        with client(path, "another") as writer:
            assert writer(RAISE) == str(ROWS)
        assert ask(db, SUM) == "58030"


def test_a_file_that_is_only_touched_or_read_goes_on_working(path):
    with client(create(path), "this process") as db:
        for change in os.utime, Path.read_bytes, lambda file: file.chmod(0o600):
            change(Path(path))
            assert (db(BY_KEY), db("UPDATE t SET n = 1 WHERE id = 1 RETURNING n")) == ("1", "1")


def test_a_statement_on_an_unchanged_file_does_not_verify_it_again(path, monkeypatch):
    os.utime(create(path), (1e9, 1e9))
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(f"{SUM}; {SUM}")
        store = db._session.workspace.shared._store
        db.execute(SUM)
        monkeypatch.setattr(store, "require_intact", lambda _: pytest.fail("verified again"))
        assert ask(db, SUM) == str(ROWS)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs another user")
def test_root_leaves_nothing_that_shuts_the_owner_out():
    def as_owner():
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        with sqlvec.connect(path) as db:
            db.execute(f"SELECT pg_advisory_lock(2); {RAISE}")

    with tempfile.TemporaryDirectory() as folder:
        sqlvec.backup(create(f"{folder}/first.db", 10), path := f"{folder}/a.db")
        for each in folder, path:
            os.chown(each, NOBODY, NOBODY)
        mask = os.umask(0o077)
        try:
            assert sqlvec.check(path) == []
            sqlvec.backup(path, f"{folder}/copy.db")
            with sqlvec.connect(path, autocommit=True) as db:
                db.execute(f"SELECT pg_advisory_lock(1); {RAISE}; {SUM}")
                assert in_child(as_owner) == 0
        finally:
            os.umask(mask)
        assert {each.stat().st_uid for each in Path(folder).glob("a.db-*")} == {NOBODY}
        os.chown(f"{path}-lock", 0, 0)  # as version 0.1 left it
        assert in_child(as_owner) == 0


def test_over_a_thousand_databases_are_open_at_once(tmp_path):
    def open_all():
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        held = [sqlvec.connect(":memory:") for _ in range(1100)]
        with client(create(tmp_path / "last.db"), "this process") as last:
            assert (last(RAISE), ask(held[-1], "SELECT 1")) == (str(ROWS), "1")
        os._exit(0)

    resource = pytest.importorskip("resource")
    if not 10_000 <= (most := resource.getrlimit(resource.RLIMIT_NOFILE)[1]) < 1 << 31:
        pytest.skip("needs 10,000 open files")
    assert in_child(open_all) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(("limit", "message"), [("AS", "address space"), ("NOFILE", "open files")])
def test_running_out_of_room_for_databases_is_a_clear_error(tmp_path, limit, message):
    def open_until_refused():
        process, held = psutil.Process(), []
        used = process.memory_info().vms + (300 << 20) if limit == "AS" else process.num_fds() + 40
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (used, used))
        with pytest.raises(sqlvec.OperationalError, match=message):
            for number in range(100):
                held.append(sqlvec.connect(tmp_path / f"{number}.db"))
        held.pop().close()
        assert ask(held[0], "SELECT 1") == "1"

    psutil, resource = pytest.importorskip("psutil"), pytest.importorskip("resource")
    assert in_child(open_until_refused) == 0


@pytest.mark.parametrize("is_supported", [True, False])
def test_copies_are_flushed_to_the_disk_itself_where_fsync_is_not(path, monkeypatch, is_supported):
    def record_full_sync(descriptor, command, *rest):
        if command != full_sync:
            return control(descriptor, command, *rest)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "not supported")
        return flushed.append(("full", os.path.isdir(descriptor)))

    control, full_sync, flushed = files.fcntl.fcntl, 51, []
    with sqlvec.connect(create(path, 10), autocommit=True) as db:
        monkeypatch.setattr(files.fcntl, "F_FULLFSYNC", full_sync, raising=False)
        monkeypatch.setattr(files.fcntl, "fcntl", record_full_sync)
        monkeypatch.setattr(
            os, "fsync", lambda file: flushed.append(("fsync", os.path.isdir(file)))
        )
        sqlvec.backup(db, f"{path}2")
        db.execute("VACUUM FULL")
    kind = "full" if is_supported else "fsync"
    assert flushed == [(kind, False), (kind, True)] * 2
