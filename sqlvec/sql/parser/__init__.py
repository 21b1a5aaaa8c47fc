"""Parses SQL text into the tree of `sqlvec.sql.syntax`. No sqlglot node leaves this package.

sqlglot tokenizes all text (`tokens`), and its parser groups the clauses, joins, set operations
and operators of queries and writes (`outline`). What it cannot tell apart or leaves as opaque
text is read from the tokens: names, types, calls, definitions and commands.
"""

from collections.abc import Callable
from typing import TypeVar

from sqlvec.sql import syntax as s
from sqlvec.sql.parser.placeholders import split_at_placeholders
from sqlvec.sql.parser.reader import Reader, read_expression, too_complex
from sqlvec.sql.parser.splitting import split_statements
from sqlvec.sql.parser.statements import Grammar, statement
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.parser.type_names import type_name

__all__ = [
    "parse",
    "parse_expression",
    "parse_type_name",
    "split_at_placeholders",
    "split_statements",
]

T = TypeVar("T")


def parse(sql: str, placeholders: bool = False) -> s.Script:
    """Parse every statement of `sql`. `$1` is always a parameter; `?` and `%s` if `placeholders`.

    >>> parse("SELECT meta ? ? FROM notes", placeholders=True).parameter_count
    1
    """
    return _read_all(sql, _script, placeholders)


def parse_expression(text: str) -> s.Expr:
    return _read_all(text, read_expression)


def parse_type_name(text: str) -> s.TypeName:
    return _read_all(text, type_name)


def _read_all(text: str, read: Callable[[Reader], T], placeholders: bool = False) -> T:
    reader = Grammar(text, placeholders)
    try:
        result = read(reader)
    except RecursionError:
        raise too_complex() from None
    if reader.token.kind is not Kind.END:
        raise reader.error()
    return result


def _script(reader: Reader) -> s.Script:
    statements = []
    while reader.token.kind is not Kind.END:
        if not reader.accept(";"):
            statements.append(statement(reader))
            if not reader.at_end():
                raise reader.error()
    names = tuple(reader.parameter_names)
    return s.Script(tuple(statements), reader.style, reader.parameter_count, names)
