"""Reads and writes numpy's .npy: a matrix of vectors, a column, or records."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from tempfile import TemporaryFile
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sqlvec import errors
from sqlvec.integrations.files.names import column_names
from sqlvec.integrations.files.source import (
    BATCH_BYTES,
    BATCH_ROWS,
    WHOLE_TYPES,
    Batch,
    Options,
    Source,
    family,
    is_text,
    is_vector,
    unrounded,
)
from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.files.values import Field, vector_of
from sqlvec.integrations.files.writers import Row, Writer
from sqlvec.integrations.lists import ListSurvey

_DTYPES = {
    "boolean": "?",
    "smallint": "i2",
    "integer": "i4",
    "bigint": "i8",
    "real": "f4",
    "double precision": "f8",
    "date": "M8[D]",
    "timestamp without time zone": "M8[us]",
}
_SQL_TYPES = {np.dtype(code): type for type, code in _DTYPES.items()} | {
    np.dtype(code): type
    for code, type in (
        *(("i1", "smallint"), ("u1", "smallint"), ("u2", "integer"), ("u4", "bigint")),
        *(("u8", "numeric(20,0)"), ("f2", "real")),
    )
}
_BY_KIND = {"U": "text", "S": "bytea", "M": "timestamp without time zone", "m": "interval"}


class ArraySource(Source):
    def __init__(self, file: Input, options: Options) -> None:
        super().__init__(file, options)
        self._stream = stream = file.binary()
        try:
            is_first_version = npy.read_magic(stream) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, self._by_column, self._dtype = read(stream)
        except (ValueError, SyntaxError, TokenError) as error:
            message = f"{file.name} cannot be read as .npy"
            raise errors.BadCopyFileFormat(message, detail=str(error)) from None
        if self._dtype.hasobject:
            raise errors.BadCopyFileFormat(
                f"{file.name} holds pickled Python objects, which are not safe to read",
                hint="Save an array of numbers, as np.stack(vectors) makes.",
            )
        if not 1 <= len(shape) <= (1 if self._dtype.names else 2) or min(shape) < 0:
            raise errors.BadCopyFileFormat(
                f"{file.name} has the shape {shape}, which is not that of a table",
                hint="Save a matrix with a vector in each row.",
            )
        self.rows, self._row_shape, self._start = shape[0], shape[1:], stream.tell()
        self.has_names = bool(self._dtype.names)
        self.is_positional = not self.has_names
        keys = self._dtype.names or ["embedding" if self._row_shape else "value"]
        self.names = column_names(keys, file.name)
        self._keys = dict(zip(self.names, keys, strict=True))
        self._lists: dict[str, ListSurvey] = {}

    def _column(self, rows: NDArray[Any], name: str) -> NDArray[Any]:
        values = rows[self._keys[name]] if self.has_names else rows
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind == "U" and (values.copy().view("u4") > sys.maxunicode).any():
            raise errors.CharacterNotInRepertoire(f'{self.file.name}: "{name}" is not Unicode')
        return values

    def type_of(self, name: str) -> str:
        values = self._column(np.empty((0, *self._row_shape), self._dtype), name)
        dtype, shape = values.dtype, values.shape[1:]
        if (lists := self.lists(name)) and (lists.dimensions or not self.rows):
            return f"{'halfvec' if dtype == np.float16 else 'vector'}({shape[0]})"
        if type := _SQL_TYPES.get(dtype) or _BY_KIND.get(dtype.kind):
            return type + "[]" * bool(shape)
        raise errors.DatatypeMismatch(f'{self.file.name}: no SQL type holds "{name}", of {dtype}')

    def lists(self, name: str) -> ListSurvey | None:
        like = self._column(np.empty((0, *self._row_shape), self._dtype), name)
        if like.ndim != 2 or like.dtype.kind not in "fiu":
            return None
        if name not in self._lists:
            survey = self._lists[name] = ListSurvey(name)
            for batch in self.batches({name: ""}):
                survey.see([like.shape[1]], batch.columns[name].ravel())
                if survey.is_settled:
                    break
        return self._lists[name]

    def batches(self, types: Mapping[str, str]) -> Iterator[Batch]:
        width = self._row_shape[0] if self._row_shape else 1
        size = min(max(2 * BATCH_BYTES // max(width * self._dtype.itemsize, 1), 1), BATCH_ROWS)
        for start in range(0, self.rows, size):
            count = min(size, self.rows - start)
            if self._by_column and self._row_shape:
                rows = np.stack([self._read(i * self.rows + start, count) for i in range(width)], 1)
            else:
                rows = self._read(start * width, count * width).reshape(count, *self._row_shape)
            columns = {name: self._storable(name, rows, type) for name, type in types.items()}
            yield Batch(columns, range(start, start + count))  # numpy counts from 0

    def _read(self, first: int, count: int) -> NDArray[Any]:
        self._stream.seek(self._start + first * self._dtype.itemsize)
        data = self._stream.read(size := count * self._dtype.itemsize)
        if len(data) < size or not size:
            message = f"{self.file.name} is cut short: it should hold {self.rows:,} rows"
            raise errors.BadCopyFileFormat(message)
        return np.frombuffer(data, self._dtype)

    def _storable(self, name: str, rows: NDArray[Any], type: str) -> Any:
        values = self._column(rows, name)
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] == "ns":
            coarse = values.astype(f"{values.dtype.kind}8[us]")
            if not np.array_equal(coarse, values, equal_nan=True):
                self.note_nanoseconds(name)
            return coarse
        would_round = type in WHOLE_TYPES and values.dtype.kind == "f" and values.ndim == 1
        return unrounded(values.tolist()) if would_round else values


class ArrayWriter(Writer):
    """A writer of .npy files.

    The header needs the number of rows and the longest text, so batches wait in a file.
    """

    takes_binary_vectors = True

    def __init__(self, out: IO[bytes], fields: Sequence[Field]) -> None:
        self._out, self._fields = out, fields
        names = [field.name for field in fields]
        if len(set(names)) < len(names):
            raise errors.DuplicateColumn("the columns of a .npy file need different names")
        self._widest = [self._empty(field) for field in fields]
        self._waiting = TemporaryFile()  # noqa: SIM115 (`close` does)
        self._rows = self._batches = 0

    @staticmethod
    def _empty(field: Field) -> NDArray[Any]:
        if is_vector(field.type):
            size = field.type.partition("(")[2][:-1] or "0"
            return np.empty((0, int(size)), "f2" if family(field.type) == "halfvec" else "f4")
        if code := "U1" if is_text(field.type) else _DTYPES.get(family(field.type)):
            return np.empty(0, code)
        raise errors.DatatypeMismatch(
            f'a .npy file cannot hold column "{field.name}", of type {field.type}',
            hint="Cast the column to text in the query, or export to Parquet.",
        )

    def write(self, rows: Sequence[Row]) -> None:
        for at, texts in enumerate(zip(*rows, strict=True)):
            field, widest = self._fields[at], self._widest[at]
            try:
                values = self._column(field, texts, widest)
            except ValueError as error:
                raise errors.DataException(
                    f'column "{field.name}" has a value that a .npy file cannot hold: {error}',
                    hint="Leave such rows out of the query, or export to Parquet.",
                ) from None
            if values.itemsize >= widest.itemsize:
                self._widest[at] = np.empty((0, *values.shape[1:]), values.dtype)
            np.save(self._waiting, values)
        self._rows, self._batches = self._rows + len(rows), self._batches + 1

    def _column(self, field: Field, texts: Sequence[Any], like: NDArray[Any]) -> NDArray[Any]:
        if None in texts:
            raise ValueError(f"row {self._rows + texts.index(None) + 1} is NULL")
        if is_vector(field.type):
            vectors = [vector_of(text, field.type) for text in texts]
            if len({*map(len, vectors), *(like.shape[1:] if self._rows else ())}) > 1:
                raise ValueError("the vectors differ in their dimensions")
            return np.array(vectors, like.dtype)
        if like.dtype == bool:
            return np.array([text == "t" for text in texts])
        return np.array(texts, str if like.dtype.kind == "U" else like.dtype)

    def finish(self) -> None:
        pairs = list(zip(self._fields, self._widest, strict=True))
        records = np.dtype([(field.name, like.dtype, like.shape[1:]) for field, like in pairs])
        is_alone = len(pairs) == 1
        shape = (self._rows, *(self._widest[0].shape[1:] if is_alone else ()))
        descr = npy.dtype_to_descr(self._widest[0].dtype if is_alone else records)
        if not repr(descr).isascii():
            raise errors.InvalidName("the columns of a .npy file need names in ASCII")
        npy.write_array_header_1_0(
            self._out, {"descr": descr, "fortran_order": False, "shape": shape}
        )
        self._waiting.seek(0, os.SEEK_SET)
        for _ in range(self._batches):
            columns = [np.load(self._waiting) for _ in pairs]
            batch = np.empty(len(columns[0]), records)
            for field, values in zip(self._fields, columns, strict=True):
                batch[field.name] = values
            self._out.write(batch.tobytes())

    def close(self) -> None:
        self._waiting.close()
