"""A first query for a table that has just been filled."""

from collections.abc import Sequence

import sqlvec
from sqlvec.integrations.connections import literal, scalar
from sqlvec.integrations.files import tables
from sqlvec.integrations.files.source import is_vector
from sqlvec.integrations.files.tables import Column, quoted

_COLUMNS_SHOWN, _WORDS_SHOWN = 4, 4


def query_to_try(
    db: sqlvec.Connection, table: str, columns: Sequence[Column], operator: str
) -> str:
    vectors = [column.name for column in columns if is_vector(column.type)]
    names = [column.name for column in columns if column.name not in vectors][:_COLUMNS_SHOWN]
    if not vectors:
        return f"SELECT * FROM {table} LIMIT 5;"
    if embeddings := tables.embeddings_of(db, table):
        vector, text, model = embeddings[-1]
        names = names if text in names else [*names[:-1], text]
        first = f"(SELECT min(t) FROM (SELECT {quoted(db, text)} FROM {table} LIMIT 1) AS f (t))"
        words = (scalar(db, f"SELECT {first}") or "your question").split()[:_WORDS_SHOWN]
        question = "".join(filter(str.isprintable, " ".join(words)))[:40]
        arguments = [question] if model == sqlvec.DEFAULT_MODEL else [question, model]
        target = f"embed({', '.join(literal(db, each) for each in arguments)})"
    else:
        name = quoted(db, vector := vectors[0])
        target = f"(SELECT {name} FROM {table} WHERE {name} IS NOT NULL LIMIT 1)"
    selected = ", ".join(quoted(db, name) for name in names) or "*"
    return (
        f"SELECT {selected} FROM {table} ORDER BY {quoted(db, vector)} {operator} {target} LIMIT 5;"
    )
