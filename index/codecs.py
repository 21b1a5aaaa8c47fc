"""From vectors to code rows: one codec for each kind in `scores.py`.

Vectors arrive as an array: of addresses if they are dense, of packed bytes if they are bit
strings, and of (indexes, values) pairs if they are sparse.
"""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sqlvec.index import rotated, scores
from sqlvec.index.gathering import copy_items
from sqlvec.index.jit import on_all_cores
from sqlvec.index.memory import Array, aligned
from sqlvec.index.metrics import COSINE, L1, L2, NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import BIAS, CODEC, LENGTH, SCALE, SLOT, TRAILER
from sqlvec.index.simd import CACHE_LINE

_TRAINING_ROWS, _ROWS_AT_ONCE = 4096, 4096
_MOST_SPARSE_ELEMENTS = 1024


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def trailers(rows: Array) -> Array:
    return rows.view(np.float32)[:, -TRAILER // 4 :]


def slots_of(rows: Array) -> Array:
    return trailers(rows).view(np.int32)[:, SLOT].astype(np.int64)


@dataclass(frozen=True, eq=False)
class Codec(ABC):
    """A way to turn vectors into code rows.

    `centre` and `spread` are what training finds, and what the index stores of its codec.
    """

    kind: ClassVar[int]

    metric: int
    dimensions: int
    is_half: bool = False
    centre: bytes = b""
    spread: float = 1.0

    @property
    @abstractmethod
    def size(self) -> int:
        """The size of a row's payload, in bytes."""

    @property
    def has_sketches(self) -> bool:
        return False

    def trained(self, vectors: Array) -> Self:
        return self

    @abstractmethod
    def _encode(self, vectors: Array, rows: Array) -> None:
        """Fill in zeroed `rows`, but for their slots."""

    def encode(
        self, vectors: Array, slots: Array, check: Callable[[], None] = lambda: None
    ) -> Array:
        rows = aligned((len(slots), self.size + TRAILER), np.uint8)
        parts = [slice(i, i + _ROWS_AT_ONCE) for i in range(0, len(slots), _ROWS_AT_ONCE)]
        on_all_cores(lambda part: self._encode(vectors[part], rows[part]), parts, check)
        trailers(rows).view(np.int32)[:, SLOT] = slots
        return rows

    def query(self, vector: Any) -> Array:
        """Return what the kernels take for a vector.

        That is its float32s if it is dense, then its code row.
        """
        return self.encode(np.fromiter([vector], object), np.zeros(1)).ravel().view(np.float32)

    @abstractmethod
    def blend(self, vectors: Sequence[Any]) -> Any:
        """Return a vector that lies between these. All are in the form that `query` takes."""

    def centres(self, rows: Array, starts: Array) -> Array:
        """Return a row to stand for each run of `rows` that begins at one of `starts`."""
        return rows[starts]

    def scratch(self) -> Array:
        return aligned(6 * self.size, np.float32)

    def describe(self, scratch: Array) -> tuple[float, ...]:
        """Return a `CODEC` record that works in `scratch`."""
        return self.kind, self.metric, self.size, 0, 0, 0, 0, 0, scratch.ctypes.data, 1


class _Dense(Codec):
    def _matrix(self, addresses: Array) -> Array:
        item = np.dtype((np.float16 if self.is_half else np.float32, (self.dimensions,)))
        return copy_items(addresses, item).astype(np.float64)

    def _sample(self, addresses: Array) -> Array:
        return self._matrix(np.random.default_rng(0).permutation(addresses)[:_TRAINING_ROWS])

    def blend(self, vectors: Sequence[Array]) -> Array:
        matrix = np.array(vectors, np.float64)
        if self.metric == COSINE:
            matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
        return matrix.mean(axis=0).astype(np.float32)  # type: ignore[no-any-return]

    @cached_property
    def _centre(self) -> Array:
        return np.frombuffer(self.centre or bytes(4 * self.dimensions), np.float32)


class RotatedCodec(_Dense):
    kind = scores.ROTATED

    @cached_property
    def size(self) -> int:
        return _round_up(self.dimensions, 2 * CACHE_LINE) // 2

    @property
    def has_sketches(self) -> bool:
        """Whether its rows have sketches. In few dimensions, signs rule out too little."""
        return self.size > CACHE_LINE

    def trained(self, vectors: Array) -> Self:
        """Return a codec fitted to these vectors.

        The spread is the typical distance from the centre, which becomes 1.
        """
        sample = self._sample(vectors)
        if self.metric == COSINE:
            sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        lengths = np.linalg.norm(sample - np.median(sample[:256], axis=0), axis=1)
        # A few huge vectors must not drag the centre away.
        centre = sample[lengths <= 10 * np.median(lengths)].mean(axis=0)
        lengths = np.linalg.norm(sample - centre, axis=1)
        spread = np.median(lengths) or lengths.max() or np.linalg.norm(centre) or 1
        return replace(self, centre=centre.astype(np.float32).tobytes(), spread=float(spread))

    @cached_property
    def _signs(self) -> Array:
        # Part of the file format, so not left to a library's random generator.
        rounds = self.size.bit_length() + 2
        noise = hashlib.shake_128(b"sqlvec rotation").digest(rounds * self.size)
        signs = np.where(np.frombuffer(noise, np.uint8) & 1, 1, -1).astype(np.float32)
        return signs.reshape(rounds, -1)

    def describe(self, scratch: Array) -> tuple[float, ...]:
        sizes = self.size, self.dimensions, self.is_half, len(self._signs)
        addresses = (array.ctypes.data for array in (self._centre, self._signs, scratch))
        return (self.kind, self.metric, *sizes, *addresses, 1 / self.spread)

    def _encode(self, vectors: Array, rows: Array, rounds: int | None = None) -> None:
        record = np.array([self.describe(scratch := self.scratch())], CODEC)
        if rounds is not None:
            record["rounds"] = rounds
        rotated.encode(record, np.ascontiguousarray(vectors), rows.ctypes.data)
        del scratch

    def query(self, vector: Array) -> Array:
        return vector.astype(np.float32) if self.is_half else vector

    def centres(self, rows: Array, starts: Array) -> Array:
        """Return the runs' means, taken and coded in the rotated space."""
        sums = np.empty((len(starts), 2 * self.size), np.float32)
        rotated.add_up(rows.ctypes.data, self.size, np.append(starts, len(rows)), sums.ctypes.data)
        sizes = np.diff(starts, append=len(rows))
        sums /= sizes[:, None].astype(np.float32)
        centres = aligned((len(starts), self.size + TRAILER), np.uint8)
        addresses = sums.ctypes.data + np.arange(len(sums)) * sums.strides[0]
        RotatedCodec(L2, 2 * self.size)._encode(addresses, centres, rounds=0)
        trailers(centres)[:, BIAS] = np.add.reduceat(trailers(rows)[:, BIAS], starts) / sizes
        return centres


class BytesCodec(_Dense):
    """A codec of one byte a dimension, since L1 does not survive a rotation.

    The spread is the step between levels.
    """

    kind = scores.BYTES

    @property
    def size(self) -> int:
        return _round_up(self.dimensions, TRAILER)

    def trained(self, vectors: Array) -> Self:
        low, high = np.quantile(self._sample(vectors), [0.002, 0.998], axis=0)
        centre = ((low + high) / 2).astype(np.float32).tobytes()
        return replace(self, centre=centre, spread=float((high - low).max() / 200 or 1))

    def describe(self, scratch: Array) -> tuple[float, ...]:
        sizes = self.size, self.dimensions, self.is_half, 0
        return self.kind, self.metric, *sizes, 0, 0, scratch.ctypes.data, 1

    def _encode(self, vectors: Array, rows: Array) -> None:
        self._encode_matrix(self._matrix(vectors), rows)

    def _encode_matrix(self, matrix: Array, rows: Array) -> None:
        exact = (matrix - self._centre) / self.spread + 128
        clipped = exact.clip(0, 255)
        rows[:, : self.dimensions] = levels = np.rint(clipped)
        error = np.linalg.norm(clipped - levels, axis=1) + np.abs(exact - clipped).sum(axis=1)
        trailers(rows)[:, SCALE], trailers(rows)[:, LENGTH] = error.clip(max=1e30), 1

    def query(self, vector: Array) -> Array:
        row = np.zeros((1, self.size + TRAILER), np.uint8)
        self._encode_matrix(vector.astype(np.float64)[None], row)
        return np.concatenate([vector.astype(np.float32), row[0].view(np.float32)])


class BitsCodec(Codec):
    kind = scores.BITS

    @property
    def size(self) -> int:
        return _round_up(self.dimensions, 8 * TRAILER) // 8

    def _encode(self, vectors: Array, rows: Array) -> None:
        packed = np.frombuffer(b"".join(vectors), np.uint8).reshape(len(rows), -1)
        rows[:, : packed.shape[1]] = packed

    def blend(self, vectors: Sequence[bytes]) -> bytes:
        """Take their bytes by turns."""
        return bytes(vectors[i % len(vectors)][i] for i in range(len(vectors[0])))

    def centres(self, rows: Array, starts: Array) -> Array:
        """Return each run's centre by majority, bit by bit."""
        centres = rows[starts]
        for centre, members in zip(
            centres, np.split(rows[:, : self.size], starts[1:]), strict=True
        ):
            centre[: self.size] = np.packbits(np.unpackbits(members, axis=1).mean(axis=0) > 0.5)
        return centres


class SparseCodec(Codec):
    """A codec of sparse vectors.

    A row keeps its vector's largest elements. The spread is how many there is room for.
    """

    kind = scores.SPARSE

    @property
    def size(self) -> int:
        return 8 * _round_up(max(int(self.spread), 8), 2)

    def trained(self, vectors: Array) -> Self:
        usual = np.quantile([len(indexes) for indexes, _ in vectors], 0.99)
        return replace(self, spread=min(float(np.ceil(usual)), _MOST_SPARSE_ELEMENTS))

    def blend(self, vectors: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
        indexes, values = map(np.concatenate, zip(*vectors, strict=True))
        distinct, places = np.unique(indexes, return_inverse=True)
        return distinct, (np.bincount(places, values) / len(vectors)).astype(np.float32)

    def _encode(self, vectors: Array, rows: Array) -> None:
        room = self.size // 8
        pairs = rows.view(np.int32)[:, : 2 * room].reshape(len(rows), room, 2)
        pairs[:, :, 0] = scores.NO_INDEX
        for (indexes, values), row, trailer in zip(vectors, pairs, trailers(rows), strict=True):
            values = values.astype(np.float64)
            if self.metric == COSINE:
                values /= np.linalg.norm(values) or 1
            by_size = np.argsort(-np.abs(values))
            kept, lost = np.sort(by_size[:room]), values[by_size[room:]]
            row[: len(kept), 0] = indexes[kept]
            row[: len(kept), 1] = values[kept].astype(np.float32).view(np.int32)
            if self.metric == L1:
                bias, length, error = float(np.abs(values).sum()), 1.0, np.abs(lost).sum() / 2
            else:
                length, error = float(np.linalg.norm(values)), np.linalg.norm(lost) / 4
                bias = 0 if self.metric == NEGATIVE_INNER_PRODUCT else length**2 / 2
            trailer[[SCALE, BIAS, LENGTH]] = np.minimum([error, bias, length], 1e37)
