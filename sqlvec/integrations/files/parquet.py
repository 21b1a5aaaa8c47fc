"""Reads and writes Parquet, on pyarrow."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from sqlvec import errors
from sqlvec.extras import require
from sqlvec.frames import range_indexes
from sqlvec.integrations.files.names import column_names
from sqlvec.integrations.files.source import (
    BATCH_BYTES,
    BATCH_ROWS,
    WHOLE_TYPES,
    Batch,
    Options,
    Source,
    family,
    is_vector,
    unrounded,
)
from sqlvec.integrations.files.spellings import LIST, strict_json
from sqlvec.integrations.files.streams import Input
from sqlvec.integrations.files.survey import Survey
from sqlvec.integrations.files.values import Field, array_items, vector_of
from sqlvec.integrations.files.writers import Row, Writer
from sqlvec.integrations.lists import ListSurvey, is_named_as_vector

pa, pc, pq = (
    require(f"pyarrow{module}", "dataframes", "Parquet") for module in ("", ".compute", ".parquet")
)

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
_SURVEYED_ROWS = 1024  # at once
_DECIMAL128_DIGITS, _DECIMAL256_DIGITS = 38, 76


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
        self._ranges = range_indexes(schema, self.rows)
        fields = [*(pa.field(name, pa.int64()) for name in self._ranges), *schema]
        self.names = column_names([field.name for field in fields], file.name)
        self._fields = dict(zip(self.names, fields, strict=True))
        self._lists: dict[str, ListSurvey | None] = {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            message = f"{self.file.name} cannot be read as Parquet"
            raise errors.BadCopyFileFormat(message, detail=str(error).strip()) from None

    def _values(self, name: str) -> Iterator[Any]:
        """Yield a column's values that are not NULL, some at a time."""
        with self._reading():
            columns = [self._fields[name].name]
            for batch in self._parquet.iter_batches(_SURVEYED_ROWS, columns=columns):
                if len(values := _plain(batch.column(0)).drop_null()):
                    yield values

    def lists(self, name: str) -> ListSurvey | None:
        if name not in self._lists:
            type, is_named = _sql_type(self._fields[name].type), is_named_as_vector(name)
            is_whole = is_named and type in ("smallint[]", "integer[]", "bigint[]")
            self._lists[name] = None
            if is_whole or type in ("real[]", "double precision[]"):
                self._lists[name] = self._survey_lists(name)
            elif is_named and type == "text":
                self._lists[name] = self._survey_texts(name)
        return self._lists[name]

    def _survey_lists(self, name: str) -> ListSurvey | None:
        survey = ListSurvey(name)
        for values in self._values(name):
            if (elements := values.flatten()).null_count:
                return None
            survey.see(pc.list_value_length(values).to_pylist(), elements.to_numpy())
            if survey.is_settled:
                break
        return survey

    def _survey_texts(self, name: str) -> ListSurvey | None:
        survey = Survey(name)
        for values in self._values(name):
            survey.see(values.to_pylist(), range(len(values)))
            if survey.lists.is_settled or not survey.spellings:
                break
        return survey.lists if survey.spellings[:1] == [LIST] else None

    def type_of(self, name: str) -> str:
        field = self._fields[name]
        stored: str = (field.metadata or {}).get(_TYPE_KEY, b"").decode(errors="replace")
        is_vectors = stored in ("vector", "halfvec")
        if _STORED_TYPE.fullmatch(stored) and not is_vectors:
            return stored
        lists = self.lists(name)
        if is_vectors:
            return f"{stored}({lists.usual_length})" if lists and lists.has_one_length else stored
        if not (lists and lists.dimensions):
            return _sql_type(field.type)
        is_half = getattr(field.type, "value_type", None) == pa.float16()
        return f"{'halfvec' if is_half else 'vector'}({lists.dimensions})"

    def batches(self, types: Mapping[str, str]) -> Iterator[Batch]:
        """Yield the rows in batches. The next batch is decoded while this one is stored."""
        metadata = self._parquet.metadata
        stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        size = min(max(2 * BATCH_BYTES * self.rows // max(stored, 1), 1), BATCH_ROWS)
        fields = {name: self._fields[name].name for name in types}
        columns = [field for field in fields.values() if field not in self._ranges]
        batches = self._parquet.iter_batches(size, columns=columns)

        def read(start: int) -> Batch | None:
            with self._reading():
                if (batch := next(batches, None)) is None:
                    return None
                end = start + len(batch)
                arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                arrays |= {field: pa.array(r[start:end]) for field, r in self._ranges.items()}
                values = {n: self._storable(n, arrays[f], types[n]) for n, f in fields.items()}
                return Batch(values, range(start + 1, end + 1))

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(read, done := 0)
            while ready := coming.result():
                coming = reader.submit(read, done := done + len(ready.places))
                yield ready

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
            self.note_nanoseconds(name)
        return coarse


def _objects(array: Any) -> list[Any]:
    try:
        return list(array.to_pylist(maps_as_pydicts="strict"))
    except KeyError:  # a map has a key twice, so it stays a list of pairs
        return list(array.to_pylist())


def _json(value: Any) -> str:
    plain = msgspec.to_builtins(value, str_keys=True, enc_hook=str)
    return strict_json(json.dumps(plain, ensure_ascii=False))  # msgspec would write NaN as null


def _decimal(precision: int, scale: int) -> Any:
    return (pa.decimal128 if precision <= _DECIMAL128_DIGITS else pa.decimal256)(precision, scale)


def _arrow_type(type: str, numeric: Any) -> Any:
    """Choose a column's type. `numeric` is the one for a numeric that has no size of its own.

    What Parquet has no type for is stored as the text that PostgreSQL prints.
    """
    if type.endswith("[]"):
        return pa.list_(pa.string() if is_vector(type[:-2]) else _arrow_type(type[:-2], numeric))
    if is_vector(type):
        return pa.list_(pa.float32())
    if digits := re.fullmatch(r"numeric\((\d+),(\d+)\)", type):
        precision, scale = map(int, digits.groups())
        if scale <= precision <= _DECIMAL256_DIGITS:
            return _decimal(precision, scale)
    return numeric if family(type) == "numeric" else _ARROW_TYPES.get(family(type), pa.string())


class _Digits:
    """The most digits that a column of numerics has before and after the point."""

    def __init__(self) -> None:
        self.whole = self.scale = 0
        self.is_finite = True

    def see(self, texts: Any) -> None:
        texts = texts.flatten() if pa.types.is_list(texts.type) else texts
        for text in texts.drop_null().to_pylist():
            whole, _, fraction = text.lstrip("-0").partition(".")
            self.whole, self.scale = max(self.whole, len(whole)), max(self.scale, len(fraction))
            self.is_finite &= text[-1].isdigit()

    def type(self) -> Any:
        """Return a decimal that holds them all, or text if there is none."""
        digits = self.whole + self.scale
        if not self.is_finite or digits > _DECIMAL256_DIGITS:
            return pa.string()
        return _decimal(max(digits, _DECIMAL128_DIGITS), self.scale)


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
    """A writer of Parquet files.

    A decimal's size is in the schema, so if only the values show it, rows wait in a file.
    """

    takes_binary_vectors = True
    _GROUP_BYTES = 64 << 20

    def __init__(self, out: IO[bytes], fields: Sequence[Field]) -> None:
        self._out, self._fields, self._open = out, fields, ExitStack()
        self._digits = {
            at: _Digits()
            for at, field in enumerate(fields)
            if _arrow_type(field.type, pa.null()) != _arrow_type(field.type, pa.string())
        }
        self._as_text = self._schema({})
        self._group: list[Any] = []
        self._group_bytes = 0
        if self._digits:
            self._waiting = self._open.enter_context(TemporaryFile())  # noqa: SIM115
        else:
            self._start(self._as_text)

    def _schema(self, numerics: Mapping[int, Any]) -> Any:
        return pa.schema(
            pa.field(
                name, _arrow_type(type, numerics.get(at, pa.string())), metadata={_TYPE_KEY: type}
            )
            for at, (name, type, _) in enumerate(self._fields)
        )

    def _start(self, schema: Any) -> None:
        repeating = [field.name for field in self._fields if not is_vector(field.type)]
        file = pq.ParquetWriter(self._out, schema, use_dictionary=repeating)
        self._file = self._open.enter_context(file)

    def write(self, rows: Sequence[Row]) -> None:
        columns = zip(*rows, strict=True)
        arrays = list(map(self._column, self._fields, self._as_text.types, columns))
        batch = pa.record_batch(arrays, self._as_text)
        for at, digits in self._digits.items():
            digits.see(arrays[at])
        if self._digits:
            self._waiting.write(batch.serialize())
        else:
            self._add(batch)

    def _add(self, batch: Any) -> None:
        self._group.append(batch)
        self._group_bytes += batch.nbytes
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
        if self._digits:
            self._start(schema := self._schema({i: d.type() for i, d in self._digits.items()}))
            self._waiting.seek(0)
            for message in pa.ipc.MessageReader.open_stream(self._waiting):
                self._add(pa.ipc.read_record_batch(message, self._as_text).cast(schema))
        self._write_group()
        self.close()

    def close(self) -> None:
        self._open.close()
