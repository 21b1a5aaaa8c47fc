"""The items that the clauses of queries and writes are made of."""

from dataclasses import replace
from typing import Literal

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.calls import nulls_first, window
from sqlvec.sql.parser.options import optional_options
from sqlvec.sql.parser.reader import Reader, read_expression, read_query
from sqlvec.sql.parser.terms import BARE_FUNCTIONS, subscripts, term
from sqlvec.sql.parser.type_names import type_name
from sqlvec.types.keywords import NOT_BARE_LABELS

_LOCK_STRENGTHS: tuple[Literal["update", "no key update", "share", "key share"], ...]
_LOCK_STRENGTHS = ("update", "no key update", "share", "key share")
_LOCK_WAITS: tuple[Literal["nowait", "skip locked"], ...] = ("nowait", "skip locked")
_MERGE_CASES: tuple[Literal["matched", "not matched", "not matched by source"], ...]
_MERGE_CASES = ("matched", "not matched by source", "not matched")
_OVERRIDING: tuple[Literal["system", "user"], ...] = ("system", "user")


def target(reader: Reader) -> s.Target:
    position = reader.token.position
    if reader.accept("*"):
        return s.Target(s.Star(position=position), position=position)
    expression = reader.expression()
    labelled = reader.accept("as") or reader.at_name(NOT_BARE_LABELS)
    return s.Target(expression, reader.label() if labelled else None, position=position)


def returned(reader: Reader) -> s.Target:
    reader.refuse({"with (": "RETURNING WITH"})
    return target(reader)


def condition(reader: Reader) -> s.Expr:
    reader.refuse({"current of": "WHERE CURRENT OF"})
    return reader.expression()


def common_table(reader: Reader) -> s.CommonTable:
    position = reader.token.position
    name, columns = reader.name(), reader.optional_names()
    reader.expect("as")
    hint = reader.choose("materialized", "not materialized")
    statement = reader.enclosed(lambda reader: reader.query_or_write())
    search = _search(reader) if reader.accept("search") else None
    cycle = _cycle(reader) if reader.accept("cycle") else None
    materialized = hint == "materialized" if hint else None
    return s.CommonTable(name, columns, statement, materialized, search, cycle, position=position)


def _search(reader: Reader) -> s.Search:
    position = reader.peek(-1).position
    depth_first = reader.one_of("depth", "breadth") == "depth"
    reader.expect("first by")
    columns = reader.listed(Reader.name)
    reader.expect("set")
    return s.Search(depth_first, columns, reader.name(), position=position)


def _cycle(reader: Reader) -> s.Cycle:
    position = reader.peek(-1).position
    columns = reader.listed(Reader.name)
    reader.expect("set")
    mark, marked, unmarked = reader.name(), None, None
    if reader.accept("to"):
        marked = term(reader)
        reader.expect("default")
        unmarked = term(reader)
    reader.expect("using")
    return s.Cycle(columns, mark, reader.name(), marked, unmarked, position=position)


def whole_query(reader: Reader) -> s.Query:
    """Read an operand of UNION and the like that is not a bare SELECT."""
    position = reader.token.position
    if reader.accept("values"):
        rows = reader.listed(lambda reader: reader.enclosed_list(read_expression))
        return s.Values(rows, position=position)
    if reader.accept("table"):
        table = s.FromTable(reader.table_name(), position=position)
        return s.Select((s.Target(s.Star(position=position)),), (table,), position=position)
    return reader.enclosed(read_query)


def into(reader: Reader) -> tuple[s.Name, bool]:
    """Read the table that SELECT INTO creates, and whether it is temporary."""
    temporary = persistence(reader)
    reader.accept("table")
    return reader.qualified_name(), temporary


def persistence(reader: Reader) -> bool:
    """Return whether TEMPORARY is here. UNLOGGED only allows losing data, so it changes nothing."""
    spellings = ("temporary", "temp", "local temporary", "local temp", "global temporary")
    return reader.choose("unlogged", "global temp", *spellings) not in (None, "unlogged")


def from_item(reader: Reader) -> s.FromItem:
    position = reader.token.position
    lateral = reader.accept("lateral")
    if reader.at_query():
        return s.FromQuery(reader.enclosed(read_query), _alias(reader), lateral, position=position)
    if reader.at("(") and not lateral:
        join = reader.enclosed(lambda reader: reader.joined_tables())
        if not isinstance(join, s.Join) or join.alias:
            raise reader.error(reader.peek(-1))
        return replace(join, alias=_alias(reader))
    if reader.accept("rows from"):
        return _from_functions(reader, reader.enclosed_list(_listed_function), position)
    if lateral or _at_call(reader):
        return _from_functions(reader, (_function(reader),), position)
    table = s.FromTable(reader.table_name(), _alias(reader), position=position)
    reader.refuse({"tablesample": "TABLESAMPLE"})
    return table


