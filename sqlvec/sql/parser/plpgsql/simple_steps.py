"""Parses the statements that hold no others."""

import re
from collections.abc import Callable

from sqlvec import errors
from sqlvec.conditions import SQLSTATE, sqlstates_of
from sqlvec.sql import syntax as s
from sqlvec.sql.parser import parse_expression
from sqlvec.sql.parser.plpgsql import cursors
from sqlvec.sql.parser.plpgsql.reader import ProgramReader
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.syntax import plpgsql as pl

_LEVELS = ("debug", "log", "info", "notice", "warning", "exception")
_OPTIONS = (
    "errcode", "message", "detail", "hint", "column", "constraint", "datatype", "table", "schema",
)  # fmt: skip
_CURRENT_ITEMS = ("row_count", "pg_routine_oid")
_STACKED_ITEMS = (
    "returned_sqlstate", "message_text", "column_name", "constraint_name", "pg_datatype_name",
    "table_name", "schema_name", "pg_exception_detail", "pg_exception_hint", "pg_exception_context",
)  # fmt: skip


def step(reader: ProgramReader, at: str) -> pl.Step:
    """Read a statement, up to its semicolon. `at` begins the name of its place."""
    if reader.at_assignment():
        return _assignment(reader, f"{at} assignment")
    if read := _READERS.get(word := reader.token.key):
        reader.advance()
        return read(reader, f"{at} {word.upper()}")
    return _sql(reader, f"{at} {word.upper() if word in ('call', 'do') else 'SQL statement'}")


def _assignment(reader: ProgramReader, place: str) -> pl.Assign:
    start, first, target, element = reader.index, reader.token, reader.target(), None
    if reader.at("["):
        reader.skip_to(":=", "=")
        part = parse_expression(reader.text_since(first))
        if not isinstance(part, s.Subscript) or isinstance(part.operand, s.Field):
            raise errors.unsupported("assignment to a field of an element")
        element = pl.Element(part.operand, part.subscripts)
    reader.one_of(":=", "=")
    return pl.Assign(place, target, reader.selecting(reader.text_to(";"), start, element))


def _sql(reader: ProgramReader, place: str) -> pl.Run:
    start, first, into, cut = reader.index, reader.token, None, slice(0, 0)
    while True:
        reader.skip_to(";", "into")
        if reader.at(";"):
            break
        is_table = reader.peek(-1).key in ("insert", "merge") or first.key == "import"
        word = reader.advance()
        if not is_table:
            if into:
                raise reader.failure("INTO specified more than once")
            into = reader.into()
            cut = slice(word.start - first.start, reader.token.start - first.start)
    text = reader.text_since(first)
    text = (text[: cut.start] + " " * len(text[cut]) + text[cut.stop :]).rstrip()
    return pl.Run(place, reader.sql(text, start), into)


def _execute(reader: ProgramReader, place: str) -> pl.Run:
    text, into, arguments = reader.value(";", "into", "using"), None, tuple[pl.Sql, ...]()
    while not reader.at(";"):
        if into is None and reader.accept("into"):
            into = reader.into()
        elif not arguments and reader.accept("using"):
            arguments = reader.values(";", "into")
        else:
            raise reader.error()
    return pl.Run(place, pl.Dynamic(text, arguments), into, discards=True)


def _jump(reader: ProgramReader, place: str) -> pl.Jump:
    exits = place.endswith("EXIT")
    label = None if reader.token.key in (";", "when") else reader.label()
    if label is None and not any(is_loop for _, is_loop in reader.labels):
        if exits:
            raise reader.failure("EXIT cannot be used outside a loop, unless it has a label")
        raise reader.failure("CONTINUE cannot be used outside a loop")
    if label is not None:
        is_loop = dict([(reader.header.name, False), *reader.labels]).get(label)
        if is_loop is None:
            raise reader.failure(
                f'there is no label "{label}" attached to any block or loop '
                "enclosing this statement"
            )
        if not (is_loop or exits):
            raise reader.failure(f'block label "{label}" cannot be used in CONTINUE')
    return pl.Jump(place, exits, label, reader.value(";") if reader.accept("when") else None)


