"""An index's keys and predicate as SQL text, whichever columns stand for them."""

from sqlvec.schema import IndexDef, TableDef
from sqlvec.types.base import ANYNONARRAY
from sqlvec.types.operator_classes import OperatorClass, register_operator_class
from sqlvec.types.text import quote_identifier

# Lets a plain column stand in an inverted index, as btree_gin and btree_gist do. It has no
# entries and answers no operator: a condition on that column is tested on the rows.
SCALAR_OPS = OperatorClass("scalar_ops", ("gin", "gist"), ANYNONARRAY, True, lambda type, value: ())
register_operator_class(SCALAR_OPS)


def key_texts(table: TableDef, index: IndexDef) -> tuple[str, ...]:
    """Return each key's quoted column name, or its expression."""
    columns = (table.column(key.column) for key in index.keys)
    return tuple(column.expression or quote_identifier(column.name) for column in columns)


def predicate_text(table: TableDef, index: IndexDef) -> str | None:
    return None if index.predicate is None else table.column(index.predicate).expression
