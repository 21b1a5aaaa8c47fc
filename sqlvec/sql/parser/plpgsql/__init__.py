"""Parses PL/pgSQL. The SQL within it is cut out as text, with the variables that are in sight."""

from functools import lru_cache
from typing import get_args

from sqlvec.sql.parser.plpgsql.reader import Header, ProgramReader
from sqlvec.sql.parser.plpgsql.steps import labelled_block
from sqlvec.sql.parser.reader import too_complex
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.syntax import plpgsql as pl

__all__ = ["Header", "parse_program"]


@lru_cache(maxsize=256)
def parse_program(text: str, header: Header) -> pl.Program:
    """Parse the body of a function, a procedure or DO."""
    reader = ProgramReader(text, header)
    conflict: pl.Conflict = "error"
    while reader.accept("#"):
        if reader.accept("variable_conflict"):
            conflict = reader.one_of(*get_args(pl.Conflict))
        else:
            reader.one_of("print_strict_params on", "print_strict_params off", "option dump")
    try:
        block = labelled_block(reader)
    except RecursionError:
        raise too_complex() from None
    reader.accept(";")
    if reader.token.kind is not Kind.END:
        raise reader.error()
    return pl.Program(tuple(reader.variables), block, conflict, reader.words_since(0))
