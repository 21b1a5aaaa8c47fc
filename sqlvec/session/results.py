"""What a statement returns. A result owns its rows, so it outlives the snapshot it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.executor import spill
from sqlvec.executor.batch import Batch, gather
from sqlvec.limits.watch import account
from sqlvec.sql.plan import Plan
from sqlvec.types.base import Type, Value
from sqlvec.types.column import Column, Vectors, concatenate, take_each
from sqlvec.types.environment import environment
from sqlvec.types.records import RecordType, record_of
from sqlvec.types.text import TEXT

Converter = Callable[[Sequence[Value]], Sequence[object]]  # of a column
Parsers = Mapping[int, Callable[[str], object]]

_FEW_ROWS = 1024

# A plan, and the spelling of its results, depend on these and on no other settings.
CONTEXT_SETTINGS = (
    *("search_path", "sqlvec.rewrites", "sqlvec.execution", "timezone", "datestyle"),
    *("intervalstyle", "default_text_search_config"),
)


@dataclass(frozen=True, eq=False)
class Context:
    """The catalog and settings that a statement was bound under."""

    known_names: Names
    settings: dict[str, str]

    def names(self) -> Names:
        return self.known_names

    @property
    def catalogs(self) -> tuple[object, object]:
        return self.known_names.shared, self.known_names.temporary

    def setting(self, name: str) -> str:
        return self.settings[name]


class Description(NamedTuple):
    """One result column, as PEP 249 has it. `type_code` is the type's oid."""

    name: str
    type_code: int
    display_size: int | None = None
    internal_size: int | None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: bool | None = None


@dataclass(frozen=True, eq=False)
class Shape:
    """The columns of a result."""

    names: Sequence[str]
    types: Sequence[Type]
    context: Context
    plan: Plan | None = None  # as it was bound, for a client that asks where they come from

    @cached_property
    def description(self) -> tuple[Description, ...]:
        return tuple(map(_describe, self.names, self.types))

    @cached_property
    def row_type(self) -> RecordType:
        return record_of(zip(self.names, self.types, strict=True))

    @cached_property
    def is_native(self) -> bool:
        """Whether every value is already what Python should get."""
        return not self.converters

    @cached_property
    def converters(self) -> dict[int, Converter]:
        """By its position, what makes Python's values of each column that has others."""
        types = enumerate(self.types)
        return {at: t.all_to_python for at, t in types if type(t).to_python is not Type.to_python}


def _describe(name: str, type: Type) -> Description:
    size = type.dtype.itemsize if type.dtype.kind in "bif" else None
    if type.name == "numeric" and type.modifier:
        precision, scale, *_ = *type.modifier, 0
        return Description(name, type.oid, precision=precision, scale=scale)
    length = type.modifier[0] if type.modifier and type.category in "SUV" else None
    return Description(name, type.oid, length, size)


def _through_text(type: Type, parse: Callable[[str], object]) -> Converter:
    return lambda values: [None if x is None else parse(type.format(x)) for x in values]


