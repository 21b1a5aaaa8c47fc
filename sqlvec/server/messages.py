"""The messages that a server sends."""

import struct
from collections.abc import Sequence
from functools import lru_cache

from sqlvec import errors
from sqlvec.catalog.type_layout import type_length
from sqlvec.executor.copy import Layout
from sqlvec.server.origins import origins
from sqlvec.session.results import Result, Shape
from sqlvec.session.statement import StalePlan
from sqlvec.types import wire
from sqlvec.types.base import Type
from sqlvec.types.environment import environment

_header = struct.Struct(">ci").pack
_column = struct.Struct(">xIhIhiH").pack  # the table, its column, type, size, modifier and format


def message(kind: bytes, body: bytes = b"") -> bytes:
    return _header(kind, len(body) + 4) + body


def _string(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="replace") + b"\0"


PARSE_COMPLETE, BIND_COMPLETE, CLOSE_COMPLETE = message(b"1"), message(b"2"), message(b"3")
NO_DATA, EMPTY_QUERY, PORTAL_SUSPENDED = message(b"n"), message(b"I"), message(b"s")
COPY_DONE = message(b"c")
IDLE, IN_TRANSACTION, IN_FAILED_TRANSACTION = (message(b"Z", s) for s in (b"I", b"T", b"E"))


def authentication(step: int, data: bytes = b"") -> bytes:
    return message(b"R", step.to_bytes(4) + data)


def negotiation(minor: int, unknown_options: Sequence[str]) -> bytes:
    numbers = struct.pack(">HHI", 3, minor, len(unknown_options))
    return message(b"v", numbers + b"".join(map(_string, unknown_options)))


def parameter_status(name: str, value: str) -> bytes:
    return message(b"S", _string(name) + _string(value))


@lru_cache(maxsize=256)
def command_complete(tag: str, count: int) -> bytes:
    return message(b"C", _string(Result(tag, count).status))


def copy_response(kind: bytes, layout: Layout) -> bytes:
    is_binary, width = layout
    return message(kind, struct.pack(f">BH{width}H", is_binary, width, *[is_binary] * width))


def error_response(error: errors.Error, severity: str = "ERROR") -> bytes:
    fields = {
        "D": error.detail,
        "H": error.hint,
        "P": error.position,
        "W": error.context,
        "s": error.schema,
        "t": error.table,
        "c": error.column,
        "n": error.constraint,
        "d": error.datatype,
        # By this name, drivers know to prepare the statement again.
        "R": "RevalidateCachedQuery" if isinstance(error, StalePlan) else None,
    }
    return _report(b"E", severity, error.sqlstate, error.message, fields)


def notice_response(notice: str) -> bytes:
    if isinstance(notice, errors.Report):
        fields = {"D": notice.detail, "H": notice.hint, "W": notice.context}
        return _report(b"N", notice.severity, notice.sqlstate, notice, {**fields})
    if isinstance(notice, errors.Caution):
        return _report(b"N", "WARNING", notice.sqlstate, notice, {})
    return _report(b"N", "NOTICE", "00000", notice, {})


def _report(
    kind: bytes, severity: str, sqlstate: str, text: str, more: dict[str, str | int | None]
) -> bytes:
    fields = {"S": severity, "V": severity, "C": sqlstate, "M": text, **more}
    strings = [_string(f"{code}{value}") for code, value in fields.items() if value is not None]
    return message(kind, b"".join(strings) + b"\0")


def parameter_description(types: Sequence[Type]) -> bytes:
    return message(b"t", struct.pack(f">H{len(types)}I", len(types), *(t.oid for t in types)))


class RowFormat:
    """How the rows of one shape are sent, with each column as text (0) or binary (1)."""

    def __init__(self, shape: Shape, formats: Sequence[int] = ()) -> None:
        self.shape, width = shape, len(shape.types)
        formats = spread_formats(formats, width, "result")
        columns = [
            name.encode() + _column(*origin, type.oid, type_length(type), type.typmod, format)
            for name, origin, type, format in zip(
                shape.names, origins(shape), shape.types, formats, strict=True
            )
        ]
        self.description = message(b"T", width.to_bytes(2) + b"".join(columns))
        self._encode = wire.row_encoder(shape.types, formats, b"D")

    def rows(self, result: Result, start: int, stop: int) -> bytes:
        """Return a DataRow for each of these rows."""
        token = environment.set(result.shape.context)  # type: ignore[arg-type, union-attr]
        try:
            return b"".join(self._encode(result.tuples(start, stop)))
        finally:
            environment.reset(token)


def spread_formats(formats: Sequence[int], count: int, what: str) -> Sequence[int]:
    """Return a format for each of `count` values.

    None means text for all, and one serves for all.
    """
    if unknown := set(formats) - {0, 1}:
        raise errors.InvalidParameterValue(f"unsupported format code: {unknown.pop()}")
    if len(formats) <= 1:
        return [sum(formats)] * count
    if len(formats) != count:
        raise errors.ProtocolViolation(
            f"bind message has {len(formats)} {what} formats but needs {count}"
        )
    return formats
