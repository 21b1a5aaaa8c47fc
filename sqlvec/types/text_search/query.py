"""A text search query: a tree of lexemes and operators, and its text form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias, TypeVar

from sqlvec import errors
from sqlvec.types.text_search.tsvector import WEIGHTS, quote, search_key

T = TypeVar("T")

MOST_DISTANCE = 16384
MOST_DEPTH = 100  # low enough that any recursion over a tree fits on Python's stack


@dataclass(frozen=True)
class Lexeme:
    word: bytes
    weights: int = 0  # a bit for each weight that may match, or 0 for all
    prefix: bool = False
    depth = 0

    @cached_property
    def key(self) -> bytes:
        return search_key(self.word, self.prefix)

    def allows(self, occurrence: int) -> bool:
        return not self.weights or bool(self.weights >> (occurrence & 3) & 1)


@dataclass(frozen=True)
class Operation:
    """`!` of one part, or a chain of `&`, `|` or `<->`, so that a long query is not a deep one."""

    operator: str
    parts: tuple[Node, ...]
    distances: tuple[int, ...] = ()  # between the parts of a phrase
    depth: int = field(default=1, compare=False)


Node: TypeAlias = Lexeme | Operation
NOT, PHRASE, AND, OR = "!", "<->", "&", "|"
_PRECEDENCE = {OR: 1, AND: 2, PHRASE: 3, NOT: 4}


@dataclass(frozen=True)
class Query:
    root: Node | None  # None if it has no lexemes, and so matches nothing
    _derived: dict[object, Any] = field(default_factory=dict, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Query, (self.root,)  # what is derived may be functions, which cannot be pickled

    def derived(self, derive: Callable[[Node], T]) -> T:
        """Return `derive(root)`, worked out once: one query meets many rows."""
        if derive not in self._derived:
            assert self.root is not None
            self._derived[derive] = derive(self.root)
        return self._derived[derive]  # type: ignore[no-any-return]


def operands(node: Node | None) -> list[Lexeme]:
    if isinstance(node, Operation):
        return [lexeme for part in node.parts for lexeme in operands(part)]
    return [node] if node else []


def count_nodes(node: Node | None) -> int:
    """Count the nodes that a tree of unary and binary operators would have."""
    if isinstance(node, Operation):
        return max(len(node.parts) - 1, 1) + sum(map(count_nodes, node.parts))
    return int(node is not None)


def too_deep() -> errors.Error:
    detail = f"A tsquery can be nested {MOST_DEPTH} levels deep."
    return errors.StatementTooComplex("stack depth limit exceeded", detail=detail)


def operation(operator: str, parts: Sequence[Node], distances: Sequence[int] = ()) -> Node:
    """Make an operation over `parts`.

    Chains on the left are lengthened; for `&` and `|`, so are those on the right.
    """
    if len(parts) == 1 and operator != NOT:
        return parts[0]
    flat: list[Node] = []
    for part in parts:
        is_chain = operator in (AND, OR) or (operator == PHRASE and not flat)
        if is_chain and isinstance(part, Operation) and part.operator == operator:
            flat += part.parts
            distances = (*part.distances, *distances)
        else:
            flat.append(part)
    if (depth := 1 + max(part.depth for part in flat)) > MOST_DEPTH:
        raise too_deep()
    return Operation(operator, tuple(flat), tuple(distances) if operator == PHRASE else (), depth)


def checked_distance(distance: int) -> int:
    if not 0 <= distance <= MOST_DISTANCE:
        raise errors.InvalidParameterValue(
            "distance in phrase operator must be an integer value"
            f" between zero and {MOST_DISTANCE} inclusive"
        )
    return distance


def show(node: Node, outer: int = 0) -> str:
    if isinstance(node, Lexeme):
        weights = "".join(WEIGHTS[bit] for bit in (3, 2, 1, 0) if node.weights >> bit & 1)
        flags = "*" * node.prefix + weights
        return quote(node.word) + (f":{flags}" if flags else "")
    precedence = _PRECEDENCE[node.operator]
    text = show(node.parts[0], precedence)
    if node.operator == NOT:
        return NOT + text
    spelled = [PHRASE if n == 1 else f"<{n}>" for n in node.distances]
    for operator, part in zip(spelled or repeat(node.operator), node.parts[1:], strict=False):
        text += f" {operator} {show(part, precedence + 1)}"
    return f"( {text} )" if precedence < outer else text
