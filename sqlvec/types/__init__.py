"""SQL types, one family to a module. Importing a family registers its casts and functions."""

from sqlvec.types import (  # noqa: F401
    aggregates,
    bits,
    distances,
    functions,
    json,
    ordering,
    sparsevec,
    subscripts,
    temporal,
    text_search,
    trigrams,
    vector_functions,
)
