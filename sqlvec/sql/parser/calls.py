"""Function calls: ordinary ones with their windows, and those that have a syntax of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.reader import Reader, read_expression
from sqlvec.sql.parser.tokens import Kind
from sqlvec.types.keywords import NOT_FUNCTION_NAMES

NORMAL_FORMS = ("nfc", "nfd", "nfkc", "nfkd")


def call(name: str, *arguments: s.Expr, position: int | None) -> s.FunctionCall:
    return s.FunctionCall(s.Name(name, position=position), arguments, position=position)


def ordinary_call(reader: Reader, name: s.Name) -> s.FunctionCall:
    """Read what follows a function's name."""
    result = s.FunctionCall(name, position=name.position)
    reader.expect("(")
    if reader.accept("* )"):
        result = replace(result, star=True)
    elif not reader.accept(")"):
        result = _arguments(reader, name)
        reader.expect(")")
    if reader.accept("within group"):
        if result.order or result.distinct or result.variadic:
            raise errors.SqlSyntaxError(
                "cannot use ORDER BY, DISTINCT or VARIADIC with WITHIN GROUP",
                position=name.position,
            )
        reader.expect("( order by")
        result = replace(result, order=reader.listed(sort_item), within_group=True)
        reader.expect(")")
    if reader.accept("filter"):
        reader.expect("( where")
        result = replace(result, filter=reader.expression())
        reader.expect(")")
    if reader.accept("over"):
        position = reader.token.position
        if reader.at("("):
            return replace(result, over=window(reader))
        return replace(result, over=s.Window(reader.name(), bare=True, position=position))
    return result


def _arguments(reader: Reader, name: s.Name) -> s.FunctionCall:
    quantifier = reader.choose("distinct", "all")
    arguments: list[s.Expr] = []
    names: list[str] = []
    variadic = False
    while not arguments or (not variadic and reader.accept(",")):
        variadic = not quantifier and reader.accept("variadic")
        position = reader.token.position
        if reader.peek().key in ("=>", ":="):
            names.append(reader.name(NOT_FUNCTION_NAMES))
            reader.advance()
            if names[-1] in names[:-1]:
                raise errors.SqlSyntaxError(
                    f'argument name "{names[-1]}" used more than once', position=position
                )
        elif names:
            raise errors.SqlSyntaxError(
                "positional argument cannot follow named argument", position=position
            )
        arguments.append(reader.expression())
    return s.FunctionCall(
        name,
        tuple(arguments),
        tuple(names),
        distinct=quantifier == "distinct",
        variadic=variadic,
        order=_order_by(reader),
        position=name.position,
    )


def _order_by(reader: Reader) -> tuple[s.SortItem, ...]:
    if not reader.accept("order"):
        return ()
    reader.expect("by")
    return reader.listed(sort_item)


def sort_item(reader: Reader) -> s.SortItem:
    position = reader.token.position
    expression = reader.expression()
    if reader.accept("using"):
        if reader.token.kind is Kind.OPERATOR and reader.token.key not in ("<", ">"):
            raise errors.unsupported(f"ORDER BY USING {reader.token.key}", reader.token.position)
        descending = reader.one_of("<", ">") == ">"
    else:
        descending = reader.choose("asc", "desc") == "desc"
    return s.SortItem(expression, descending, nulls_first(reader, descending), position=position)


def nulls_first(reader: Reader, descending: bool) -> bool:
    placing = reader.choose("nulls first", "nulls last")
    return placing == "nulls first" if placing else descending


def window(reader: Reader) -> s.Window:
    position = reader.token.position
    reader.expect("(")
    base = None
    if reader.at_name() and reader.token.key not in ("partition", "rows", "range", "groups"):
        base = reader.name()
    partition: tuple[s.Expr, ...] = ()
    if reader.accept("partition"):
        reader.expect("by")
        partition = reader.listed(read_expression)
    result = s.Window(base, partition, _order_by(reader), _frame(reader), position=position)
    reader.expect(")")
    return result


_FRAME_MODES: tuple[Literal["rows", "range", "groups"], ...] = ("rows", "range", "groups")
_EXCLUSIONS: tuple[Literal["current row", "group", "ties"], ...] = ("current row", "group", "ties")
_BOUND_ORDER = ("preceding", "current row", "following")


