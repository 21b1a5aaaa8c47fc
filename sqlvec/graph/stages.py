"""Works off the queue. Extraction and embedding run on other threads, and SQL on the caller's."""

from __future__ import annotations

import inspect
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import sqlvec
from sqlvec import errors
from sqlvec.graph import jobs, publishing
from sqlvec.graph.awaiter import Awaiter
from sqlvec.graph.caller_transaction import writing
from sqlvec.graph.chunking import Chunk
from sqlvec.graph.documents import Failure
from sqlvec.graph.extraction import Extraction, checked, extract
from sqlvec.graph.jobs import BATCH, Job
from sqlvec.graph.options import DEFAULT_EXTRACTOR, Options
from sqlvec.graph.resolution import resolve_within
from sqlvec.graph.schema import (
    adopt_model,
    record_setting,
    setting,
)
from sqlvec.integrations.connections import (
    column,
)
from sqlvec.integrations.progress import progress_bar

T = TypeVar("T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0  # seconds before another attempt; it doubles
_PAUSE_BETWEEN_SAVES = 0.25  # seconds at least, for a document that is part way through a stage
_EMBEDDED_EARLY = 8  # chunks, which make a batch worth embedding while the extractor is waited for


class Pipeline(ExitStack):
    """Takes the waiting documents through extract, resolve and embed, and so into the graph."""

    def __init__(self, db: sqlvec.Connection, options: Options) -> None:
        super().__init__()
        self.db, self.options = db, options
        self.failures: list[Failure] = []
        self.published: list[int] = []
        self.replaced: list[str] = []  # sources
        self._finished: SimpleQueue[Callable[[], None]] = SimpleQueue()  # what to do about each
        self._extracting: Counter[Job] = Counter()  # chunks
        self._embedding = 0  # batches
        self._early: dict[Job, Future[Any]] = {}  # the model recalls these vectors while they live
        self._ready: deque[Job] = deque()
        self._unsaved: set[Job] = set()
        self._next_save = 0.0
        self._has_extracted = False
        self._is_over = threading.Event()
        self._extractors = ThreadPoolExecutor(options.concurrency, "sqlvec extract")
        self._embedder = ThreadPoolExecutor(1, "sqlvec embed")
        self._awaiter = Awaiter(options.loop)
        self.callback(self._embedder.shutdown, cancel_futures=True)
        self.callback(self._extractors.shutdown, wait=False, cancel_futures=True)
        self.callback(self._awaiter.close)
        self.callback(self._is_over.set)
        self._types = {
            kind: set(column(db, f"SELECT name FROM graph.{kind}_types"))
            for kind in ("entity", "relation")
        }

    def run(self) -> None:
        if not (sizes := jobs.waiting(self.db, to_link=False)):
            return
        self._model = sqlvec.load_model(setting(self.db, "model"))
        adopt_model(self.db, self._model)
        total = sum(size for _, size in sizes)
        self._bar = self.enter_context(
            progress_bar(self.options.progress, "Ingesting", total, " chunks")
        )
        is_local = self.options.extractor_name == DEFAULT_EXTRACTOR
        batches, room = deque(jobs.batches(sizes, BATCH)), max(BATCH, 2 * self.options.concurrency)
        try:
            while batches or self._extracting or self._ready or self._embedding:
                self.options.check_for_stop()
                if batches and not self._ready and self._extracting.total() < room:
                    for job in jobs.load(self.db, batches.popleft()[0]):
                        self._admit(job, is_local)
                else:
                    self._await_something()
                if self._ready and self._embedding < 2:
                    self._start_embedding()
                if time.monotonic() >= self._next_save:
                    self._save()
        except BaseException:
            with suppress(errors.Error):
                self._save()  # extraction may have been paid for
            raise
        self._save()

    def _await_something(self) -> None:
        with suppress(Empty):
            self._finished.get(timeout=_PAUSE_BETWEEN_SAVES)()
            for _ in range(self._finished.qsize() if self._extracting else 0):
                self._finished.get()()

    def _when_done(self, future: Future[T], handle: Callable[[Future[T]], None]) -> None:
        future.add_done_callback(lambda _: self._finished.put(partial(handle, future)))

    def _with_retries(self, work: Callable[[], T]) -> T:
        for attempt in range(self.options.retries):
            try:
                return work()
            except Exception:
                if self._is_over.wait(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)):
                    raise
        return work()

    def _save(self) -> None:
        if not self._unsaved:
            return
        start = time.monotonic()
        with writing(self.db):
            jobs.save(self.db, self._unsaved)
            self._record_extractor()
        self._unsaved.clear()
        # A large draft is slow to save, so it is saved less often.
        self._next_save = start + max(_PAUSE_BETWEEN_SAVES, 20 * (time.monotonic() - start))

    def _record_extractor(self) -> None:
        if self._has_extracted:
            record_setting(self.db, "extractor", self.options.extractor_name)

    def _fail(self, job: Job, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            raise error
        if early := self._early.pop(job, None):
            early.cancel()
        if job.error is None:
            is_ours = isinstance(error, errors.Error)
            reason = str(error) if is_ours else f"{type(error).__name__}: {error}"
            job.error = reason[:2000].replace("\0", "").encode(errors="replace").decode()
            job.attempts += self.options.retries + 1
            self._unsaved.add(job)
            self.failures.append(Failure(job.source, f"could not {job.stage}: {job.error}"))
            self._bar.update(len(job.draft.chunks))

    def _admit(self, job: Job, is_local: bool) -> None:
        draft, name = job.draft, self.options.extractor_name
        is_another = draft.extractor != name
        if job.stage == "extract" or (is_another and self.options.extractor):
            self._refuse_a_forgotten_extractor()
            job.stage, draft.extractor = "extract", name
            for chunk in draft.chunks:
                if chunk.found and not is_another:
                    continue
                if is_local:  # a thread would only fight for the GIL
                    chunk.found, self._has_extracted = extract(chunk.passage), True
                else:
                    chunk.found = None
                    self._extracting[job] += 1
                    work = partial(self._extract, chunk.passage)
                    future = self._extractors.submit(self._with_retries, work)
                    self._when_done(future, partial(self._extracted, job, chunk))
        if job not in self._extracting:
            self._resolve(job)
        elif len(draft.chunks) >= _EMBEDDED_EARLY:
            self._early[job] = self._embedder.submit(self._embed, self._new_texts([job]))

    def _refuse_a_forgotten_extractor(self) -> None:
        """Raise if the graph was built with an extractor that this run lacks.

        A database never chooses code to run, so the extractor has to be named again.
        """
        if self.options.extractor or self._has_extracted:
            return
        if (recorded := setting(self.db, "extractor")) not in (None, DEFAULT_EXTRACTOR):
            raise errors.ObjectNotInPrerequisiteState(
                f"the graph is built with the extractor {recorded}",
                hint="Name it again. To go on with the default one, give --extractor default, "
                "or in Python extractor=sqlvec.graph.extract.",
            )

    def _extract(self, text: str) -> Extraction:
        assert self.options.extractor
        found: Any = self.options.extractor(text)
        if inspect.isawaitable(found):
            found = self._awaiter.result(found)
        extraction = checked(found)
        for kind, items in (("entity", extraction.entities), ("relation", extraction.relations)):
            if undeclared := {item.type for item in items} - self._types[kind]:
                raise errors.ForeignKeyViolation(
                    f"the {kind} type {min(undeclared)!r} is not declared; "
                    f"declare it with --{kind}-type, or in Python {kind}_types"
                )
        return extraction

    def _extracted(self, job: Job, chunk: Chunk, future: Future[Extraction]) -> None:
        if error := future.exception():
            self._fail(job, error)
        else:
            chunk.found, self._has_extracted = future.result(), True
            self._unsaved.add(job)
        self._extracting[job] -= 1
        if not self._extracting[job]:
            del self._extracting[job]
            if job.error is None:
                job.stage = "resolve"
                self._resolve(job)

    def _resolve(self, job: Job) -> None:
        if job.stage != "embed":
            resolve_within(job.draft)
            job.stage = "embed"
            self._unsaved.add(job)
        self._ready.append(job)

    def _start_embedding(self) -> None:
        batch, size = [], 0
        while self._ready and size < BATCH:
            batch.append(self._ready.popleft())
            size += len(batch[-1].draft.chunks)
        future = self._embedder.submit(self._embed, self._new_texts(batch))
        self._embedding += 1
        self._when_done(future, partial(self._embedded, batch))

    def _new_texts(self, batch: list[Job]) -> list[str]:
        texts = [chunk.embedded_text for job in batch for chunk in job.draft.chunks]
        sql = """SELECT heading || E'\\n' || text FROM graph.chunks
            WHERE document_id = ANY(?::bigint[])"""
        stored = set(column(self.db, sql, [job.document_id for job in batch]))
        return [text for text in texts if text not in stored]

    def _embed(self, texts: list[str]) -> Any:
        """Embed texts ahead of the write, so that the lock is held only to store the vectors."""

        def check() -> None:
            if self._is_over.is_set():
                raise errors.QueryCanceled("ingestion was cancelled")

        ahead = self._model.ahead()
        self._with_retries(partial(ahead.add, texts, check))
        return ahead

    def _embedded(self, batch: list[Job], future: Future[Any]) -> None:
        self._embedding -= 1
        for job in batch:
            self._early.pop(job, None)
        if error := future.exception():
            if len(batch) == 1:
                self._fail(batch[0], error)
                return
            for job in batch:  # one by one, to find which of them the model refuses
                self._embedding += 1
                again = self._embedder.submit(self._embed, self._new_texts([job]))
                self._when_done(again, partial(self._embedded, [job]))
            return
        with future.result(), writing(self.db):
            known = publishing.publish(self.db, batch)
            self._record_extractor()
        self._unsaved.difference_update(batch)
        self.replaced += [job.source for job in batch if job.document_id in known]
        self.published += [job.document_id for job in batch]
        self._bar.update(sum(len(job.draft.chunks) for job in batch))
