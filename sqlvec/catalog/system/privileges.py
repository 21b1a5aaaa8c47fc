"""Functions of privileges. The one role may do anything, to any object that exists."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from sqlvec import errors
from sqlvec.catalog.system import column_types  # noqa: F401
from sqlvec.catalog.system.object_ids import (
    REGCLASS,
    REGNAMESPACE,
    REGPROCEDURE,
    REGROLE,
    REGTYPE,
)
from sqlvec.catalog.system.registration import rows_function, stable
from sqlvec.catalog.system.session import ROLES
from sqlvec.types.arrays import array_of, flatten
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT2, OID
from sqlvec.types.registry import TYPES
from sqlvec.types.text import NAME, TEXT, quote_identifier

_ACL = array_of(TYPES["aclitem"])
PRIVILEGES = {
    "a": "INSERT", "r": "SELECT", "w": "UPDATE", "d": "DELETE", "D": "TRUNCATE", "x": "REFERENCES",
    "t": "TRIGGER", "X": "EXECUTE", "U": "USAGE", "C": "CREATE", "T": "TEMPORARY", "c": "CONNECT",
    "s": "SET", "A": "ALTER SYSTEM", "m": "MAINTAIN",
}  # fmt: skip
# For each kind of object, what everyone may do with a new one, and what its owner may.
_DEFAULTS = {
    "c": ("", ""), "r": ("", "arwdDxtm"), "s": ("", "rwU"), "d": ("Tc", "CTc"), "f": ("X", "X"),
    "l": ("U", "U"), "L": ("", "rw"), "n": ("", "UC"), "p": ("", "sA"), "S": ("", "U"),
    "t": ("", "C"), "T": ("U", "U"), "F": ("", "U"),
}  # fmt: skip


@stable("acldefault", [TYPES["char"], OID], _ACL)
def _default_privileges(kind: str, owner: int) -> list[str]:
    if kind not in _DEFAULTS:
        raise errors.InvalidParameterValue(f"unrecognized object type abbreviation: {kind}")
    name = ROLES.get(owner, str(owner))
    grants = zip(("", name), _DEFAULTS[kind], strict=True)
    return [f"{grantee}={letters}/{name}" for grantee, letters in grants if letters]


@rows_function(
    "aclexplode", [_ACL], grantor=OID, grantee=OID, privilege_type=TEXT, is_grantable=BOOL
)
def _explode(items: list[str | None]) -> Iterator[tuple[int, int, str, bool]]:
    for item in filter(None, flatten(items)):
        grantee, _, rest = item.partition("=")
        letters, _, grantor = rest.partition("/")
        roles = REGROLE.parse(grantor), REGROLE.parse(grantee) if grantee else 0
        for letter, privilege in PRIVILEGES.items():
            if letter in letters:
                yield *roles, privilege, f"{letter}*" in letters


def _role(name: str) -> int:
    return REGROLE.parse(quote_identifier(name))


def _has_privilege(find: Callable[[str], object], parts: int, *arguments: Value) -> bool:
    """Check that the role and the object exist.

    The arguments are perhaps a role, then an object in one or two `parts`, and a privilege.
    """
    *role, subject = arguments[:-parts]
    if role and isinstance(role[0], str):
        _role(role[0])
    return bool(find(subject) if isinstance(subject, str) else subject)


_FINDERS: dict[str, Callable[[str], object]] = {
    "has_table_privilege has_sequence_privilege has_any_column_privilege": REGCLASS.parse,
    "has_schema_privilege": lambda name: REGNAMESPACE.parse(quote_identifier(name)),
    "has_function_privilege": REGPROCEDURE.parse,
    "has_type_privilege": REGTYPE.parse,
    "has_database_privilege has_tablespace_privilege has_language_privilege": bool,
    "pg_has_role": _role,
}
_ROLE: tuple[list[Type], ...] = ([], [NAME], [OID])
for _who, _what in product(_ROLE, (TEXT, OID)):
    for _names, _find in _FINDERS.items():
        stable(_names, [*_who, _what, TEXT], BOOL)(partial(_has_privilege, _find, 1))
    for _column in (TEXT, INT2):
        stable("has_column_privilege", [*_who, _what, _column, TEXT], BOOL)(
            partial(_has_privilege, REGCLASS.parse, 2)
        )
