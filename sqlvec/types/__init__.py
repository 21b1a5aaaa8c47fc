"""SQL types, one family to a module. Importing a family registers its casts and functions."""
from sqlvec.types import functions, ordering, subscripts  # noqa: F401
from sqlvec.types import temporal  # noqa: F401
