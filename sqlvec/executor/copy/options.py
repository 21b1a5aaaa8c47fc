"""The options and the column list of a COPY statement, checked as PostgreSQL checks them."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from sqlvec import errors
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.sql import syntax

ColumnList = tuple[str, ...] | Literal["*"]
Given = dict[str, str | tuple[str, ...] | None]

_CSV_ONLY = ("quote", "escape", "force_quote", "force_not_null", "force_null")
_FROM_ONLY = ("force_not_null", "force_null", "on_error")
_KNOWN = (
    *("format", "delimiter", "null", "default", "header", "encoding", "freeze"),
    *("reject_limit", "log_verbosity", *_CSV_ONLY, *_FROM_ONLY),
)
_CODECS = {
    **dict.fromkeys(("utf8", "unicode", "sqlascii"), "utf8"),
    **{f"latin{n}": f"latin{n}" for n in range(1, 11)},
    **{f"iso8859{n}": f"iso8859-{n}" for n in (*range(1, 11), 13, 14, 15, 16)},
    **{
        f"{p}{n}": f"cp{n}"
        for p in ("win", "windows", "cp")
        for n in (866, 874, *range(1250, 1259))
    },
    **{
        name: name for name in ("big5", "gbk", "gb18030", "johab", "uhc", "eucjp", "euckr", "euccn")
    },
    "sjis": "cp932",
    "shiftjis": "cp932",
    "koi8": "koi8-r",
    "koi8r": "koi8-r",
    "koi8u": "koi8-u",
}
_TRUE, _FALSE = ("true", "on", "1"), ("false", "off", "0")


@dataclass(frozen=True)
class Options:
    binary: bool
    csv: bool
    delimiter: str
    null: str
    default: str | None
    header: bool
    header_must_match: bool
    quote: str
    escape: str
    force_quote: ColumnList
    force_not_null: ColumnList
    force_null: ColumnList
    encoding: str  # as Python names it
    skips_bad_rows: bool
    reject_limit: int | None
    log_verbosity: str


def read_options(statement: syntax.Copy) -> Options:
    given = _given(statement)
    format = _choice(given, "format", ("text", "csv", "binary"))
    if format == "binary":
        _check_binary(given)
    csv, loads = format == "csv", statement.direction == "from"
    for name in given:
        if name in _CSV_ONLY and not csv:
            raise errors.FeatureNotSupported(f"COPY {name.upper()} requires CSV mode")
        if name in _FROM_ONLY and not loads:
            raise errors.InvalidParameterValue(f"COPY {name.upper()} cannot be used with COPY TO")
        if name == ("force_quote" if loads else "default"):
            direction = statement.direction.upper()
            raise errors.FeatureNotSupported(
                f"COPY {name.upper()} cannot be used with COPY {direction}"
            )
    if _flag(given, "freeze") and not loads:  # otherwise moot: rows here never need freezing
        raise errors.InvalidParameterValue("COPY FREEZE cannot be used with COPY TO")
    must_match = str(given.get("header")).lower() == "match"
    if must_match and not loads:
        raise errors.FeatureNotSupported('cannot use "match" with HEADER in COPY TO')
    quote = _character(given, "quote", '"')
    skips_bad_rows = _choice(given, "on_error", ("stop", "ignore")) == "ignore"
    options = Options(
        binary=format == "binary",
        csv=csv,
        delimiter=_character(given, "delimiter", "," if csv else "\t"),
        null=_text(given, "null", "" if csv else "\\N"),
        default=_text(given, "default", "") if "default" in given else None,
        header=must_match or _flag(given, "header"),
        header_must_match=must_match,
        quote=quote,
        escape=_character(given, "escape", quote),
        force_quote=_column_list(given, "force_quote"),
        force_not_null=_column_list(given, "force_not_null"),
        force_null=_column_list(given, "force_null"),
        encoding=_encoding(_text(given, "encoding", "utf8")),
        skips_bad_rows=skips_bad_rows,
        reject_limit=_reject_limit(given, skips_bad_rows),
        log_verbosity=_choice(given, "log_verbosity", ("default", "verbose", "silent")),
    )
    _check_markers(options)
    return options


def _given(statement: syntax.Copy) -> Given:
    given: Given = {}
    for name, value in statement.options:
        if name not in _KNOWN:
            raise errors.SqlSyntaxError(f'option "{name}" not recognized')
        if name in given:
            raise errors.SqlSyntaxError("conflicting or redundant options")
        given[name] = value
    return given


def _check_binary(given: Given) -> None:
    for name in ("delimiter", "null", "default"):
        if name in given:
            raise errors.SqlSyntaxError(f"cannot specify {name.upper()} in BINARY mode")
    if str(given.get("header", "false")).lower() not in _FALSE:
        raise errors.FeatureNotSupported("cannot specify HEADER in BINARY mode")
    if _choice(given, "on_error", ("stop", "ignore")) != "stop":
        raise errors.SqlSyntaxError("only ON_ERROR STOP is allowed in BINARY mode")


def _text(given: Given, name: str, default: str) -> str:
    value = given.get(name, default)
    if not isinstance(value, str):
        raise errors.SqlSyntaxError(f"{name} requires a parameter")
    return value


def _choice(given: Given, name: str, choices: tuple[str, ...]) -> str:
    value = _text(given, name, choices[0]).lower()
    if value not in choices:
        raise errors.InvalidParameterValue(f'COPY {name.upper()} "{value}" not recognized')
    return value


def _flag(given: Given, name: str) -> bool:
    value = given.get(name, "false")
    if value is not None and str(value).lower() not in _TRUE + _FALSE:
        raise errors.SqlSyntaxError(f"{name} requires a Boolean value")
    return value is None or str(value).lower() in _TRUE


def _character(given: Given, name: str, default: str) -> str:
    value = _text(given, name, default)
    if len(value) != 1 or not value.isascii():
        raise errors.FeatureNotSupported(f"COPY {name} must be a single one-byte character")
    return value


def _column_list(given: Given, name: str) -> ColumnList:
    value = given.get(name, ())
    if value != "*" and not isinstance(value, tuple):
        message = f'argument to option "{name}" must be a list of column names'
        raise errors.InvalidParameterValue(message)
    return cast(ColumnList, value)


def _encoding(name: str) -> str:
    """Return the codec of one of PostgreSQL's encodings. Python has some that are no charset."""
    spelled = re.sub(r"[\W_]", "", name.lower())
    if (codec := _CODECS.get(spelled)) is None:
        message = 'argument to option "encoding" must be a valid encoding name'
        raise errors.InvalidParameterValue(message)
    return codecs.lookup(codec).name


