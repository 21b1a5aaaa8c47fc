"""What the extended protocol keeps by name: statements, and portals, which are bound statements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call
from typing import Any

from sqlvec import errors
from sqlvec.server.messages import RowFormat, spread_formats
from sqlvec.server.requests import Formats
from sqlvec.session.named import NamedStatement
from sqlvec.session.parameters import BinaryValue
from sqlvec.session.remote import Statement
from sqlvec.session.results import Result
from sqlvec.session.transactions import OpenCursor
from sqlvec.types import wire
from sqlvec.types.base import Type
from sqlvec.types.integers import INTEGERS
from sqlvec.types.text import TEXT, VARCHAR
from sqlvec.types.vector import VECTOR

# These need nothing of the session to be read. Others are read when they are used.
_READ_AT_ONCE = frozenset((*INTEGERS, TEXT, VARCHAR, VECTOR))
_MOST_BINDINGS = 16


class Binding:
    """A statement with a choice of formats, which a client makes once and repeats."""

    __slots__ = ("_readers", "format", "no_rows", "statement")

    def __init__(self, statement: Statement, formats: Formats, result_formats: Formats) -> None:
        self.statement, self.no_rows = statement, Result("", 0, statement.shape)
        each = spread_formats(formats, len(statement.types), "parameter")
        self._readers = list(map(_reader, statement.types, each))
        self.format = RowFormat(statement.shape, result_formats) if statement.shape else None

    def read(self, fields: Sequence[bytes | None]) -> list[Any]:
        if None not in fields:
            return [*map(call, self._readers, fields)]  # type: ignore[arg-type]
        pairs = zip(self._readers, fields, strict=True)
        return [None if data is None else read(data) for read, data in pairs]


def _reader(type: Type, is_binary: int) -> Callable[[bytes], Any]:
    if type not in _READ_AT_ONCE:
        return BinaryValue if is_binary else wire.decode_text
    if is_binary and type is VECTOR:  # the session checks the elements
        return partial(wire.vector_elements, VECTOR)
    return wire.receiver(type) if is_binary else lambda data: type.parse(wire.decode_text(data))


class Portal(OpenCursor):
    """A statement with its parameters' values.

    With a name it is one of the session's cursors, and lasts as long as they do.
    """

    scrolls = holds = has_run = False
    failure: errors.Error | None = None  # met while reading ahead, and kept for Execute

    def __init__(self, binding: Binding, values: Sequence[Any]) -> None:
        self.binding, self.values, self.rows = binding, values, binding.no_rows


@dataclass(frozen=True)
class Parsed(NamedStatement):
    """A statement that a Parse message prepared. SQL's EXECUTE and DEALLOCATE find it too."""

    statement: Statement
    _bindings: dict[tuple[Formats, Formats], Binding] = field(default_factory=dict)

    @staticmethod
    def of(statement: Statement) -> "Parsed":
        return Parsed(statement.plans, statement.types, statement.shape, statement)

    def bind(self, formats: Formats, fields: Sequence[bytes | None], results: Formats) -> Portal:
        if len(fields) != len(self.types):
            raise errors.ProtocolViolation(
                f"bind message supplies {len(fields)} parameters, "
                f"but prepared statement requires {len(self.types)}"
            )
        if (binding := self._bindings.get((formats, results))) is None:
            if len(self._bindings) >= _MOST_BINDINGS:
                self._bindings.clear()
            binding = self._bindings[formats, results] = Binding(self.statement, formats, results)
        return Portal(binding, binding.read(fields))
