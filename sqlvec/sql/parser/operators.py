"""Expressions: terms joined by operators.

Each operator is shown to sqlglot as one that has its precedence in PostgreSQL, so `<->`, `@>`
and `||` are all `|`. What it means is kept aside, as a function that builds its node.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from sqlglot import exp

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.calls import NORMAL_FORMS, call
from sqlvec.sql.parser.outline import Outline
from sqlvec.sql.parser.reader import (
    Reader,
    make_room_for_chain,
    read_expression,
    read_query,
    too_complex,
)
from sqlvec.sql.parser.terms import constant, term
from sqlvec.sql.parser.tokens import Kind, Token
from sqlvec.sql.parser.type_names import type_name

_SHOWN_AS = {
    "^": "^",
    **dict.fromkeys(("*", "/", "%"), "*"),
    **dict.fromkeys(("+", "-"), "+"),
    **dict.fromkeys(("=", "<>", "<", ">", "<=", ">="), "="),
}
_ARITHMETIC = ("^", "*", "+", "|")  # these bind more tightly than any keyword
_PATTERN_OPERATORS = {"like": "~~", "ilike": "~~*", "similar to": "~"}
_TESTS: tuple[Literal["null", "true", "false", "unknown"], ...]
_TESTS = ("null", "true", "false", "unknown")
_SUFFIXES = ("::", "collate", "at")
_ENDINGS = (",", ")", "]")
# BETWEEN repeats its operand, so each one inside another can double the work of later passes.
_MAX_BETWEEN_DEPTH = 10

# The nodes that sqlglot may make of an outline, and their operands after the leftmost.
_RIGHT_OPERANDS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((exp.Or, exp.And, exp.NullSafeNEQ, exp.EQ, exp.Like), ("expression",)),
    **dict.fromkeys((exp.BitwiseOr, exp.Add, exp.Mul, exp.Pow), ("expression",)),
    **dict.fromkeys((exp.Is, exp.In, exp.Paren), ()),
    exp.Between: ("low", "high"),
}
_PREFIX_NODES = (exp.Not, exp.Neg, exp.Abs)
# sqlglot chains these from the left, but `a < b < c` is an error.
_NOT_ASSOCIATIVE = ({exp.EQ}, {exp.Like, exp.Between, exp.In}, {exp.NullSafeNEQ, exp.Is})


class _Operator(NamedTuple):
    shown: str
    token: Token
    build: Callable[..., s.Expr]
    closed: bool = False  # no operand follows: it ends in a keyword or a bracket


def expression(reader: Reader, restricted: bool = False) -> s.Expr:
    if literal := _plain_literal(reader):
        return literal
    outer_depth, reader.between_depth = reader.between_depth, 0
    outline = Outline(reader)
    operators: list[_Operator] = []
    while True:
        while prefix := _prefix(reader, restricted):
            operators.append(prefix)
            outline.add(prefix.shown, prefix.token)
        origin = reader.token
        operand = term(reader)
        if reader.token.key in _SUFFIXES:
            operand = _suffixes(reader, restricted)(operand)
        outline.add("x", origin, operand)
        if not _scan_operators(reader, restricted, outline, operators):
            break
    if operators:
        make_room_for_chain(sum(operator.shown not in ("and", "or") for operator in operators))
        operand = _build(outline.parse(), outline, iter(operators))
        outline.finish()
    own_depth = reader.between_depth + any("between" in o.shown for o in operators)
    if own_depth > _MAX_BETWEEN_DEPTH:
        raise too_complex(origin.position)
    reader.between_depth = max(outer_depth, own_depth)
    return operand


def _plain_literal(reader: Reader) -> s.Expr | None:
    """Read an item that is only a literal, or return None.

    This is the quick way through long lists.
    """
    token, following = reader.token, reader.peek()
    if following.key in _ENDINGS and (literal := constant(token)):
        reader.advance()
        return literal
    if token.key == "-" and reader.peek(2).key in _ENDINGS and (literal := constant(following)):
        reader.move_to(reader.index + 2)
        return _apply_prefix("-", literal, token.position)
    return None


def _scan_operators(
    reader: Reader, restricted: bool, outline: Outline, operators: list[_Operator]
) -> bool:
    """Read what follows an operand, and say whether another operand must come."""
    if reader.token.key == "escape" and _admit_escape(outline):
        outline.add("and", reader.advance())
        return True
    last = None
    while operator := _infix(reader, restricted):
        # sqlglot cannot go on from a finished test to an operator that binds more tightly.
        if last and operator.shown.split()[0] not in ("and", "or", "is", "="):
            raise errors.unsupported(
                f"{operator.token.text} after a test that is not in parentheses",
                operator.token.position,
            )
        if operator.closed and reader.token.key in _SUFFIXES:
            operator = _with_suffixes(reader, operator)
        operators.append(operator)
        outline.add(operator.shown, operator.token)
        if not operator.closed:
            return True
        last = operator
    return False


def _admit_escape(outline: Outline) -> bool:
    """Give the LIKE that is still open a third operand, by showing it as a BETWEEN."""
    for index in reversed(range(len(outline.phrases))):
        phrase = outline.phrases[index]
        if phrase == "like":
            outline.phrases[index] = "between"
            return True
        if phrase not in ("x", "-", "@", *_ARITHMETIC):
            break
    return False


def _with_suffixes(reader: Reader, operator: _Operator) -> _Operator:
    finish = _suffixes(reader, restricted=False)
    return operator._replace(build=lambda *operands: finish(operator.build(*operands)))


def _suffixes(reader: Reader, restricted: bool, zones: bool = True) -> Callable[[s.Expr], s.Expr]:
    """Read casts, COLLATE and AT TIME ZONE, which bind more tightly than any operator."""
    steps: list[tuple[int, s.TypeName | s.Name | tuple[s.Expr, ...]]] = []
    while True:
        position = reader.token.position
        if reader.accept("::"):
            steps.append((position, type_name(reader)))
        elif not restricted and reader.accept("collate"):
            steps.append((position, reader.qualified_name()))
        elif not restricted and zones and reader.accept("at time"):
            reader.expect("zone")
            steps.append((position, (_zone(reader),)))
        elif not restricted and zones and reader.accept("at local"):
            steps.append((position, ()))
        else:
            break
    make_room_for_chain(len(steps))

    def apply(operand: s.Expr) -> s.Expr:
        for position, step in steps:
            if isinstance(step, s.TypeName):
                operand = s.Cast(operand, step, position=position)
            elif isinstance(step, s.Name):
                operand = s.Collate(operand, step, position=position)
            else:
                operand = call("timezone", *step, operand, position=position)
        return operand

    return apply


def _zone(reader: Reader) -> s.Expr:
    position = reader.token.position
    if sign := reader.choose("+", "-"):
        return _apply_prefix(sign, _zone(reader), position)
    zone = term(reader)
    return _suffixes(reader, restricted=False, zones=False)(zone)


def _operator_name(reader: Reader) -> str:
    """Read a symbol, or `OPERATOR(schema.symbol)`. Each symbol has one meaning in every schema."""
    if not reader.accept("operator ("):
        return reader.advance().key
    while reader.at_name():
        reader.advance()
        reader.expect(".")
    if reader.token.kind is not Kind.OPERATOR:
        raise reader.error()
    name = reader.advance().key
    reader.expect(")")
    return name


def _apply_prefix(name: str, operand: s.Expr, position: int) -> s.Expr:
    if name == "-" and isinstance(operand, s.Literal) and operand.kind in ("integer", "decimal"):
        text = operand.text
        negated = text[1:] if text[0] == "-" else text if text == "0" else "-" + text
        return s.Literal(operand.kind, negated, position=position)
    return s.Operator(name, None, operand, position=position)


def _prefix(reader: Reader, restricted: bool) -> _Operator | None:
    token = reader.token
    if token.key == "not" and not restricted:
        return _Operator("not", reader.advance(), lambda right: _negate(right, True, token))
    if token.key in ("+", "-"):
        shown = "-"
    elif token.kind is Kind.OPERATOR and token.key not in _SHOWN_AS and not reader.at_parameter():
        if token.key == "?":
            raise reader.error(hint="? is a placeholder only if parameters are given in its style.")
        shown = "@"
    elif reader.at("operator ("):
        shown = "@"
    else:
        return None
    name = _operator_name(reader)
    return _Operator(shown, token, lambda right: _apply_prefix(name, right, token.position))


def _negate(operand: s.Expr, negated: bool, token: Token) -> s.Expr:
    return s.Not(operand, position=token.position) if negated else operand


def _infix(reader: Reader, restricted: bool) -> _Operator | None:
    token = reader.token
    key = token.key
    if token.kind is Kind.OPERATOR or reader.at("operator ("):
        name = _operator_name(reader)
        return _binary(reader, _SHOWN_AS.get(key, "|"), name, token)
    if token.kind is not Kind.WORD:
        return None
    if distinct := reader.choose("is distinct", "is not distinct"):
        reader.expect("from")
        return _Operator(
            "is distinct from",
            token,
            lambda a, b: s.IsDistinct(a, b, "not" in distinct, position=token.position),
        )
    if restricted:
        return None
    if key in ("and", "or"):
        return _Operator(key, reader.advance(), s.And if key == "and" else s.Or)
    if key in ("is", "isnull", "notnull"):
        return _test(reader)
    negated = key == "not" and reader.peek().key in ("in", "between", "like", "ilike", "similar")
    if negated:
        reader.advance()
    if reader.accept("in"):
        return _membership(reader, negated, token)
    if reader.accept("between"):
        return _between(reader, negated, token)
    if phrase := reader.choose(*_PATTERN_OPERATORS):
        return _pattern(reader, phrase, negated, token)
    if negated:
        raise reader.error(reader.peek())
    return None


def _binary(reader: Reader, shown: str, name: str, token: Token) -> _Operator:
    position = token.position
    if reader.token.key not in ("any", "some", "all"):
        return _Operator(shown, token, lambda a, b: s.Operator(name, a, b, position=position))
    every = reader.advance().key == "all"
    right: s.Expr | s.Query
    right = reader.enclosed(read_query) if reader.at_query() else reader.enclosed(read_expression)
    return _Operator(
        f"{shown} null",
        token,
        lambda left: s.Quantified(name, left, right, every, position=position),
        closed=True,
    )


def _test(reader: Reader) -> _Operator:
    token = reader.advance()
    negated = reader.accept("not") if token.key == "is" else token.key == "notnull"
    test = reader.choose(*_TESTS) if token.key == "is" else _TESTS[0]
    form = None
    if not test:
        reader.refuse({"json": "IS JSON", "document": "IS DOCUMENT"})
        form = reader.choose(*NORMAL_FORMS)
        reader.expect("normalized")

    def build(operand: s.Expr) -> s.Expr:
        if test:
            return s.Is(operand, test, negated, position=token.position)
        arguments = (s.Literal("string", form.upper()),) if form else ()
        normalized = call("is_normalized", operand, *arguments, position=token.position)
        return _negate(normalized, negated, token)

    return _Operator("is null", token, build, closed=True)


def _membership(reader: Reader, negated: bool, token: Token) -> _Operator:
    position = token.position
    query = reader.enclosed(read_query) if reader.at_query() else None
    items = () if query else reader.enclosed_list(read_expression)

    def build(operand: s.Expr) -> s.Expr:
        if query:
            return _negate(s.Quantified("=", operand, query, position=position), negated, token)
        return s.InList(operand, items, negated, position=position)

    return _Operator("in (null)", token, build, closed=True)


def _between(reader: Reader, negated: bool, token: Token) -> _Operator:
    symmetric = reader.choose("symmetric", "asymmetric") == "symmetric"
    low = reader.expression(restricted=True)
    reader.expect("and")
    position = token.position
    within, either = (s.Or, s.And) if negated else (s.And, s.Or)
    above, below = ("<", ">") if negated else (">=", "<=")

    def test(operand: s.Expr, lower: s.Expr, upper: s.Expr) -> s.Expr:
        first = s.Operator(above, operand, lower, position=position)
        second = s.Operator(below, operand, upper, position=position)
        return within((first, second), position=position)

    def build(operand: s.Expr, high: s.Expr) -> s.Expr:
        if not symmetric:
            return test(operand, low, high)
        return either((test(operand, low, high), test(operand, high, low)), position=position)

    return _Operator("between null and", token, build)


def _pattern(reader: Reader, phrase: str, negated: bool, token: Token) -> _Operator:
    name, position = "!" * negated + _PATTERN_OPERATORS[phrase], token.position
    if phrase != "similar to" and reader.token.key in ("any", "some", "all"):
        return _binary(reader, "like", name, token)

    def build(text: s.Expr, pattern: s.Expr, *escape: s.Expr) -> s.Expr:
        if phrase == "similar to":
            pattern = call("similar_to_escape", pattern, *escape, position=position)
        elif escape:
            pattern = call("like_escape", pattern, *escape, position=position)
        return s.Operator(name, text, pattern, position=position)

    return _Operator("like", token, build)


def _build(node: Any, outline: Outline, operators: Iterator[_Operator]) -> s.Expr:
    """Convert sqlglot's tree from left to right, which is the order of `operators`."""
    spine = []  # a loop, because chains of thousands of operators lean to the left
    while type(node) in _RIGHT_OPERANDS:
        if not isinstance(node, exp.Paren):
            spine.append(node)
        node = node.this
    result: s.Expr
    if isinstance(node, _PREFIX_NODES):
        result = next(operators).build(_build(node.this, outline, operators))
    else:
        result = outline.take(node)

    def right_operands(link: Any) -> list[s.Expr]:
        nodes = (link.args[name] for name in _RIGHT_OPERANDS[type(link)])
        return [_build(node, outline, operators) for node in nodes if type(node) is not exp.Null]

    open_kind = None
    for kind, links in groupby(reversed(spine), type):
        if kind in (exp.And, exp.Or):
            steps = [(next(operators), right_operands(link)[0]) for link in links]
            result = _connect(steps[0][0], [result, *(operand for _, operand in steps)])
            continue
        for link in links:
            operator = next(operators)
            if any({open_kind, kind} <= level for level in _NOT_ASSOCIATIVE):
                raise outline.reader.error(operator.token)
            result = operator.build(result, *right_operands(link))
            open_kind = None if operator.closed else kind
    return result


def _connect(operator: _Operator, operands: list[s.Expr]) -> s.Expr:
    """Return one flat AND or OR, even of operands that were in parentheses."""
    connective = s.And if operator.shown == "and" else s.Or
    flat: list[s.Expr] = []
    for operand in operands:
        flat.extend(operand.operands if isinstance(operand, connective) else (operand,))
    return connective(tuple(flat), position=operator.token.position)
