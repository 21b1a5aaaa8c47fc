"""The methods of vector indexes. Those in `key_encodings.py` are stored as ordered keys."""

from sqlvec.types.index_methods import VECTOR_METHODS

__all__ = ["VECTOR_METHODS"]
