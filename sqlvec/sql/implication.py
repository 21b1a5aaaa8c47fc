"""Whether one condition implies another, and whether two expressions are the same.

This is the one rule by which a query matches a partial or an expression index, and by which
ON CONFLICT infers one. Plans outlive their parameters' values, so each answer is a *proviso*: a
condition that reads no row, and that proves the claim in any run where it is true.

    implied(model = $1,  model = 'a')    the proviso is $1 = 'a'
    implied(n > 5,       n > 0)          ALWAYS
    implied(n > 0,       n > 5)          None, since no run can prove it
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sqlvec.sql import expressions as e
from sqlvec.sql.constants import folded, is_run_constant
from sqlvec.sql.tree import children, conjunction, free_columns, map_children
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.comparison import COMPARISONS
from sqlvec.types.keys import NULL, share_keys, value_key
from sqlvec.types.registry import Function

Proviso = e.Expr | None
ALWAYS = e.Const(BOOL, True)

_NEGATED = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_COMMUTED = {"=": "=", "<>": "<>", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
# `x known a` implies `x needed b` if `a _SUFFICIENT[known, needed] b`.
_SUFFICIENT = {("=", needed): needed for needed in COMPARISONS} | {
    ("<>", "<>"): "=",
    **dict.fromkeys([("<", "<"), ("<", "<="), ("<", "<>"), ("<=", "<=")], "<="),
    **dict.fromkeys([(">", ">"), (">", ">="), (">", "<>"), (">=", ">=")], ">="),
    **dict.fromkeys([("<=", "<"), ("<=", "<>")], "<"),
    **dict.fromkeys([(">=", ">"), (">=", "<>")], ">"),
}
_LONGEST_SPLIT_LIST = 100


def all_hold(provisos: Iterable[Proviso]) -> Proviso:
    """Return the proviso under which every one of several claims holds."""
    terms = []
    for proviso in provisos:
        if proviso is None:
            return None
        if proviso is not ALWAYS:
            terms.append(proviso)
    return conjunction(terms) or ALWAYS


def any_holds(provisos: Iterable[Proviso]) -> Proviso:
    """Return the proviso under which at least one of several claims holds."""
    terms = []
    for proviso in filter(None, provisos):
        if proviso is ALWAYS:
            return ALWAYS
        terms.append(proviso)
    return e.Or(BOOL, tuple(terms)) if len(terms) > 1 else next(iter(terms), None)


def unless(condition: e.Expr) -> Proviso:
    """Return the proviso that a condition which reads no row is false or NULL."""
    return _settled(e.Not(BOOL, e.Coalesce(BOOL, (condition, e.Const(BOOL, False)))))


def _settled(proviso: e.Expr) -> Proviso:
    if not isinstance(known := folded(proviso), e.Const):
        return known
    return ALWAYS if known.value else None


def _check(name: str, test: Callable[[Value, Value], bool], one: e.Expr, other: e.Expr) -> Proviso:
    return _settled(e.Call(BOOL, Function(name, (one.type, other.type), BOOL, test), (one, other)))


# Sameness


def same(one: Any, other: Any) -> Proviso:
    """Return the proviso under which two expressions give the same value for every row."""
    one, other = _relabelled(one), _relabelled(other)
    if one == other:
        return ALWAYS
    if not (free_columns(one) or free_columns(other)):
        if isinstance(one, e.Cast) and isinstance(other, e.Cast) and one.type == other.type:
            return same(one.operand, other.operand) or _identical(one, other)
        return _identical(one, other)
    if _outline(one) != _outline(other):
        return None
    return all_hold(map(same, children(one), children(other)))


def _identical(one: e.Expr, other: e.Expr) -> Proviso:
    """Compare the stored forms, because functions tell apart equal values such as 1 and 1.0."""
    first, second = one.type, other.type
    if first.oid != second.oid and not _are_integers(one, other):
        return None
    if not (is_run_constant(one) and is_run_constant(other)):
        return None
    return _check("$identical", lambda a, b: first.encode(a) == second.encode(b), one, other)


def _outline(node: e.Expr) -> object:
    """Return the node without its operands. Integers compare alike, whatever their widths."""
    match node:
        case e.Call(function=function) if function.name in COMPARISONS:
            if _are_integers(*node.arguments):
                return function.name
    return map_children(node, lambda _: None)


def _are_integers(*values: e.Expr) -> bool:
    return all(value.type.name in ("int2", "int4", "int8") for value in values)


def _relabelled(node: Any) -> Any:
    """Return the expression without casts to the type that it has, such as `embedding::vector`."""
    while isinstance(node, e.Cast) and node.type in (node.operand.type, node.operand.type.base):
        node = node.operand
    return node


def unwidened(expression: e.Expr) -> e.Expr:
    """Return the expression without the casts that keep every value and its key."""
    while isinstance(expression := _relabelled(expression), e.Cast):
        source, target = expression.operand.type, expression.type
        loses = target.name == "name" or target.dtype.itemsize < source.dtype.itemsize
        if loses or target.modifier or not share_keys(source, target):
            break
        expression = expression.operand
    return expression


# Implication


class _Claim(NamedTuple):
    """The claim that an expression is true, or that it is false. A NULL is neither."""

    expression: e.Expr
    truth: bool = True


class _Comparison(NamedTuple):
    """`operand operator value`, or with a `quantifier`, against the elements of that array."""

    operand: e.Expr
    operator: str
    value: e.Expr
    quantifier: Callable[[Iterable[bool]], bool] | None = None  # `any` or `all`

    @property
    def type(self) -> Type:
        type = self.value.type
        return type.element if self.quantifier and isinstance(type, ArrayType) else type

    def keys(self, value: Value) -> list[bytes]:
        return [value_key(self.type, x) for x in (flatten(value) if self.quantifier else [value])]


def implied(facts: Iterable[e.Expr], needed: e.Expr) -> Proviso:
    """Return the proviso under which `needed` is true of every row that satisfies all `facts`."""
    relevant = tuple(fact for fact in facts if free_columns(fact) & free_columns(needed))
    if not free_columns(needed):
        return _settled(needed)
    return _implied(_Claim(e.And(BOOL, relevant)), _Claim(needed))


def _implied(fact: _Claim, needed: _Claim) -> Proviso:
    (fact, known, facts), (needed, wanted, needs) = _opened(fact), _opened(needed)
    if wanted is all:
        return all_hold(_implied(fact, need) for need in needs)
    if known is any:
        return all_hold(_implied_by_arm(arm, needed) for arm in facts)
    if wanted is any and (listed := _listed(fact)):
        return all_hold(_implied(each, needed) for each in listed)
    if known is wanted is None:
        return _implied_by_atom(fact, needed)
    pairs = [(fact, need) for need in needs] + [(part, needed) for part in facts]
    return any_holds(_implied(*pair) for pair in pairs)


def _implied_by_arm(arm: _Claim, needed: _Claim) -> Proviso:
    """Return the proviso under which one arm of an OR implies `needed`.

    An arm such as `$1 IS NULL` admits no row at all in the runs where it is not true.
    """
    if not is_run_constant(arm.expression):
        return _implied(arm, needed)
    return unless(arm.expression if arm.truth else e.Not(BOOL, arm.expression))


def _opened(claim: _Claim) -> tuple[_Claim, object, list[_Claim]]:
    """Return the claim less any NOT, whether `all` or `any` of its parts make it, and the parts."""
    expression, truth = claim
    match expression:
        case e.Not(operand=operand):
            return _opened(_Claim(operand, not truth))
        case e.And(operands=operands) | e.Or(operands=operands):
            needs_all = isinstance(expression, e.And) == truth
            return claim, all if needs_all else any, [_Claim(x, truth) for x in operands]
        case e.Coalesce(operands=(tested, e.Const(value=False))):  # IS TRUE
            if truth:
                return _opened(_Claim(tested))
            return claim, any, [_Claim(tested, False), _Claim(e.IsNull(BOOL, tested))]
    return claim, None, []


def _listed(fact: _Claim) -> list[_Claim]:
    """Return the alternatives in `x IN (1, 2)`, each of which may imply a different arm."""
    match fact.expression:
        case e.Quantified(array=e.Const(type=ArrayType(element=type), value=list(items))) as test:
            if fact.truth != test.every and len(elements := flatten(items)) <= _LONGEST_SPLIT_LIST:
                pairs = ((test.operand, e.Const(type, element)) for element in elements)
                return [_Claim(e.Call(BOOL, test.operator, pair), fact.truth) for pair in pairs]
    return []


def _implied_by_atom(fact: _Claim, needed: _Claim) -> Proviso:
    if isinstance(needed.expression, e.IsNull) and not needed.truth:
        operand = unwidened(needed.expression.operand)
        return any_holds(same(present, operand) for present in _not_null_under(fact))
    known, wanted = _comparison(fact), _comparison(needed)
    compared = _implied_by_comparison(known, wanted) if known and wanted else None
    if compared is None and fact.truth == needed.truth:
        return same(fact.expression, needed.expression)
    return compared


def _not_null_under(claim: _Claim) -> Iterator[e.Expr]:
    """Yield expressions that cannot be NULL where the claim holds."""
    match claim.expression:
        case e.IsNull(operand=operand) if not claim.truth:
            yield from strict_operands(operand)
        case e.Quantified(operator=operator, operand=operand, array=array, every=every):
            # ALL is true of anything when its array is empty.
            has_element = isinstance(array, e.Const) and flatten(array.value or [])
            if operator.strict and (every != claim.truth or has_element):
                yield from strict_operands(operand)
        case expression:
            yield from strict_operands(expression)


def strict_operands(expression: e.Expr) -> Iterator[e.Expr]:
    """Yield the expression, and each of its parts that would make it NULL by being NULL."""
    yield expression
    match expression:
        case e.Cast(operand=operand) | e.Not(operand=operand):
            yield from strict_operands(operand)
        case e.Call(function=function, arguments=arguments) if function.strict:
            for argument in arguments:
                yield from strict_operands(argument)


def _comparison(claim: _Claim) -> _Comparison | None:
    """Read the claim as a comparison with a constant of the run. `flag` is `flag = true`."""
    expression, truth = claim
    match expression:
        case e.Call(function=function, arguments=(left, right)) if function.name in COMPARISONS:
            found = _Comparison(left, function.name, right)
            if not free_columns(left):
                found = _Comparison(right, _COMMUTED[function.name], left)
        case e.Quantified(operator=function) if function.name in COMPARISONS:
            quantifier = all if expression.every == truth else any
            found = _Comparison(expression.operand, function.name, expression.array, quantifier)
        case _:
            return _Comparison(expression, "=", e.Const(BOOL, truth))
    if not (is_run_constant(found.value) and share_keys(found.operand.type, found.type)):
        return None
    operator = found.operator if truth else _NEGATED[found.operator]
    return found._replace(operand=unwidened(found.operand), operator=operator)


def _implied_by_comparison(fact: _Comparison, needed: _Comparison) -> Proviso:
    symbol = _SUFFICIENT.get((fact.operator, needed.operator))
    if symbol is None or not share_keys(fact.type, needed.type):
        return None
    if (is_one_operand := same(fact.operand, needed.operand)) is None:
        return None
    test = COMPARISONS[symbol]
    # Of `x = ANY (a, b)` either may be the case, and of `x <> ALL (a, b)` either may be relied on.
    over_known = any if fact.quantifier is all else all

    def suffices(known: Value, wanted: Value) -> bool:
        firsts, seconds = fact.keys(known), needed.keys(wanted)
        if NULL in firsts or NULL in seconds:
            return False
        if needed.quantifier is all:
            return all(over_known(test(a, b) for a in firsts) for b in seconds)
        return over_known(any(test(a, b) for b in seconds) for a in firsts)

    return all_hold([is_one_operand, _check("$suffices", suffices, fact.value, needed.value)])
