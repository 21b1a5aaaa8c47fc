"""Backups and VACUUM FULL, alone and beside other processes."""

import multiprocessing
import os
import stat
import subprocess
import sys
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.repl.cli import main
from sqlvec.storage import copies

# For each line that it reads, it makes three commits, each on a new connection, and prints them.
WRITER = """
import itertools, sys, sqlvec
numbers = itertools.count(1)
for _ in sys.stdin:
    for n in itertools.islice(numbers, 3):
        with sqlvec.connect(sys.argv[1]) as db:
            db.execute("INSERT INTO log VALUES (?, repeat('x', 3000))", (n,))
            db.execute("UPDATE total SET n = n + 1")
        print(n, flush=True)
"""
NEAREST = "SELECT id FROM docs ORDER BY v <-> ? LIMIT 3"


@pytest.fixture
def db(path):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE log (n int PRIMARY KEY, pad text); CREATE TABLE total (n int)")
        db.execute("INSERT INTO total VALUES (0)")
        yield db


@pytest.fixture
def thinned(db):
    """Nine rows in ten are deleted, all over the table."""
    db.execute("CREATE TABLE docs (id serial PRIMARY KEY, body text, v vector(64))")
    vectors = np.random.default_rng(0).random((6000, 64), np.float32)
    db.load("docs", {"body": [f"{i} " * 50 for i in range(6000)], "v": vectors})
    db.execute("DELETE FROM docs WHERE id % 10 > 0; ALTER TABLE docs ADD later int DEFAULT 7")
    db.execute(
        "CREATE INDEX ON docs USING hnsw (v vector_l2_ops); CREATE INDEX ON docs (md5(body))"
    )
    return vectors


