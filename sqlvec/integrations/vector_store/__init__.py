"""Vectors with ids and metadata, for those who want no SQL. Each method is a statement or two."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import exists, scalar
from sqlvec.integrations.vector_store import arguments
from sqlvec.integrations.vector_store.arguments import ID_TYPES, Id, Metadata
from sqlvec.integrations.vector_store.filters import Translator

Path = str | os.PathLike[str]

_OPERATORS = {"cosine": "<=>", "l2": "<->", "ip": "<#>", "l1": "<+>"}
_INDEXED_FROM = 2000  # rows; fewer are scanned about as quickly, and exactly
_COPIED_AT_ONCE = 20_000  # rows
_FLOAT32 = np.dtype(np.float32)
_MOST_HITS = 2**62


class Item(NamedTuple):
    id: Id
    vector: NDArray[np.float32]
    metadata: dict[str, Any]


class Hit(NamedTuple):
    id: Id
    distance: float
    metadata: dict[str, Any]


class VectorStore:
    """A collection of vectors, in the database at `path` or in a throw-away one.

    With a path, each change is on disk when it returns. `metric` is "cosine", "l2", "ip" or "l1". A
    store that exists keeps its own, and a new one gets "cosine". The first vectors fix the
    dimension, and whether ids are int or str.

    >>> store = VectorStore()
    >>> store.add(["east", "north"], [[1, 0], [0, 1]], [{"year": 2020}, {"year": 2024}])
    >>> store.search([1, 0.1], filters={"year": {"$gt": 2021}})
    ['north']
    """

    def __init__(self, path: Path | None = None, metric: str | None = None) -> None:
        if metric is not None and metric not in tuple(_OPERATORS):
            raise errors.InvalidParameterValue(
                f"{metric!r} is not a metric: use {', '.join(map(repr, _OPERATORS))}"
            )
        self._lock = threading.RLock()
        self._is_throw_away = path is None or path == ":memory:"
        self._owned = ExitStack()
        name = ":memory:" if path is None else arguments.path(path)
        self._attach(sqlvec.connect(name, autocommit=True))
        try:
            if _metric_of(self._db) is None:
                self._create(metric or "cosine")
            if metric not in (None, self.metric):
                raise errors.InvalidParameterValue(
                    f'the store in "{path}" has metric "{self.metric}", not "{metric}"'
                )
        except BaseException:
            self.close()
            raise

    def _attach(self, db: sqlvec.Connection) -> None:
        self._db, self._execute = db, db.cursor().execute
        self._distance: str | None = None  # known once there are vectors, which fixes the metric
        self._has_mixed_types = False  # whether a filter on numbers has met another type

    def _create(self, metric: str) -> None:
        with self._db.transaction():
            self._execute("CREATE TABLE IF NOT EXISTS vector_store (metric text NOT NULL)")
            if _metric_of(self._db) is None:  # or another process came first
                self._execute("INSERT INTO vector_store VALUES (?)", (metric,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()
            self._owned.close()

    @property
    def metric(self) -> str:
        with self._lock:
            if (metric := _metric_of(self._db)) is None:
                raise errors.UndefinedTable("the store has been dropped from its database")
            return metric

    # Writing

    def add(self, ids: Iterable[Id], vectors: ArrayLike, metadata: Metadata = None) -> None:
        """Add all of the items or, if an id is taken or a vector does not fit, none."""
        self._write(arguments.columns(ids, vectors, metadata), replace=False)

    def upsert(self, ids: Iterable[Id], vectors: ArrayLike, metadata: Metadata = None) -> None:
        """Add the items, and give an id that is taken the new vector and the new metadata."""
        self._write(arguments.columns(ids, vectors, metadata), replace=True)

    def delete(self, ids: Id | Iterable[Id]) -> int:
        """Count those that were there."""
        listed = arguments.ids([ids] if arguments.is_one_id(ids) else ids)
        with self._writing():
            return self._delete(listed) if self._holds(listed) else 0

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, self._db.transaction():
            self._execute("LOCK TABLE vector_store IN EXCLUSIVE MODE")
            yield

    def _write(self, columns: dict[str, Any], replace: bool) -> None:
        if columns["id"]:
            with self._writing():
                if self._holds(columns["id"]) and replace:
                    self._delete(columns["id"])
                self._insert(columns)
                self._index_if_due()

    def _delete(self, ids: list[Id]) -> int:
        return self._execute("DELETE FROM vector_items WHERE id = ANY (?)", (ids,)).rowcount

    def _insert(self, columns: dict[str, Any]) -> None:
        if not exists(self._db, "vector_items"):
            self._execute(
                f"CREATE TABLE vector_items (id {ID_TYPES[type(columns['id'][0])]} PRIMARY KEY, "
                f"embedding vector({columns['embedding'].shape[1]}) NOT NULL, metadata jsonb)"
            )
        self._db.load("vector_items", columns)

    def _index_if_due(self) -> None:
        """Create the index once there are enough items.

        From then on the database keeps the index up.
        """
        if not exists(self._db, "vector_items_hnsw") and len(self) >= _INDEXED_FROM:
            self._execute(
                "CREATE INDEX vector_items_hnsw ON vector_items "
                f"USING hnsw (embedding vector_{self.metric}_ops)"
            )

    def _holds(self, ids: list[Id]) -> bool:
        """Return whether it may have any of these ids, which must be of the kind that it has."""
        if not (ids and exists(self._db, "vector_items")):
            return False
        (column,) = self._execute("SELECT id FROM vector_items LIMIT 0").description or ()
        kind = int if column.type_code == sqlvec.NUMBER else str
        if type(ids[0]) is not kind:
            raise errors.DatatypeMismatch(
                f"this store's ids are of type {kind.__name__}, and {ids[0]!r} is not"
            )
        return True

    # Reading

    def __len__(self) -> int:
        with self._lock:
            return _count(self._db)

    def __contains__(self, id: Id) -> bool:
        return bool(self.get([id]))

    @overload
    def get(self, ids: Id) -> Item | None: ...  # type: ignore[overload-overlap]
    @overload
    def get(self, ids: Iterable[Id]) -> list[Item]: ...

    def get(self, ids: Id | Iterable[Id]) -> Item | list[Item] | None:
        """Return the item with an id, or None.

        For several ids, return those items that are there, in the order asked for.
        """
        if arguments.is_one_id(ids):
            return next(iter(self.get([ids])), None)
        listed = arguments.ids(ids)
        sql = "SELECT id, embedding, metadata FROM vector_items WHERE id = ANY (?)"
        with self._lock:
            rows = self._execute(sql, (listed,)).fetchall() if self._holds(listed) else []
        found = {row[0]: Item(*row) for row in rows}
        return [found[id] for id in listed if id in found]

    def search(
        self, query: ArrayLike, top_k: int = 10, filters: Mapping[str, Any] | None = None
    ) -> list[Id]:
        """Return the ids of the `top_k` nearest vectors that pass the filters, nearest first."""
        return [id for (id,) in self._nearest(query, top_k, filters, False)]

    def hits(
        self, query: ArrayLike, top_k: int = 10, filters: Mapping[str, Any] | None = None
    ) -> list[Hit]:
        """Search as `search` does, and return each id with its distance and metadata."""
        return list(map(Hit._make, self._nearest(query, top_k, filters, True)))

    def _nearest(
        self, query: Any, top_k: int, filters: Mapping[str, Any] | None, in_full: bool
    ) -> list[tuple[Any, ...]]:
        if type(query) is not np.ndarray or query.dtype is not _FLOAT32 or query.ndim != 1:
            query = arguments.numbers(query, "the query", 1)
        if type(top_k) is not int or not 0 <= top_k <= _MOST_HITS:
            top_k = min(arguments.count(top_k), _MOST_HITS)
        parameters, where = [query], ""
        if filters is not None:
            condition = Translator(parameters, self._has_mixed_types).condition(filters)
            where = "" if condition == "true" else f"WHERE {condition}"
        with self._lock:
            if not (distance := self._distance or self._find_distance()):
                return []
            chosen = f"id, {distance}, metadata" if in_full else "id"
            sql = f"SELECT {chosen} FROM vector_items {where} ORDER BY {distance} LIMIT {top_k}"
            try:
                return self._execute(sql, tuple(parameters)).fetchall()
            except errors.InvalidParameterValue:
                if self._has_mixed_types:
                    raise
                self._has_mixed_types = True
                return self._nearest(query, top_k, filters, in_full)

    def _find_distance(self) -> str | None:
        if exists(self._db, "vector_items"):
            self._distance = f"embedding {_OPERATORS[self.metric]} $1"
        return self._distance

    # Snapshots

    def persist(self, path: Path) -> None:
        """Write a snapshot, index included. It may replace an earlier one, and no other file."""
        path = arguments.path(path)
        with self._lock:
            if os.path.isfile(path) and os.path.getsize(path) and not _is_only_a_store(path):
                raise errors.DuplicateFile(
                    f'file "{path}" exists, and is not a snapshot of a VectorStore'
                )
            sqlvec.backup(self._db, path, overwrite=True)

    def load(self, path: Path) -> None:
        """Replace all that this store holds with a snapshot, which later calls leave as it is."""
        with self._lock, ExitStack() as stack:
            self._db.cursor()  # which raises if the store is closed
            copy = os.path.join(stack.enter_context(TemporaryDirectory(prefix="sqlvec-")), "db")
            sqlvec.backup(arguments.path(path), copy)
            snapshot = stack.enter_context(sqlvec.connect(copy, autocommit=True))
            if (metric := _metric_of(snapshot)) is None:
                raise errors.WrongObjectType(f'database "{path}" holds no VectorStore')
            if self._is_throw_away:
                self.close()
                self._owned = stack.pop_all()
                self._attach(snapshot)
            else:
                self._copy_from(snapshot, metric)

    def _copy_from(self, snapshot: sqlvec.Connection, metric: str) -> None:
        """Replace the items with a snapshot's.

        It is one transaction, since others may have the file open.
        """
        with self._writing():
            if exists(self._db, "vector_items"):
                if metric != self.metric:
                    raise errors.InvalidParameterValue(
                        f'the snapshot has metric "{metric}", and this store "{self.metric}"',
                        hint="Load it into a new store.",
                    )
                # Every handle counts on the table, and so on the metric, once it has seen them.
                self._execute(f"{'DROP' if _count(snapshot) else 'TRUNCATE'} TABLE vector_items")
            self._execute("UPDATE vector_store SET metric = ?", (metric,))
            for ids, vectors, metadata in _pages(snapshot):
                self._insert({"id": ids, "embedding": np.array(vectors), "metadata": metadata})
            self._index_if_due()


def _count(db: sqlvec.Connection) -> int:
    if not exists(db, "vector_items"):
        return 0
    return int(scalar(db, "SELECT count(*) FROM vector_items"))


def _metric_of(db: sqlvec.Connection) -> str | None:
    """Return the store's metric, or None if the database holds no store."""
    if not exists(db, "vector_store"):
        return None
    row = db.execute("SELECT metric FROM vector_store").fetchone()
    if row and row[0] not in tuple(_OPERATORS):
        raise errors.WrongObjectType('table "vector_store" does not belong to a VectorStore')
    return row[0] if row else None


def _is_only_a_store(path: Path) -> bool:
    others = """SELECT FROM pg_tables WHERE tablename NOT IN ('vector_store', 'vector_items')
                AND schemaname NOT IN ('pg_catalog', 'information_schema')"""
    try:
        with sqlvec.connect(path, immutable=True) as db:
            return _metric_of(db) is not None and not db.execute(others).rowcount
    except errors.Error:
        return False


def _pages(db: sqlvec.Connection) -> Iterator[Iterable[tuple[Any, ...]]]:
    """Yield the items' ids, vectors and metadata, some rows at a time."""
    sql = "SELECT id, embedding, metadata::text FROM vector_items {} ORDER BY id LIMIT {}"
    rows = exists(db, "vector_items") and db.execute(sql.format("", _COPIED_AT_ONCE)).fetchall()
    while rows:
        yield zip(*rows, strict=True)
        rows = db.execute(sql.format("WHERE id > ?", _COPIED_AT_ONCE), rows[-1][:1]).fetchall()
