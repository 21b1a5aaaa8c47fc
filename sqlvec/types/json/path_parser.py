"""Parses the text of an SQL/JSON path into its tree."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from sqlvec import errors
from sqlvec.types.json import path_syntax as syntax
from sqlvec.types.json import tree
from sqlvec.types.json.path_methods import METHODS, matches_regex
from sqlvec.types.json.path_syntax import PRECEDENCE, Node, Predicate, Step

_LETTER = r"""[^\s?%$.\[\]{}()|&!=<>@\#,*:+/\\"-]"""
_DIGITS = r"[0-9](?:_?[0-9])*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|/\*.*?\*/)
    | (?P<based>0(?:[xX][0-9a-fA-F](?:_?[0-9a-fA-F])*|[oO][0-7](?:_?[0-7])*|[bB][01](?:_?[01])*))
      (?!{_LETTER})
    | (?P<number>(?>(?:(?:0|(?!0){_DIGITS})(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})
      (?:[eE][+-]?{_DIGITS})?))(?!{_LETTER})
    | (?P<string>"(?:[^"\\]|\\.)*+")
    | (?P<variable>\$(?:"(?:[^"\\]|\\.)*+"|{_LETTER}+))
    | (?P<word>(?![0-9])(?:{_LETTER}|\\u\{{\w*\}}|\\.)++)
    | (?P<symbol>&&|\|\||\*\*|[<>=!]=|<>|.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,6})\}|(.))", re.S)
_CONTROLS = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_MAX_STEPS = 500  # each wraps an iterator in another, which takes stack to run
_MAX_DEPTH = 200
_CONSTANTS = {"null": None, "true": True, "false": False}


