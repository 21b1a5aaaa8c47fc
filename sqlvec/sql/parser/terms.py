"""The operands of expressions: constants, names, calls, CASE and whatever is in brackets."""

from collections.abc import Callable

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.calls import SPECIAL_FORMS, call, ordinary_call
from sqlvec.sql.parser.reader import Reader, qualify, read_expression, read_query
from sqlvec.sql.parser.tokens import Kind, Token
from sqlvec.sql.parser.type_names import at_standard_literal, modifier, standard_literal, type_name
from sqlvec.types.keywords import COLUMN_NAMES_ONLY, NOT_FUNCTION_NAMES

_CLOCKS = {"current_time", "current_timestamp", "localtime", "localtimestamp"}
BARE_FUNCTIONS = _CLOCKS | {
    "current_catalog", "current_date", "current_role", "current_schema", "current_user",
    "session_user", "system_user", "user",
}  # fmt: skip


def constant(token: Token) -> s.Literal | None:
    kind, position = token.kind, token.start + 1
    if kind is Kind.INTEGER:
        return s.Literal("integer", token.text, position=position)
    if kind is Kind.DECIMAL:
        return s.Literal("decimal", token.text, position=position)
    if kind is Kind.STRING:
        return s.Literal("string", token.text, position=position)
    if kind is Kind.BITS:
        return s.Literal("bits", token.text, position=position)
    if token.key in ("true", "false"):
        return s.Literal("boolean", token.key, position=position)
    return s.Literal("null", "null", position=position) if token.key == "null" else None


def term(reader: Reader) -> s.Expr:
    token = reader.token
    key, position = token.key, token.position
    if literal := constant(token):
        reader.advance()
        return literal
    if reader.at_parameter():
        return _indirection(reader, reader.parameter())
    if read := _OPENERS.get(key):
        return read(reader)
    if at_standard_literal(reader):
        return standard_literal(reader)
    called = reader.peek().key == "("
    if key in BARE_FUNCTIONS and not (called and key == "current_schema"):
        reader.advance()
        if called and key in _CLOCKS:
            precision = s.Literal("integer", str(reader.enclosed(Reader.integer)))
            return call(key, precision, position=position)
        return call(key, position=position)
    if called and key in COLUMN_NAMES_ONLY:
        return _keyword_call(reader)
    if called or reader.peek().kind is Kind.STRING:
        return _call_or_literal(reader, s.Name(reader.name(NOT_FUNCTION_NAMES), position=position))
    return _named(reader)


def _keyword_call(reader: Reader) -> s.Expr:
    token = reader.advance()
    key, position = token.key, token.position
    if key == "exists":
        return s.Subquery("exists", reader.enclosed(read_query), position=position)
    if key == "row":
        fields = reader.enclosed_list(read_expression, empty=True)
        return _overlaps(reader, s.Row(fields, position=position))
    if key in SPECIAL_FORMS:
        name, arguments = reader.enclosed(SPECIAL_FORMS[key])
        return call(name, *arguments, position=position)
    if key == "merge_action":
        reader.expect("( )")
        return call(key, position=position)
    if key.startswith(("json", "xml")) or key == "treat":
        raise errors.unsupported(f"{key.upper()}()", position)
    raise reader.error()


def _named(reader: Reader) -> s.Expr:
    position = reader.token.position
    reader.refuse({"collation for": "COLLATION FOR"})
    parts = [reader.name()]
    while reader.accept("."):
        if reader.accept("*"):
            return s.Star(tuple(parts), position=position)
        parts.append(reader.label())
    if reader.token.key == "(" or reader.token.kind is Kind.STRING:
        return _call_or_literal(reader, qualify(tuple(parts), position))
    return _indirection(reader, s.ColumnName(tuple(parts), position=position))


