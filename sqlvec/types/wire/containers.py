"""The binary forms of arrays and records."""

import math
import struct
from itertools import chain, repeat
from operator import is_

import numpy as np

from sqlvec import errors
from sqlvec.types import arrays
from sqlvec.types.arrays import ArrayType, Items
from sqlvec.types.base import Type
from sqlvec.types.floats import FloatType
from sqlvec.types.integers import IntegerType
from sqlvec.types.records import RECORD, RecordType, Row
from sqlvec.types.wire.forms import Form, Unpacker, binary_form, field


@binary_form.register
def _array(type: ArrayType) -> Form:
    send_element, receive_element = binary_form(type.element)
    # Numbers without NULLs are fields of one size, which numpy takes all at once.
    size, layout = type.element.dtype.itemsize, None
    if isinstance(type.element, IntegerType | FloatType):
        layout = np.dtype([("size", ">i4"), ("value", type.element.dtype.newbyteorder(">"))])

    def receive_elements(data: bytes, count: int) -> Items:
        if layout and count in arrays.BULK_ELEMENTS and len(data) == count * layout.itemsize:
            packed = np.frombuffer(data, layout)
            if (packed["size"] == size).all():
                return packed["value"].astype(type.element.dtype).tolist()  # type: ignore[no-any-return]
        source = Unpacker(data)
        fields = [source.field() for _ in range(count)]
        source.end()
        return [each if each is None else receive_element(each) for each in fields]

    def send(array: Items) -> bytes:
        elements, lengths = arrays.flatten(array), arrays.shape(array)
        bounds = chain.from_iterable(zip(lengths, arrays.lower_bounds(array), strict=False))
        has_null = any(map(is_, elements, repeat(None)))
        header = struct.pack(
            f">iiI{2 * len(lengths)}i", len(lengths), has_null, type.element.oid, *bounds
        )
        if layout and not has_null and len(elements) in arrays.BULK_ELEMENTS:
            packed = np.empty(len(elements), layout)
            packed["size"], packed["value"] = size, elements
            return header + packed.tobytes()
        return header + b"".join([field(v if v is None else send_element(v)) for v in elements])

    def receive(data: bytes) -> Items:
        source = Unpacker(data)
        dimensions, _, oid = source.numbers("IiI")
        _check_oid(oid, type.element)
        arrays.check_size(dimensions)
        bounds = source.numbers("Ii" * dimensions)
        count = math.prod(bounds[::2]) if dimensions else 0
        arrays.check_size(dimensions, count)
        elements = receive_elements(data[12 + 8 * dimensions :], count)
        return arrays.starting_at(arrays.nest(elements, bounds[::2]), bounds[1::2])

    return Form(send, receive)


@binary_form.register
def _record(type: RecordType) -> Form:
    columns = [(column, binary_form(column)) for _, column in type.fields]

    def send(row: Row) -> bytes:
        if len(row) != len(columns):
            raise errors.unsupported("a mixture of records with different numbers of columns")
        return len(row).to_bytes(4) + b"".join(
            column.oid.to_bytes(4) + field(value if value is None else form.send(value))
            for (column, form), value in zip(columns, row, strict=True)
        )

    def receive(data: bytes) -> Row:
        if type == RECORD:
            raise errors.unsupported("input of anonymous composite types")
        source, row = Unpacker(data), []
        if (count := source.number("i")) != len(columns):
            message = f"wrong number of columns: {count}, expected {len(columns)}"
            raise errors.DatatypeMismatch(message)
        for column, form in columns:
            _check_oid(source.number("I"), column)
            value = source.field()
            row.append(value if value is None else column.fit(form.receive(value), False))
        source.end()
        return tuple(row)

    return Form(send, receive)


def _check_oid(oid: int, expected: Type) -> None:
    """Raise if two oids differ. Only built-in types' are compared, as others vary by database."""
    if oid != expected.oid and max(oid, expected.oid) < 10_000:
        raise errors.DatatypeMismatch(
            f"binary data has type {oid} instead of expected {expected.oid} ({expected.base})"
        )
