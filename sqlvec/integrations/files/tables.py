"""The table that a file goes into or comes from."""

import re
from typing import NamedTuple

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import exists, scalar

_SQL_NAME = re.compile(r'(?:(?:[^\W\d]\w*|"(?:[^"]|"")+")(?:\.(?!\Z)|\Z)){1,2}')
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), attgenerated <> '',
       atthasdef OR attidentity <> '', pg_get_serial_sequence(attrelid::regclass::text, attname),
       pg_get_expr(adbin, adrelid)
FROM pg_catalog.pg_attribute
LEFT JOIN pg_catalog.pg_attrdef ON attrelid = adrelid AND attnum = adnum
WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_GENERATED = """
SELECT attname, pg_get_expr(adbin, adrelid)
FROM pg_catalog.pg_attrdef JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum
WHERE adrelid = to_regclass(?) AND attgenerated <> ''
"""
_EMBED = re.compile(
    r"""(?:\w+\.)?embed\(\(?(?:(?P<plain>\w+)|"(?P<quoted>(?:[^"]|"")+)")(?:\)::text)?, """
    r"""'(?P<model>(?:[^']|'')+)'(?:::text)?\)"""
)


class Column(NamedTuple):
    name: str
    type: str
    is_generated: bool = False
    has_default: bool = False
    sequence: str | None = None
    default: str | None = None  # as SQL; an identity column has only its sequence


def quoted(db: sqlvec.Connection, name: str) -> str:
    return str(scalar(db, "SELECT quote_ident(?)", name))


def table_name(db: sqlvec.Connection, name: str) -> str:
    """Return a table's name as SQL.

    It means the table of exactly that name, else the name as SQL reads it, else as it is.
    """
    if not isinstance(name, str) or not name:
        raise errors.InvalidName("a table needs a name")
    exact = quoted(db, name)
    if not _SQL_NAME.fullmatch(name) or exists(db, exact):
        return exact
    return ".".join(quoted(db, part) for part in scalar(db, "SELECT parse_ident(?)", name))


def columns_of(db: sqlvec.Connection, table: str) -> list[Column]:
    return [Column(*row) for row in db.execute(_COLUMNS, (table,))]


class Embedding(NamedTuple):
    """A generated column that is `embed(source, model)`."""

    column: str
    source: str
    model: str


def embeddings_of(db: sqlvec.Connection, table: str) -> list[Embedding]:
    return [
        Embedding(column, call["plain"] or call["quoted"].replace('""', '"'), model)
        for column, expression in db.execute(_GENERATED, (table,))
        if (call := _EMBED.fullmatch(expression)) and (model := call["model"].replace("''", "'"))
    ]
