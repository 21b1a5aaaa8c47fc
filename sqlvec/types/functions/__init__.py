"""Operators and functions of the core types. Importing a module registers its rows."""

from sqlvec.types.functions import (  # noqa: F401
    arithmetic,
    array_search,
    arrays,
    binary,
    crypto,
    formatting,
    general,
    hashes,
    like,
    mathematics,
    numeric_math,
    randomness,
    regexp,
    series,
    strings,
)
