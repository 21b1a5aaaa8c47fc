"""CREATE TABLE and CREATE INDEX, with the columns and constraints that ALTER TABLE shares."""

from dataclasses import replace
from typing import Any, get_args

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.clauses import index_element
from sqlvec.sql.parser.options import with_options
from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.sequences import identity
from sqlvec.sql.parser.type_names import type_name

STORAGE_MODES = ("plain", "external", "extended", "main", "default")
_LIKE_OPTIONS = (
    "comments", "compression", "constraints", "defaults", "generated", "identity", "indexes",
    "statistics", "storage",
)  # fmt: skip
_CONSTRAINT_WORDS = ("constraint", "check", "unique", "primary", "foreign", "not")


def create_table(reader: Reader, temporary: bool) -> s.CreateTable | s.CreateTableAs:
    if_not_exists = reader.accept("if not exists")
    name = reader.qualified_name()
    reader.refuse({"partition of": "partitioning", "of": "a typed table"})
    only_names = reader.peek().key != ")" and reader.peek(2).key in (",", ")")
    if not reader.at("(") or only_names:
        columns = reader.optional_names()
        options, on_commit = _table_options(reader)
        reader.expect("as")
        reader.refuse({"execute": "CREATE TABLE AS EXECUTE"})
        query = reader.query()
        return s.CreateTableAs(
            name, columns, query, with_data(reader), temporary, if_not_exists, options, on_commit
        )
    elements = reader.enclosed_list(_table_element, empty=True)
    reader.refuse({"inherits": "table inheritance", "partition by": "partitioning"})
    return s.CreateTable(name, elements, temporary, if_not_exists, *_table_options(reader))


def with_data(reader: Reader) -> bool:
    return reader.choose("with data", "with no data") != "with no data"


def access_method(reader: Reader) -> None:
    if reader.accept("using") and (method := reader.name()) != "heap":
        raise errors.UndefinedObject(f'access method "{method}" does not exist')


def tablespace(reader: Reader, phrase: str = "tablespace") -> None:
    if reader.accept(phrase) and (name := reader.name()) != "pg_default":
        raise errors.UndefinedObject(f'tablespace "{name}" does not exist')


def _table_options(reader: Reader) -> tuple[s.Options, s.OnCommit | None]:
    access_method(reader)
    options = () if reader.accept("without oids") else with_options(reader)
    on_commit = reader.one_of(*get_args(s.OnCommit)) if reader.accept("on commit") else None
    tablespace(reader)
    return options, on_commit


def _table_element(reader: Reader) -> s.ColumnDefinition | s.Constraint | s.Like:
    if at_constraint(reader):
        return table_constraint(reader)
    if not reader.accept("like"):
        return column_definition(reader)
    table = reader.qualified_name()
    including: frozenset[str] = frozenset()
    while verb := reader.choose("including", "excluding"):
        chosen = set(_LIKE_OPTIONS) if reader.accept("all") else {reader.one_of(*_LIKE_OPTIONS)}
        including = including | chosen if verb == "including" else including - chosen
    return s.Like(table, including, position=table.position)


def column_definition(reader: Reader) -> s.ColumnDefinition:
    position = reader.token.position
    name, type = reader.name(), type_name(reader)
    if reader.accept("storage"):
        reader.one_of(*STORAGE_MODES)
    if reader.accept("compression"):
        reader.one_of("pglz", "lz4", "default")
    constraints: list[s.Constraint] = []
    properties: dict[str, Any] = {}

    def refuse(problem: str) -> errors.Error:
        return errors.SqlSyntaxError(f'{problem} for column "{name}"', position=position)

    while True:
        start = reader.token.position
        label = reader.name() if reader.accept("constraint") else None
        if constraint := _column_constraint(reader, name):
            constraints.append(_attributes(reader, replace(constraint, name=label, position=start)))
            continue
        found = _column_property(reader)
        if not found and label:
            raise reader.error()
        if not found:
            break
        for key in found.keys() & properties.keys() - {"nullable"}:
            raise refuse(f"multiple {key} specifications")
        properties |= found
    sources = [key for key in ("default", "identity", "generated") if key in properties]
    if len(sources) > 1:
        raise refuse(f"both {sources[0]} and {sources[1]} specified")
    required = "identity" in properties or any(isinstance(c, s.NotNull) for c in constraints)
    if required and "nullable" in properties:
        raise refuse("conflicting NULL/NOT NULL declarations")
    return s.ColumnDefinition(name, type, tuple(constraints), position=position, **properties)


def _column_property(reader: Reader) -> dict[str, Any]:
    """Read one property of a column, as fields of a `ColumnDefinition`."""
    if reader.accept("null"):
        return {"nullable": True}
    if reader.accept("default"):
        return {"default": reader.stored(restricted=True)}
    if reader.accept("collate"):
        return {"collation": reader.qualified_name()}
    if reader.accept("generated always as ("):
        expression = reader.stored()
        reader.expect(")")
        return {"generated": expression, "virtual": reader.choose("stored", "virtual") != "stored"}
    if reader.accept("generated"):
        return {"identity": identity(reader)}
    return {}


def _column_constraint(reader: Reader, column: str) -> s.Constraint | None:
    if reader.accept("not null"):
        return s.NotNull(column)
    if reader.accept("check"):
        return s.Check(reader.enclosed(Reader.stored))
    if reader.accept("references"):
        return _references(reader, (column,))
    if reader.token.key in ("unique", "primary"):
        return _index_options(reader, replace(_unique(reader), columns=(column,)))
    return None