def _at_call(reader: Reader) -> bool:
    ahead = 1
    while reader.peek(ahead).key == ".":
        ahead += 2
    key = reader.token.key
    return key in BARE_FUNCTIONS or (reader.peek(ahead).key == "(" and key not in ("only", "("))


def _function(reader: Reader) -> s.Expr:
    first = reader.token
    call = term(reader) if _at_call(reader) else None
    if isinstance(call, s.FunctionCall) or (call and first.key == "cast"):
        return call
    raise reader.error(first)


def _listed_function(reader: Reader) -> s.Expr:
    call = _function(reader)
    reader.refuse({"as (": "a column definition list inside ROWS FROM"})
    return call


def _from_functions(reader: Reader, calls: tuple[s.Expr, ...], position: int) -> s.FromFunction:
    result = s.FromFunction(calls, ordinality=reader.accept("with ordinality"), position=position)
    if reader.at("as ("):
        reader.advance()
        return replace(result, definitions=reader.enclosed_list(_column_with_type))
    if not (reader.accept("as") or reader.at_name()):
        return result
    alias = s.Alias(reader.name(), position=position)
    if reader.at("(") and reader.peek(2).key not in (",", ")"):
        return replace(result, alias=alias, definitions=reader.enclosed_list(_column_with_type))
    return replace(result, alias=replace(alias, columns=reader.optional_names()))


def _column_with_type(reader: Reader) -> tuple[str, s.TypeName]:
    return reader.name(), type_name(reader)


def _alias(reader: Reader) -> s.Alias | None:
    if not (reader.accept("as") or reader.at_name()):
        return None
    position = reader.token.position
    return s.Alias(reader.name(), reader.optional_names(), position=position)


def join_columns(reader: Reader) -> tuple[tuple[str, ...], str | None]:
    return reader.names(), reader.name() if reader.accept("as") else None


def group_item(reader: Reader) -> s.Expr:
    position = reader.token.position
    if reader.accept("( )"):
        return s.Row((), position=position)
    if reader.accept("grouping sets"):
        return s.GroupingSet("sets", reader.enclosed_list(group_item), position=position)
    if reader.at("rollup (") or reader.at("cube ("):
        kind: Literal["rollup", "cube"] = "cube" if reader.advance().key == "cube" else "rollup"
        return s.GroupingSet(kind, reader.enclosed_list(read_expression), position=position)
    return reader.expression()


def distinct_group_item(reader: Reader) -> s.Expr:
    item = group_item(reader)
    if isinstance(item, s.GroupingSet):
        raise errors.unsupported("GROUP BY DISTINCT with grouping sets", item.position)
    return item


def named_window(reader: Reader) -> tuple[str, s.Window]:
    name = reader.name()
    reader.expect("as")
    return name, window(reader)


def limit(reader: Reader) -> tuple[s.Expr, bool]:
    """Read the count, and whether it comes WITH TIES."""
    position = reader.token.position
    count = s.Literal("null", "null") if reader.accept("all") else reader.expression()
    if reader.at(","):
        raise errors.SqlSyntaxError(
            "LIMIT #,# syntax is not supported",
            hint="Use separate LIMIT and OFFSET clauses.",
            position=position,
        )
    return count, False


def fetch(reader: Reader) -> tuple[s.Expr, bool]:
    reader.one_of("first", "next")
    count: s.Expr = s.Literal("integer", "1")
    if reader.token.key in ("+", "-"):
        count = reader.expression()
    elif not (reader.token.key in ("row", "rows") and reader.peek().key in ("only", "with")):
        count = term(reader)
    reader.one_of("row", "rows")
    return count, reader.one_of("only", "with ties") == "with ties"


def offset(reader: Reader) -> s.Expr:
    count = reader.expression()
    reader.choose("row", "rows")
    return count


def locking(reader: Reader) -> s.Locking | None:
    position = reader.token.position
    if reader.accept("read only"):
        return None
    strength = reader.one_of(*_LOCK_STRENGTHS)
    tables = reader.listed(Reader.qualified_name) if reader.accept("of") else ()
    return s.Locking(strength, tables, reader.choose(*_LOCK_WAITS), position=position)


