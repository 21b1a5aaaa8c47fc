"""The methods of vector indexes. Those in `key_encodings.py` are stored as ordered keys."""

VECTOR_METHODS = ("hnsw", "ivfflat")
