"""PostgreSQL's names for SQLSTATEs, by which programs raise and catch errors."""

import re
from functools import cache, lru_cache
from pathlib import Path

from sqlvec import errors

SQLSTATE = re.compile("[0-9A-Z]{5}")


@cache
def _by_name() -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for entry in Path(__file__).with_name("names.txt").read_text(encoding="ascii").split():
        code, name = entry.split(":")
        found[name] = (*found.get(name, ()), code)
    return found


def sqlstates_of(condition: str) -> tuple[str, ...]:
    """Return the SQLSTATEs that a condition stands for. It is a name, or a SQLSTATE itself."""
    if SQLSTATE.fullmatch(condition):
        return (condition,)
    if condition not in _by_name():
        raise errors.UndefinedObject(f'unrecognized exception condition "{condition}"')
    return _by_name()[condition]


@lru_cache(maxsize=256)
def error_class(sqlstate: str) -> type[errors.Error]:
    """Return the class of a SQLSTATE. One that has none gets a class beside those of its family."""
    kinds = (kind for kind in vars(errors).values() if isinstance(kind, type))
    known = {k.sqlstate: k for k in kinds if issubclass(k, errors.DatabaseError)}
    if sqlstate in known:
        return known[sqlstate]
    family = (kind for code, kind in known.items() if code[:2] == sqlstate[:2])
    base = next((kind.__mro__[1] for kind in family), errors.DatabaseError)
    return type(base.__name__, (base,), {"sqlstate": sqlstate, "__module__": errors.__name__})
