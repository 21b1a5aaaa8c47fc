"""Kernels are compiled ahead of need, by processes that end with their parent."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from sqlvec.index import kernel_cache, precompile

PRELUDE = """
import os, sys, psutil, sqlvec
from sqlvec.index import precompile
children = psutil.Process().children
"""


@pytest.fixture
def cache(tmp_path):
    """Return a cache that lacks one small kernel, locked so that only an urgent compiler works."""
    precompile.finish()
    (folder := tmp_path / "cache" / "sqlvec").mkdir(parents=True)
    for name in (each.file_name for each in precompile.kernels()):
        if not name.startswith("add_up"):
            (folder / name).write_bytes((kernel_cache.writable_folder() / name).read_bytes())
    fcntl.flock(lock := os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    yield folder
    os.close(lock)


def start(cache, *arguments):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache.parent), "PYTHONWARNINGS": "error"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **pipes)


def run(cache, script):
    with start(cache, "-c", PRELUDE + script) as process:
        output, complaints = process.communicate()
    assert (process.returncode, complaints) == (0, "")
    return output


def test_another_process_compiles_and_a_full_cache_needs_none(cache):
    waits = """
precompile.begin()
assert len(children()) == 1 and "numba" not in sys.modules
assert precompile.is_compiling()
sys.modules["sqlvec.index.codegen"].object_file = None
precompile.finish()
assert not precompile.is_compiling() and not children()
"""
    run(cache, waits)
    assert len([*cache.glob("add_up-*")]) == 1
    run(
        cache,
        "precompile.finish(); assert not precompile._compilers and 'numba' not in sys.modules",
    )


def test_statements_go_on_without_kernels_and_wait_for_them_without_locks(cache, path):
    script = f"""
import numpy as np
db, other = (sqlvec.connect({path!r}, autocommit=True) for _ in range(2))
db.execute("CREATE TABLE plain (n int); INSERT INTO plain SELECT generate_series(1, 999)")
assert not children()
db.execute("CREATE TABLE t (id int, e vector(8)); CREATE INDEX ON t USING hnsw (e vector_l2_ops)")
assert len(children()) == 1

vectors, called = np.random.default_rng(0).random((700, 8), np.float32), set()
assert precompile.is_compiling()
kind = type(precompile.kernels()[0])
kind.load = lambda self, load=kind.load: called.add(self.__name__) or load(self)
for row in enumerate(vectors):
    db.execute("INSERT INTO t VALUES (?, ?)", row)
nearest = "SELECT id FROM t ORDER BY e <-> ? LIMIT 1", [vectors[600]]
assert other.execute(*nearest).fetchall() == [(600,)]
assert called == {{"_distances"}} and precompile.is_compiling()

def finish(check, finish=precompile.finish):
    if precompile.is_compiling():
        other.execute("BEGIN; LOCK TABLE t NOWAIT; COMMIT")
        print("waited")
    finish(check)

precompile.finish = finish
db.execute("CREATE INDEX ON t USING hnsw (e vector_cosine_ops)")
assert other.execute(*nearest).fetchall() == [(600,)]
assert called & {{"_nearest", "_rank"}}
db.close(), other.close()
assert not sqlvec.check({path!r})
"""
    assert run(cache, script) == "waited\n"


def test_a_frozen_program_compiles_for_itself(cache):
    run(cache, "sys.frozen = True; precompile.finish(); assert not precompile._compilers")
    assert len([*cache.glob("add_up-*")]) == 1


def test_a_compiler_ends_with_its_parent_and_not_with_a_fork_of_that(cache):
    forks = """
import warnings; warnings.filterwarnings("ignore", ".*multi-threaded")
precompile.begin()
(compiler,) = children()
if not (pid := os.fork()):
    sys.exit()
assert os.waitpid(pid, 0)[1] == 0 and compiler.status() != "zombie"
if os.fork():
    print(compiler.pid, flush=True)
sys.stdin.read()
"""
    with start(cache, "-c", PRELUDE + forks) as parent:
        compiler = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        with suppress(psutil.NoSuchProcess):
            while compiler.status() != "zombie":
                time.sleep(0.01)
        assert parent.communicate() == ("", "")
    pid = run(cache, "precompile.begin(); print(children()[0].pid)")
    assert not psutil.pid_exists(int(pid))


def test_the_command_fills_the_cache(cache):
    with start(cache, "-m", "sqlvec", "compile", "--native") as process:
        assert process.communicate() == (f"The kernels are in {cache}\n", "")
    assert len([*cache.glob("add_up-*")]) == len([*cache.glob("list-*")]) == 1


def test_the_command_says_if_it_cannot_write(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    with pytest.raises(precompile.errors.IoError, match="no folder"):
        precompile.compile_kernels()