def _return(reader: ProgramReader, place: str) -> pl.Step:
    header = reader.header
    form = reader.choose("next", "query")
    if form and header.returns != "set":
        raise errors.DatatypeMismatch(f"cannot use RETURN {form.upper()} in a non-SETOF function")
    if form == "query":
        return pl.ReturnQuery(f"{place} QUERY", reader.rows(";"))
    needs_value = not header.has_outputs and (bool(form) or header.returns == "value")
    if not (needs_value or reader.at(";")):
        if header.returns == "procedure":
            raise reader.failure("RETURN cannot have a parameter in a procedure")
        is_set = header.returns == "set" and not form
        why = "returning void" if header.returns == "void" else "with OUT parameters"
        raise errors.DatatypeMismatch(
            f"RETURN{' NEXT' * bool(form)} cannot have a parameter in function "
            f"{'returning set' if is_set else why}",
            hint="Use RETURN NEXT or RETURN QUERY." if is_set else None,
        )
    value = reader.value(";") if needs_value else None
    return pl.ReturnNext(f"{place} NEXT", value) if form else pl.Return(place, value)


def condition(reader: ProgramReader) -> str:
    """Read the name of a condition, or `SQLSTATE 'code'`."""
    if not reader.accept("sqlstate"):
        sqlstates_of(name := reader.label())
        return name
    if not SQLSTATE.fullmatch(code := reader.string()):
        raise reader.failure(f"invalid SQLSTATE code at or near \"'{code}'\"")
    return code


def _raise(reader: ProgramReader, place: str) -> pl.Raise:
    level = reader.choose(*_LEVELS)
    texts: list[str] = []
    arguments: tuple[pl.Sql, ...] = ()
    name = None
    if reader.token.kind is Kind.STRING:
        texts.append("")
        for piece in re.split("(%%?)", reader.string()):
            if piece == "%":
                texts.append("")
            else:
                texts[-1] += "%" if piece == "%%" else piece
        arguments = reader.values(";", "using") if reader.accept(",") else ()
        if len(arguments) != len(texts) - 1:
            amount = "few" if len(arguments) < len(texts) - 1 else "many"
            raise errors.SqlSyntaxError(f"too {amount} parameters specified for RAISE")
    elif reader.token.key != "using" and (level or not reader.at(";")):
        name = condition(reader)
    options = reader.listed(lambda _: _option(reader)) if reader.accept("using") else ()
    return pl.Raise(place, level or "exception", tuple(texts), arguments, name, options)


def _option(reader: ProgramReader) -> tuple[str, pl.Sql]:
    name = reader.one_of(*_OPTIONS)
    reader.one_of("=", ":=")
    return name, reader.value(";", ",")


def _assert(reader: ProgramReader, place: str) -> pl.Assert:
    test = reader.value(";", ",")
    return pl.Assert(place, test, reader.value(";") if reader.accept(",") else None)


def _diagnostics(reader: ProgramReader, place: str) -> pl.Diagnose:
    stacked = reader.choose("current", "stacked") == "stacked"
    reader.expect("diagnostics")

    def item() -> tuple[pl.Target, str]:
        target = reader.target()
        reader.one_of("=", ":=")
        name = reader.one_of("pg_context", *_CURRENT_ITEMS, *_STACKED_ITEMS)
        if name in (_CURRENT_ITEMS if stacked else _STACKED_ITEMS):
            raise reader.failure(
                f"diagnostics item {name.upper()} is not allowed in "
                f"GET {'STACKED' if stacked else 'CURRENT'} DIAGNOSTICS"
            )
        return target, name

    items = reader.listed(lambda _: item())
    return pl.Diagnose(f"{place}{' STACKED' * stacked} DIAGNOSTICS", items, stacked)


def _end_transaction(reader: ProgramReader, place: str) -> pl.EndTransaction:
    chain = reader.choose("and chain", "and no chain") == "and chain"
    return pl.EndTransaction(place, place.endswith("COMMIT"), chain)


_READERS: dict[str, Callable[[ProgramReader, str], pl.Step]] = {
    "assert": _assert,
    "close": cursors.close,
    "commit": _end_transaction,
    "continue": _jump,
    "execute": _execute,
    "exit": _jump,
    "fetch": cursors.fetch,
    "get": _diagnostics,
    "move": cursors.fetch,
    "open": cursors.open_,
    "perform": lambda reader, place: pl.Run(place, reader.value(";"), discards=True),
    "raise": _raise,
    "return": _return,
    "rollback": _end_transaction,
}