def _frame(reader: Reader) -> s.Frame | None:
    position = reader.token.position
    if not (mode := reader.choose(*_FRAME_MODES)):
        return None
    between = reader.accept("between")
    start, end = _frame_bound(reader), s.FrameBound("current row")
    if between:
        reader.expect("and")
        end = _frame_bound(reader)
    problem = None
    if start == s.FrameBound("following"):
        problem = "frame start cannot be UNBOUNDED FOLLOWING"
    elif end == s.FrameBound("preceding"):
        problem = "frame end cannot be UNBOUNDED PRECEDING"
    elif _BOUND_ORDER.index(start.kind) > _BOUND_ORDER.index(end.kind):
        origin = "following row" if start.kind == "following" else "current row"
        problem = f"frame starting from {origin} cannot have preceding rows"
    if problem:
        raise errors.WindowingError(problem, position=position)
    exclude = None
    if reader.accept("exclude") and not reader.accept("no others"):
        exclude = reader.one_of(*_EXCLUSIONS)
    return s.Frame(mode, start, end, exclude, position=position)


def _frame_bound(reader: Reader) -> s.FrameBound:
    position = reader.token.position
    if reader.accept("current row"):
        return s.FrameBound("current row", position=position)
    offset = None if reader.accept("unbounded") else reader.expression()
    if reader.one_of("preceding", "following") == "preceding":
        return s.FrameBound("preceding", offset, position=position)
    return s.FrameBound("following", offset, position=position)


# Each of these reads what is between the parentheses, and gives a function's name and arguments.
_Form = tuple[str, tuple[s.Expr, ...]]


def _extract(reader: Reader) -> _Form:
    position = reader.token.position
    field = s.Literal("string", reader.word_or_string(), position=position)
    reader.expect("from")
    return "extract", (field, reader.expression())


def _position(reader: Reader) -> _Form:
    sought = reader.expression(restricted=True)
    reader.expect("in")
    return "position", (reader.expression(restricted=True), sought)


def _more_arguments(reader: Reader) -> tuple[s.Expr, ...]:
    return reader.listed(read_expression) if reader.accept(",") else ()


def _substring(reader: Reader) -> _Form:
    text = reader.expression()
    if reader.accept("similar"):
        pattern = reader.expression()
        reader.expect("escape")
        return "substring", (text, pattern, reader.expression())
    if reader.accept("from"):
        start = reader.expression()
        length = (reader.expression(),) if reader.accept("for") else ()
        return "substring", (text, start, *length)
    if reader.accept("for"):
        count = reader.expression()
        if reader.accept("from"):
            return "substring", (text, reader.expression(), count)
        return "substring", (text, s.Literal("integer", "1"), s.Cast(count, s.TypeName("int4")))
    return "substring", (text, *_more_arguments(reader))


def _overlay(reader: Reader) -> _Form:
    text = reader.expression()
    if not reader.accept("placing"):
        return "overlay", (text, *_more_arguments(reader))
    replacement = reader.expression()
    reader.expect("from")
    start = reader.expression()
    length = (reader.expression(),) if reader.accept("for") else ()
    return "overlay", (text, replacement, start, *length)


def _trim(reader: Reader) -> _Form:
    side = reader.choose("both", "leading", "trailing") or "both"
    name = {"both": "btrim", "leading": "ltrim", "trailing": "rtrim"}[side]
    if reader.accept("from"):
        return name, reader.listed(read_expression)
    first = reader.expression()
    if reader.accept("from"):
        return name, (*reader.listed(read_expression), first)
    return name, (first, *_more_arguments(reader))


def _normalize(reader: Reader) -> _Form:
    text = reader.expression()
    if not reader.accept(","):
        return "normalize", (text,)
    return "normalize", (text, s.Literal("string", reader.one_of(*NORMAL_FORMS).upper()))


def _nullif(reader: Reader) -> _Form:
    value = reader.expression()
    reader.expect(",")
    return "nullif", (value, reader.expression())


def _json_object(reader: Reader) -> _Form:
    position = reader.token.position
    arguments = () if reader.token.key in (")", "returning") else reader.listed(read_expression)
    if not arguments or reader.token.key in (":", "value"):
        raise errors.unsupported("the SQL/JSON constructor JSON_OBJECT", position)
    return "json_object", arguments


def _plain(name: str) -> Callable[[Reader], _Form]:
    return lambda reader: (name, reader.listed(read_expression))


SPECIAL_FORMS: dict[str, Callable[[Reader], _Form]] = {
    "extract": _extract,
    "position": _position,
    "substring": _substring,
    "overlay": _overlay,
    "trim": _trim,
    "normalize": _normalize,
    "nullif": _nullif,
    "json_object": _json_object,
    **{name: _plain(name) for name in ("coalesce", "greatest", "least", "grouping")},
}
