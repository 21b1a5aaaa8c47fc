"""Which extensions count as installed: those that were created, and those that are in use.

sqlvec lets a table have vectors without CREATE EXTENSION. PostgreSQL does not, so a dump of that
table must name the extension all the same.
"""

import re
from collections.abc import Iterator, Mapping

from sqlvec.catalog.builtin_types import EXTENSION_TYPES
from sqlvec.catalog.extensions import (
    EXTENSION_OF_NAME,
    EXTENSIONS,
    extension_of_function,
    extension_of_type,
)
from sqlvec.catalog.names import Names, per_catalog
from sqlvec.catalog.sql_printer import sql_printer
from sqlvec.catalog.system.objects import indexes
from sqlvec.catalog.system.operator_classes import class_of_key
from sqlvec.schema import NO_TABLE, ExtensionDef, FunctionDef, TableDef, ViewDef
from sqlvec.types.registry import FUNCTIONS, Function

_FIRST_OID = 16_390  # pg_dump takes anything below 16384 for a part of PostgreSQL itself
_WORD = re.compile(r"'[^']*'|(\w+|[<>~%=#+-]+)")


def _suspects(text: str) -> set[str]:
    """Return the extensions that have something named like a word of `text`."""
    found = set()
    for word in set(_WORD.findall(text.lower())):
        overloads = FUNCTIONS.get(word, ()) if len(word) > 2 else ()
        if (
            word in EXTENSION_TYPES
            or any(extension_of_type(f.result) for f in overloads)
            or (overloads and all(extension_of_function(f) == "vector" for f in overloads))
        ):
            found.add("vector")
        if word in EXTENSION_OF_NAME:
            found.add(EXTENSION_OF_NAME[word])
        elif "%" in word:  # as in `a%-b`
            found.add("pg_trgm")
    return found


def may_need(extension: str, table: TableDef, text: str) -> bool:
    """Test quickly, erring towards yes, whether a table's expression needs the extension."""
    vectors = (column.name for column in table.columns if extension_of_type(column.type))
    if extension == "vector" and any('"' in name or name in text for name in vectors):
        return True
    return extension in _suspects(text)


def _in_use(names: Names, known: set[str]) -> Iterator[str | None]:
    """Yield the extensions that definitions use, binding only SQL that may need one not `known`."""
    objects = list(names.shared.objects.values())
    for found in objects:
        if isinstance(found, TableDef | ViewDef | FunctionDef):
            yield from (extension_of_type(column.type) for column in found.columns)
    for index in indexes(names):
        if index.index.method != "btree" and not index.temporary:
            yield from (class_of_key(index, key).extension for key in index.index.keys)
    for found in objects:
        table, texts = NO_TABLE, []
        if isinstance(found, FunctionDef):
            types = (found.result, *(parameter.type for parameter in found.parameters))
            yield from map(extension_of_type, types)
            calls = re.findall(r"(\w+)\s*\(", found.body.lower())
            yield from map(EXTENSION_OF_NAME.get, calls)
            texts = [parameter.default for parameter in found.parameters]
        elif isinstance(found, TableDef):
            table, texts = found, [check.condition for check in found.checks]
            texts += (
                column.default or column.expression or column.generated for column in found.columns
            )
        for text in texts:
            if text and _suspects(text) - known:
                yield from sql_printer().expression(names, table, text).extensions
        query = found.query if isinstance(found, TableDef | ViewDef) else None
        if isinstance(found, TableDef | ViewDef) and query and _suspects(query.text) - known:
            yield from sql_printer().view(names, found, False).extensions


@per_catalog
def installed_extensions(names: Names) -> Mapping[str, ExtensionDef]:
    installed = {found.name: found for found in names.all(ExtensionDef)}
    known = set(installed)
    for name in filter(None, _in_use(names, known)):
        known.add(name)
    for oid, (name, (version, _)) in enumerate(EXTENSIONS.items(), _FIRST_OID):
        if name in known and name not in installed:
            installed[name] = ExtensionDef(oid, names.extension_schemas[name], name, version)
    return installed


def extension_schema(names: Names, extension: str | None) -> str:
    """Return the schema of an extension's objects, which are built in until it is installed."""
    found = installed_extensions(names).get(extension or "")
    return found.schema if found else "pg_catalog"


def function_schema(names: Names, function: Function) -> str:
    return extension_schema(names, extension_of_function(function))
