"""Importing Parquet against `db.load`, its memory at ten times the size, and the shell's start."""

import shutil
import statistics
import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import sqlvec
from benchmarks import targets
from benchmarks.memory import PeakMemory

_ROWS, _ROUNDS = 100_000, 3
_INDEX = "CREATE INDEX ON t USING hnsw (embedding vector_cosine_ops)"


def run(bench):
    vectors = bench.data.vectors[:_ROWS]
    folder = bench.new_folder()
    embeddings = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])
    table = pa.table({"id": np.arange(len(vectors)), "embedding": embeddings})
    pq.write_table(table, file := folder / "vectors.parquet")
    _speed(bench, folder, file, table)
    _memory(bench, folder, table)
    _prompt(bench, folder)


def _on_new_database(folder, work):
    """The seconds that it takes."""
    (folder := folder / "database").mkdir()
    with sqlvec.connect(folder / "t.db", autocommit=True) as db:
        start = time.perf_counter()
        work(db)
        seconds = time.perf_counter() - start
    shutil.rmtree(folder)
    return seconds


def _speed(bench, folder, file, table):
    def load(db, read, index):
        dimensions = table.schema.field("embedding").type.list_size
        db.execute(f"CREATE TABLE t (id bigint, embedding vector({dimensions}))")
        db.load("t", read())
        if index:
            db.execute(_INDEX)

    def by_import(db, index):
        sqlvec.import_file(db, "t", file, index=index)

    ways = {
        "import": by_import,
        "read_table and db.load": partial(load, read=partial(pq.read_table, file)),
        "db.load from memory": partial(load, read=lambda: table),
    }
    _on_new_database(folder, partial(load, read=lambda: table[:20_000], index=True))  # compiles
    rows = []
    for case, index, rounds in (("indexed, the default", "cosine", 1), ("no index", None, _ROUNDS)):
        times = [
            [_on_new_database(folder, partial(way, index=index)) for way in ways.values()]
            for _ in range(rounds)
        ]
        seconds = dict(zip(ways, np.median(times, axis=0).tolist(), strict=True))
        rows.append({"Seconds": case, **seconds})
        for way in list(ways)[1:]:
            ratio = seconds["import"] / seconds[way]
            bench.report.judge(targets.IMPORT, ratio, f"{case}; {way}")
    bench.report.note(f"{len(table):,} ids and vectors, in Parquet as pyarrow writes by default.")
    bench.report.table(rows)


def _memory(bench, folder, table):
    rows = []
    for copies in (1, 10):
        with pq.ParquetWriter(file := folder / "copies.parquet", table.schema) as writer:
            for _ in range(copies):
                writer.write_table(table)
        pa.default_memory_pool().release_unused()
        with PeakMemory() as peak:
            seconds = _on_new_database(
                folder, partial(sqlvec.import_file, table="t", file=file, index=None)
            )
        megabytes = peak.bytes and peak.bytes / 1e6
        rows.append({"Rows": copies * len(table), "Seconds": seconds, "Private MB": megabytes})
    small, large = (row["Private MB"] for row in rows)
    bench.report.judge(targets.IMPORT_MEMORY, large / small if small else None)
    bench.report.note("The growth in private memory during an import with no index.")
    bench.report.table(rows)


def _prompt(bench, folder):
    from tests.terminal import Terminal  # it needs the extra `test`

    prompts, answers = [], []
    for _ in range(7):
        start = time.perf_counter()
        with Terminal("notes.db", folder=folder) as terminal:
            terminal.type(until="sqlvec=>")
            prompts.append(time.perf_counter() - start)
            terminal.type("SELECT 1;\r", "1 row")
            answers.append(time.perf_counter() - start)
    prompt, answer = statistics.median(prompts), statistics.median(answers)
    bench.report.judge(targets.PROMPT, prompt)
    bench.report.table([{"Seconds to the prompt": prompt, "To a first answer": answer}])