def _reject_limit(given: Given, skips_bad_rows: bool) -> int | None:
    if "reject_limit" not in given:
        return None
    text = _text(given, "reject_limit", "")
    if not text.isdecimal() or not int(text):
        raise errors.InvalidParameterValue(f"REJECT_LIMIT ({text}) must be greater than zero")
    if not skips_bad_rows:
        raise errors.InvalidParameterValue(
            "COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE"
        )
    return int(text)


def _check_markers(options: Options) -> None:
    """Raise if one marker could be mistaken for another, or for data."""
    invalid, delimiter = errors.InvalidParameterValue, options.delimiter
    if delimiter in "\r\n":
        raise invalid("COPY delimiter cannot be newline or carriage return")
    if not options.csv and (delimiter in "\\." or delimiter.islower() or delimiter.isdigit()):
        raise invalid(f'COPY delimiter cannot be "{delimiter}"')
    if options.csv and delimiter == options.quote:
        raise invalid("COPY delimiter and quote must be different")
    for name, marker in (("NULL", options.null), ("DEFAULT", options.default or "")):
        if "\r" in marker or "\n" in marker:
            raise invalid(
                f"COPY {name.lower()} representation cannot use newline or carriage return"
            )
        clash = invalid if name == "NULL" else errors.FeatureNotSupported
        if delimiter in marker:
            raise clash(f"COPY delimiter character must not appear in the {name} specification")
        if options.csv and options.quote in marker:
            raise clash(f"CSV quote character must not appear in the {name} specification")
    if options.null == options.default:
        raise errors.FeatureNotSupported(
            "NULL specification and DEFAULT specification cannot be the same"
        )


def copied_columns(table: TableDef, names: Sequence[str]) -> list[ColumnDef]:
    if not names:
        return [column for column in table.visible_columns if column.generated is None]
    columns: list[ColumnDef] = []
    for name in names:
        column = table.find_column(name)
        if column is None:
            raise errors.UndefinedColumn(
                f'column "{name}" of relation "{table.name}" does not exist'
            )
        if column.generated is not None:
            detail = "Generated columns cannot be used in COPY."
            message = f'column "{name}" is a generated column'
            raise errors.InvalidColumnReference(message, detail=detail)
        if column in columns:
            raise errors.DuplicateColumn(f'column "{name}" specified more than once')
        columns.append(column)
    return columns


def flags(
    option: str, listed: ColumnList, copied: Sequence[str], table: TableDef | None
) -> list[bool]:
    """Tell for each of the columns `copied` whether `option` lists it."""
    for name in () if listed == "*" else listed:
        if name not in copied and table is not None:
            copied_columns(table, [name])
            raise errors.InvalidColumnReference(f'{option} column "{name}" not referenced by COPY')
        if name not in copied:
            raise errors.UndefinedColumn(f'column "{name}" does not exist')
    return [listed == "*" or name in listed for name in copied]
