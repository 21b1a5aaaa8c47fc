"""Parses blocks, and the statements that hold other statements."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.plpgsql import cursors, simple_steps
from sqlvec.sql.parser.plpgsql.declarations import declarations
from sqlvec.sql.parser.plpgsql.reader import ProgramReader
from sqlvec.sql.syntax import plpgsql as pl

_SUBJECT = "$case"  # which no program can name, unless in quotes


def labelled_block(reader: ProgramReader) -> pl.Block:
    return _block(reader, _label(reader))


def _label(reader: ProgramReader) -> str | None:
    if not reader.accept("<<"):
        return None
    label = reader.label()
    reader.expect(">>")
    return label


def _end(reader: ProgramReader, phrase: str, label: str | None) -> None:
    reader.expect(phrase)
    if reader.at_end():
        return
    if (given := reader.label()) != label:
        if label is None:
            raise reader.failure(f'end label "{given}" specified for unlabeled block')
        raise reader.failure(f'end label "{given}" differs from block\'s label "{label}"')


def _block(reader: ProgramReader, label: str | None) -> pl.Block:
    with reader.within(label, is_loop=False):
        declared = declarations(reader, label)
        place = f"line {reader.line} at statement block"
        reader.expect("begin")
        body, handlers, slot = _steps(reader), list[pl.Handler](), len(reader.variables)
        if reader.accept("exception"):
            for name in ("sqlstate", "sqlerrm"):
                reader.declare(pl.Variable(name, s.TypeName("text"), constant=True), label)
            while not handlers or reader.at("when"):
                handlers.append(_handler(reader))
    _end(reader, "end", label)
    return pl.Block(place, label, declared, body, tuple(handlers), slot)


def _handler(reader: ProgramReader) -> pl.Handler:
    reader.expect("when")
    conditions: list[str] = []
    while not conditions or reader.accept("or"):
        conditions.append("others" if reader.accept("others") else simple_steps.condition(reader))
    reader.expect("then")
    return pl.Handler(tuple(conditions), _steps(reader))


def _steps(reader: ProgramReader) -> pl.Steps:
    steps = []
    while reader.token.key not in ("end", "else", "elsif", "elseif", "when", "exception"):
        if not reader.accept("null"):
            steps.append(_step(reader))
        reader.expect(";")
    return tuple(steps)


def _step(reader: ProgramReader) -> pl.Step:
    label = _label(reader)
    at = f"line {reader.line} at"
    if reader.token.key in ("declare", "begin"):
        return _block(reader, label)
    if reader.token.key in ("loop", "while", "for", "foreach"):
        with reader.within(label, is_loop=True):
            loop = _loop(reader, label, at)
        _end(reader, "end loop", label)
        return loop
    if label is not None or reader.at_end():
        raise reader.error()
    if reader.accept("if"):
        return _if(reader, f"{at} IF")
    if reader.accept("case"):
        return _case(reader, f"{at} CASE")
    return simple_steps.step(reader, at)


def _then(reader: ProgramReader, condition: pl.Sql) -> tuple[pl.Sql, pl.Steps]:
    reader.expect("then")
    return condition, _steps(reader)


def _if(reader: ProgramReader, place: str) -> pl.Choice:
    branches = [_then(reader, reader.value("then"))]
    while reader.choose("elsif", "elseif"):
        branches.append(_then(reader, reader.value("then")))
    otherwise = _steps(reader) if reader.accept("else") else ()
    reader.expect("end if")
    return pl.Choice(place, tuple(branches), otherwise)


def _case(reader: ProgramReader, place: str) -> pl.Choice:
    subject, slots = None, reader.slots
    if not reader.at("when"):
        value = reader.value("when")
        subject = pl.Assign(place, pl.Target(reader.declare(pl.Variable(_SUBJECT), None)), value)
    branches: list[tuple[pl.Sql, pl.Steps]] = []
    while not branches or reader.at("when"):
        reader.expect("when")
        if subject:
            start = reader.index
            test = reader.selecting(f'"{_SUBJECT}" IN ({reader.text_to("then")})', start)
            test = replace(test, words=test.words | {_SUBJECT})
        else:
            test = reader.value("then")
        branches.append(_then(reader, test))
    otherwise = _steps(reader) if reader.accept("else") else None
    reader.expect("end case")
    reader.slots = slots
    return pl.Choice(place, tuple(branches), otherwise, subject)


def _body(reader: ProgramReader) -> pl.Steps:
    reader.expect("loop")
    return _steps(reader)


def _loop(reader: ProgramReader, label: str | None, at: str) -> pl.Step:
    if reader.accept("for"):
        return _for(reader, label, at)
    if reader.accept("foreach"):
        targets = reader.targets()
        depth = reader.integer() if reader.accept("slice") else 0
        reader.expect("in array")
        array = reader.value("loop")
        return pl.ForEach(f"{at} FOREACH over array", label, _body(reader), targets, array, depth)
    condition = reader.value("loop") if reader.accept("while") else None
    return pl.Loop(f"{at} {'WHILE' if condition else 'LOOP'}", label, _body(reader), condition)


def _for(reader: ProgramReader, label: str | None, at: str) -> pl.Step:
    start = reader.index
    reader.skip_to("in")
    source = reader.slots.get((reader.peek().text,))
    cursor = None if source is None else reader.variables[source].cursor
    reader.skip_to("loop", "..")
    is_range = reader.at("..")
    reader.move_to(start)
    if is_range:
        return _for_range(reader, label, f"{at} FOR with integer loop variable")
    if cursor:
        return _for_cursor(reader, label, f"{at} FOR over cursor", cursor)
    if reader.peek().key == "in" and (reader.token.text,) not in reader.slots:
        raise reader.failure(
            "loop variable of loop over rows must be a record variable or list of scalar variables"
        )
    targets = reader.targets()
    reader.expect("in")
    query = reader.rows("loop")
    over = "EXECUTE statement" if isinstance(query, pl.Dynamic) else "SELECT rows"
    return pl.ForRows(f"{at} FOR over {over}", label, _body(reader), targets, query)


def _for_cursor(
    reader: ProgramReader, label: str | None, place: str, cursor: pl.Cursor
) -> pl.Block:
    """Read a loop over a bound cursor, as a block that declares its record and runs its query."""
    name = reader.label()
    reader.expect("in")
    if cursor.query is None:
        raise reader.failure("cursor FOR loop must use a bound cursor variable")
    reader.advance()
    arguments = cursors.arguments(reader, cursor, place)
    slot = reader.declare(pl.Variable(name, s.TypeName("record")), label)
    loop = pl.ForRows(place, label, _body(reader), (pl.Target(slot),), cursor.query)
    return pl.Block(place, None, range(slot, slot + 1), (*arguments, loop))


def _for_range(reader: ProgramReader, label: str | None, place: str) -> pl.ForRange:
    name = reader.label()
    if reader.at(","):
        raise errors.SqlSyntaxError("integer FOR loop must have only one target variable")
    reader.expect("in")
    reverse, first = reader.accept("reverse"), reader.value("..")
    reader.advance()
    last = reader.value("loop", "by")
    by = reader.value("loop") if reader.accept("by") else None
    slot = reader.declare(pl.Variable(name, s.TypeName("int4")), label)
    return pl.ForRange(place, label, _body(reader), slot, first, last, by, reverse)
