"""The names that a database knows, for completion."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import sqlvec

_COLUMNS = """
SELECT quote_ident(n.nspname), quote_ident(c.relname), c.relkind,
       pg_table_is_visible(c.oid), quote_ident(a.attname), format_type(a.atttypid, a.atttypmod)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     LEFT JOIN pg_catalog.pg_attribute a
            ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY n.nspname IN ('pg_catalog', 'information_schema'), c.relname, n.nspname, a.attnum
"""
_FUNCTIONS = """
SELECT DISTINCT quote_ident(proname) FROM pg_catalog.pg_proc
WHERE proname !~ '(_in|_out|recv|send|handler)$' ORDER BY 1
"""
_TYPES = """
SELECT format_type(oid, NULL) FROM pg_catalog.pg_type
WHERE typrelid = 0 AND typcategory NOT IN ('A', 'P', 'X', 'Z') ORDER BY 1
"""
_SETTINGS = "SELECT lower(name) FROM pg_catalog.pg_settings ORDER BY 1"
_OPERATOR_CLASSES = """
SELECT c.opcname, a.amname, format_type(c.opcintype, NULL)
FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_am a ON a.oid = c.opcmethod ORDER BY 1
"""
_OTHER_TYPES = ("bigserial", "serial", "timestamptz", "varchar")


@dataclass
class Relation:
    """A table or view and its columns, with names as SQL spells them."""

    schema: str
    name: str
    kind: str = "r"  # as pg_class has it
    is_visible: bool = True
    columns: dict[str, str] = field(default_factory=dict)  # and their types


class OperatorClass(NamedTuple):
    name: str
    method: str
    type: str


@dataclass
class Vocabulary:
    relations: list[Relation] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    operator_classes: list[OperatorClass] = field(default_factory=list)


def read_vocabulary(db: sqlvec.Connection) -> Vocabulary:
    relations: dict[tuple[str, str], Relation] = {}
    for schema, name, kind, is_visible, column, type in db.execute(_COLUMNS):
        relation = relations.setdefault((schema, name), Relation(schema, name, kind, is_visible))
        if column:
            relation.columns[column] = type
    functions, types, settings = (
        [name for (name,) in db.execute(sql)] for sql in (_FUNCTIONS, _TYPES, _SETTINGS)
    )
    return Vocabulary(
        list(relations.values()),
        [name.strip('"') if name.islower() else name for name in functions],
        sorted({*types, *_OTHER_TYPES}),
        settings,
        [OperatorClass(*row) for row in db.execute(_OPERATOR_CLASSES)],
    )
