"""SQL types, one family to a module. Importing a family registers its casts and functions."""
from sqlvec.types import casts, enums, numeric, ordering, subscripts, text, uuid  # noqa: F401
