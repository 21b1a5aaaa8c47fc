"""Type names, with the spellings of the SQL standard turned into those of pg_type."""

import re
from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.reader import Reader, qualify
from sqlvec.sql.parser.tokens import Kind
from sqlvec.types.keywords import NOT_FUNCTION_NAMES

# Longer spellings come before those that they begin with.
_SPELLINGS = {
    "smallint": "int2",
    "int": "int4",
    "integer": "int4",
    "bigint": "int8",
    "real": "float4",
    "float": "float8",
    "double precision": "float8",
    "numeric": "numeric",
    "decimal": "numeric",
    "dec": "numeric",
    "boolean": "bool",
    "json": "json",
    "bit varying": "varbit",
    "bit": "bit",
    "varchar": "varchar",
    **{
        spelling + varying: "varchar" if varying else "bpchar"
        for spelling in ("character", "char", "nchar", "national character", "national char")
        for varying in (" varying", "")
    },
    "timestamp": "timestamp",
    "time": "time",
    "interval": "interval",
}
_FIRST_WORDS = frozenset(spelling.split()[0] for spelling in _SPELLINGS)
_INTERVAL_FIELDS = (
    "year to month", "day to hour", "day to minute", "day to second", "hour to minute",
    "hour to second", "minute to second", "year", "month", "day", "hour", "minute", "second",
)  # fmt: skip


def type_name(reader: Reader) -> s.TypeName:
    element = _element_type(reader)
    if element.name == "interval" and not element.modifiers:
        element = _with_interval_fields(reader, element)
    if reader.accept("array"):
        if reader.accept("["):
            reader.integer()
            reader.expect("]")
        return replace(element, array=True)
    while reader.accept("["):
        if not reader.accept("]"):
            reader.integer()
            reader.expect("]")
        element = replace(element, array=True)
    return element


def at_standard_literal(reader: Reader) -> bool:
    """Return whether a constant such as `time with time zone '10:00'` is here, and not a column."""
    if reader.token.key not in _FIRST_WORDS:
        return False
    following = reader.peek()
    if reader.token.key in ("double", "national"):
        return following.key in ("precision", "char", "character")
    if following.key in ("with", "without"):
        return reader.peek(2).key == "time"
    if following.key == "(":
        return reader.token.key != "json"
    return following.kind is Kind.STRING or following.key == "varying"


def standard_literal(reader: Reader) -> s.Cast:
    type = _element_type(reader, default_length=())
    position = reader.token.position
    value = s.Literal("string", reader.string(), position=position)
    if type.name == "interval" and not type.modifiers:
        type = _with_interval_fields(reader, type)
    return s.Cast(value, type, position=type.position)


def _element_type(reader: Reader, default_length: tuple[int, ...] = (1,)) -> s.TypeName:
    position = reader.token.position
    spelling = reader.choose(*_SPELLINGS) if reader.token.key in _FIRST_WORDS else None
    if spelling is None:
        parts = [reader.name(NOT_FUNCTION_NAMES)]
        while reader.accept("."):
            parts.append(reader.label())
        qualified = qualify(tuple(parts), position)
        return s.TypeName(qualified.name, qualified.schema, _modifiers(reader), position=position)
    name = _SPELLINGS[spelling]
    modifiers: tuple[int, ...] = ()
    if spelling == "float" and reader.at("("):
        name = _float_type(reader.enclosed(Reader.integer), position)
    elif name in ("numeric", "bit", "varbit"):
        modifiers = _modifiers(reader)
    elif name in ("varchar", "bpchar", "timestamp", "time", "interval") and reader.at("("):
        modifiers = (reader.enclosed(Reader.integer),)
    if name in ("bit", "bpchar"):
        modifiers = modifiers or default_length
    elif name in ("timestamp", "time") and (zone := reader.choose("with time", "without time")):
        reader.expect("zone")
        name += "tz" if zone == "with time" else ""
    return s.TypeName(name, None, modifiers, position=position)


def _float_type(bits: int, position: int) -> str:
    if not 1 <= bits <= 53:
        limit = "at least 1 bit" if bits < 1 else "less than 54 bits"
        raise errors.InvalidParameterValue(
            f"precision for type float must be {limit}", position=position
        )
    return "float4" if bits <= 24 else "float8"


def _modifiers(reader: Reader) -> tuple[int, ...]:
    if not reader.at("("):
        return ()
    return reader.enclosed_list(lambda reader: modifier(reader.expression()))


def modifier(expression: s.Expr) -> int:
    position = expression.position
    match expression:
        case s.Literal("integer" | "string", text) if re.fullmatch(r"[-+]?[0-9]+", text):
            if len(text) > 11 or abs(int(text)) >= 2**31:
                raise errors.NumericValueOutOfRange(
                    f'value "{text}" is out of range for type integer', position=position
                )
            return int(text)
        case s.Literal("decimal" | "string", text) | s.ColumnName((text,)):
            raise errors.InvalidTextRepresentation(
                f'invalid input syntax for type integer: "{text}"', position=position
            )
    raise errors.SqlSyntaxError(
        "type modifiers must be simple constants or identifiers", position=position
    )


def _with_interval_fields(reader: Reader, type: s.TypeName) -> s.TypeName:
    fields = reader.choose(*_INTERVAL_FIELDS)
    if fields and fields.endswith("second") and reader.at("("):
        return replace(type, modifiers=(reader.enclosed(Reader.integer),), interval_fields=fields)
    return replace(type, interval_fields=fields)