class _Token(NamedTuple):
    kind: str
    text: str

    @property
    def content(self) -> str:
        """What a word, a string or a variable's name spells."""
        text = self.text.removeprefix("$")
        text = _ESCAPE.sub(_unescape, text[1:-1] if text.startswith('"') else text)
        try:  # joins the halves of surrogate pairs
            return tree.string(text.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeError:
            raise errors.InvalidTextRepresentation(
                "invalid input syntax for type jsonpath", detail="A surrogate lacks its pair."
            ) from None


def _unescape(escape: re.Match[str]) -> str:
    character = escape[4]
    if character is not None and character not in "xu":
        return _CONTROLS.get(character, character)
    code = int(escape[1] or escape[2] or escape[3] or "ffffff", 16)
    if code > 0x10FFFF:
        raise errors.SqlSyntaxError(f'invalid escape sequence "{escape[0]}" in jsonpath input')
    return chr(code)


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "space":
            yield _Token(match.lastgroup or "", "!=" if match[0] == "<>" else match[0])
    yield _Token("end", "")


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = _tokens(text)
        self.token = next(self.tokens)
        self.filters = self.subscripts = 0  # how many enclose the token

    def error(self) -> errors.Error:
        place = f'or near "{self.token.text}"' if self.token.text else "end"
        return errors.SqlSyntaxError(f"syntax error at {place} of jsonpath input")

    def take(self, *kinds: str) -> _Token:
        token = self.token
        if token.kind not in kinds:
            raise self.error()
        self.token = next(self.tokens)
        return token

    def accept(self, text: str) -> bool:
        found = self.token.text.lower() == text
        if found:
            self.take("word", "symbol")
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error()

    def as_predicate(self, node: Node) -> Predicate:
        if not isinstance(node, Predicate):
            raise self.error()
        return node

    def as_value(self, node: Node) -> Node:
        if isinstance(node, Predicate):
            raise self.error()
        return node

    def junction(self, operator: str = "||") -> Node:
        operands: list[Node] = []
        while not operands or self.accept(operator):
            operands.append(self.junction("&&") if operator == "||" else self.comparison())
        if len(operands) == 1:
            return operands[0]
        return syntax.Junction(operator, tuple(map(self.as_predicate, operands)))

    def comparison(self) -> Node:
        left = self.arithmetic()
        if self.token.text in syntax.COMPARISONS:
            operator = self.take("symbol").text
            return syntax.Comparison(operator, self.as_value(left), self.value())
        if self.accept("starts"):
            self.expect("with")
            token = self.take("string", "variable")
            prefix = (syntax.Literal if token.kind == "string" else syntax.Variable)(token.content)
            return syntax.Comparison("starts with", self.as_value(left), prefix)
        if self.accept("like_regex"):
            return self.like_regex(self.as_value(left))
        return left

    def like_regex(self, operand: Node) -> Node:
        pattern = self.take("string").content
        flags = self.take("string").content if self.accept("flag") else ""
        if set(flags) - set("ismxq"):
            raise errors.SqlSyntaxError(f'unrecognized flag in LIKE_REGEX predicate: "{flags}"')
        if "x" in flags and "q" not in flags:
            raise errors.unsupported('the "x" flag of like_regex')
        flags = "".join(flag for flag in "ismxq" if flag in flags)
        matches_regex("", pattern, flags)  # a bad pattern is an error of the path's input
        return syntax.LikeRegex(operand, pattern, flags)

    def value(self) -> Node:
        return self.as_value(self.arithmetic())

    def arithmetic(self, lowest: int = PRECEDENCE["+"]) -> Node:
        left = self.signed()
        while (precedence := PRECEDENCE.get(self.token.text, 0)) >= lowest:
            operator = self.take("symbol").text
            right = self.arithmetic(precedence + 1)
            left = syntax.Binary(operator, self.as_value(left), self.as_value(right))
        return left

    def signed(self) -> Node:
        if self.token.text not in ("+", "-"):
            return self.chain()
        sign, operand = self.take("symbol").text, self.as_value(self.signed())
        if not isinstance(operand, syntax.Literal) or type(operand.value) not in tree.NUMBERS:
            return syntax.Signed(sign, operand)
        if sign == "+":
            return operand
        return syntax.Literal(tree.number(Decimal(operand.value).copy_negate()))

    def chain(self) -> Node:
        if self.accept("!"):
            return syntax.Not(self.exists() or self.as_predicate(self.bracketed()))
        if exists := self.exists():
            return exists
        head = self.primary()
        steps = tuple(iter(self.step, None))
        if isinstance(head, syntax.Chain):
            steps, head = head.steps + steps, head.head
        if len(steps) > _MAX_STEPS:
            raise errors.StatementTooComplex(f"a jsonpath can have {_MAX_STEPS} accessors in a row")
        return syntax.Chain(head, steps) if steps else head

    def exists(self) -> Predicate | None:
        return syntax.Exists(self.as_value(self.bracketed())) if self.accept("exists") else None

    def bracketed(self) -> Node:
        self.expect("(")
        node = self.junction()
        self.expect(")")
        return node

    def primary(self) -> Node:
        if self.token.text == "(":
            node = self.bracketed()
            if not self.accept("is"):
                return node
            self.expect("unknown")
            return syntax.IsUnknown(self.as_predicate(node))
        for symbol, allowed in (("$", 1), ("@", self.filters), ("last", self.subscripts)):
            if self.accept(symbol):
                if not allowed:
                    place = "filters" if symbol == "@" else "array subscripts"
                    raise errors.SqlSyntaxError(f"{symbol.upper()} is allowed only in {place}")
                return syntax.Context(symbol)
        if self.token.text in _CONSTANTS:
            return syntax.Literal(_CONSTANTS[self.take("word").text])
        if self.token.kind == "variable":
            return syntax.Variable(self.take("variable").content)
        return syntax.Literal(self.literal())

    def literal(self) -> tree.Tree:
        token = self.take("string", "number", "based")
        if token.kind == "string":
            return token.content
        try:
            return tree.number(Decimal(int(token.text, 0) if token.kind == "based" else token.text))
        except InvalidOperation:
            raise errors.NumericValueOutOfRange("value overflows numeric format") from None

    def step(self) -> Step | None:
        if self.accept("?"):
            self.filters += 1
            condition = self.as_predicate(self.bracketed())
            self.filters -= 1
            return syntax.Filter(condition)
        if self.accept("["):
            return self.elements()
        if not self.accept("."):
            return None
        if self.accept("*"):
            return syntax.Member(None)
        if self.accept("**"):
            return self.descendants()
        name = self.take("word", "string")
        if name.text.lower() in METHODS and self.accept("("):
            return self.method(name.text.lower())
        return syntax.Member(name.content)

    def elements(self) -> Step:
        ranges: list[tuple[Node, Node | None]] = []
        if not self.accept("*"):
            self.subscripts += 1
            while not ranges or self.accept(","):
                ranges.append((self.value(), self.value() if self.accept("to") else None))
            self.subscripts -= 1
        self.expect("]")
        return syntax.Elements(tuple(ranges))

    def integer(self) -> int:
        number = self.literal()
        if type(number) is not int:
            raise self.error()
        return number

    def level(self) -> int:
        return syntax.LAST_LEVEL if self.accept("last") else self.integer()

    def descendants(self) -> Step:
        if not self.accept("{"):
            return syntax.Descendants(0, syntax.LAST_LEVEL)
        first = self.level()
        last = self.level() if self.accept("to") else first
        self.expect("}")
        return syntax.Descendants(first, last)

    def method(self, name: str) -> Step:
        arguments: list[tree.Tree] = []
        while not self.accept(")"):
            if len(arguments) == METHODS[name].arguments or (arguments and not self.accept(",")):
                raise self.error()
            if name == "datetime":
                arguments.append(self.take("string").content)
            elif name == "decimal" and self.token.text in ("+", "-"):
                arguments.append(int(f"{self.take('symbol').text}1") * self.integer())
            else:
                arguments.append(self.integer())
        return syntax.Method(name, tuple(arguments))


def parse_path(text: str) -> syntax.JsonPath:
    parser = _Parser(text)
    if parser.token.kind == "end":
        raise errors.InvalidTextRepresentation(f'invalid input syntax for type jsonpath: "{text}"')
    strict = not parser.accept("lax") and parser.accept("strict")
    try:
        root = parser.junction()
    except RecursionError:
        raise _too_deep() from None
    if parser.token.kind != "end":
        raise parser.error()
    _check_depth(root)
    return syntax.JsonPath(strict, root, text)


def _too_deep() -> errors.Error:
    return errors.StatementTooComplex("jsonpath is nested too deeply")


def _check_depth(root: Node) -> None:
    """Refuse a path that is too deep.

    A chain of operators is read by a loop, but printed and evaluated by recursion.
    """
    level: list[Node | Step] = [root]
    for _ in range(_MAX_DEPTH):
        if not (level := [part for node in level for part in _parts(vars(node).values())]):
            return
    raise _too_deep()


def _parts(items: Iterable[object]) -> Iterator[Node | Step]:
    for item in items:
        if isinstance(item, Node | Step):
            yield item
        elif isinstance(item, tuple):
            yield from _parts(item)
