"""Parses DECLARE."""

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.plpgsql.reader import ProgramReader
from sqlvec.sql.parser.type_names import type_name
from sqlvec.sql.syntax import plpgsql as pl

_NAME_OF_CURSOR = s.TypeName("text")


def declarations(reader: ProgramReader, label: str | None) -> range:
    """Read the variables of a block, and return their slots."""
    first, taken = len(reader.variables), set[str]()
    while reader.accept("declare"):
        while reader.token.key not in ("begin", "declare"):
            line, name = reader.line, reader.label()
            if name in taken:
                raise reader.failure(f'duplicate declaration at or near "{name}"')
            taken.add(name)
            if reader.accept("alias for"):
                parts = reader.dotted()
                if parts not in reader.slots:
                    raise errors.UndefinedObject(f'variable "{".".join(parts)}" does not exist')
                reader.give_name(name, reader.slots[parts], label)
            elif phrase := reader.choose("cursor", "scroll cursor", "no scroll cursor"):
                cursor = _bound_cursor(reader, name, scrolls=phrase != "no scroll cursor")
                reader.declare(pl.Variable(name, _NAME_OF_CURSOR, cursor=cursor), label)
            else:
                reader.declare(_variable(reader, name, line), label)
            reader.expect(";")
    return range(first, len(reader.variables))


def _bound_cursor(reader: ProgramReader, name: str, scrolls: bool) -> pl.Cursor:
    first = len(reader.variables)
    with reader.within(name, is_loop=False):
        if reader.at("("):
            reader.enclosed_list(
                lambda _: reader.declare(pl.Variable(reader.label(), _type(reader)), name)
            )
        reader.one_of("for", "is")
        start = reader.index
        query = reader.sql(reader.text_to(";"), start)
    return pl.Cursor(query, range(first, len(reader.variables)), scrolls)


def _variable(reader: ProgramReader, name: str, line: int) -> pl.Variable:
    constant, cursor = (
        reader.accept("constant"),
        pl.Cursor() if reader.accept("refcursor") else None,
    )
    type = _NAME_OF_CURSOR if cursor else _type(reader)
    if reader.accept("collate"):
        reader.qualified_name()  # all that there are compare alike
    not_null = reader.accept("not null")
    default = reader.value(";") if reader.choose(":=", "=", "default") else None
    if not_null and default is None:
        raise errors.NullValueNotAllowed(
            f'variable "{name}" must have a default value, since it\'s declared NOT NULL'
        )
    return pl.Variable(name, type, constant, not_null, default, line, cursor)


def _type(reader: ProgramReader) -> s.TypeName | pl.CopiedType:
    if not reader.at_copied_type():
        return type_name(reader)
    parts = reader.dotted()
    is_row, array = reader.one_of("% type", "% rowtype") == "% rowtype", reader.accept("array")
    while reader.at("["):
        reader.move_to(reader.token.close + 1)
        array = True
    return pl.CopiedType(parts, is_row, array, None if is_row else reader.find(parts))