class Result(msgspec.Struct, eq=False):
    """The result of a statement.

    Its values are in `columns`, or in `tuples` if a pipeline has made them a row at a time.
    """

    tag: str
    count: int = -1  # of rows returned or written; -1 where that has no meaning
    shape: Shape | None = None  # None if the statement returns no rows
    _columns: Sequence[Column] = ()
    _tuples: list[tuple[Value, ...]] | None = None
    only_read: bool = False  # whether its statement surely left nothing to commit
    following: Result | None = None  # of the next statement in the same text

    rows_at_once: ClassVar[int] = 128  # that are surely no burden to read; else see `piece_end`

    @staticmethod
    def of_texts(
        tag: str, names: Sequence[str], rows: Sequence[Sequence[str]], context: Context
    ) -> Result:
        columns = [Column.of(TEXT, [row[i] for row in rows]) for i in range(len(names))]
        return Result(tag, len(rows), Shape(names, [TEXT] * len(names), context), columns)

    @property
    def status(self) -> str:
        """PostgreSQL's command tag."""
        counts = self.count >= 0 and self.tag not in ("SHOW", "EXPLAIN", "CALL")
        return f"{self.tag}{' 0' * (self.tag == 'INSERT')} {self.count}" if counts else self.tag

    @property
    def columns(self) -> Sequence[Column]:
        if self._tuples is not None and self.shape and not self._columns:
            self._columns = [*map(Column.of, self.shape.types, self.values(0, self.count))]
        return self._columns

    def values(self, start: int, stop: int) -> Sequence[Sequence[Value]]:
        """Return each column's values in these rows."""
        assert self.shape is not None
        if self._tuples is not None:
            return [*zip(*self._tuples[start:stop])] or [()] * len(self.shape.types)  # noqa: B905
        if stop - start == self.count:
            return [column.tolist() for column in self._columns]
        return [column.take(np.arange(start, stop)).tolist() for column in self._columns]

    def tuples(self, start: int, stop: int) -> list[tuple[Value, ...]]:
        """Return these rows, with each value in its type's own representation."""
        if self._tuples is not None:
            return self._tuples[start:stop]
        return [*zip(*self.values(start, stop))] or [()] * (stop - start)  # noqa: B905

    def first_row(self) -> tuple[Value, ...]:
        """Return the first of its `tuples`, or NULLs if there is none."""
        assert self.shape is not None
        return self.tuples(0, 1)[0] if self.count else (None,) * len(self.shape.types)

    def rows(
        self, start: int, stop: int, as_text: bool = False, parsers: Parsers | None = None
    ) -> list[tuple[Any, ...]]:
        shape = self.shape
        assert shape is not None
        if shape.is_native and not (as_text or parsers):
            return self.tuples(start, stop) if self._tuples is None else self._tuples[start:stop]
        converters = shape.converters
        if as_text or parsers:
            converters = converters | {
                at: _through_text(type, parse)
                for at, type in enumerate(shape.types)
                if (parse := str if as_text else parsers and parsers.get(type.oid))
            }
        columns = self.converted(converters, self.values(start, stop))
        return [*zip(*columns)] or [()] * (stop - start)  # noqa: B905

    some_rows = rows  # but it may stop early, where the rows are large

    def piece_end(self, start: int) -> int:
        """Return how far from `start` the rows can be read in bounded memory."""
        return self.count

    def part(self, tag: str, rows: range) -> Result:
        """Return a result with some of the rows, forwards or backwards."""
        positions = np.arange(rows.start, rows.stop, rows.step)
        return Result(tag, len(rows), self.shape, take_each(self.columns, positions))

    def converted(
        self, converters: Mapping[int, Converter], columns: Iterable[Sequence[Value]]
    ) -> list[Sequence[object]]:
        """Return the columns, some through their converters, in the statement's settings."""
        assert self.shape is not None
        token, values = environment.set(self.shape.context), [*columns]  # type: ignore[arg-type]
        try:
            for at, convert in converters.items():
                values[at] = convert(values[at])
        finally:
            environment.reset(token)
        return values


