"""Writes documents and their chunks into the graph's tables, and takes them out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count

import msgspec

import sqlvec
from sqlvec.graph import names
from sqlvec.graph.aliases import refresh_entities
from sqlvec.graph.chunking import Chunk, ChunkedDocument
from sqlvec.graph.extraction import Extraction
from sqlvec.graph.jobs import Job, ask_to_link, encode, forget
from sqlvec.graph.schema import (
    identifier,
    insert,
)
from sqlvec.integrations.connections import (
    column,
    rows,
    scalar,
)

_Extracted = tuple[Extraction, dict[str, tuple[str, str]]]
_decode = msgspec.json.Decoder(_Extracted).decode


def publish(db: sqlvec.Connection, jobs: list[Job]) -> set[int]:
    """Store these documents, to be linked later, and return the ids of those replaced.

    The caller has a transaction open.
    """
    ids = [job.document_id for job in jobs]
    known = set(column(db, "SELECT id FROM graph.documents WHERE id = ANY(?::bigint[])", ids))
    keys = _undefine(db, list(known))
    documents, definitions = [], []
    for job in jobs:
        id, draft = job.document_id, job.draft
        row = id, job.source, job.file, draft.title, draft.digest(), draft.extractor, _words(draft)
        documents.append(row)
        for each in draft.definitions:
            meaning_key = each.meaning and names.key(names.unqualified(each.meaning)[0])
            definitions.append(
                (id, each.name, names.key(each.name), each.meaning, meaning_key, each.type)
            )
    db.executemany(
        """UPDATE graph.documents SET source = $2, file = $3, title = $4, digest = $5,
        extractor = $6, words = $7 WHERE id = $1""",
        [row for row in documents if row[0] in known],
    )
    new = [row for row in documents if row[0] not in known]
    insert(db, "documents", "id source file title digest extractor words", new)
    insert(db, "definitions", "document_id name key meaning meaning_key type", definitions)
    db.executemany(
        """INSERT INTO graph.entities (id, name, type, document_id, is_derived)
        VALUES (?, ?, ?, ?, true) ON CONFLICT (id) DO UPDATE
        SET name = excluded.name, type = excluded.type, document_id = excluded.document_id""",
        [(job.document_id, job.draft.title, job.draft.type, job.document_id) for job in jobs],
    )
    refresh_entities(db, {*ids, *_replace_chunks(db, jobs, list(known))})
    forget(db, ids)
    ask_to_link(db, ids)
    _relink_mentions_of(db, keys | {row[2] for row in definitions})
    return known


def withdraw(db: sqlvec.Connection, ids: list[int]) -> None:
    """Remove these documents and their jobs, in the caller's transaction.

    Others are relinked later.
    """
    keys = _undefine(db, ids)
    chunks = column(db, "SELECT id FROM graph.chunks WHERE document_id = ANY(?::bigint[])", ids)
    left = _delete_chunks(db, chunks)
    db.execute("DELETE FROM graph.documents WHERE id = ANY(?::bigint[])", (ids,))
    db.execute("DELETE FROM graph.jobs WHERE document_id = ANY(?::bigint[])", (ids,))
    refresh_entities(db, {*ids, *left})
    _relink_mentions_of(db, keys)


def stored_chunks(db: sqlvec.Connection, documents: list[int]) -> Iterator[tuple[int, int, Chunk]]:
    """Yield the chunks of these documents, each after its document's id and its own."""
    sql = """SELECT document_id, id, heading, section, text, extracted::text FROM graph.chunks
        WHERE document_id = ANY(?::bigint[])"""
    for document, id, heading, section, text, extracted in rows(db, sql, documents):
        yield document, id, Chunk(heading, section, text, *_decode(extracted))


def _words(draft: ChunkedDocument) -> list[str]:
    """Return the words by which a later title finds that this document may mention it."""
    entities = (e.full_name for c in draft.chunks if c.found for e in c.found.entities)
    text = " | ".join(chain((chunk.passage for chunk in draft.chunks), entities))
    return sorted(word for word in names.content_words(text) if len(word) <= names.LONGEST_NAME)


def _replace_chunks(db: sqlvec.Connection, jobs: list[Job], known: list[int]) -> set[int]:
    """Store the documents' chunks, and return the entities left behind.

    A chunk whose text is unchanged keeps its row and vector.
    """
    chunks = {}
    for job in jobs:
        repeats: defaultdict[str, Iterator[int]] = defaultdict(count)
        for position, chunk in enumerate(job.draft.chunks):
            text = chunk.embedded_text
            id = identifier("chunk", job.document_id, chunk.section, text, next(repeats[text]))
            extracted = encode((chunk.found, chunk.meanings))
            content = chunk.heading, chunk.section, chunk.text
            chunks[id] = id, job.document_id, position, *content, extracted
    old = set(column(db, "SELECT id FROM graph.chunks WHERE document_id = ANY(?::bigint[])", known))
    left = _delete_chunks(db, list(old - chunks.keys()))
    db.executemany(
        "UPDATE graph.chunks SET position = ?, extracted = ? WHERE id = ?",
        [(row[2], row[-1], id) for id, row in chunks.items() if id in old],
    )
    new = [row for id, row in chunks.items() if id not in old]
    insert(db, "chunks", "id document_id position heading section text extracted", new)
    return left


def _delete_chunks(db: sqlvec.Connection, ids: list[int]) -> set[int]:
    if not ids:
        return set()
    left = delete_edges(db, ids)
    db.execute("DELETE FROM graph.chunks WHERE id = ANY(?::bigint[])", (ids,))
    return left


def delete_edges(db: sqlvec.Connection, chunks: list[int]) -> set[int]:
    sql = "DELETE FROM graph.edges WHERE chunk_id = ANY(?::bigint[]) RETURNING source_id, target_id"
    return set(chain.from_iterable(rows(db, sql, chunks))) if chunks else set()


def _undefine(db: sqlvec.Connection, documents: list[int]) -> set[str]:
    sql = "DELETE FROM graph.definitions WHERE document_id = ANY(?::bigint[]) RETURNING key"
    return set(column(db, sql, documents)) if documents else set()


def _relink_mentions_of(db: sqlvec.Connection, keys: set[str]) -> None:
    """Queue for linking the documents that may use these names, whose meanings may have changed."""
    sql = """SELECT (SELECT count(*) FROM graph.documents)
        > (SELECT count(*) FROM graph.jobs WHERE stage = 'link')"""
    if not scalar(db, sql):
        return
    sql = "SELECT key FROM graph.definitions WHERE meaning_key = ANY(?::text[])"
    keys = keys.union(column(db, sql, list(keys)))
    sql = "SELECT id FROM graph.documents WHERE words @> ?::text[]"
    found = (column(db, sql, list(names.content_words(key))) for key in keys)
    ask_to_link(db, list(set(chain.from_iterable(found))))
