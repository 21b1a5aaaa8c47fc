"""SQL types, one family to a module. Importing a family registers its casts and functions."""
from sqlvec.types import functions, ordering, subscripts  # noqa: F401
from sqlvec.types import temporal  # noqa: F401
from sqlvec.types import aggregates  # noqa: F401
from sqlvec.types import bits, json, sparsevec, vector_functions  # noqa: F401
from sqlvec.types import distances  # noqa: F401
from sqlvec.types import text_search, trigrams  # noqa: F401
