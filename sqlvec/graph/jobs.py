"""The queue, `graph.jobs`. A job holds its document until that is in the graph, and then goes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec

import sqlvec
from sqlvec.graph.chunking import ChunkedDocument
from sqlvec.graph.schema import (
    insert,
)
from sqlvec.integrations.connections import (
    rows,
)

BATCH = 256  # chunks that go through a stage, and are committed, together


@dataclass(eq=False)
class Job:
    document_id: int
    source: str
    file: str | None
    draft: ChunkedDocument
    stage: str = "extract"
    attempts: int = 0  # that failed
    error: str | None = None


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


def add(db: sqlvec.Connection, jobs: list[Job]) -> None:
    new = [
        (j.document_id, j.source, j.file, j.stage, len(d.chunks), d.digest(), encode(d))
        for j in jobs
        for d in [j.draft]
    ]
    insert(db, "jobs", "document_id source file stage chunks digest draft", new)


def forget(db: sqlvec.Connection, ids: list[int]) -> None:
    """Drop the versions of these documents that wait to enter the graph."""
    if ids:
        sql = "DELETE FROM graph.jobs WHERE document_id = ANY(?::bigint[]) AND stage <> 'link'"
        db.execute(sql, (ids,))


def ask_to_link(db: sqlvec.Connection, ids: list[int]) -> None:
    db.execute(
        """INSERT INTO graph.jobs (document_id, source, file, stage, chunks)
        SELECT d.id, d.source, d.file, 'link', c.count FROM graph.documents d JOIN (
            SELECT document_id, count(*) FROM graph.chunks
            WHERE document_id = ANY($1::bigint[]) GROUP BY document_id
        ) c ON c.document_id = d.id
        WHERE d.id = ANY($1) AND d.id NOT IN (
            SELECT document_id FROM graph.jobs WHERE document_id = ANY($1) AND stage = 'link'
        )""",
        (ids,),
    )


def waiting(db: sqlvec.Connection, to_link: bool) -> list[tuple[int, int]]:
    """Return the id of each job's document, and how many chunks it has."""
    sql = "SELECT document_id, chunks FROM graph.jobs WHERE (stage = 'link') = ? ORDER BY source"
    return rows(db, sql, to_link)


def batches(sizes: Iterable[tuple[int, int]], chunks: int) -> Iterator[tuple[list[int], int]]:
    """Yield lists of ids that have about `chunks` chunks together, and how many they have."""
    ids, total = [], 0
    for id, size in sizes:
        ids.append(id)
        if (total := total + size) >= chunks:
            yield ids, total
            ids, total = [], 0
    if ids:
        yield ids, total


def load(db: sqlvec.Connection, ids: list[int]) -> list[Job]:
    sql = """SELECT document_id, source, file, draft::text, stage, attempts FROM graph.jobs
        WHERE document_id = ANY(?::bigint[]) AND stage <> 'link' ORDER BY source"""
    return [
        Job(id, source, file, msgspec.json.decode(draft, type=ChunkedDocument), stage, attempts)
        for id, source, file, draft, stage, attempts in rows(db, sql, ids)
    ]


def save(db: sqlvec.Connection, jobs: Iterable[Job]) -> None:
    new = [(j.document_id, j.stage, j.attempts, j.error, encode(j.draft)) for j in jobs]
    db.execute(
        """UPDATE graph.jobs j
        SET stage = n.stage, attempts = n.attempts, error = n.error, draft = n.draft::json
        FROM unnest($1::bigint[], $2::text[], $3::int[], $4::text[], $5::text[])
            n (id, stage, attempts, error, draft)
        WHERE j.document_id = ANY($1) AND j.document_id = n.id AND j.stage <> 'link'""",
        list(map(list, zip(*new, strict=True))),
    )
