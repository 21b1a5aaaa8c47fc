"""Rows as the protocol and binary COPY carry them: a count of fields, and then the fields.

An encoder is generated for the columns' types, so that the usual value costs no Python call.
Its text is put together from the templates here alone.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from sqlvec.types.base import Type, Value
from sqlvec.types.integers import INTEGERS
from sqlvec.types.vector import VectorType
from sqlvec.types.wire.forms import NULL_FIELD, binary_form
from sqlvec.types.wire.scalars import Number, struct_code

Rows = Sequence[tuple[Value, ...]]
Encoder = Callable[[Rows], list[bytes]]

# Each makes the bytes of a value `v`, with its column's helper `k`.
_INTEGER, _STRING, _SENT = 'b"%d" % {v}', "{v}.encode()", "{k}({v})"
_FORMATTED, _NEXT_OF_COLUMN = "{k}({v}).encode()", "next({k}_all).encode()"
_MOST_SHARED_COLUMNS = 64  # of an encoder whose code is kept for others like it


def row_encoder(types: Sequence[Type], are_binary: Sequence[int], kind: bytes = b"") -> Encoder:
    """Return a function that gives the bytes of each row, in a message of this `kind` if any."""
    columns = [*map(_column, range(len(types)), types, are_binary)]
    templates = tuple(template for template, _ in columns)
    generate = _generate if len(types) <= _MOST_SHARED_COLUMNS else _generate.__wrapped__
    bind = generate(templates, bool(kind))
    return bind(kind, len(types).to_bytes(2), *(helper for _, helper in columns))


def _column(position: int, type: Type, is_binary: int) -> tuple[str, object]:
    """Return the template for a column's values, and the helper that it calls."""
    if is_binary and isinstance(type, Number):
        return _SENT, struct.Struct(">" + struct_code(type)).pack
    if is_binary:
        send = binary_form(type).send
        return _STRING if send is str.encode else _SENT, send
    if isinstance(type, VectorType):
        return _NEXT_OF_COLUMN, partial(_vector_texts, type, position)
    if type in INTEGERS:
        return _INTEGER, None
    return _STRING if type.category == "S" else _FORMATTED, type.format


def _vector_texts(type: VectorType, position: int, rows: Rows) -> Iterator[str]:
    return iter(type.format_all([row[position] for row in rows if row[position] is not None]))


@lru_cache(maxsize=256)
def _generate(templates: tuple[str, ...], has_kind: bool) -> Callable[..., Encoder]:
    numbers = range(len(templates))
    lines = [f"def bind(kind, width, {''.join(f'k{n}, ' for n in numbers)}):", " def encode(rows):"]
    lines += [f"  k{n}_all = k{n}(rows)" for n in numbers if templates[n] == _NEXT_OF_COLUMN]
    lines += ["  encoded = []", f"  for ({''.join(f'v{n}, ' for n in numbers)}) in rows:"]
    for n, template in enumerate(templates):
        data = template.format(v=f"v{n}", k=f"k{n}")
        lines += [
            f"   if v{n} is None: n{n}, v{n} = {NULL_FIELD!r}, b''",
            f"   else: n{n} = len(v{n} := {data}).to_bytes(4)",
        ]
    row = f"b''.join((width, {''.join(f'n{n}, v{n}, ' for n in numbers)}))"
    if has_kind:
        row = f"kind + (len(row := {row}) + 4).to_bytes(4) + row"
    lines += [f"   encoded.append({row})", "  return encoded", " return encode"]
    namespace: dict[str, Any] = {"__name__": __name__}  # by which the watchdog knows it
    exec(compile("\n".join(lines), "<row encoder>", "exec"), namespace)
    return namespace["bind"]  # type: ignore[no-any-return]