class SpooledResult(Result, kw_only=True):
    """A result whose rows are in a temporary file, which goes when the result does."""

    tape: spill.Tape
    ids: list[int]
    positions: range  # of its rows on the tape
    _latest: tuple[range, Sequence[Column]] = range(0), ()  # the frame that was read last

    rows_at_once: ClassVar[int] = 0

    @property
    def columns(self) -> Sequence[Column]:
        return self._read(self.positions)

    def values(self, start: int, stop: int) -> Sequence[Sequence[Value]]:
        return [column.tolist() for column in self._read(self.positions[start:stop])]

    def some_rows(
        self, start: int, stop: int, as_text: bool = False, parsers: Parsers | None = None
    ) -> list[tuple[Any, ...]]:
        return self.rows(start, min(stop, self.piece_end(start)), as_text, parsers)

    def piece_end(self, start: int) -> int:
        return start + len(self._in_one_frame(self.positions[start:]))

    def part(self, tag: str, rows: range) -> Result:
        origin, step = self.positions.start, self.positions.step
        chosen = range(origin + step * rows.start, origin + step * rows.stop, step * rows.step)
        return SpooledResult(
            tag, len(rows), self.shape, tape=self.tape, ids=self.ids, positions=chosen
        )

    def _in_one_frame(self, positions: range) -> range:
        """Read the frame with the first of `positions`, and return as many as it has."""
        if positions and positions[0] not in self._latest[0]:
            start, frame = self.tape.frame_with(positions[0])
            self._latest = range(start, start + frame.size), owned([*map(frame.column, self.ids)])
        rows, first = self._latest[0], positions.start
        return positions[: rows.stop - first if positions.step > 0 else first - rows.start + 1]

    def _read(self, positions: range) -> list[Column]:
        assert self.shape is not None
        parts = [[Column.of(type, []) for type in self.shape.types]]
        while found := self._in_one_frame(positions):
            rows, columns = self._latest
            parts.append(
                take_each(columns, np.arange(found.start, found.stop, found.step) - rows.start)
            )
            positions = positions[len(found) :]
        return [*map(concatenate, zip(*parts, strict=True))]


def collect(tag: str, batches: Iterable[Batch], ids: list[int], shape: Shape) -> Result:
    """Return all the rows, with one column for each id.

    One batch of few rows is not measured: whatever made it has kept it within bounds.
    """
    first = None
    for batch in (rest := iter(batches)):
        if batch.size:
            if first or batch.size > _FEW_ROWS:
                return _collect_many(
                    tag,
                    chain(spill.draining([first, batch] if first else [batch]), rest),
                    ids,
                    shape,
                )
            first = batch
    if first is None:
        return Result(tag, 0, shape, [Column.of(type, []) for type in shape.types])
    columns = [*map(first.column, ids)]
    return Result(tag, first.size, shape, columns if shape.is_native else owned(columns))


def _collect_many(tag: str, rest: Iterator[Batch], ids: list[int], shape: Shape) -> Result:
    """Gather the rows in memory, or spool them if they take more than one batch may."""
    parts, room = list[Batch](), account().batch_bytes
    for batch in rest:
        if batch.size:
            parts.append(spill.detached(batch, ids))
            if (room := room - parts[-1].footprint()) < 0:
                del batch
                return _spool(tag, chain(spill.draining(parts), rest), ids, shape)
    rows = gather(parts, ())
    return Result(tag, rows.size, shape, owned([*map(rows.column, ids)]))


def _spool(tag: str, batches: Iterable[Batch], ids: list[int], shape: Shape) -> Result:
    tape = spill.Tape(ids, spill.TemporaryFile(lasts=True)).write(batches)
    return SpooledResult(tag, tape.size, shape, tape=tape, ids=ids, positions=range(tape.size))


def combined(results: Sequence[Result]) -> Result:
    """Return the runs of one statement as one result."""
    last = results[-1]
    count = sum(max(result.count, 0) for result in results)
    if last.shape is None:
        return Result(last.tag, count)
    shapes = {result.shape for result in results}
    if len({tuple(type.oid for type in shape.types) for shape in shapes if shape}) > 1:
        raise errors.DatatypeMismatch(
            "the rows of parameters give results of different types",
            hint="Cast the parameters that are returned.",
        )
    columns = zip(*(result.columns for result in results), strict=True)
    return Result(last.tag, count, last.shape, list(map(concatenate, columns)))


def owned(columns: list[Column]) -> list[Column]:
    """Copy any vectors out of the file.

    Vectors are read in place, until they must outlive the snapshot.
    """
    return [Column(c.values, c.nulls) if isinstance(c, Vectors) else c for c in columns]
