"""Resolves names to objects through a session's `search_path`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from sqlvec import errors
from sqlvec.catalog.builtin_types import (
    EXTENSION_TYPES,
    FIRST_OID,
    POSTGRESQL_TYPES,
    STANDARD_DOMAINS,
    builtin_type,
    builtin_type_by_oid,
)
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, Catalog, IndexOf, UserRelation, is_temporary
from sqlvec.catalog.extensions import EXTENSIONS, extension_of_type
from sqlvec.catalog.system_relation import (
    SYSTEM_SCHEMAS,
    SystemRelation,
    find_system_relation,
    system_relation_by_oid,
)
from sqlvec.schema import (
    WHOLE,
    Definition,
    EnumDef,
    ForeignKeyDef,
    FunctionDef,
    ParameterDef,
    Reference,
    StoredQuery,
    TableDef,
    ViewDef,
)
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Type
from sqlvec.types.enums import enum_type
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.temporal import interval_modifier
from sqlvec.types.text import quote_identifier

Relation = UserRelation | SystemRelation
D = TypeVar("D", bound=Definition)
T = TypeVar("T")
P = ParamSpec("P")

# Where extensions are installed by habit. These qualify their names even if no such schema exists.
_EXTENSION_SCHEMAS = ("public", "extensions")


class TypeName(Protocol):
    """A type as a statement spells it."""

    @property
    def schema(self) -> str | None: ...
    @property
    def name(self) -> str: ...
    @property
    def modifiers(self) -> tuple[int, ...]: ...
    @property
    def array(self) -> bool: ...
    @property
    def interval_fields(self) -> str | None: ...
    @property
    def position(self) -> int | None: ...


@dataclass(frozen=True, eq=False)
class Names:
    shared: Catalog
    temporary: Catalog
    search_path: tuple[str, ...]
    aliases: tuple[tuple[str, str, int], ...] = ()  # see `StoredQuery`
    callers_path: tuple[str, ...] | None = None  # within a view, the search path outside it
    reads_bodies: bool = True  # if not, a call of an SQL function is only given its type

    def within(self, query: StoredQuery) -> Names:
        """Return the catalog as the text of a view is to see it."""
        outside = self.search_path if self.callers_path is None else self.callers_path
        return replace(
            self, search_path=query.search_path, aliases=query.aliases, callers_path=outside
        )

    def within_function(self, function: FunctionDef) -> Names:
        paths = function.search_path, self.callers_path, self.search_path
        path = next(path for path in paths if path is not None)
        return replace(self, search_path=path, aliases=(), callers_path=None)

    @cached_property
    def for_definitions(self) -> Names:
        """The names under which to bind SQL that is not to run yet.

        It may name an empty materialized view, or a function whose body names what a dump has
        not restored so far.
        """
        filled = [replace(t, populated=True) for t in self.shared.unpopulated]
        shared = self.shared.put(*filled) if filled else self.shared
        return replace(self, shared=shared, reads_bodies=False)

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """See `per_catalog`."""
        return {}

    # Schemas

    def has_schema(self, schema: str) -> bool:
        return schema in self.shared.schemas or schema in (*SYSTEM_SCHEMAS, TEMPORARY_SCHEMA)

    def check_schema(self, schema: str | None, position: int | None = None) -> None:
        if schema is not None and not self.has_schema(schema):
            raise errors.InvalidSchemaName(f'schema "{schema}" does not exist', position=position)

    def is_builtin_schema(self, schema: str | None) -> bool:
        """Return whether built-in functions, operators and operator classes take this qualifier.

        An extension may have been installed in any schema, and ours are always there.
        """
        return schema is None or schema in _EXTENSION_SCHEMAS or self.has_schema(schema)

    @cached_property
    def schemas(self) -> tuple[str, ...]:
        """The schemas on the search path that exist. The first is `current_schema`."""
        return tuple(dict.fromkeys(filter(self.has_schema, self.search_path)))

    @cached_property
    def search_order(self) -> tuple[str, ...]:
        implicit = (name for name in (TEMPORARY_SCHEMA, "pg_catalog") if name not in self.schemas)
        return (*implicit, *self.schemas)

    def _places(self, schema: str | None) -> tuple[str, ...]:
        return self.search_order if schema is None else (schema,)

    def catalog_of(self, schema: str) -> Catalog:
        return self.temporary if schema == TEMPORARY_SCHEMA else self.shared

    @cached_property
    def extension_schemas(self) -> dict[str, str]:
        """The schema in which CREATE EXTENSION put each extension, or would."""
        usual = "public" if self.has_schema("public") else "pg_catalog"
        installed = {name: found.schema for name, found in self.shared.extensions.items()}
        return dict.fromkeys(EXTENSIONS, usual) | installed

    def extension_prefix(self, extension: str | None) -> str:
        """Return what PostgreSQL needs before the name of one of its objects: a schema or ""."""
        schema = self.extension_schemas[extension] if extension else "pg_catalog"
        return "" if schema in self.search_order else f"{quote_identifier(schema)}."

    # Any object

    def everything(self) -> Iterator[Definition]:
        """Yield every object, shared and then temporary."""
        yield from self.shared.objects.values()
        yield from (found for found in self.temporary.objects.values() if is_temporary(found.oid))

    def all(self, kind: type[D]) -> Iterator[D]:
        return (found for found in self.everything() if isinstance(found, kind))

    def by_oid(self, oid: int) -> Definition | IndexOf | SystemRelation | None:
        catalog = self.temporary if is_temporary(oid) else self.shared
        found = catalog.objects.get(oid) or catalog.indexes.get(oid)
        return found or (system_relation_by_oid(oid) if oid < FIRST_OID else None)

    def _aliased(self, kind: type[D], schema: str | None, name: str) -> list[D]:
        oids = (oid for where, was, oid in self.aliases if was == name and schema in (None, where))
        return [found for found in map(self.by_oid, oids) if isinstance(found, kind)]

    def as_seen(self, text: str, uses: Iterable[Reference]) -> str:
        """Return a stored expression without the schemas that the search path supplies."""
        for found in (self.by_oid(oid) for oid, column in uses if column == WHOLE):
            if isinstance(found, EnumDef):
                stored, shown = qualified(found.schema, found.name), self.enum_type(found)
                text = text.replace(f"::{stored}", f"::{shown}")
            elif isinstance(found, FunctionDef) and found.schema in self.schemas:
                stored, plain = qualified(found.schema, found.name), qualified(None, found.name)
                text = text.replace(f"{stored}(", f"{plain}(")
            elif isinstance(found, UserRelation):
                stored = qualified(found.schema, found.name)
                text = text.replace(f"'{stored}'::", f"'{self.relation_name(found)}'::")
        return text

    # Relations

    def find_relation(self, schema: str | None, name: str) -> Relation | None:
        for place in self._places(schema):
            if place in SYSTEM_SCHEMAS:
                found: Relation | None = find_system_relation(place, name)
            else:
                found = self.catalog_of(place).relations.get((place, name))
            if found is not None:
                return found
        return None

    def relation(self, schema: str | None, name: str, position: int | None = None) -> Relation:
        found = self.find_relation(schema, name)
        if found is None:
            written = name if schema is None else f"{schema}.{name}"
            raise errors.UndefinedTable(f'relation "{written}" does not exist', position=position)
        return found

    def finds_relation(self, relation: Relation) -> bool:
        """Return whether its name alone means it."""
        found = self.find_relation(None, relation.name)
        return found is not None and found.oid == relation.oid

    def relation_name(self, relation: Relation) -> str:
        """Return a relation's name as regclass prints it: quoted, and qualified if need be."""
        return qualified(None if self.finds_relation(relation) else relation.schema, relation.name)

    def table(self, oid: int) -> TableDef:
        found = self.by_oid(oid)
        if not isinstance(found, TableDef):
            raise errors.UndefinedTable(f"relation with OID {oid} does not exist")
        return found

    def referencing(self, table: TableDef) -> Sequence[tuple[TableDef, ForeignKeyDef]]:
        """Return the foreign keys that point at `table`, oldest first, each with its own table."""
        return self.catalog_of(table.schema).references(table.oid)

    # Types

    def find_enum(self, schema: str | None, name: str) -> EnumDef | None:
        found = (self.catalog_of(place).enums.get((place, name)) for place in self._places(schema))
        return next(filter(None, (*self._aliased(EnumDef, schema, name), *found)), None)

    def find_type(self, schema: str | None, name: str) -> Type | None:
        """Find a type by its name in pg_type, where an array's begins with an underscore."""
        builtin = builtin_type(name)
        if builtin and schema in (None, "pg_catalog"):
            return builtin
        if schema == "information_schema" and name in STANDARD_DOMAINS:
            if base := STANDARD_DOMAINS[name]:
                return builtin_type(base)
            raise errors.unsupported(f"the domain {schema}.{name}")
        if enum := self.find_enum(schema, name):
            return self.enum_type(enum)
        if name in EXTENSION_TYPES and self.is_builtin_schema(schema):
            return builtin
        if isinstance(relation := self.find_relation(schema, name), TableDef | ViewDef):
            return row_type(relation)
        element = self.find_type(schema, name[1:]) if name.startswith("_") else None
        return array_of(element) if element and element.array_oid else None

    def type(self, written: TypeName) -> Type:
        schema, name, position = written.schema, written.name, written.position
        type = self.find_type(schema, name)
        if type is None:
            self.check_schema(schema, position)
            if name in POSTGRESQL_TYPES and schema in (None, "pg_catalog"):
                raise errors.unsupported(f"type {name}", position)
            spelled = (f"{schema}.{name}" if schema else name) + "[]" * written.array
            raise errors.UndefinedObject(f'type "{spelled}" does not exist', position=position)
        modifier = written.modifiers
        if written.interval_fields:
            modifier = interval_modifier(written.interval_fields, modifier[0] if modifier else None)
        if modifier:
            try:
                type = type.modified(modifier)
            except errors.Error as error:
                error.position = position
                raise
        if written.array and not type.array_oid:
            raise errors.UndefinedObject(f'type "{name}[]" does not exist', position=position)
        return array_of(type) if written.array else type

    def enum_type(self, enum: EnumDef) -> Type:
        """Return an enum's type, spelled with its schema unless the search path finds it."""
        visible = self.find_enum(None, enum.name) is enum and not builtin_type(enum.name)
        spelling = qualified(None if visible else enum.schema, enum.name)
        return replace(enum_type(enum.name, enum.oid, enum.labels, enum.orders), sql_name=spelling)

    def spelled(self, type: Type) -> Type:
        """Return the same type, printing with its schema unless the search path finds it."""
        if type.name.startswith("_") and isinstance(type, ArrayType):
            element = self.spelled(type.element)
            return type if element is type.element else array_of(element)
        if prefix := self.extension_prefix(extension_of_type(type)):
            return replace(type, sql_name=prefix + type.name)
        found = self.by_oid(type.oid) if type.category in "CE" else None
        if isinstance(found, TableDef | ViewDef):
            return replace(type, sql_name=self.relation_name(found))
        return self.enum_type(found) if isinstance(found, EnumDef) else type

    def type_by_oid(self, oid: int) -> Type | None:
        if builtin := builtin_type_by_oid(oid):
            return self.spelled(builtin)
        if isinstance(found := self.by_oid(oid), EnumDef):
            return self.enum_type(found)
        if isinstance(found, TableDef | ViewDef):
            return self.spelled(row_type(found))
        element = self.by_oid(oid - 1)
        return array_of(self.enum_type(element)) if isinstance(element, EnumDef) else None

    # Functions

    def functions(self, schema: str | None, name: str) -> list[FunctionDef]:
        """Return the overloads written in SQL.

        One hides those of its signature later on the path.
        """
        found = self._aliased(FunctionDef, schema, name)
        for place in self._places(schema):
            if place != TEMPORARY_SCHEMA or schema:  # as in PostgreSQL, never found unqualified
                found.extend(self.catalog_of(place).functions(place, name))
        overloads: dict[tuple[Type, ...], FunctionDef] = {}
        for function in found:
            overloads.setdefault(signature(function), function)
        return [self._with_current_row(function) for function in overloads.values()]

    def function(self, oid: int) -> FunctionDef:
        found = self.by_oid(oid)
        if not isinstance(found, FunctionDef):
            raise errors.UndefinedFunction(f"function with OID {oid} does not exist")
        return found

    def finds_function(self, function: FunctionDef) -> bool:
        return any(found.oid == function.oid for found in self.functions(None, function.name))

    def function_name(self, function: FunctionDef) -> str:
        """Return a function's quoted name, with its schema unless the search path finds it."""
        return qualified(None if self.finds_function(function) else function.schema, function.name)

    def _with_current_row(self, function: FunctionDef) -> FunctionDef:
        if any(parameter.type.category == "C" for parameter in function.parameters):
            types = (self.type_by_oid(each.type.oid) or each.type for each in function.parameters)
            pairs = zip(function.parameters, types, strict=True)
            function = replace(function, parameters=tuple(replace(p, type=t) for p, t in pairs))
        relation = None if function.row_of is None else self.by_oid(function.row_of)
        if not isinstance(relation, TableDef | ViewDef):
            return function
        columns = tuple(ParameterDef(c.name, c.type) for c in relation.visible_columns)
        return replace(function, columns=columns)


def per_catalog(compute: Callable[Concatenate[Names, P], T]) -> Callable[Concatenate[Names, P], T]:
    """Keep the results of a function of the catalog for as long as that `Names` is in use."""

    @wraps(compute)
    def remembered(names: Names, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        key = compute, *arguments, *keywords.items()
        if key not in names.memo:
            names.memo[key] = compute(names, *arguments, **keywords)
        return names.memo[key]  # type: ignore[no-any-return]

    return remembered


def row_type(relation: TableDef | ViewDef) -> RecordType:
    """Return the type of a relation's rows, which shares its oid."""
    fields = tuple((column.name, column.type) for column in relation.visible_columns)
    return RecordType(relation.name, relation.oid, RECORD.array_oid, "C", fields=fields)


def signature(function: FunctionDef) -> tuple[Type, ...]:
    return tuple(parameter.type for parameter in function.parameters)


def qualified(schema: str | None, name: str) -> str:
    """Return a name as SQL text."""
    return ".".join(quote_identifier(part) for part in (schema, name) if part is not None)
