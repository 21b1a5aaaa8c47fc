"""Statements about what a session keeps by name: prepared statements and cursors."""

from sqlvec.sql import syntax as s
from sqlvec.sql.parser.reader import Reader, read_expression
from sqlvec.sql.parser.type_names import type_name

_CURSOR_OPTIONS = ("asensitive", "insensitive", "no scroll", "scroll")
DIRECTIONS = {"next": (1, False), "prior": (-1, False), "first": (1, True), "last": (-1, True)}


def prepare(reader: Reader) -> s.Prepare:
    if reader.at("transaction") and reader.peek().key not in ("as", "("):
        reader.refuse({"transaction": "two-phase commit"})
    name = reader.name()
    types = reader.enclosed_list(type_name) if reader.at("(") else ()
    reader.expect("as")
    # `$1` is now the prepared statement's own parameter.
    outside, reader.parameter_count = (reader.style, reader.parameter_count), 0
    statement = reader.query_or_write()
    count = max(reader.parameter_count, len(types))
    if reader.style in (None, "numeric"):
        reader.style, reader.parameter_count = outside
    return s.Prepare(name, types, count, statement)


def execute(reader: Reader) -> s.Execute:
    return s.Execute(reader.name(), reader.enclosed_list(read_expression) if reader.at("(") else ())


def _name_or_all(reader: Reader) -> str | None:
    return None if reader.accept("all") else reader.name()


def deallocate(reader: Reader) -> s.Deallocate:
    reader.accept("prepare")
    return s.Deallocate(_name_or_all(reader))


def declare(reader: Reader) -> s.Declare:
    name = reader.name()
    options = set(iter(lambda: reader.choose(*_CURSOR_OPTIONS), None))
    reader.refuse({"binary": "a binary cursor"})
    reader.expect("cursor")
    hold = reader.choose("with hold", "without hold") == "with hold"
    reader.expect("for")
    return s.Declare(name, reader.query(), "no scroll" not in options, hold)


def _count(reader: Reader) -> int:
    sign = -1 if reader.choose("+", "-") == "-" else 1
    return sign * reader.integer()


def fetch(reader: Reader, move: bool = False) -> s.Fetch:
    if direction := reader.choose(*DIRECTIONS):
        count, absolute = DIRECTIONS[direction]
        one_row = absolute
    elif direction := reader.choose("absolute", "relative"):
        count, absolute, one_row = _count(reader), direction == "absolute", True
    else:
        sign = -1 if reader.choose("forward", "backward") == "backward" else 1
        rows = 2**63 if reader.accept("all") else _count(reader) if reader.at_number() else 1
        count, absolute, one_row = sign * rows, False, False
    reader.choose("from", "in")
    return s.Fetch(reader.name(), count, absolute, one_row, move)


def close(reader: Reader) -> s.Close:
    return s.Close(_name_or_all(reader))


def unlisten(reader: Reader) -> s.Unlisten:
    if not reader.accept("*"):
        reader.name()
    return s.Unlisten()