def at_constraint(reader: Reader) -> bool:
    return (
        reader.token.key in _CONSTRAINT_WORDS
        or reader.at("exclude (")
        or reader.at("exclude using")
    )


def table_constraint(reader: Reader) -> s.Constraint:
    position = reader.token.position
    name = reader.name() if reader.accept("constraint") else None
    reader.refuse({"exclude": "an exclusion constraint"})
    constraint: s.Constraint
    if reader.accept("check"):
        constraint = s.Check(reader.enclosed(Reader.stored))
    elif reader.accept("not null"):
        constraint = s.NotNull(reader.name())
    elif reader.accept("foreign key"):
        columns = reader.enclosed_list(_key_column)
        reader.expect("references")
        constraint = _references(reader, columns)
    else:
        constraint = _unique(reader)
        if reader.accept("using index"):
            constraint = replace(constraint, index=reader.name())
        else:
            columns = reader.enclosed_list(_key_column)
            include = reader.names() if reader.accept("include") else ()
            constraint = replace(constraint, columns=columns, include=include)
            constraint = _index_options(reader, constraint)
    return _attributes(reader, replace(constraint, name=name, position=position), of_table=True)


def _key_column(reader: Reader) -> str:
    name = reader.name()
    if (name == "period" and reader.at_name()) or reader.at("without overlaps"):
        raise errors.unsupported("a temporal key", reader.token.position)
    return name


def _nulls_distinct(reader: Reader) -> bool:
    return reader.choose("nulls distinct", "nulls not distinct") != "nulls not distinct"


def _unique(reader: Reader) -> s.Unique:
    if reader.accept("unique"):
        return s.Unique((), nulls_distinct=_nulls_distinct(reader))
    reader.expect("primary key")
    return s.Unique((), primary=True)


def _index_options(reader: Reader, constraint: s.Unique) -> s.Unique:
    options = with_options(reader)
    tablespace(reader, "using index tablespace")
    return replace(constraint, options=options)


def _references(reader: Reader, columns: tuple[str, ...]) -> s.ForeignKey:
    table = reader.qualified_name()
    referenced = reader.enclosed_list(_key_column) if reader.at("(") else ()
    reader.refuse({"match partial": "MATCH PARTIAL"})
    full = reader.choose("match full", "match simple") == "match full"
    key = s.ForeignKey(columns, table, referenced, full)
    events = ["on delete", "on update"]
    while event := reader.choose(*events):
        events.remove(event)
        action = reader.one_of(*get_args(s.ReferentialAction))
        subset = reader.optional_names() if action.startswith("set") else ()
        if event == "on delete":
            key = replace(key, on_delete=action, delete_columns=subset)
        elif subset:
            raise errors.unsupported("a column list in ON UPDATE", table.position)
        else:
            key = replace(key, on_update=action)
    return key


def constraint_flags(reader: Reader, not_valid: bool = False) -> set[str]:
    """Read the attributes after a constraint, and add "deferrable" where it is implied."""
    flags: set[str] = set()
    position = reader.token.position
    phrases = ("deferrable", "not deferrable", "initially deferred", "initially immediate")
    while flag := reader.choose(*phrases, "enforced", "no inherit", *["not valid"] * not_valid):
        flags.add(flag)
    reader.refuse({"not enforced": "NOT ENFORCED"})
    if "initially deferred" in flags:
        flags.add("deferrable")
    if flags.issuperset(phrases[:2]) or flags.issuperset(phrases[2:]):
        raise errors.SqlSyntaxError("conflicting constraint properties", position=position)
    return flags


def _attributes(reader: Reader, constraint: s.Constraint, of_table: bool = False) -> s.Constraint:
    position = reader.token.position
    flags = constraint_flags(reader, not_valid=of_table)
    refusal = errors.FeatureNotSupported if of_table else errors.SqlSyntaxError
    misplaced = {"deferrable"} if isinstance(constraint, s.Check | s.NotNull) else {"no inherit"}
    if isinstance(constraint, s.Unique):
        misplaced |= {"not valid", "enforced"}
    for flag in sorted(flags & misplaced):
        raise refusal(f"this kind of constraint cannot be marked {flag.upper()}", position=position)
    return replace(
        constraint,
        deferrable="deferrable" in flags,
        deferred="initially deferred" in flags,
        not_valid="not valid" in flags,
    )


def create_index(reader: Reader, unique: bool) -> s.CreateIndex:
    concurrently = reader.accept("concurrently")
    if_not_exists = reader.accept("if not exists")
    name = reader.name() if if_not_exists or not reader.at("on") else None
    reader.expect("on")
    table = reader.table_name()
    method = reader.name() if reader.accept("using") else "btree"
    elements = reader.enclosed_list(index_element)
    include = reader.names() if reader.accept("include") else ()
    nulls_distinct = _nulls_distinct(reader)
    options = with_options(reader)
    tablespace(reader)
    where = reader.stored() if reader.accept("where") else None
    return s.CreateIndex(
        name,
        table,
        elements,
        method=method,
        unique=unique,
        nulls_distinct=nulls_distinct,
        include=include,
        options=options,
        where=where,
        if_not_exists=if_not_exists,
        concurrently=concurrently,
    )
