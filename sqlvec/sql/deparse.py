"""Prints bound expressions as SQL text, in the style of PostgreSQL's `pg_get_expr` and EXPLAIN.

The catalog stores this text, so it must bind again to an equal expression. `definition_printer/`
cannot do this job, since it prints syntax trees, and an expression that the planner made has none.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sqlvec.sql import expressions as e
from sqlvec.sql.syntax import SortItem
from sqlvec.sql.tree import substitute
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.records import RecordType
from sqlvec.types.subscripts import FROM_START, TO_END
from sqlvec.types.text import TEXT, VARCHAR, quote_identifier

_KEYWORD_FUNCTIONS = {
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("current_catalog", "current_role", "current_user", "session_user", "user"),
}
# Without a modifier, the usual names of these would be read as having a length of 1.
_UNLIMITED = {"bpchar": "bpchar", "bit": '"bit"'}


@dataclass(frozen=True, slots=True)
class Verbatim(e.Expr):
    """Text to print in place of an expression, for EXPLAIN."""

    text: str


def deparse(expression: e.Expr) -> str:
    """Return the SQL text of a bound expression.

    A cast that was added to fit the whole expression to a column is left out.
    """
    if isinstance(expression, e.Cast) and not (
        expression.explicit or e.deferred_literal(expression)
    ):
        expression = expression.operand
    return _text(expression)


def _list(items: Iterable[e.Expr], separator: str = ", ") -> str:
    return separator.join(map(_text, items))


def _text(node: e.Expr) -> str:
    match node:
        case e.Const():
            return _constant(node)
        case Verbatim():
            return node.text
        case e.Param():
            return f"${node.index + 1}"
        case e.ColumnRef():
            return quote_identifier(node.name)
        case e.Cast():
            literal = e.deferred_literal(node)
            operand = quote(literal) if literal else f"({_text(node.operand)})"
            return f"{operand}::{type_name(node.type)}"
        case e.Call():
            return _call(node)
        case e.And():
            return f"({_list(node.operands, ' AND ')})"
        case e.Or():
            return f"({_list(node.operands, ' OR ')})"
        case e.Not(operand=e.IsNull(operand=operand)):
            return f"({_text(operand)} IS NOT NULL)"
        case e.Not():
            return _truth_test(node.operand, "IS NOT") or f"(NOT {_text(node.operand)})"
        case e.IsNull():
            return f"({_text(node.operand)} IS NULL)"
        case e.Case():
            return _case("CASE", node.conditions, node)
        case e.Coalesce():
            return _truth_test(node, "IS") or f"COALESCE({_list(node.operands)})"
        case e.Let():
            return _let(node)
        case e.NewSnapshot():
            return _text(node.value)
        case e.Quantified():
            operator = f"{node.operator.name} {'ALL' if node.every else 'ANY'}"
            return f"({_text(node.operand)} {operator} ({_elements(node.array, node.operand)}))"
        case e.AggregateCall():
            return _aggregate(node)
    return "(SubPlan)"


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def type_name(type: Type) -> str:
    if isinstance(type, ArrayType):
        return f"{type_name(type.element)}[]"
    return repr(type) if type.modifier else _UNLIMITED.get(type.name, repr(type))


def _constant(node: e.Const) -> str:
    if node.value is None:
        return f"NULL::{type_name(node.type)}"
    if node.type == BOOL:
        return "true" if node.value else "false"
    text = node.type.format(node.value)
    bare = {INT4: r"\d+", NUMERIC: r"\d+\.\d+"}.get(node.type)
    return text if bare and re.fullmatch(bare, text) else f"{quote(text)}::{type_name(node.type)}"


def _elements(array: e.Expr, operand: e.Expr) -> str:
    """Print the array of an ANY or ALL.

    An IN list was folded into one constant. It is shown with the types that it had before.
    """
    type, items = array.type, array.value if isinstance(array, e.Const) else None
    if not (items and isinstance(type, ArrayType)) or isinstance(items[0], list):
        return _text(array)
    if type.element == TEXT and _without_cast(operand).type.base == VARCHAR:
        return f"(ARRAY[{_list(e.Const(VARCHAR, item) for item in items)}])::{type_name(type)}"
    if type.element == INT8 and all(item is not None and item in INT4.range for item in items):
        return f"ARRAY[{_list(e.Cast(INT8, e.Const(INT4, item)) for item in items)}]"
    return f"ARRAY[{_list(e.Const(type.element, item) for item in items)}]"


def _truth_test(node: e.Expr, verb: str) -> str | None:
    """Print IS TRUE or IS FALSE, which are bound as a COALESCE with false, or return None."""
    match node:
        case e.Coalesce(operands=(operand, e.Const(value=False))):
            if isinstance(operand, e.Not):
                return f"({_text(operand.operand)} {verb} FALSE)"
            return f"({_text(operand)} {verb} TRUE)"
    return None


def _case(start: str, tests: Iterable[e.Expr], node: e.Case) -> str:
    arms = (f"WHEN {_text(a)} THEN {_text(b)}" for a, b in zip(tests, node.results, strict=True))
    return f"{start} {' '.join(arms)} ELSE {_text(node.default)} END"


def _let(node: e.Let) -> str:
    body = substitute(node.body, {node.column.id: node.value})
    if isinstance(body, e.Case):
        tests = [c for c in body.conditions if isinstance(c, e.Call) and c.function.name == "="]
        if len(tests) == len(body.conditions) and all(
            _without_cast(test.arguments[0]) == _without_cast(node.value) for test in tests
        ):
            return _case(f"CASE {_text(node.value)}", (test.arguments[1] for test in tests), body)
    return _text(body)


def _without_cast(node: e.Expr) -> e.Expr:
    return node.operand if isinstance(node, e.Cast) and not node.explicit else node


def _call(node: e.Call) -> str:
    name, arguments = node.function.name, node.arguments
    if isinstance(node.function, e.SqlFunction):
        return (
            f"{quote_identifier(node.function.schema)}.{quote_identifier(name)}({_list(arguments)})"
        )
    if name.startswith("$"):
        return _construct(node)
    if not name.isidentifier():
        *left, right = map(_text, arguments)
        return f"({' '.join([*left, name, right])})"
    texts = list(map(_text, arguments))
    first = arguments[0].value if arguments and isinstance(arguments[0], e.Const) else None
    if isinstance(node.function, e.ArrayVariadic):
        texts[-1] = f"VARIADIC {texts[-1]}"
    return keyword_call(name, texts, first) or f"{quote_identifier(name)}({', '.join(texts)})"


def keyword_call(name: str, arguments: list[str], first: object) -> str | None:
    """Return the call, if only a keyword spells it.

    `first` is its first argument, if that is constant.
    """
    if name in _KEYWORD_FUNCTIONS:
        return name.upper() + (f"({', '.join(arguments)})" if arguments else "")
    if name == "extract" and isinstance(first, str):
        return f"EXTRACT({first if first.isalpha() else quote(first)} FROM {arguments[1]})"
    return None


def _construct(node: e.Call) -> str:
    """Return the syntax that one of the binder's own functions stands for."""
    name, arguments = node.function.name[1:], node.arguments
    match name, arguments:
        case "tid", (slot,):
            return _text(slot)
        case "array", ():
            return f"ARRAY[]::{type_name(node.type)}"
        case "array", _:
            return f"ARRAY[{_list(arguments)}]"
        case "distinct", (left, right):
            return f"({_text(left)} IS DISTINCT FROM {_text(right)})"
        case "field", (row, e.Const(value=position)) if isinstance(row.type, RecordType):
            return f"({_text(row)}).{quote_identifier(row.type.fields[position][0])}"
        case "subscript" | "slice", (array, *positions):
            operand = _text(array) if isinstance(array, e.ColumnRef) else f"({_text(array)})"
            texts = list(map(_bound if name == "slice" else _text, positions))
            if name == "slice":
                texts = list(map(":".join, zip(texts[::2], texts[1::2], strict=True)))
            return operand + "".join(f"[{text}]" for text in texts)
    return f"{name.upper()}({_list(arguments)})"


def _bound(node: e.Expr) -> str:
    return "" if isinstance(node, e.Const) and node.value in (FROM_START, TO_END) else _text(node)


def _aggregate(node: e.AggregateCall) -> str:
    name = node.function.name
    inside = "DISTINCT " * node.distinct + (_list(node.arguments) or "*" * (name == "count"))
    if node.order:
        inside += f" ORDER BY {', '.join(map(_sort_key, node.order))}"
    return f"{name}({inside})" + (f" FILTER (WHERE {_text(node.filter)})" if node.filter else "")


def _sort_key(key: e.SortKey) -> str:
    return _text(key.expression) + direction(key)


def direction(key: e.SortKey | SortItem) -> str:
    """Return what follows a key of ORDER BY, less what goes without saying."""
    nulls = " NULLS FIRST" if key.nulls_first else " NULLS LAST"
    return " DESC" * key.descending + nulls * (key.nulls_first != key.descending)
