"""Adds documents to the graph, and removes them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import sqlvec
from sqlvec import errors
from sqlvec.graph import jobs, publishing, readers
from sqlvec.graph.arguments import check_count, each_of, listed
from sqlvec.graph.caller_transaction import caller_transaction, reading, writing
from sqlvec.graph.chunking import chunk_document
from sqlvec.graph.documents import Document, Failure, Parsed, given
from sqlvec.graph.extraction import Extractor
from sqlvec.graph.jobs import BATCH, Job
from sqlvec.graph.linking import link_waiting
from sqlvec.graph.options import Options
from sqlvec.graph.schema import (
    adopt_model,
    create,
    identifier,
    index_if_large,
    setting,
)
from sqlvec.graph.stages import Pipeline
from sqlvec.integrations.connections import (
    Database,
    column,
    opened,
    rows,
    scalar,
)
from sqlvec.integrations.progress import progress_bar

Path = str | os.PathLike[str]
Source = Path | Document
_LOCK = identifier("sqlvec.graph")
_LOCK_POLL = 0.05  # seconds
_QUEUED_AT_ONCE = 8 * BATCH  # chunks


@dataclass
class Ingested:
    """Counts of documents. `stored` are new or changed; `removed` have left a JSON Lines file.

    `replaced` has the sources of those that took the place of an earlier version.
    """

    stored: int = 0
    unchanged: int = 0
    removed: int = 0
    failures: list[Failure] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list, compare=False)


def ingest(
    database: Database,
    sources: Source | Iterable[Source] = (),
    *,
    extractor: Extractor | None = None,
    model: Path | None = None,
    entity_types: Iterable[str] = (),
    relation_types: Iterable[str] = (),
    concurrency: int = 32,
    retries: int = 2,
    encoding: str | None = None,
    progress: bool = False,
    _options: Options | None = None,
) -> Ingested:
    """Add files, folders and `Document`s, and finish the jobs that earlier runs left.

    It commits as it goes, unless the connection is in a transaction. A document that fails is
    listed in the result, and the others go on.
    """
    options, result = _options or Options(), Ingested()
    if not (extractor is None or callable(extractor)):
        raise errors.InvalidParameterValue(f"an extractor is a function, not {extractor!r}")
    options.extractor, options.progress = extractor, progress
    options.concurrency = check_count("concurrency", concurrency, least=1)
    options.retries = check_count("retries", retries)
    try:
        "".encode(encoding or "utf-8")  # unlike `codecs.lookup`, this refuses such as "hex"
    except (LookupError, TypeError, ValueError):
        raise errors.InvalidParameterValue(f'there is no encoding "{encoding}"') from None
    named_model = None if model is None else sqlvec.load_model(model)
    with opened(database, may_create=True) as db, caller_transaction(db), _turn(db, options):
        create(db, entity_types, relation_types)
        if named_model:
            adopt_model(db, named_model)
        _Intake(db, options, result).take(each_of(sources), encoding)
        with Pipeline(db, options) as pipeline:
            pipeline.run()
        result.stored = len(pipeline.published)
        result.failures += pipeline.failures
        result.replaced = pipeline.replaced
        link_waiting(db, options)
        index_if_large(db)
    return result


async def ingest_async(
    database: Database, sources: Source | Iterable[Source] = (), **options: Any
) -> Ingested:
    """Run `ingest` on another thread, with an async extractor on this event loop."""
    shared = Options(loop=asyncio.get_running_loop())
    work = partial(ingest, database, sources, **options, _options=shared)
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        shared.stop.set()
        with suppress(errors.Error):
            await running
        raise


def remove(database: Database, sources: Path | Iterable[Path]) -> int:
    """Remove documents, and all that only they contributed, and count them.

    Each of `sources` is a document's source or title, or a file or folder, which may be gone by
    now. If one of them matches nothing, nothing is removed.
    """
    options = Options()
    with opened(database) as db, reading(db), _turn(db, options), writing(db):
        ids = list({id for source in listed(sources) for id in _matching(db, _name(source))})
        publishing.withdraw(db, ids)
        link_waiting(db, options)
    return len(ids)


def _matching(db: sqlvec.Connection, name: str) -> list[int]:
    path = os.path.realpath(name) if name else ""
    test = "source = $1 OR file = $2 OR starts_with(file, $3)"
    sql = f"""SELECT id FROM graph.documents WHERE {test}
        UNION SELECT document_id FROM graph.jobs WHERE {test}"""
    ids = column(db, sql, name, path, path and os.path.join(path, "")) if name else []
    if not ids:
        titled = dict(rows(db, "SELECT id, source FROM graph.documents WHERE title = ?", name))
        if len(ids := list(titled)) > 1:
            raise errors.CardinalityViolation(
                f'{len(ids)} documents have the title "{name}"',
                hint=f'Give the source of one, such as "{titled[ids[0]]}".',
            )
    if not ids:
        raise errors.UndefinedObject(f'the graph has no document from or called "{name}"')
    return ids


def _name(source: object) -> str:
    if not isinstance(source, str | os.PathLike) or "\0" in os.fsdecode(source):
        raise errors.InvalidParameterValue(f"{source!r:.60} is not a path")
    return os.fsdecode(source)


@contextmanager
def _turn(db: sqlvec.Connection, options: Options) -> Iterator[None]:
    """Hold the queue's lock for the block.

    One run works off the queue at a time. The lock ends with its process, however that ends.
    """
    if db.in_transaction:  # which may hold a lock that the other run needs: it times out
        db.execute("SELECT pg_advisory_xact_lock(?)", (_LOCK,))
        yield
        return
    with ExitStack() as stack:
        bar = None
        while not scalar(db, "SELECT pg_try_advisory_lock(?)", _LOCK):
            if bar is None:
                waiting = progress_bar(options.progress, "Waiting for another run", None, "s")
                bar = stack.enter_context(waiting)
            bar.update(_LOCK_POLL)
            options.stop.wait(_LOCK_POLL)
            options.check_for_stop()
    try:
        yield
    finally:
        with suppress(errors.Error):
            db.execute("SELECT pg_advisory_unlock(?)", (_LOCK,))


class _Intake:
    """Reads documents, and queues those that the graph does not have as they are."""

    def __init__(self, db: sqlvec.Connection, options: Options, result: Ingested) -> None:
        self.db, self.options, self.result = db, options, result
        self._batch: dict[int, Job] = {}
        self._chunks = 0
        self._texts: dict[str, int] = {}  # a digest for each `Document` that only a title names

    @cached_property
    def _model(self) -> sqlvec.Model:
        """Load the graph's model, whose tokens decide where a document is cut."""
        adopt_model(self.db, model := sqlvec.load_model(setting(self.db, "model")))
        return model

    def take(self, sources: Iterable[Source], encoding: str | None) -> None:
        files: set[str] = set()
        with progress_bar(self.options.progress, "Reading", None, " documents") as self._bar:
            for source in sources:
                if isinstance(source, Document):
                    self._add(self._unless_namesake(source))
                    continue
                for path in readers.files_in(_name(source)):
                    if isinstance(path, Failure):
                        self._add(path)
                    elif (file := os.path.realpath(path)) not in files:
                        files.add(file)
                        self._take_file(path, file, encoding)
            self._queue()

    def _unless_namesake(self, document: Document) -> Parsed | Failure:
        """Refuse a document that would replace another of this run, merely by sharing its title."""
        parsed = given(document)
        if isinstance(parsed, Parsed) and not document.source:
            digest = identifier(document.text)
            if self._texts.setdefault(parsed.source, digest) != digest:
                reason = "an earlier document has the same title; give each its own source"
                return Failure(parsed.source, reason)
        return parsed

    def _take_file(self, path: str, file: str, encoding: str | None) -> None:
        present = set(map(self._add, readers.read(path, encoding)))
        # A line that could not be read may be any of the records that seem to have gone.
        if readers.is_collection(path) and None not in present:
            sql = """SELECT id FROM graph.documents WHERE file = $1
                UNION SELECT document_id FROM graph.jobs WHERE file = $1"""
            if gone := [id for id in column(self.db, sql, file) if id not in present]:
                with writing(self.db):
                    self._queue()
                    publishing.withdraw(self.db, gone)
                self.result.removed += len(gone)

    def _add(self, document: Parsed | Failure) -> int | None:
        self.options.check_for_stop()
        if isinstance(document, Failure):
            self.result.failures.append(document)
            return None
        id, draft = identifier("document", document.source), chunk_document(document, self._model)
        self._batch[id] = Job(id, document.source, document.file, draft)
        self._chunks += len(draft.chunks)
        self._bar.update()
        if self._chunks >= _QUEUED_AT_ONCE:
            self._queue()
        return id

    def _queue(self) -> None:
        db, batch, name = self.db, self._batch, self.options.extractor_name
        self._batch, self._chunks = {}, 0
        sql = "SELECT id, digest, extractor FROM graph.documents WHERE id = ANY(?::bigint[])"
        stored = {id: (digest, by) for id, digest, by in rows(db, sql, list(batch))}
        sql = """SELECT document_id, digest FROM graph.jobs
            WHERE document_id = ANY(?::bigint[]) AND stage <> 'link'"""
        queued = dict(rows(db, sql, list(batch)))
        new, outdated = [], []
        for id, job in batch.items():
            digest, (stored_digest, by) = job.draft.digest(), stored.get(id, (None, None))
            if queued.get(id) == digest:
                continue
            outdated += [id] * (id in queued)
            if stored_digest == digest and (by == name or not self.options.extractor):
                self.result.unchanged += 1
            else:
                job.draft.extractor = by or ""
                new.append(job)
        # What was extracted from text that has not changed is not asked for again.
        changed = [job.document_id for job in new if job.document_id in stored]
        found = {
            (id, old.passage): old.found for id, _, old in publishing.stored_chunks(db, changed)
        }
        for job in new:
            for chunk in job.draft.chunks:
                chunk.found = found.get((job.document_id, chunk.passage))
        if new or outdated:
            with writing(db):
                jobs.forget(db, outdated)
                jobs.add(db, new)
