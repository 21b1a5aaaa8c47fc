"""An index's keys and predicate as SQL text, whichever columns stand for them."""

from sqlvec.schema import IndexDef, TableDef
from sqlvec.types.text import quote_identifier


def key_texts(table: TableDef, index: IndexDef) -> tuple[str, ...]:
    """For each key, the quoted name of its column or its expression."""
    columns = (table.column(key.column) for key in index.keys)
    return tuple(column.expression or quote_identifier(column.name) for column in columns)


def predicate_text(table: TableDef, index: IndexDef) -> str | None:
    return None if index.predicate is None else table.column(index.predicate).expression
