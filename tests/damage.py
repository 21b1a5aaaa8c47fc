"""Damage copies of a database at random, and see what `check`, queries and writes make of each.

A long run, which prints a table: python -m tests.damage 1000 [SEED]
"""

import os
import random
import signal
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

import sqlvec
from sqlvec.storage.pages import NO_PAGE, Pages

QUERIES = (
    "SELECT md5(string_agg(id || tag || body, '' ORDER BY id)) FROM docs",
    "SELECT count(*), sum(id), sum(v <-> '[1,1,1,1,1,1,1,1]') FROM docs",
    "SELECT array_agg(id ORDER BY id) FROM docs WHERE tag = 't7'",
    "SELECT body FROM docs WHERE id = 1234",
    "SELECT id FROM docs ORDER BY v <-> '[1,0,1,0,1,0,1,0]' LIMIT 5",
    "SELECT array_agg(n ORDER BY n) FROM log",
    "SELECT last_value FROM log_n_seq",
)
WRITES = (
    "UPDATE docs SET body = body || '!' WHERE id % 3 = 0; DELETE FROM log WHERE n % 2 = 0",
    "INSERT INTO log (note) SELECT repeat('n', 3000) FROM generate_series(1, 300)",
)
# What a step may come to. Anything else, such as a wrong row or a signal, is a failure.
RIGHT, REFUSED, NEWER = "right", "XX001", "0A000"
SECONDS_EACH = 120


def build(path):
    """With a tree of several levels, free pages, a tail, and a last commit that shows."""
    random = np.random.default_rng(0)
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE docs (id int PRIMARY KEY, tag text, body text, v vector(8))")
        ids = np.arange(3000)
        bodies = [f"{i} " * (600 if i % 8 == 0 else 3) for i in ids]
        vectors = random.random((len(ids), 8), np.float32)
        db.load(
            "docs", {"id": ids, "tag": [f"t{i % 99}" for i in ids], "body": bodies, "v": vectors}
        )
        db.execute("CREATE INDEX ON docs (tag); CREATE INDEX ON docs USING hnsw (v vector_l2_ops)")
        db.execute("DELETE FROM docs WHERE id % 10 = 9")
        db.execute("CREATE TABLE log (n serial, note text)")
        for _ in range(150):
            db.execute("INSERT INTO log (note) VALUES ('a note')")


def tree_spans(path):
    """The bytes that LMDB itself reads, as (start, stop), by the kind of page."""
    with open(path, "rb") as file:
        pages = Pages(file, str(path))
        meta = pages.metas()[1]
        size = meta.page_size
        spans = {"header": [(0, 152), (size, size + 152)], "branch": [], "leaf": [], "free": []}
        spans["extent"] = []
        for tree in meta.main, meta.free:
            pending = [] if tree.root == NO_PAGE else [(tree.root, tree.depth)]
            while pending:
                number, height = pending.pop()
                nodes = pages.nodes(meta, number, height == 1)
                kind = "free" if tree is meta.free else "leaf" if height == 1 else "branch"
                start = number * size
                spans[kind].append((start, start + 16 + 2 * len(nodes)))
                offsets = np.frombuffer(pages.read(start + 16, 2 * len(nodes)), np.uint16).tolist()
                for node, offset in zip(nodes, offsets, strict=True):
                    value = 8 if node.page else node.size if kind == "free" else 0
                    length = 8 + len(node.key) + (value if height == 1 else 0)
                    spans[kind].append((start + offset, start + offset + length))
                    if height > 1:
                        pending.append((node.page, height - 1))
                    elif node.page:
                        spans["extent"].append((node.offset - 16, node.offset))
    return size, spans


def damaged(whole, page_size, spans, seed):
    """The name of a kind of damage, and the file with it. Odd seeds hit LMDB's own pages."""
    chance, data = random.Random(seed), bytearray(whole)
    if seed % 2:
        where = chance.choice(sorted(spans))
        how = chance.choice(["bit", "bit", "bit", "zeroed"])
        start, stop = chance.choice(spans[where])
    else:
        where, how = "anywhere", chance.choice(["bit", "bits", "zeroed", "cut"])
        start, stop = 0, len(data)
    at = chance.randrange(start, stop)
    if how == "cut":
        del data[max(at - at % chance.choice([1, page_size]), 1) :]
    elif how == "zeroed":
        data[at - at % page_size : at - at % page_size + page_size] = bytes(page_size)
    else:
        for place in [at, *chance.sample(range(start, stop), 9 if how == "bits" else 0)]:
            data[place] ^= 1 << chance.randrange(8)
    return f"{where}, {how}", data


def answers(path, writes=()):
    """For each query, its rows or its error's code."""
    try:
        with closing(sqlvec.connect(path, autocommit=True)) as db:
            for sql in writes:
                db.execute(sql)
            return [_answer(db, sql) for sql in QUERIES]
    except sqlvec.Error as error:
        return [error.sqlstate] * len(QUERIES)


def _answer(db, sql):
    try:
        return db.execute(sql).fetchall()
    except sqlvec.Error as error:
        return error.sqlstate


def _outcome(found, expected):
    others = {
        got if isinstance(got, str) else "WRONG"
        for got, want in zip(found, expected, strict=True)
        if got != want
    }
    return "+".join(sorted(others)) or RIGHT


def _try(path, before, after):
    try:
        verdict = "reported" if sqlvec.check(path) else "passed"
    except sqlvec.NotSupportedError:  # a flipped bit in the format version
        verdict = "reported"
    yield verdict
    yield _outcome(answers(path), before)
    yield _outcome(answers(path, WRITES), after)


def in_child(steps):
    """What the steps yield in another process, ending with any signal that killed it."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS_EACH)
        try:
            for step in steps:
                os.write(writing, f"{step}\n".encode())
        except BaseException:
            os.write(writing, traceback.format_exc().replace("\n", " ").encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        lines = pipe.read().splitlines()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return (*lines, *([signal.Signals(-status).name] if status else []))


def trials(folder, seeds):
    """For each seed: the kind of damage, then check's verdict, and the outcomes of the rest."""
    build(source := Path(folder, "whole.db"))
    whole, layout = source.read_bytes(), tree_spans(source)
    assert sqlvec.check(source) == []
    before, after = answers(source), answers(source, WRITES)
    assert not any(isinstance(answer, str) for answer in (*before, *after))
    for seed in seeds:
        kind, data = damaged(whole, *layout, seed)
        (path := Path(folder, "damaged.db")).write_bytes(data)
        yield seed, kind, in_child(_try(path, before, after))
        with suppress(FileNotFoundError):
            path.unlink()


def is_acceptable(outcome):
    if outcome[0] == "passed":
        return outcome[1:] == (RIGHT, RIGHT)
    return len(outcome) == 3 and set(outcome[1:]) <= {RIGHT, REFUSED, NEWER}


def main(count, first=0):
    tally, failures = Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed, kind, outcome in trials(folder, range(first, first + count)):
            tally[kind, *outcome] += 1
            if not is_acceptable(outcome):
                failures += 1
                print(f"seed {seed} ({kind}): {outcome}", flush=True)
    print("files | damage | check | queries | queries after writes")
    for row, files in sorted(tally.items()):
        print(files, *row, sep=" | ")
    print(f"{failures} failures in {count} files")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
