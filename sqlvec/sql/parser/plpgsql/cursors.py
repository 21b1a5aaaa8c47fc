"""Parses OPEN, FETCH, MOVE and CLOSE."""

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.named import DIRECTIONS
from sqlvec.sql.parser.plpgsql.reader import ProgramReader
from sqlvec.sql.syntax import plpgsql as pl


def _variable(reader: ProgramReader) -> int:
    name = reader.dotted()
    if name not in reader.slots:
        raise reader.failure(f'"{".".join(name)}" is not a known variable')
    if reader.variables[reader.slots[name]].cursor is None:
        raise errors.DatatypeMismatch(f'variable "{name[-1]}" must be of type cursor or refcursor')
    return reader.slots[name]


def arguments(reader: ProgramReader, cursor: pl.Cursor, place: str) -> tuple[pl.Assign, ...]:
    """Read the arguments of a bound cursor, as assignments to its parameters."""
    by_name = {reader.variables[slot].name: slot for slot in cursor.parameters}
    given: dict[int, pl.Assign] = {}
    for position, slot in enumerate(cursor.parameters):
        reader.expect("," if position else "(")
        if reader.peek().key in (":=", "=>"):
            if (name := reader.label()) not in by_name:
                raise reader.failure(f'cursor has no argument named "{name}"')
            slot = by_name[name]
            reader.advance()
        if slot in given:
            raise reader.failure("value for a parameter of a cursor specified more than once")
        given[slot] = pl.Assign(place, pl.Target(slot), reader.value(")", ","))
    if given:
        reader.expect(")")
    return tuple(given[slot] for slot in cursor.parameters)


def open_(reader: ProgramReader, place: str) -> pl.Open:
    cursor = reader.variables[slot := _variable(reader)].cursor
    assert cursor is not None
    if cursor.query:
        return pl.Open(place, slot, cursor.query, cursor.scrolls, arguments(reader, cursor, place))
    scrolls = reader.choose("no scroll", "scroll") != "no scroll"
    reader.expect("for")
    return pl.Open(place, slot, reader.rows(";"), scrolls)


def fetch(reader: ProgramReader, place: str) -> pl.Fetch:
    is_move, count, amount = place.endswith("MOVE"), 1, None
    absolute = one_row = False
    if direction := reader.choose(*DIRECTIONS):
        count, absolute = DIRECTIONS[direction]
        one_row = absolute
    elif direction := reader.choose("absolute", "relative"):
        amount, absolute, one_row = reader.value("from", "in"), direction == "absolute", True
    else:
        count = -1 if reader.choose("forward", "backward") == "backward" else 1
        is_name = reader.peek().key in ("into", ";", ".")
        if reader.accept("all"):
            count *= 2**63
        elif not (is_name or reader.token.key in ("from", "in")):
            amount = reader.value("from", "in")
        if not is_move and (amount or abs(count) > 1):
            raise errors.FeatureNotSupported("FETCH statement cannot return multiple rows")
    reader.choose("from", "in")
    slot = _variable(reader)
    if not is_move:
        reader.expect("into")
    motion = s.Fetch("", count, absolute, one_row, is_move)
    return pl.Fetch(place, slot, motion, amount, () if is_move else reader.targets())


def close(reader: ProgramReader, place: str) -> pl.Close:
    return pl.Close(place, _variable(reader))
