"""Write values into the statements that take no parameters, as psycopg2 does into all."""

import re
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, cast

from sqlvec import errors
from sqlvec.session.parameters import Parameters, in_order, plain, reader, type_of
from sqlvec.settings import Settings
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import Bindable, SequenceParameter
from sqlvec.sql.parser import parse, split_at_placeholders
from sqlvec.types.base import UNKNOWN
from sqlvec.types.environment import Environment, environment
from sqlvec.types.text import TEXT, quote_literal

_QUERY = re.compile(r"\s*(select|insert|update|delete|with)\b[^;]*+;?\s*", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9][0-9.e+-]*")
_DEFAULT_STYLES = SimpleNamespace(setting=Settings().show)  # which any session reads alike


def bind_literals(sql: str, parameters: Parameters) -> tuple[str, Parameters | None]:
    """Return arguments for `execute` that work even if `sql` is of a kind that takes no parameters.

    Those of SET, of most definitions, and of several statements at once become quoted literals.
    Any other statement comes back as it was.

    >>> bind_literals("COMMENT ON TABLE t IS ?", ["it's"])
    ("COMMENT ON TABLE t IS  'it''s' ", None)
    """
    if _takes_parameters(sql):
        return sql, parameters
    texts, indexes, script = split_at_placeholders(sql)
    literals = [_literal(plain(value)) for value in in_order(script, parameters)]
    parts = (f" {literals[index]} {text}" for index, text in zip(indexes, texts[1:], strict=True))
    return texts[0] + "".join(parts), None


def _takes_parameters(sql: str) -> bool:
    if _QUERY.fullmatch(sql):  # which saves parsing nearly every statement twice
        return True
    with suppress(errors.Error):
        match parse(sql, True).statements:
            case (only,):
                return isinstance(only, Bindable | s.Explain | s.Declare | s.CreateTableAs)
    return False


def _literal(value: Any) -> str:
    if value is None:
        return "NULL"
    type = type_of(value)
    if type is UNKNOWN:
        return quote_literal(TEXT.from_python(value))
    if isinstance(type, SequenceParameter):
        items = [_literal(plain(item)) for item in value]
        return f"ARRAY[{', '.join(items)}]" if items else "'{}'"
    if type.category == "B":
        return "true" if value else "false"
    token = environment.set(cast(Environment, _DEFAULT_STYLES))
    try:
        text = type.format(reader(type)(value))
    finally:
        environment.reset(token)
    return (
        text
        if type.category == "N" and _NUMBER.fullmatch(text)
        else f"{quote_literal(text)}::{type.name}"
    )
