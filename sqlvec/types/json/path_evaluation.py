"""Running an SQL/JSON path over a document.

Items flow lazily, so a search for one stops at the first, and a silent query keeps those that came
before an error. The errors that a predicate or `silent` swallows are exactly the `DataError`s.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, product, starmap
from typing import Any

from sqlvec import errors
from sqlvec.types.json import path_syntax as syntax
from sqlvec.types.json.path_methods import METHODS, Item, calculate, compare, matches_regex
from sqlvec.types.json.tree import CONTAINERS, NUMBERS, Tree, children

Items = Iterable[Item]


@dataclass(slots=True)
class Evaluation:
    """One run of a path. Each method takes a node, and the item that `@` or an accessor is on."""

    document: Tree
    variables: dict[str, Tree]
    strict: bool
    zoned: bool
    tolerant: bool  # whether a missing part gives nothing, not an error: when lax, and after .**
    last: int = 0  # of the innermost array being subscripted
    object_ids: dict[int, tuple[int, Tree]] = field(default_factory=dict)

    def items(self, node: syntax.Node, current: Item) -> Items:
        if isinstance(node, syntax.Predicate):
            return (self.test(node, current),)
        return _EXPRESSIONS[type(node)](self, node, current)

    def test(self, node: syntax.Predicate, current: Item) -> bool | None:
        """Evaluate a predicate. None is unknown."""
        try:
            return _PREDICATES[type(node)](self, node, current)
        except errors.DataError:
            return None

    def exists(self, node: syntax.Node, current: Item) -> bool:
        if type(node) is syntax.Signed and not self.strict:  # what is no number is passed over
            return any(type(item) in NUMBERS for item in self.operands(node.operand, current))
        items = self.items(node, current)
        return bool(list(items)) if self.strict else any(True for _ in items)

    def unwrapped(self, item: Item) -> Items:
        """Return the items that one stands for: in lax mode, an array's elements."""
        return item if type(item) is list and not self.strict else (item,)

    def operands(self, node: syntax.Node, current: Item) -> list[Item]:
        return [part for item in self.items(node, current) for part in self.unwrapped(item)]

    def missing(self, error: type[errors.Error], message: str) -> Items:
        if not self.tolerant:
            raise error(message)
        return ()

    def literal(self, node: syntax.Literal, current: Item) -> Items:
        return (node.value,)

    def context(self, node: syntax.Context, current: Item) -> Items:
        if node.symbol == "last":
            return (self.last,)
        return (current if node.symbol == "@" else self.document,)

    def variable(self, node: syntax.Variable, current: Item) -> Items:
        if node.name not in self.variables:
            raise errors.UndefinedObject(f'could not find jsonpath variable "{node.name}"')
        return (self.variables[node.name],)

    def chain(self, node: syntax.Chain, current: Item) -> Items:
        items = self.items(node.head, current)
        for step in node.steps:
            items = chain.from_iterable(
                map(partial(_STEPS[type(step)], self, step, current), items)
            )
            if type(step) is syntax.Descendants:
                self = replace(self, tolerant=True)
        return items

    def signed(self, node: syntax.Signed, current: Item) -> Items:
        for item in self.operands(node.operand, current):
            if type(item) not in NUMBERS:
                raise errors.SqlJsonNumberNotFound(
                    f"operand of unary jsonpath operator {node.operator} is not a numeric value"
                )
            yield calculate("-", item) if node.operator == "-" else item

    def arithmetic(self, node: syntax.Binary, current: Item) -> Items:
        left, right = self.operands(node.left, current), self.operands(node.right, current)
        for side, items in (("left", left), ("right", right)):
            if len(items) != 1 or type(items[0]) not in NUMBERS:
                raise errors.SingletonSqlJsonItemRequired(
                    f"{side} operand of jsonpath operator {node.operator} "
                    "is not a single numeric value"
                )
        return (calculate(node.operator, *left, *right),)

    def any_true(self, outcomes: Iterable[bool | None]) -> bool | None:
        """Combine outcomes. True outweighs unknown in lax mode, and the reverse in strict mode."""
        decisive, result = None if self.strict else True, False
        for outcome in outcomes:
            if outcome is decisive:
                return outcome
            if outcome is not False:
                result = outcome  # type: ignore[assignment]
        return result

    def comparison(self, node: syntax.Comparison, current: Item) -> bool | None:
        left = self.operands(node.left, current)
        right = (self.items if node.operator == "starts with" else self.operands)(
            node.right, current
        )
        test = partial(compare, node.operator, self.zoned)
        return self.any_true(starmap(test, product(left, right)))

    def like_regex(self, node: syntax.LikeRegex, current: Item) -> bool | None:
        items = self.operands(node.operand, current)
        return self.any_true(matches_regex(item, node.pattern, node.flags) for item in items)

    def junction(self, node: syntax.Junction, current: Item) -> bool | None:
        decisive = node.operator == "||"
        result: bool | None = not decisive
        for operand in node.operands:
            outcome = self.test(operand, current)
            if outcome is decisive:
                return outcome
            if outcome is None:
                result = None
        return result

    def negation(self, node: syntax.Not, current: Item) -> bool | None:
        outcome = self.test(node.operand, current)
        return None if outcome is None else not outcome

    def member(self, step: syntax.Member, current: Item, item: Item) -> Items:
        found: list[Item] = []
        for part in self.unwrapped(item):
            if step.key is None and type(part) is dict:
                found += part.values()
            elif step.key is None:
                self.missing(errors.SqlJsonObjectNotFound, "jsonpath .* needs an object")
            elif type(part) is dict and step.key in part:
                found.append(part[step.key])
            else:
                self.missing(errors.SqlJsonMemberNotFound, f'JSON item has no key "{step.key}"')
        return found

    def elements(self, step: syntax.Elements, current: Item, item: Item) -> Items:
        if type(item) is not list and self.strict:
            return self.missing(errors.SqlJsonArrayNotFound, "jsonpath subscripts need an array")
        array = item if type(item) is list else [item]
        return self.ranges(step, current, array) if step.ranges else array

    def ranges(self, step: syntax.Elements, current: Item, array: list[Item]) -> Iterator[Item]:
        inner = replace(self, last=len(array) - 1)
        for first, last in step.ranges:
            start = inner.subscript(first, current)
            end = start if last is None else inner.subscript(last, current)
            if not 0 <= start <= end < len(array):
                self.missing(errors.InvalidSqlJsonSubscript, "jsonpath subscript is out of bounds")
            yield from array[max(start, 0) : max(end + 1, 0)]

    def subscript(self, node: syntax.Node, current: Item) -> int:
        items = list(self.items(node, current))
        if len(items) != 1 or type(items[0]) not in NUMBERS or int(items[0]).bit_length() > 31:
            raise errors.InvalidSqlJsonSubscript("jsonpath array subscript is not a single integer")
        return int(items[0])

    def descendants(self, step: syntax.Descendants, current: Item, item: Item) -> Items:
        pending = [(item, 0)]
        while pending:
            item, level = pending.pop()
            is_container = type(item) in CONTAINERS
            is_leaf = level and not is_container
            if step.first <= level or (step.first == step.last == syntax.LAST_LEVEL and is_leaf):
                yield item
            if is_container and level < step.last:
                pending += reversed([(child, level + 1) for child in children(item)])

    def filter(self, step: syntax.Filter, current: Item, item: Item) -> Items:
        return (part for part in self.unwrapped(item) if self.test(step.condition, part))

    def method(self, step: syntax.Method, current: Item, item: Item) -> Items:
        method = METHODS[step.name]
        if step.name == "size":
            if type(item) is not list and self.strict:
                return self.missing(errors.SqlJsonArrayNotFound, "jsonpath .size() needs an array")
            return (len(item) if type(item) is list else 1,)
        parts = (item,) if step.name == "type" else self.unwrapped(item)
        if method.run is None:
            return chain.from_iterable(map(self.key_values, parts))
        run = partial(method.run, zoned=self.zoned) if method.zoned else method.run
        return (run(part, *step.arguments) for part in parts)

    def key_values(self, item: Item) -> Items:
        if type(item) is not dict:
            raise errors.SqlJsonObjectNotFound("jsonpath .keyvalue() needs an object")
        # The object is kept beside its number so that its address is not used again.
        fresh = 0 if item is self.document else len(self.object_ids) + 1
        number, _ = self.object_ids.setdefault(id(item), (fresh, item))
        return [{"id": number, "key": key, "value": value} for key, value in item.items()]


_EXPRESSIONS: dict[type, Callable[[Evaluation, Any, Item], Items]] = {
    syntax.Literal: Evaluation.literal,
    syntax.Context: Evaluation.context,
    syntax.Variable: Evaluation.variable,
    syntax.Chain: Evaluation.chain,
    syntax.Signed: Evaluation.signed,
    syntax.Binary: Evaluation.arithmetic,
}
_PREDICATES: dict[type, Callable[[Evaluation, Any, Item], bool | None]] = {
    syntax.Comparison: Evaluation.comparison,
    syntax.LikeRegex: Evaluation.like_regex,
    syntax.Junction: Evaluation.junction,
    syntax.Not: Evaluation.negation,
    syntax.IsUnknown: lambda self, node, current: self.test(node.operand, current) is None,
    syntax.Exists: lambda self, node, current: self.exists(node.operand, current),
}
_STEPS: dict[type, Callable[[Evaluation, Any, Item, Item], Items]] = {
    syntax.Member: Evaluation.member,
    syntax.Elements: Evaluation.elements,
    syntax.Descendants: Evaluation.descendants,
    syntax.Filter: Evaluation.filter,
    syntax.Method: Evaluation.method,
}
