"""Parses DECLARE."""

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.plpgsql.reader import ProgramReader
from sqlvec.sql.parser.type_names import type_name
from sqlvec.sql.syntax import plpgsql as pl

CURSORS = "a cursor variable in PL/pgSQL"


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
            else:
                reader.declare(_variable(reader, name, line), label)
            reader.expect(";")
    return range(first, len(reader.variables))


def _variable(reader: ProgramReader, name: str, line: int) -> pl.Variable:
    reader.refuse(dict.fromkeys(("cursor", "scroll cursor", "no scroll", "refcursor"), CURSORS))
    constant, type = reader.accept("constant"), _type(reader)
    if reader.accept("collate"):
        reader.qualified_name()  # all that there are compare alike
    not_null = reader.accept("not null")
    default = reader.value(";") if reader.choose(":=", "=", "default") else None
    if not_null and default is None:
        raise errors.NullValueNotAllowed(
            f'variable "{name}" must have a default value, since it\'s declared NOT NULL'
        )
    return pl.Variable(name, type, constant, not_null, default, line)


def _type(reader: ProgramReader) -> s.TypeName | pl.CopiedType:
    if not reader.at_copied_type():
        return type_name(reader)
    parts = reader.dotted()
    is_row, array = reader.one_of("% type", "% rowtype") == "% rowtype", reader.accept("array")
    while reader.at("["):
        reader.move_to(reader.token.close + 1)
        array = True
    return pl.CopiedType(parts, is_row, array, None if is_row else reader.find(parts))
