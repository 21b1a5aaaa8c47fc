"""The file under other names, deleted or replaced while open, on the network, and read-only."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import sqlvec
from sqlvec import errors
from sqlvec.storage import files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows keeps an open file in place")

# For each line of SQL, it prints the first value or the error's code.
CLIENT = """
import sys, sqlvec
db = sqlvec.connect(sys.argv[1], autocommit=True)
for sql in sys.stdin:
    try:
        print(db.execute(sql).fetchone()[0], flush=True)
    except sqlvec.Error as error:
        print(error.sqlstate, flush=True)
"""
ADD, COUNT = "INSERT INTO t VALUES (1) RETURNING n", "SELECT count(*) FROM t"


def create(path, rows):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE t (n int)")
        for _ in range(rows):
            db.execute(ADD)


def ask(db, sql):
    try:
        return str(db.execute(sql).fetchone()[0])
    except sqlvec.Error as error:
        return error.sqlstate


@contextmanager
def client(path, where, wrapper=()):
    """A function that asks a connection of its own."""
    if where == "this process":
        with sqlvec.connect(path, autocommit=True) as db:
            yield lambda sql: ask(db, sql)
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*wrapper, sys.executable, "-c", CLIENT, path], **pipes) as process:

        def ask_there(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert ask_there("SELECT 1") == "1"
        yield ask_there


def test_links_and_relative_paths_reach_one_database(tmp_path, monkeypatch):
    (folder := tmp_path / "real").mkdir()
    (tmp_path / "folder").symlink_to(folder)
    (tmp_path / "link.db").symlink_to("real/a.db")
    monkeypatch.chdir(tmp_path)
    create("link.db", 0)  # through a link to nothing yet
    with client("link.db", "another") as other, client("folder/a.db", "this process") as mine:
        monkeypatch.chdir(folder)
        assert [other(ADD), mine(ADD), other(ADD), mine(COUNT)] == ["1", "1", "1", "3"]
    with sqlvec.connect("../link.db", autocommit=True) as db:
        monkeypatch.chdir("/")
        db.execute("VACUUM FULL")
        assert ask(db, COUNT) == "3"
    assert sorted(os.listdir(tmp_path)) == ["folder", "link.db", "real"]
    assert (tmp_path / "link.db").is_symlink()


@pytest.mark.parametrize(
    ("where", "successor"), [("this process", "new"), ("another", "other"), ("another", "copy")]
)
def test_a_file_replaced_while_open_does_not_disturb_its_successor(path, where, successor):
    create(path, 3)
    with client(path, where) as old:
        if successor == "new":
            os.unlink(path)
            create(path, 6)
        else:
            shutil.copy(path, f"{path}2") if successor == "copy" else create(f"{path}2", 6)
            os.replace(f"{path}2", path)
        assert old(ADD) == "58030"
        with client(path, "this process") as new:
            for rows in range(3 if successor == "copy" else 6, 9):
                assert (new(COUNT), new(ADD)) == (str(rows), "1")
                assert old(COUNT) in ("3", "58030")
    assert sqlvec.check(path) == []


def test_a_deleted_file_is_rescued_through_its_connection(path):
    create(path, 2)
    with sqlvec.connect(path, autocommit=True) as db:
        os.unlink(path)
        sqlvec.backup(db, rescued := f"{path}2")
    with client(rescued, "this process") as new:
        assert new(COUNT) == "2"


@pytest.mark.parametrize("where", ["this process", "another"])
def test_a_file_renamed_while_open_has_one_writer_at_most(path, where):
    create(path, 1)
    with client(path, where) as old:
        os.rename(path, f"{path}2")
        assert old(ADD) == "58030"
        with pytest.raises(errors.ObjectInUse, match="another name"):
            sqlvec.connect(f"{path}2")
    assert sqlvec.check(f"{path}2") == []


def test_a_deleted_lock_file_gives_errors_and_loses_nothing(path):
    create(path, 1)
    with client(path, "another") as old:
        os.unlink(f"{path}-lock")
        assert old(ADD) == "58030"
        with pytest.raises(errors.ObjectInUse, match="lock file"):
            sqlvec.connect(path)
    with client(path, "this process") as new:
        assert (new(ADD), new(COUNT)) == ("1", "2")


def test_a_hard_link_opens_only_as_immutable(path):
    create(path, 1)
    os.link(path, link := f"{path}2")
    for name in path, link:
        with pytest.raises(errors.ObjectInUse, match="hard link"):
            sqlvec.connect(name)
    with sqlvec.connect(link, immutable=True) as db:
        assert ask(db, COUNT) == "1"


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for Linux's list of mounts")
@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_network_file_system_is_refused_but_takes_backups(path, tmp_path, monkeypatch, kind):
    create(path, 1)
    device = os.stat(path).st_dev
    (mounts := tmp_path / "mounts").write_text(
        f"36 35 {os.major(device)}:{os.minor(device)} / /mnt/a\\040b rw shared:1 - {kind} h:/x rw\n"
    )
    monkeypatch.setattr(files, "_MOUNTS", mounts)
    for name in path, tmp_path / "new.db":
        with pytest.raises(errors.IoError, match=rf"network file system \({kind}\)"):
            sqlvec.connect(name)
    assert not (tmp_path / "new.db").exists()
    sqlvec.backup(path, copy := tmp_path / "copy.db", immutable=True)
    assert sqlvec.check(copy, immutable=True) == []


def test_a_read_only_folder_opens_as_immutable(path, tmp_path):
    create(path, 2)
    (folder := tmp_path / "kept").mkdir()
    sqlvec.backup(path, copy := folder / "a.db")
    copy.chmod(0o444)
    folder.chmod(0o555)
    try:
        if not os.access(folder, os.W_OK):  # root may write anywhere
            with pytest.raises(errors.IoError, match="immutable"):
                sqlvec.connect(copy)
        with sqlvec.connect(copy, autocommit=True, immutable=True) as db:
            assert [ask(db, sql) for sql in (COUNT, ADD, "VACUUM FULL")] == ["2", "25006", "25006"]
        assert sqlvec.check(copy, immutable=True) == []
        assert os.listdir(folder) == ["a.db"]
    finally:
        folder.chmod(0o755)


@pytest.mark.parametrize("name", ["", "no/folder.db", "file/below.db", "a\0b", "n" * 300, "loop"])
def test_a_path_that_cannot_be_a_database_is_an_error(tmp_path, name):
    Path(tmp_path, "file").touch()
    Path(tmp_path, "loop").symlink_to("loop")
    with pytest.raises(sqlvec.Error):
        sqlvec.connect(f"{tmp_path}/{name}")
    assert sorted(os.listdir(tmp_path)) == ["file", "loop"]
