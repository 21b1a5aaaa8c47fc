"""Whole columns from fields. A field is a value after its length, or -1 for NULL."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column
from sqlvec.types.vector import VectorType
from sqlvec.types.wire.forms import receiver
from sqlvec.types.wire.scalars import Number


def read_column(type: Type, data: bytes, starts: Array, lengths: Array) -> Column:
    """Read the binary values at these places in `data`, checked and fitted to the modifier."""
    present = lengths >= 0
    if not present.all():
        if not present.any():
            return Column.of(type, [None] * len(starts))
        return read_column(type, data, starts[present], lengths[present]).spread(present)
    receive, width = receiver(type), int(lengths[0])
    if isinstance(type, Number | VectorType) and (lengths == width).all():
        receive(data[starts[0] : starts[0] + width])  # which vouches for the width
        matrix = sliding_window_view(np.frombuffer(data, np.uint8), width)[starts]
        if not isinstance(type, VectorType):
            numbers = matrix.view(np.uint8 if width == 1 else type.dtype.newbyteorder(">"))
            return Column(numbers[:, 0].astype(type.dtype))
        if (matrix[:, :4] == matrix[0, :4]).all():
            elements = matrix[:, 4:].view(type.element.newbyteorder(">"))
            return type.from_matrix(elements.astype(type.element))
    places = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    values = [receive(data[start:end]) for start, end in places]
    return Column.of(type, [type.fit(v, False) for v in values] if type.modifier else values)
