"""Reading and writing Parquet, on pyarrow."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

import msgspec

from sqlvec import errors
from sqlvec.extras import require
from sqlvec.integrations.files.source import (
    BATCH_BYTES,
    BATCH_ROWS,
    WHOLE_TYPES,
    Batch,
    Options,
    Source,
    column_names,
    family,
    is_vector,
    unrounded,
)
from sqlvec.integrations.files.spellings import LIST
from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.files.survey import Survey
from sqlvec.integrations.files.values import Field, array_items, vector_of
from sqlvec.integrations.files.writers import Row, Writer

pa, pq = (require(module, "dataframes", "Parquet") for module in ("pyarrow", "pyarrow.parquet"))

# A column's SQL type is kept beside it. What a file says there goes into SQL only if it is this.
_TYPE_KEY = b"sqlvec.type"
_STORED_TYPE = re.compile(
    r"(?:boolean|smallint|integer|bigint|real|double precision|numeric|text|bytea|uuid|date"
    r"|character(?: varying)?|bit(?: varying)?|time(?:stamp)?|interval|jsonb?|jsonpath|tsvector"
    r"|tsquery|vector|halfvec|sparsevec)(?:\(\d+(?:,-?\d+)?\))?"
    r"(?: with(?:out)? time zone)?(?:\[\])?",
    re.ASCII,
)
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "text": pa.string(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time without time zone": pa.time64("us"),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
_SQL_TYPES = {arrow: sql for sql, arrow in _ARROW_TYPES.items()} | {
    **dict.fromkeys((pa.int8(), pa.uint8()), "smallint"),
    **dict.fromkeys((pa.large_string(), pa.string_view(), pa.null()), "text"),
    **dict.fromkeys((pa.large_binary(), pa.binary_view()), "bytea"),
    pa.uint16(): "integer",
    pa.uint32(): "bigint",
    pa.uint64(): "numeric(20,0)",
    pa.float16(): "real",
    pa.date64(): "date",
}
_EXTENSIONS = {"arrow.uuid": "uuid", "arrow.json": "jsonb", "arrow.bool8": "boolean"}
_SAMPLED_ROWS = 32


def _is_list(kind: Any) -> bool:
    return not pa.types.is_map(kind) and pa.types.is_nested(kind) and hasattr(kind, "value_type")


def _sql_type(kind: Any) -> str:
    if isinstance(kind, pa.BaseExtensionType):
        return _EXTENSIONS.get(kind.extension_name) or _sql_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _sql_type(kind.value_type)
    if pa.types.is_timestamp(kind):
        return f"timestamp with{'' if kind.tz else 'out'} time zone"
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision},{kind.scale})"
    if _is_list(kind) and not pa.types.is_nested(kind.value_type):
        return _sql_type(kind.value_type) + "[]"
    for test, type in (
        (pa.types.is_time, "time without time zone"),
        (pa.types.is_duration, "interval"),
        (pa.types.is_fixed_size_binary, "bytea"),
    ):
        if test(kind):
            return type
    return _SQL_TYPES.get(kind, "jsonb")


def _plain(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    is_tensor = (
        isinstance(array, pa.ExtensionArray) and array.type.extension_name not in _EXTENSIONS
    )
    return array.storage if is_tensor else array


class ParquetSource(Source):
    def __init__(self, file: Input, options: Options) -> None:
        super().__init__(file, options)
        with self._reading():
            # With a buffer, a row group of any size is read a few pages at a time.
            self._parquet = pq.ParquetFile(file.binary(), buffer_size=1 << 20, pre_buffer=False)
            schema, self.rows = self._parquet.schema_arrow, self._parquet.metadata.num_rows
        self.names = column_names(schema.names, file.name)
        self._fields = dict(zip(self.names, schema, strict=True))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            message = f"{self.file.name} cannot be read as Parquet"
            raise errors.BadCopyFileFormat(message, detail=str(error).strip()) from None

    def _sample(self, name: str) -> list[Any]:
        """A column's first values that are not NULL."""
        with self._reading():
            for batch in self._parquet.iter_batches(
                _SAMPLED_ROWS, columns=[self._fields[name].name]
            ):
                if len(values := _plain(batch.column(0)).drop_null()):
                    return list(values.to_pylist())
        return []

    def type_of(self, name: str) -> str:
        field = self._fields[name]
        stored: str = (field.metadata or {}).get(_TYPE_KEY, b"").decode(errors="replace")
        if _STORED_TYPE.fullmatch(stored) and stored not in ("vector", "halfvec"):
            return stored
        type = _sql_type(field.type)
        is_numbers = type in ("real[]", "double precision[]")
        may_be_vector = type in ("text", "smallint[]", "integer[]", "bigint[]")
        if not is_numbers and not (may_be_vector and Survey(name).is_named_as_vector):
            return type
        sample = self._sample(name)
        if any(isinstance(value, list) and None in value for value in sample):
            return type
        (survey := Survey(name)).see([str(value) for value in sample], range(len(sample)))
        found = survey.type_as(LIST) if survey.spellings[:1] == [LIST] else type
        if not is_vector(found) or (stored and not survey.has_one_length):
            return stored if stored in ("vector", "halfvec") else type
        is_half = stored == "halfvec" or getattr(field.type, "value_type", None) == pa.float16()
        return found.replace("vector", "halfvec") if is_half else found

    def batches(self, types: Mapping[str, str]) -> Iterator[Batch]:
        """The next batch is decoded while this one is stored."""
        metadata = self._parquet.metadata
        stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        size = min(max(2 * BATCH_BYTES * self.rows // max(stored, 1), 1), BATCH_ROWS)
        columns = [self._fields[name].name for name in types]
        batches, start = self._parquet.iter_batches(size, columns=columns), 1

        def read() -> tuple[dict[str, Any], int] | None:
            with self._reading():
                if (batch := next(batches, None)) is None:
                    return None
                arrays = {name: batch.column(self._fields[name].name) for name in types}
                return {n: self._storable(n, a, types[n]) for n, a in arrays.items()}, len(batch)

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(read)
            while ready := coming.result():
                coming = reader.submit(read)
                yield Batch(ready[0], range(start, start := start + ready[1]))

    def _storable(self, name: str, array: Any, type: str) -> Any:
        array = _plain(array)
        kind = array.type
        if getattr(kind, "unit", None) == "ns":
            return self._storable(name, self._in_microseconds(name, array), type)
        if pa.types.is_timestamp(kind) and kind.tz:
            array = array.cast(pa.timestamp(kind.unit, "UTC"))
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return array.cast(pa.string())  # Python's years end at 9999
        if kind == pa.float16():
            return self._storable(name, array.cast(pa.float32()), type)
        if type in WHOLE_TYPES and (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
            return unrounded(array.to_pylist())
        if pa.types.is_nested(kind) and not (is_vector(type) or type.endswith("[]")):
            return [None if value is None else _json(value) for value in _objects(array)]
        if is_vector(type) and _sql_type(kind) == "text":
            assert LIST.convert is not None
            return [text and LIST.convert(text) for text in array.to_pylist()]
        return array

    def _in_microseconds(self, name: str, array: Any) -> Any:
        kind = array.type
        is_timestamp = pa.types.is_timestamp(kind)
        make = pa.time64 if pa.types.is_time(kind) else pa.duration
        coarse = array.cast(pa.timestamp("us", kind.tz) if is_timestamp else make("us"), safe=False)
        if not coarse.cast(kind).equals(array):
            self.note(f'Column "{name}" has nanoseconds, and was cut to microseconds.')
        return coarse


def _objects(array: Any) -> list[Any]:
    try:
        return list(array.to_pylist(maps_as_pydicts="strict"))
    except KeyError:  # a map has a key twice, so it stays a list of pairs
        return list(array.to_pylist())


def _json(value: Any) -> str:
    plain = msgspec.to_builtins(value, str_keys=True, enc_hook=str, builtin_types=[float])
    return msgspec.json.encode(plain).decode()


def _arrow_type(type: str) -> Any:
    """What Parquet has no type for is stored as the text that PostgreSQL prints."""
    if type.endswith("[]"):
        return pa.list_(pa.string() if is_vector(type[:-2]) else _arrow_type(type[:-2]))
    if is_vector(type):
        return pa.list_(pa.float32())
    if digits := re.fullmatch(r"numeric\((\d+),(\d+)\)", type):
        precision, scale = map(int, digits.groups())
        if scale <= precision <= 76:
            return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return _ARROW_TYPES.get(family(type), pa.string())


def _array(texts: Sequence[Any], kind: Any) -> Any:
    if kind == pa.bool_():
        return pa.array([text and text == "t" for text in texts], kind)
    if kind == pa.binary():
        return pa.array([text and bytes.fromhex(text[2:]) for text in texts], kind)
    if pa.types.is_time(kind):
        moments = pa.array([text and f"1970-01-01 {text}" for text in texts], pa.string())
        return moments.cast(pa.timestamp("us")).cast(kind)
    if pa.types.is_list(kind):
        lists = pa.array([text and array_items(text) for text in texts], pa.list_(pa.string()))
        items = _array(lists.values.to_pylist(), kind.value_type)
        return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
    return pa.array(texts, pa.string()).cast(kind)


class ParquetWriter(Writer):
    takes_binary_vectors = True
    _GROUP_BYTES = 64 << 20

    def __init__(self, out: IO[bytes], fields: Sequence[Field]) -> None:
        self._fields = fields
        self._schema = pa.schema(
            pa.field(name, _arrow_type(type), metadata={_TYPE_KEY: type})
            for name, type, _ in fields
        )
        repeating = [field.name for field in fields if not is_vector(field.type)]
        self._file = pq.ParquetWriter(out, self._schema, use_dictionary=repeating)
        self._group: list[Any] = []
        self._group_bytes = 0

    def write(self, rows: Sequence[Row]) -> None:
        arrays = list(map(self._column, self._fields, self._schema.types, zip(*rows, strict=True)))
        self._group.append(pa.record_batch(arrays, self._schema))
        self._group_bytes += self._group[-1].nbytes
        if self._group_bytes > self._GROUP_BYTES:
            self._write_group()

    def _column(self, field: Field, kind: Any, texts: Sequence[str | None]) -> Any:
        if is_vector(field.type):
            return pa.array([text and vector_of(text, field.type) for text in texts], kind)
        try:
            return _array(texts, kind)
        except (pa.ArrowException, TypeError) as error:
            raise errors.DataException(
                f'column "{field.name}" has a value that Parquet cannot hold as {kind}',
                detail=str(error),
                hint="Cast the column to text in the query.",
            ) from None

    def _write_group(self) -> None:
        if self._group:
            self._file.write_table(pa.Table.from_batches(self._group))
            self._group, self._group_bytes = [], 0

    def finish(self) -> None:
        self._write_group()
        self.close()

    def close(self) -> None:
        self._file.close()