def _call_or_literal(reader: Reader, name: s.Name) -> s.Expr:
    """Read `f(1)`, or a constant such as `date '2020-01-01'` or `vector(2) '[1,2]'`."""
    modifiers: tuple[int, ...] = ()
    if reader.token.key == "(":
        if reader.peek(reader.token.close + 1 - reader.index).kind is not Kind.STRING:
            return ordinary_call(reader, name)
        modifiers = tuple(map(modifier, reader.enclosed_list(read_expression)))
    type = s.TypeName(name.name, name.schema, modifiers, position=name.position)
    return s.Cast(term(reader), type, position=name.position)


def _indirection(reader: Reader, operand: s.Expr) -> s.Expr:
    while reader.token.key in ("[", "."):
        position = operand.position
        if reader.token.key == "[":
            operand = s.Subscript(operand, subscripts(reader), position=position)
        elif reader.accept(". *"):
            return s.Field(operand, None, position=position)
        else:
            reader.advance()
            operand = s.Field(operand, reader.label(), position=position)
    return operand


def subscripts(reader: Reader) -> tuple[s.Expr | s.Slice, ...]:
    items: list[s.Expr | s.Slice] = []
    while reader.accept("["):
        lower = None if reader.at(":") else reader.expression()
        if lower is None or reader.at(":"):
            reader.advance()
            items.append(s.Slice(lower, None if reader.at("]") else reader.expression()))
        else:
            items.append(lower)
        reader.expect("]")
    return tuple(items)


def _parenthesized(reader: Reader) -> s.Expr:
    position = reader.token.position
    if reader.at_query():
        subquery = s.Subquery("scalar", reader.enclosed(read_query), position=position)
        return _indirection(reader, subquery)
    items = reader.enclosed_list(read_expression)
    if len(items) == 1:
        return _indirection(reader, items[0])
    return _overlaps(reader, s.Row(items, position=position))


def _overlaps(reader: Reader, left: s.Row) -> s.Expr:
    position = reader.token.position
    if not reader.accept("overlaps"):
        return left
    reader.accept("row")
    right = reader.enclosed_list(read_expression)
    if len(left.fields) != 2 or len(right) != 2:
        raise errors.SqlSyntaxError(
            "wrong number of parameters in OVERLAPS expression", position=position
        )
    return call("overlaps", *left.fields, *right, position=position)


def _case(reader: Reader) -> s.Case:
    position = reader.advance().position
    operand = None if reader.at("when") else reader.expression()
    conditions: list[s.Expr] = []
    results: list[s.Expr] = []
    while not conditions or reader.at("when"):
        reader.expect("when")
        conditions.append(reader.expression())
        reader.expect("then")
        results.append(reader.expression())
    default = reader.expression() if reader.accept("else") else None
    reader.expect("end")
    return s.Case(operand, tuple(conditions), tuple(results), default, position=position)


def _cast(reader: Reader) -> s.Cast:
    position = reader.advance().position
    reader.expect("(")
    operand = reader.expression()
    reader.expect("as")
    type = type_name(reader)
    reader.expect(")")
    return s.Cast(operand, type, position=position)


def _array(reader: Reader) -> s.Expr:
    position = reader.advance().position
    if reader.at("("):
        return s.Subquery("array", reader.enclosed(read_query), position=position)
    return _array_elements(reader, position)


def _array_elements(reader: Reader, position: int | None = None) -> s.Array:
    position = position or reader.token.position
    reader.expect("[")
    elements: tuple[s.Expr, ...] = ()
    if reader.token.kind is Kind.NUMBERS:
        elements = (s.Numbers(reader.advance().text, position=position),)
    elif reader.at("["):
        elements = reader.listed(_array_elements)
    elif not reader.at("]"):
        elements = reader.listed(read_expression)
    reader.expect("]")
    return s.Array(elements, position=position)


_OPENERS: dict[str, Callable[[Reader], s.Expr]] = {
    "(": _parenthesized,
    "case": _case,
    "cast": _cast,
    "array": _array,
    "default": lambda reader: s.Default(position=reader.advance().position),
}
