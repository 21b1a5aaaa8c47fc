"""CREATE, DROP and COMMENT, and the other statements that only name objects."""

from collections.abc import Callable
from typing import Literal

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.clauses import persistence
from sqlvec.sql.parser.functions import create_function, signature
from sqlvec.sql.parser.options import command_options, with_options
from sqlvec.sql.parser.reader import Reader, qualify
from sqlvec.sql.parser.sequences import sequence_options
from sqlvec.sql.parser.tables import (
    access_method,
    create_index,
    create_table,
    tablespace,
    with_data,
)
from sqlvec.sql.parser.triggers import create_trigger, trigger_name

_KINDS: tuple[s.ObjectKind, ...] = (
    "table", "view", "materialized view", "index", "sequence", "schema", "type", "function",
    "procedure", "routine", "extension", "trigger",
)  # fmt: skip
_OTHER_KINDS = (
    "access method", "aggregate", "cast", "collation", "constraint trigger", "conversion",
    "database", "default conversion", "default privileges", "domain", "event trigger",
    "foreign data wrapper", "foreign table", "group", "language", "large object", "operator",
    "owned", "procedural language", "publication", "recursive view", "role",
    "rule", "server", "statistics", "subscription", "system", "tablespace",
    "text search", "transform", "trusted language", "user",
)  # fmt: skip


def _unknown_kind(reader: Reader, verb: str) -> errors.Error:
    reader.refuse({"policy": f"{verb} POLICY (row-level security)"})
    reader.refuse({kind: f"{verb} {kind.upper()}" for kind in _OTHER_KINDS})
    return reader.error()


def object_kind(reader: Reader, verb: str) -> s.ObjectKind:
    if kind := reader.choose(*_KINDS):
        return kind
    raise _unknown_kind(reader, verb)


def object_name(reader: Reader, kind: s.ObjectKind) -> s.ObjectName:
    position = reader.token.position
    if kind in ("function", "procedure", "routine"):
        return signature(reader)
    if kind == "trigger":
        return trigger_name(reader)
    if kind in ("schema", "extension"):
        return s.ObjectName(s.Name(reader.name(), position=position), position=position)
    return s.ObjectName(reader.qualified_name(), position=position)


def cascade(reader: Reader) -> bool:
    return reader.choose("cascade", "restrict") == "cascade"


def role(reader: Reader) -> str | None:
    """Read the name of a role, or return None for a keyword that means the current one."""
    return None if reader.choose("current_user", "current_role", "session_user") else reader.name()


def create(reader: Reader) -> s.Definition:
    or_replace = reader.accept("or replace")
    start = reader.index
    temporary = persistence(reader)
    if reader.accept("view"):
        return _create_view(reader, or_replace, temporary)
    if not or_replace and reader.accept("table"):
        return create_table(reader, temporary)
    if not or_replace and reader.accept("sequence"):
        if_not_exists = reader.accept("if not exists")
        name = reader.qualified_name()
        return s.CreateSequence(name, sequence_options(reader), temporary, if_not_exists)
    if reader.index == start:
        if routine := reader.choose("function", "procedure"):
            return create_function(reader, or_replace, routine == "procedure")
        if reader.accept("trigger"):
            return create_trigger(reader, or_replace)
        if not or_replace and (kind := reader.choose(*_CREATE)):
            return _CREATE[kind](reader)
    raise _unknown_kind(reader, "CREATE")


def _view_query(reader: Reader) -> tuple[s.Query, str]:
    reader.expect("as")
    first = reader.token
    return reader.query(), reader.text_since(first)


def _create_view(reader: Reader, or_replace: bool, temporary: bool) -> s.CreateView:
    name, columns, options = reader.qualified_name(), reader.optional_names(), with_options(reader)
    query, text = _view_query(reader)
    checks = ("with check", "with local check", "with cascaded check")
    reader.refuse(dict.fromkeys(checks, "WITH CHECK OPTION"))
    return s.CreateView(name, columns, query, text, or_replace, temporary, options)


def _create_materialized_view(reader: Reader) -> s.CreateView:
    if_not_exists = reader.accept("if not exists")
    name, columns = reader.qualified_name(), reader.optional_names()
    access_method(reader)
    options = with_options(reader)
    tablespace(reader)
    return s.CreateView(
        name,
        columns,
        *_view_query(reader),
        options=options,
        materialized=True,
        with_data=with_data(reader),
        if_not_exists=if_not_exists,
    )


