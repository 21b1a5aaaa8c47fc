"""Checks an index against its method, and finds the operator class that serves each key."""

from sqlvec import errors
from sqlvec.catalog.builtin_types import builtin_type
from sqlvec.catalog.indexes import SCALAR_OPS
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl.lookup import find_extension
from sqlvec.sql import syntax
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import ANYARRAY, ANYENUM, Type
from sqlvec.types.index_methods import INDEX_METHODS
from sqlvec.types.operator_classes import OPERATOR_CLASSES, OperatorClass
from sqlvec.types.text import BPCHAR, TEXT, VARCHAR

MAX_KEYS = 32
MAX_BITS = 64_000


# Every comparable type has a B-tree class that is named after it. These are the others.
_ORDERED_CLASSES = {
    "array_ops": ANYARRAY,
    "enum_ops": ANYENUM,
    "varchar_ops": TEXT,
    "text_pattern_ops": TEXT,
    "varchar_pattern_ops": TEXT,
    "bpchar_pattern_ops": BPCHAR,
}


def check_method(statement: syntax.CreateIndex) -> None:
    name, elements = statement.method, statement.elements
    if name in ("brin", "spgist"):
        raise errors.unsupported(f'access method "{name}"')
    if name not in INDEX_METHODS:
        hint = f"The methods are {', '.join(INDEX_METHODS)}."
        raise errors.UndefinedObject(f'access method "{name}" does not exist', hint=hint)
    if len(elements) + len(statement.include) > MAX_KEYS:
        raise errors.TooManyColumns(f"cannot use more than {MAX_KEYS} columns in an index")
    method = INDEX_METHODS[name]
    for feature, wanted, offered in (
        ("unique indexes", statement.unique, method.ordered),
        ("included columns", statement.include, method.include),
        ("multicolumn indexes", elements[1:], method.several_keys),
        ("ASC/DESC options", any(key.descending for key in elements), method.ordered),
        ("NULLS FIRST/LAST options", any(key.nulls_first for key in elements), method.ordered),
    ):
        if wanted and not offered:
            raise errors.FeatureNotSupported(f'access method "{name}" does not support {feature}')


def operator_class(names: Names, method: str, type: Type, given: syntax.Name | None) -> str | None:
    """Return what `IndexKey.operator_class` is to be for a key of this type."""
    if given and not names.is_builtin_schema(given.schema):
        names.check_schema(given.schema)
    if INDEX_METHODS[method].by_value:
        return _ordered_class(method, type, given.name if given else None)
    found = OPERATOR_CLASSES.get(given.name) if given else _default_class(names, method, type)
    if found is None or method not in found.methods:
        raise _no_class(method, type, given.name if given else None)
    if given:
        _check_accepts(found.name, found.type, type)
    if found.distance:
        _check_dimensions(method, type)
    return found.name


def _ordered_class(method: str, type: Type, name: str | None) -> str | None:
    if name is None:
        if not type.comparable:
            raise _no_class(method, type, None)
        return None
    accepted = _ORDERED_CLASSES.get(name) or builtin_type(name.removesuffix("_ops"))
    if accepted is None or not accepted.comparable or not name.endswith("_ops"):
        raise _no_class(method, type, name)
    _check_accepts(name, accepted, type)
    return name if "pattern" in name or name == "varchar_ops" else None


def _default_class(names: Names, method: str, type: Type) -> OperatorClass | None:
    if not INDEX_METHODS[method].has_default_classes:
        return None
    for found in OPERATOR_CLASSES.values():
        if found.default and method in found.methods and _accepts(found.type, type):
            return found
    is_scalar = (type.comparable and type.category in "BDENSTV") or type.name in ("uuid", "bytea")
    return SCALAR_OPS if is_scalar and find_extension(names, f"btree_{method}") else None


def _accepts(accepted: Type, type: Type) -> bool:
    if accepted == ANYARRAY:
        return isinstance(type, ArrayType) and type.element.comparable
    if accepted == ANYENUM:
        return type.category == "E"
    same_form = {(TEXT.name, VARCHAR.name), ("bit", "varbit"), ("varbit", "bit")}
    return accepted.oid == type.oid or (accepted.name, type.name) in same_form


def _check_accepts(name: str, accepted: Type, type: Type) -> None:
    if not _accepts(accepted, type):
        message = f'operator class "{name}" does not accept data type {type.base}'
        raise errors.DatatypeMismatch(message)


def _check_dimensions(method: str, type: Type) -> None:
    if type.name == "varbit":
        raise errors.FeatureNotSupported(f"type not supported for {method} index")
    if not type.modifier:
        hint = f"Declare it as {type.name}(n), or index the expression (column::{type.name}(n))."
        raise errors.InvalidParameterValue("column does not have dimensions", hint=hint)
    if type.name == "bit" and type.modifier[0] > MAX_BITS:
        message = f"column cannot have more than {MAX_BITS} dimensions for {method} index"
        raise errors.ProgramLimitExceeded(message)


def _no_class(method: str, type: Type, name: str | None) -> errors.Error:
    problem = (
        f'operator class "{name}" does not exist'
        if name
        else f"data type {type.base} has no default operator class"
    )
    choices = [
        found.name
        for found in OPERATOR_CLASSES.values()
        if method in found.methods and _accepts(found.type, type)
    ]
    hint = f"For this type there is {', '.join(choices)}." if choices else None
    return errors.UndefinedObject(f'{problem} for access method "{method}"', hint=hint)
