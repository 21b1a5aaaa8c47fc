"""The binary forms of values, as PostgreSQL's protocol and its binary COPY carry them."""

from sqlvec.types.wire import containers, scalars, text_search  # noqa: F401 (they register forms)
from sqlvec.types.wire.columns import binary_fields, read_column, text_fields
from sqlvec.types.wire.forms import decode_text, receiver

__all__ = ["binary_fields", "decode_text", "read_column", "receiver", "text_fields"]