def _create_schema(reader: Reader) -> s.CreateSchema:
    if_not_exists = reader.accept("if not exists")
    reader.refuse({"authorization": "CREATE SCHEMA named after a role"})
    name = reader.name()
    owner = role(reader) if reader.accept("authorization") else None
    reader.refuse(dict.fromkeys(("create", "grant"), "CREATE SCHEMA with elements"))
    return s.CreateSchema(name, if_not_exists, owner)


def _create_extension(reader: Reader) -> s.CreateExtension:
    if_not_exists = reader.accept("if not exists")
    name = reader.name()
    reader.accept("with")
    options: dict[str, str] = {}
    while option := reader.choose("schema", "version", "cascade"):
        if option in options:
            raise errors.SqlSyntaxError("conflicting or redundant options")
        if option == "schema":
            options[option] = reader.name()
        else:
            options[option] = reader.word_or_string() if option == "version" else ""
    return s.CreateExtension(name, if_not_exists, options.get("schema"), options.get("version"))


def _create_type(reader: Reader) -> s.CreateEnum:
    name = reader.qualified_name()
    reader.refuse({"as (": "a composite type", "as range": "a range type", "(": "a base type"})
    if reader.at_end():
        raise errors.unsupported("a shell type", name.position)
    reader.expect("as enum")
    return s.CreateEnum(name, reader.enclosed_list(Reader.string, empty=True))


_CREATE: dict[str, Callable[[Reader], s.Definition]] = {
    "index": lambda reader: create_index(reader, unique=False),
    "unique index": lambda reader: create_index(reader, unique=True),
    "materialized view": _create_materialized_view,
    "schema": _create_schema,
    "extension": _create_extension,
    "type": _create_type,
}


def drop(reader: Reader) -> s.Drop:
    kind = object_kind(reader, "DROP")
    concurrently = kind == "index" and reader.accept("concurrently")
    if_exists = reader.accept("if exists")
    objects = reader.listed(lambda reader: object_name(reader, kind))
    return s.Drop(kind, objects, if_exists, cascade(reader), concurrently)


def comment(reader: Reader) -> s.Comment:
    reader.expect("on")
    position = reader.peek().position
    kind: s.ObjectKind
    if reader.accept("column"):
        *table, column = reader.dotted_name()
        if not table:
            raise errors.SqlSyntaxError("column name must be qualified", position=position)
        kind, subject = "column", s.ObjectName(qualify(tuple(table), position), column)
    elif reader.accept("constraint"):
        constraint = reader.name()
        reader.expect("on")
        kind, subject = "constraint", s.ObjectName(reader.qualified_name(), constraint)
    else:
        kind = object_kind(reader, "COMMENT ON")
        subject = object_name(reader, kind)
    reader.expect("is")
    return s.Comment(kind, subject, None if reader.accept("null") else reader.string())


def truncate(reader: Reader) -> s.Truncate:
    reader.accept("table")
    tables = reader.listed(Reader.table_name)
    restart = reader.choose("restart identity", "continue identity") == "restart identity"
    return s.Truncate(tables, restart, cascade(reader))


def refresh(reader: Reader) -> s.RefreshView:
    reader.expect("materialized view")
    reader.accept("concurrently")
    return s.RefreshView(reader.qualified_name(), with_data(reader))


_REINDEXED: tuple[Literal["index", "table", "schema", "database"], ...]
_REINDEXED = ("index", "table", "schema", "database")


def reindex(reader: Reader) -> s.Reindex:
    options = dict(command_options(reader)) if reader.at("(") else {}
    for name in sorted(options.keys() - {"verbose", "concurrently"}):
        raise errors.SqlSyntaxError(f'unrecognized REINDEX option "{name}"')
    reader.refuse({"system": "REINDEX SYSTEM"})
    kind = reader.one_of(*_REINDEXED)
    concurrently = reader.accept("concurrently") or "concurrently" in options
    if kind == "database" and reader.at_end():
        return s.Reindex(kind, None, concurrently)
    return s.Reindex(kind, reader.qualified_name(), concurrently)