def insert_head(reader: Reader) -> s.Insert:
    """Read everything of an INSERT that comes before its rows."""
    reader.expect("into")
    name = reader.qualified_name()
    alias = s.Alias(reader.name()) if reader.accept("as") else None
    columns, overriding = _inserted_columns(reader)
    return s.Insert(s.FromTable(name, alias, position=name.position), columns, None, overriding)


def _inserted_columns(
    reader: Reader,
) -> tuple[tuple[s.ColumnTarget, ...], Literal["system", "user"] | None]:
    columns: tuple[s.ColumnTarget, ...] = ()
    if reader.at("(") and not reader.at_query():
        columns = reader.enclosed_list(_column_target)
    overriding = None
    if reader.accept("overriding"):
        overriding = reader.one_of(*_OVERRIDING)
        reader.expect("value")
    if (columns or overriding) and reader.at("default"):
        raise reader.error()
    return columns, overriding


def merge_head(reader: Reader) -> s.Merge:
    """Read everything of a MERGE that comes before its first WHEN."""
    reader.expect("into")
    table = changed_table(reader)
    reader.expect("using")
    source = reader.joined_tables()
    reader.expect("on")
    return s.Merge(table, source, reader.expression(), ())


def merge_clause(reader: Reader) -> s.MergeClause:
    position = reader.peek(-1).position
    when = reader.one_of(*_MERGE_CASES)
    if when == "not matched":
        reader.accept("by target")
    condition = reader.expression() if reader.accept("and") else None
    reader.expect("then")
    clause = s.MergeClause(when, condition, "nothing", position=position)
    if reader.accept("do nothing"):
        return clause
    if when != "not matched":
        if reader.accept("delete"):
            return replace(clause, action="delete")
        reader.expect("update set")
        return replace(clause, action="update", assignments=reader.listed(assignment))
    reader.expect("insert")
    columns, overriding = _inserted_columns(reader)
    values = None
    if not reader.accept("default values"):
        reader.expect("values")
        values = reader.enclosed_list(read_expression)
    return replace(clause, action="insert", columns=columns, values=values, overriding=overriding)


def changed_table(reader: Reader) -> s.FromTable:
    """Read the table of an UPDATE or DELETE."""
    name = reader.table_name()
    aliased = reader.accept("as") or (reader.at_name() and not reader.at("set"))
    return s.FromTable(name, s.Alias(reader.name()) if aliased else None, position=name.position)


def deleted_table(reader: Reader) -> s.FromTable:
    reader.expect("from")
    return changed_table(reader)


def _column_target(reader: Reader) -> s.ColumnTarget:
    position = reader.token.position
    column = s.ColumnTarget(reader.name(), subscripts(reader), position=position)
    if reader.at("."):
        # No column has fields, so this is the common mistake of naming the table.
        raise errors.UndefinedColumn(
            f'column "{column.name}" has no field "{reader.peek().text}"',
            hint="Target columns cannot be qualified with the relation name.",
            position=position,
        )
    return column


def assignment(reader: Reader) -> s.Assignment:
    position = reader.token.position
    multiple = reader.at("(")
    targets = reader.enclosed_list(_column_target) if multiple else (_column_target(reader),)
    reader.expect("=")
    return s.Assignment(targets, reader.expression(), multiple, position=position)


def index_element(reader: Reader) -> s.IndexElement:
    first = reader.token
    key: s.Expr
    if reader.at("("):
        key = reader.enclosed(read_expression)
    elif _at_call(reader):
        key = _function(reader)
    else:
        key = s.ColumnName((reader.name(),), position=first.position)
    stored = s.Stored(key, reader.text_since(first), position=first.position)
    collation = reader.qualified_name() if reader.accept("collate") else None
    operator_class = None
    options: s.Options = ()
    if reader.at_name() and not (reader.at("nulls first") or reader.at("nulls last")):
        operator_class, options = reader.qualified_name(), optional_options(reader)
    descending = reader.choose("asc", "desc") == "desc"
    first_nulls = nulls_first(reader, descending)
    return s.IndexElement(
        stored, operator_class, options, descending, first_nulls, collation, position=first.position
    )


def conflict_target(reader: Reader) -> s.OnConflict:
    position = reader.peek(-2).position
    if reader.accept("on constraint"):
        return s.OnConflict(constraint=reader.name(), position=position)
    if reader.at("("):
        elements = reader.enclosed_list(index_element)
        predicate = reader.expression() if reader.accept("where") else None
        return s.OnConflict(elements, predicate, position=position)
    if reader.at("do update"):
        raise errors.SqlSyntaxError(
            "ON CONFLICT DO UPDATE requires inference specification or constraint name",
            hint="For example, ON CONFLICT (column_name).",
            position=position,
        )
    return s.OnConflict(position=position)
