"""What all models share: batches, repeated texts, and vectors that were computed ahead."""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash

from sqlvec import errors
from sqlvec.models import chunks
from sqlvec.models.names import parse
from sqlvec.types.base import Array
from sqlvec.types.vector import VECTOR

Check = Callable[[], None]  # called between batches; it raises to stop the work

_RECENT_QUERIES, _LONGEST_QUERY = 128, 10_000
_SORTED_AT_ONCE = 8192  # texts
_PYTHON_BATCH = 128  # texts
_KEPT_IN_MEMORY = 16 << 20  # bytes of an `Ahead`


class Embedded(NamedTuple):
    vectors: Array  # float32, a row for each text
    truncated: Array  # whether each was longer than the model reads


def _carry_on() -> None:
    pass


class Model(ABC):
    """Turns texts into vectors.

    `name` is what to give `embed` in SQL. `pinned_name` adds the revision, and is the one to store.
    """

    max_tokens: int | None = None  # of a text; the rest of a longer one is not read

    def __init__(self, name: str, pinned_name: str | None = None) -> None:
        self.name, self.pinned_name = name, pinned_name or name
        self._ahead: tuple[weakref.ref[Ahead], ...] = ()
        self._lock = threading.Lock()
        self._recent = lru_cache(_RECENT_QUERIES)(lambda text: self.compute([text]))

    def __repr__(self) -> str:
        return f"<sqlvec model {self.name!r}>"

    @abstractmethod
    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[Array, Embedded]]:
        """Yield, for each batch, the positions of its texts and what they give."""

    def _count_tokens(self, text: str) -> int:
        """Count what the model would have to read, with its prompt and special tokens."""
        return 0

    def is_called(self, name: str) -> bool:
        """Tell whether a recorded name, with or without a revision, means this model."""
        return name in (self.name, self.pinned_name, str(parse(self.pinned_name).at("")))

    def share(self, text: str) -> float:
        """Tell what part of `max_tokens` a text takes. Above 1, it would be truncated."""
        return self._count_tokens(text) / self.max_tokens if self.max_tokens else 0

    def split(self, text: str, prefix: str = "") -> list[str]:
        """Cut a text into chunks that are each read whole, even with `prefix` before them."""
        used = self.share(prefix)
        if used >= 1:
            raise errors.InvalidParameterValue(
                f'the prefix leaves none of the {self.max_tokens} tokens of model "{self.name}"'
            )
        return list(
            chunks.split(text, lambda piece: (self.share(prefix + piece) - used) / (1 - used))
        )

    @cached_property
    def dimensions(self) -> int:
        return int(self.embed(["text"]).shape[1])

    def embed(self, texts: Iterable[str]) -> Array:
        """Return a float32 matrix, with a row for each text."""
        listed = _checked(texts)
        return self.compute(listed).vectors if listed else np.empty((0, self.dimensions), "f4")

    def ahead(self) -> Ahead:
        """Return a place to embed texts now, so that the statements that write them need not."""
        ahead = Ahead(self)
        with self._lock:
            self._ahead = (*(ref for ref in self._ahead if ref()), weakref.ref(ahead))
        return ahead

    def not_ahead(self, texts: list[str]) -> list[str]:
        """Return those of `texts` that were not embedded ahead."""
        for ref in self._ahead:
            if ahead := ref():
                texts = [text for text in texts if text not in ahead]
        return texts

    def compute_one(self, text: str) -> Embedded:
        """Embed one text.

        A query may be asked for many times in a statement. The result is shared.
        """
        return self._recent(text) if len(text) <= _LONGEST_QUERY else self.compute([text])

    def compute(self, texts: Sequence[str], check: Check = _carry_on) -> Embedded:
        """Embed one or more texts. Each goes through the model once, unless it has already."""
        numbers: dict[str, int] = {}
        positions = [numbers.setdefault(text, len(numbers)) for text in texts]
        whole = None
        for rows, part in self._parts(list(numbers)):
            check()
            width = part.vectors.shape[1]
            if whole is None:
                whole = Embedded(np.empty((len(numbers), width), "f4"), np.empty(len(numbers), "?"))
            _check_width(self, whole.vectors.shape[1], width)
            whole.vectors[rows], whole.truncated[rows] = part
        assert whole is not None
        if len(numbers) == len(texts):
            return whole
        return Embedded(whole.vectors[positions], whole.truncated[positions])

    def _parts(self, texts: list[str]) -> Iterator[tuple[Array, Embedded]]:
        left = np.arange(len(texts))
        for ref in self._ahead:
            if (ahead := ref()) and (found := ahead.find([texts[i] for i in left])):
                yield left[found[0]], found[1]
                left = np.delete(left, found[0])
        for start in range(0, len(left), _SORTED_AT_ONCE):
            some = left[start : start + _SORTED_AT_ONCE]
            for rows, part in self._batches([texts[i] for i in some]):
                yield some[rows], part


