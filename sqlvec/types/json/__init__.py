"""json, jsonb and jsonpath."""

from sqlvec.types.json import accessors, constructors, containment, gin_classes, updates  # noqa: F401
from sqlvec.types.json.documents import JSON, JSONB, Jsonb
from sqlvec.types.json.paths import JSONPATH

__all__ = ["JSON", "JSONB", "JSONPATH", "Jsonb"]
