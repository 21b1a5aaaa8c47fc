"""The binary forms of values, as PostgreSQL's protocol and its binary COPY carry them."""

from sqlvec.types.wire import containers, text_search  # noqa: F401 (they register forms)
from sqlvec.types.wire.columns import field_encoder, read_column
from sqlvec.types.wire.forms import decode_text, receiver
from sqlvec.types.wire.scalars import vector_elements

__all__ = ["decode_text", "field_encoder", "read_column", "receiver", "vector_elements"]
