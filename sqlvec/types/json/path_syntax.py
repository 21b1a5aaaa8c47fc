"""The tree of an SQL/JSON path. Each node prints as PostgreSQL's jsonpath output does."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlvec.types.json.tree import NUMBERS, Tree, dump, quote

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
PRECEDENCE = {"||": 0, "&&": 1, "+": 3, "-": 3, "*": 4, "/": 4, "%": 4}
PRECEDENCE |= dict.fromkeys((*COMPARISONS, "starts with"), 2)
SIGN_PRECEDENCE, ATOM_PRECEDENCE = 5, 6
LAST_LEVEL = 1 << 32


class Node:
    """An expression, which gives a sequence of items."""

    @property
    def precedence(self) -> int:
        return ATOM_PRECEDENCE

    def under(self, precedence: int) -> str:
        """Print the node as an operand of an operator of this precedence."""
        return f"({self})" if self.precedence <= precedence else str(self)


class Predicate(Node):
    """A node whose value is true, false or unknown."""


class Step:
    """An accessor, from one item to a sequence of them."""


@dataclass(frozen=True)
class Literal(Node):
    value: Tree

    def __str__(self) -> str:
        return dump(self.value)


@dataclass(frozen=True)
class Context(Node):
    symbol: str  # $, @ or last

    def __str__(self) -> str:
        return self.symbol


@dataclass(frozen=True)
class Variable(Node):
    name: str

    def __str__(self) -> str:
        return "$" + quote(self.name)


@dataclass(frozen=True)
class Chain(Node):
    head: Node
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        number = isinstance(self.head, Literal) and type(self.head.value) in NUMBERS
        head = self.head.under(ATOM_PRECEDENCE if number else SIGN_PRECEDENCE)
        return head + "".join(map(str, self.steps))


@dataclass(frozen=True)
class Signed(Node):
    operator: str
    operand: Node

    @property
    def precedence(self) -> int:
        return SIGN_PRECEDENCE

    def __str__(self) -> str:
        return self.operator + self.operand.under(SIGN_PRECEDENCE)


@dataclass(frozen=True)
class Binary(Node):
    """Arithmetic, unless it is a `Comparison`."""

    operator: str
    left: Node
    right: Node

    @property
    def precedence(self) -> int:
        return PRECEDENCE[self.operator]

    def __str__(self) -> str:
        left, right = self.left.under(self.precedence), self.right.under(self.precedence)
        return f"{left} {self.operator} {right}"


class Comparison(Binary, Predicate):
    """Whether any pair of items compares so. `starts with` is one too."""


@dataclass(frozen=True)
class Junction(Predicate):
    operator: str  # && or ||
    operands: tuple[Predicate, ...]

    @property
    def precedence(self) -> int:
        return PRECEDENCE[self.operator]

    def __str__(self) -> str:
        first, second, *rest = (operand.under(self.precedence) for operand in self.operands)
        start = f"{'(' * len(rest)}{first} {self.operator} {second}"
        return start + "".join(f") {self.operator} {operand}" for operand in rest)


@dataclass(frozen=True)
class Not(Predicate):
    operand: Predicate

    def __str__(self) -> str:
        return f"!({self.operand})"


@dataclass(frozen=True)
class IsUnknown(Predicate):
    operand: Predicate

    def __str__(self) -> str:
        return f"({self.operand}) is unknown"


@dataclass(frozen=True)
class Exists(Predicate):
    operand: Node

    def __str__(self) -> str:
        return f"exists ({self.operand})"


@dataclass(frozen=True)
class LikeRegex(Predicate):
    operand: Node
    pattern: str
    flags: str

    def __str__(self) -> str:
        flags = f' flag "{self.flags}"' if self.flags else ""
        return f"{self.operand.under(ATOM_PRECEDENCE - 1)} like_regex {quote(self.pattern)}{flags}"


@dataclass(frozen=True)
class Member(Step):
    key: str | None  # None for every member

    def __str__(self) -> str:
        return ".*" if self.key is None else "." + quote(self.key)


@dataclass(frozen=True)
class Elements(Step):
    ranges: tuple[tuple[Node, Node | None], ...]  # none for every element

    def __str__(self) -> str:
        ranges = (f"{first}" if to is None else f"{first} to {to}" for first, to in self.ranges)
        return f"[{','.join(ranges) or '*'}]"


@dataclass(frozen=True)
class Descendants(Step):
    first: int
    last: int

    def __str__(self) -> str:
        if (self.first, self.last) == (0, LAST_LEVEL):
            return ".**"
        levels = dict.fromkeys((self.first, self.last))
        return ".**{" + " to ".join("last" if n == LAST_LEVEL else str(n) for n in levels) + "}"


@dataclass(frozen=True)
class Filter(Step):
    condition: Predicate

    def __str__(self) -> str:
        return f"?({self.condition})"


@dataclass(frozen=True)
class Method(Step):
    name: str
    arguments: tuple[Tree, ...]

    def __str__(self) -> str:
        return f".{self.name}({','.join(map(dump, self.arguments))})"


@dataclass(frozen=True)
class JsonPath:
    strict: bool
    root: Node
    source: str = field(compare=False)

    def __str__(self) -> str:
        bracketed = ATOM_PRECEDENCE if isinstance(self.root, LikeRegex) else SIGN_PRECEDENCE
        return "strict " * self.strict + self.root.under(bracketed)
