"""The binary forms of values, as PostgreSQL's protocol and its binary COPY carry them."""

from sqlvec.types.wire import containers, text_search  # noqa: F401 (they register forms)
from sqlvec.types.wire.columns import read_column
from sqlvec.types.wire.forms import decode_text, receiver
from sqlvec.types.wire.rows import row_encoder
from sqlvec.types.wire.scalars import vector_elements

__all__ = ["decode_text", "read_column", "receiver", "row_encoder", "vector_elements"]