class PythonModel(Model):
    def __init__(self, name: str, function: Callable[[list[str]], Any]) -> None:
        super().__init__(name)
        self._function = function

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[Array, Embedded]]:
        for rows, some in batches_by_length(texts, _PYTHON_BATCH):
            yield rows, Embedded(self._call(some), np.zeros(len(rows), bool))

    def _call(self, texts: list[str]) -> Array:
        count = len(texts)
        try:
            result = self._function(texts)
            result = list(result) if isinstance(result, Iterator) else result
        except Exception as error:
            message = f'model "{self.name}" raised {type(error).__name__}: {error}'
            raise errors.ExternalRoutineInvocationException(message) from error
        problem = f'model "{self.name}" must give one vector for each of a list of texts'
        try:
            vectors = VECTOR.narrow(VECTOR.numbers_of(result, 2))
        except errors.Error as error:
            raise errors.ExternalRoutineInvocationException(f"{problem}: {error.message}") from None
        if len(vectors) != count:
            raise errors.ExternalRoutineInvocationException(
                f"{problem}: it gave {len(vectors)} for {count}"
            )
        return vectors


class Ahead:
    """Vectors that their model recalls, instead of computing them, until this is closed.

    They spill to a temporary file, and only a digest of each text stays in memory.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.truncated = 0  # how many of the texts added were longer than the model reads
        self._file = SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        self._close_file = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._offsets: dict[int, int] = {}  # by digest
        self._record: np.dtype[Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, text: str) -> bool:
        return _digest(text) in self._offsets

    def close(self) -> None:
        with self._lock:
            self._offsets = {}
            self._close_file()

    def add(self, texts: Iterable[str | None], check: Check = _carry_on) -> None:
        """Embed these now. None stands for NULL, and is skipped."""
        if self._file.closed:
            raise errors.InterfaceError("texts cannot be added after close()")
        present = (text for text in _iterate(texts) if text is not None)
        while some := _checked(islice(present, _SORTED_AT_ONCE)):
            try:
                self._keep(some, self.model.compute(some, check))
            except OSError as error:
                raise errors.IoError(f"cannot keep vectors in a temporary file: {error}") from error

    def _keep(self, texts: list[str], embedded: Embedded) -> None:
        width = embedded.vectors.shape[1]
        with self._lock:
            if self._record is None:
                self._record = np.dtype([("vector", "f4", (width,)), ("cut", "?")])
            _check_width(self.model, self._record["vector"].shape[0], width)
            records = np.empty(len(texts), self._record)
            records["vector"], records["cut"] = embedded
            start = self._file.seek(0, 2)
            self._file.write(records.tobytes())
            offsets = range(start, start + records.nbytes, records.itemsize)
            self._offsets.update(zip(map(_digest, texts), offsets, strict=True))
            self.truncated += int(embedded.truncated.sum())

    def find(self, texts: Sequence[str]) -> tuple[list[int], Embedded] | None:
        """Return the positions of those texts that are here, if any are, and what they give."""
        rows, data = [], bytearray()
        with self._lock:
            if self._record is None or not self._offsets:
                return None
            for row, text in enumerate(texts):
                if (offset := self._offsets.get(_digest(text))) is not None:
                    self._file.seek(offset)
                    data += self._file.read(self._record.itemsize)
                    rows.append(row)
        records = np.frombuffer(data, self._record)
        return (rows, Embedded(records["vector"], records["cut"])) if rows else None


def batches_by_length(texts: Sequence[str], size: int) -> Iterator[tuple[Array, list[str]]]:
    """Yield the positions of each batch's texts, and those texts."""
    by_length = np.argsort([len(text) for text in texts], kind="stable")
    for start in range(0, len(texts), size):
        rows = by_length[start : start + size]
        yield rows, [texts[i] for i in rows]


@contextmanager
def reporting(name: str, problem: str) -> Iterator[None]:
    """Turn a library's error in the block into an SQL error.

    The libraries that run models raise classes that derive from Exception alone.
    """
    try:
        yield
    except (errors.Error, MemoryError):
        raise
    except Exception as error:
        message = f'model "{name}" {problem}: {" ".join(str(error).split())}'
        raise errors.ExternalRoutineInvocationException(message) from error


def _digest(text: str) -> int:
    return xxhash.xxh3_128_intdigest(text.encode(errors="surrogatepass"))


def _iterate(texts: Iterable[Any]) -> Iterator[Any]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise errors.DatatypeMismatch(f"expected a list of texts, not {type(texts).__name__}")
    return iter(texts)


def _checked(texts: Iterable[Any]) -> list[str]:
    listed = list(_iterate(texts))
    for text in listed:
        if not isinstance(text, str):
            raise errors.DatatypeMismatch(f"only a str can be embedded, not {type(text).__name__}")
    return listed


def _check_width(model: Model, expected: int, width: int) -> None:
    if width != expected:
        raise errors.ExternalRoutineInvocationException(
            f'model "{model.name}" gave vectors of both {expected} and {width} dimensions'
        )