def beside_a_writer(path, rounds):
    """Yields while another process has commits to make, then with True while it rests."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) as process:
        for _ in range(rounds):
            process.stdin.write(b"\n")
            for _ in range(3):
                yield False
                assert process.stdout.readline()
            yield True
    assert process.returncode == 0


def contents(db):
    return db.execute("SELECT docs::text FROM docs ORDER BY id").fetchall()


def test_backups_and_checks_beside_a_writer_see_whole_commits(db, path, tmp_path):
    seen = []
    for _ in beside_a_writer(path, 4):
        sqlvec.backup(path, copy := tmp_path / "copy.db", overwrite=True)
        assert sqlvec.check(path) == sqlvec.check(copy) == []
        with sqlvec.connect(copy) as other:
            sql = "SELECT count(*), coalesce(max(n), 0), (SELECT n FROM total) FROM log"
            (commits,) = set(other.execute(sql).fetchone())
        seen.append(commits)
    assert seen == sorted(seen)
    assert seen[3::4] == [3, 6, 9, 12]


def test_a_backup_is_compact_and_as_private_as_its_source(db, thinned, path, tmp_path):
    os.chmod(path, 0o640)
    db.execute("BEGIN; DELETE FROM docs WHERE id = 10")
    copy = tmp_path / "copy.db"
    assert main(["backup", path, str(copy)]) == 0
    db.rollback()
    assert copy.stat().st_size < os.path.getsize(path) / 4
    assert copy.stat().st_mode == os.stat(path).st_mode
    assert sqlvec.check(copy) == []
    with sqlvec.connect(copy) as other:
        assert contents(other) == contents(db)
        assert other.execute("SELECT nextval('docs_id_seq')").fetchone() == (6001,)


def test_a_backup_overwrites_nothing_unasked_or_in_use(db, path, tmp_path):
    (other := tmp_path / "other").write_text("mine")
    with pytest.raises(errors.DuplicateFile):
        sqlvec.backup(path, other)
    assert other.read_text() == "mine"
    sqlvec.backup(path, other, overwrite=True)
    with sqlvec.connect(other), pytest.raises(errors.ObjectInUse):
        sqlvec.backup(path, other, overwrite=True)
    (link := tmp_path / "link").symlink_to(path)
    for destination in path, link, f"{path}-lock", tmp_path, tmp_path / "no" / "folder", "\0", None:
        with pytest.raises(sqlvec.Error):
            sqlvec.backup(path, destination, overwrite=True)
    assert sqlvec.check(path) == []


def test_an_interrupted_backup_leaves_nothing(db, path, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sqlvec.backup(path, tmp_path / "copy.db")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.skipif(os.name != "posix", reason="needs flock")
def test_a_backup_clears_up_after_killed_ones_only(db, path, tmp_path, monkeypatch):
    def back_up_meanwhile(_):
        monkeypatch.undo()
        sqlvec.backup(path, folder / "second.db")

    (folder := tmp_path / "backups").mkdir()
    (folder / "killed.db.x.sqlvec-partial").write_bytes(b"half")
    (folder / "download.partial").write_bytes(b"not ours")
    monkeypatch.setattr(os, "fsync", back_up_meanwhile)
    sqlvec.backup(path, folder / "first.db")
    assert sorted(os.listdir(folder)) == ["download.partial", "first.db", "second.db"]


@pytest.mark.parametrize("command", [["check"], ["backup", "copy.db"]])
def test_a_missing_database_is_not_created(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([command[0], "missing.db", *command[1:]]) == 1
    assert "No such file" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_vacuum_full_shrinks_the_file_under_a_working_connection(db, thinned, path):
    os.chmod(path, 0o600)
    db.execute("CREATE TEMP TABLE mine AS SELECT id, v FROM docs")
    db.execute("DECLARE held CURSOR WITH HOLD FOR SELECT v FROM docs ORDER BY id")
    for _ in range(4):  # so that it is compiled
        nearest = db.execute(NEAREST, (thinned[9],)).fetchall()
    rows, size, unread = contents(db), os.path.getsize(path), db.execute("SELECT v FROM docs")
    db.execute("VACUUM FULL")
    assert os.path.getsize(path) < size / 4
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert db.execute(NEAREST, (thinned[9],)).fetchall() == nearest
    assert contents(db) == rows
    for cursor in unread, db.execute("FETCH ALL held"), db.execute("SELECT v FROM mine"):
        assert np.array_equal([v for (v,) in cursor], thinned[9::10])
    assert db.execute("INSERT INTO docs DEFAULT VALUES RETURNING id").fetchone() == (6001,)
    assert sqlvec.check(path) == []


@pytest.mark.parametrize(
    "sql", ["BEGIN; VACUUM FULL", "INSERT INTO total VALUES (1); VACUUM (FULL) total"]
)
def test_vacuum_full_is_refused_in_a_transaction(db, sql):
    with pytest.raises(errors.ActiveSqlTransaction):
        db.execute(sql)
    db.rollback()
    assert db.execute("SELECT count(*) FROM total").fetchone() == (1,)


@pytest.mark.parametrize("doing", ["SELECT 1", "UPDATE total SET n = 5"])
def test_vacuum_full_says_that_another_connection_is_open(db, path, doing):
    with closing(sqlvec.connect(path)) as other:
        other.execute(doing)
        with pytest.raises(errors.ObjectInUse, match="exclusive access"):
            db.execute("VACUUM FULL")
    db.execute("VACUUM FULL")


def test_vacuum_full_yields_to_a_connection_that_comes_meanwhile(db, path, monkeypatch):
    def copy_then_connect(*arguments):
        write_copy(*arguments)
        latecomers.append(sqlvec.connect(path, autocommit=True))

    write_copy, latecomers = copies._write_copy, []
    monkeypatch.setattr(copies, "_write_copy", copy_then_connect)
    with pytest.raises(errors.ObjectInUse):
        db.execute("VACUUM FULL")
    with latecomers[0] as other:
        other.execute("UPDATE total SET n = 5")
    assert db.execute("SELECT n FROM total").fetchone() == (5,)
    assert not Path(f"{path}-vacuum").exists()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_connects_after_its_parent_has_replaced_the_file(db, path):
    def child():
        both.wait()
        both.wait()
        with sqlvec.connect(path) as own:
            own.execute("UPDATE total SET n = 5")

    context = multiprocessing.get_context("fork")
    both = context.Barrier(2, timeout=120)
    (process := context.Process(target=child)).start()
    both.wait()  # until the child has let go of what it inherited
    db.execute("VACUUM FULL")
    both.wait()
    process.join()
    assert db.execute("SELECT n FROM total").fetchone() == (5,)


def test_vacuum_full_loses_no_commit_of_another_process(db, path):
    """SQLVEC_VACUUMS=2000 makes a long run."""
    rounds = int(os.environ.get("SQLVEC_VACUUMS", 8))
    for is_resting in beside_a_writer(path, rounds):
        with nullcontext() if is_resting else suppress(errors.ObjectInUse):
            db.execute("VACUUM FULL")
    counts = db.execute("SELECT count(*), max(n), (TABLE total) FROM log").fetchone()
    assert set(counts) == {3 * rounds}
    assert sqlvec.check(path) == []
