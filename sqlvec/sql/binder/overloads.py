"""Choose among the overloads of a function or operator, by PostgreSQL's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sqlvec import errors
from sqlvec.schema import FunctionDef
from sqlvec.sql import expressions as e
from sqlvec.sql.binder.coercion import can_coerce, coerce, find_common_type, resolve_unknown
from sqlvec.sql.binder.parameters import (
    OpenParameter,
    SequenceParameter,
    default_type,
    is_untyped,
    sequence_rank,
)
from sqlvec.types.arrays import ArrayType, array_of, stacks
from sqlvec.types.base import (
    ANY,
    ANYARRAY,
    ANYCOMPATIBLE,
    ANYCOMPATIBLEARRAY,
    ANYELEMENT,
    ANYENUM,
    ANYNONARRAY,
    Type,
)
from sqlvec.types.records import RECORD, record_of
from sqlvec.types.registry import FUNCTIONS, CastContext, Function
from sqlvec.types.text import TEXT

_SAME = (ANYELEMENT, ANYNONARRAY, ANYENUM, ANYARRAY)
_COMPATIBLE = (ANYCOMPATIBLE, ANYCOMPATIBLEARRAY)
_ARRAYS = (ANYARRAY, ANYCOMPATIBLEARRAY)
POLYMORPHIC = frozenset((*_SAME, *_COMPATIBLE))
_CAST_HINT = "You might need to add explicit type casts."


@dataclass(slots=True)
class Overload:
    """A function as one call would use it."""

    function: Function | FunctionDef
    places: Sequence[int]  # for each argument, the position of its parameter
    wanted: tuple[Type, ...]  # and the type of that parameter
    expanded: bool = False  # whether it took a variadic parameter to fit


def overloads(
    functions: Iterable[Function | FunctionDef], count: int, named: Sequence[str] = ()
) -> list[Overload]:
    """Return those of `functions` that can take `count` arguments. The last are `named`."""
    return [found for function in functions if (found := _arrange(function, count, named))]


def _arrange(function: Function | FunctionDef, count: int, named: Sequence[str]) -> Overload | None:
    names: Sequence[str | None]
    if isinstance(function, Function):
        types, names, optional = function.parameters, function.names, len(function.defaults)
        if function.variadic and count >= len(types) and not named:
            return Overload(function, range(count), types + types[-1:] * (count - len(types)), True)
    else:
        types = tuple(parameter.type.base for parameter in function.parameters)
        names = [parameter.name for parameter in function.parameters]
        optional = sum(parameter.default is not None for parameter in function.parameters)
    if not len(types) - optional <= count <= len(types) or not set(named) <= set(names):
        return None
    places = [*range(count - len(named)), *map(names.index, named)]
    if len(set(places)) < count or not set(range(len(types) - optional)) <= set(places):
        return None
    return Overload(function, places, tuple(types[place] for place in places))


def choose(candidates: Sequence[Overload], given: Sequence[Type]) -> list[Overload]:
    """Return the best candidates for arguments of the types `given`.

    There is one, unless the call is ambiguous.
    """
    remaining = _exact(candidates, given) or [c for c in candidates if _accepts(c.wanted, given)]
    for narrow in _TIE_BREAKERS:
        if len(remaining) > 1:
            remaining = narrow(remaining, given) or remaining
    return remaining


def _exact(candidates: Sequence[Overload], given: Sequence[Type]) -> list[Overload]:
    oids = [type.oid for type in given]
    return [c for c in candidates if [type.oid for type in c.wanted] == oids]


def _accepts(wanted: Sequence[Type], given: Sequence[Type]) -> bool:
    for parameter, argument in zip(wanted, given, strict=True):
        if not (parameter == ANY or parameter in POLYMORPHIC or can_coerce(argument, parameter)):
            return False
    return POLYMORPHIC.isdisjoint(wanted) or _element_types(wanted, given) is not None


def _element_types(wanted: Sequence[Type], given: Sequence[Type]) -> dict[Type, Type] | None:
    """Return what each polymorphic parameter stands for, or None if the arguments disagree.

    One that only untyped arguments meet is left out.
    """
    found: dict[Type, Type] = {}
    for family in (_SAME, _COMPATIBLE):
        pairs = [pair for pair in zip(wanted, given, strict=True) if pair[0] in family]
        sequences = [(p, a) for p, a in pairs if isinstance(a, SequenceParameter)]
        known = [(p, a) for p, a in pairs if not is_untyped(a)]
        known = known or [(p, default_type(a)) for p, a in sequences]
        if not known:
            if family is _SAME and ANYENUM in wanted:
                return None
            continue
        if any(p in _ARRAYS and not isinstance(a, ArrayType) for p, a in known):
            return None
        types = [a.element if isinstance(a, ArrayType) and p in _ARRAYS else a for p, a in known]
        element = types[0].base if family is _SAME else find_common_type(types)
        if element is None or (family is _SAME and any(t.oid != element.oid for t in types)):
            return None
        for parameter, argument in pairs:
            if not _can_stand_for(parameter, element):
                return None
            if parameter not in _ARRAYS and not can_coerce(argument, element):
                return None
        found.update(dict.fromkeys(family, element))
    return found


def _can_stand_for(parameter: Type, element: Type) -> bool:
    if parameter == ANYENUM:
        return element.category == "E"
    if parameter in _ARRAYS:
        return not stacks(element)
    return parameter in (ANYELEMENT, ANYCOMPATIBLE) or not isinstance(element, ArrayType)


def _best(candidates: list[Overload], score: Callable[[Overload], int]) -> list[Overload]:
    highest = max(map(score, candidates))
    return [candidate for candidate in candidates if score(candidate) == highest]


def _most_exact(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    return _best(
        candidates, lambda c: sum(p.oid == a.oid for p, a in zip(c.wanted, given, strict=True))
    )


def _most_preferred(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    def suits(parameter: Type, argument: Type) -> bool:
        preferred = parameter.preferred and parameter.category == argument.category
        return preferred or parameter.oid == argument.oid

    return _best(candidates, lambda c: sum(map(suits, c.wanted, given)))


def _best_for_sequences(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    places = [i for i, type in enumerate(given) if isinstance(type, SequenceParameter)]
    return _best(candidates, lambda c: -sum(sequence_rank(c.wanted[i]) or 0 for i in places))


def _by_category_of_unknowns(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    """Narrow the candidates by their untyped arguments.

    An untyped argument is a string if it can be, or else of the only category on offer.
    """
    remaining = candidates
    for place, type in enumerate(given):
        if is_untyped(type):
            offered = [candidate.wanted[place] for candidate in candidates]
            offered = [type for type in offered if type.category == "S"] or offered
            if len({type.category for type in offered}) > 1:
                return candidates
            offered = [type for type in offered if type.preferred] or offered
            remaining = [c for c in remaining if c.wanted[place] in offered]
    return remaining


def _unknowns_like_the_rest(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    known = {type.base for type in given if not is_untyped(type)}
    if len(known) != 1:
        return candidates
    return [c for c in candidates if _accepts(c.wanted, [*known] * len(given))]


def _not_variadic(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    return [candidate for candidate in candidates if not candidate.expanded]


def _built_in(candidates: list[Overload], given: Sequence[Type]) -> list[Overload]:
    """Keep pg_catalog's of two with one signature, since it comes first on the search path."""
    if len({candidate.wanted for candidate in candidates}) > 1:
        return candidates
    return [candidate for candidate in candidates if isinstance(candidate.function, Function)]


_TIE_BREAKERS = (
    _most_exact,
    _most_preferred,
    _best_for_sequences,
    _by_category_of_unknowns,
    _unknowns_like_the_rest,
    _not_variadic,
    _built_in,
)


def choose_function(
    name: str, candidates: Sequence[Overload], arguments: Sequence[e.Expr]
) -> Overload:
    best = choose(candidates, [argument.type for argument in arguments])
    if len(best) == 1:
        return best[0]
    call = f"function {name}({', '.join(_spell(argument.type) for argument in arguments)})"
    if best:
        hint = f"Could not choose a best candidate function. {_CAST_HINT}"
        raise errors.AmbiguousFunction(f"{call} is not unique", hint=hint)
    hint = f"No function matches the given name and argument types. {_CAST_HINT}"
    raise errors.UndefinedFunction(f"{call} does not exist", hint=hint)


def choose_operator(symbol: str, given: Sequence[Type]) -> Function:
    functions = FUNCTIONS.get(symbol, ())
    candidates = [
        Overload(f, (), f.parameters) for f in functions if len(f.parameters) == len(given)
    ]
    known = [type for type in given if not is_untyped(type)]
    best = []
    if len(known) == 1 and all(can_coerce(type, known[0]) for type in given):
        best = _exact(candidates, known * len(given))
    best = best or choose(candidates, given)
    if len(best) == 1 and isinstance(best[0].function, Function):
        return best[0].function
    *left, right = map(_spell, given)
    spelled = " ".join([*left, symbol, right])
    if best:
        hint = f"Could not choose a best candidate operator. {_CAST_HINT}"
        raise errors.AmbiguousFunction(f"operator is not unique: {spelled}", hint=hint)
    hint = f"No operator matches the given name and argument types. {_CAST_HINT}"
    raise errors.UndefinedFunction(f"operator does not exist: {spelled}", hint=hint)


def _spell(type: Type) -> str:
    return repr(default_type(type) if isinstance(type, SequenceParameter) else type.base)


def concrete_types(declared: Sequence[Type], arguments: Sequence[e.Expr]) -> list[Type]:
    """Return what the types `declared` for `arguments`, and any that follow, are in this call."""
    if POLYMORPHIC.isdisjoint(declared):
        return list(declared)
    elements = _element_types(declared[: len(arguments)], [a.type for a in arguments]) or {}
    untyped_parameter = any(isinstance(argument, OpenParameter) for argument in arguments)

    def concrete(type: Type) -> Type:
        if type not in POLYMORPHIC:
            return type
        if type not in elements and type in _SAME and not untyped_parameter:
            raise errors.DatatypeMismatch(
                "could not determine polymorphic type because input has type unknown"
            )
        element = elements.get(type, TEXT)
        if type in _ARRAYS and stacks(element):
            raise errors.UndefinedObject(f"could not find array type for data type {element}")
        return array_of(element) if type in _ARRAYS else element

    return list(map(concrete, declared))


def pass_argument(argument: e.Expr, parameter: Type) -> e.Expr:
    if parameter == ANY or (parameter == RECORD and not is_untyped(argument.type)):
        return resolve_unknown(argument)
    return coerce(argument, parameter)


def make_call(overload: Overload, arguments: Sequence[e.Expr]) -> e.Call:
    """Make the call of a built-in function, with its arguments cast and its defaults filled in."""
    function = overload.function
    assert isinstance(function, Function)
    declared = (*overload.wanted, function.result, *(type for _, type in function.columns))
    types = concrete_types(declared, arguments)
    passed = dict(zip(overload.places, map(pass_argument, arguments, types), strict=True))
    first_optional = len(function.parameters) - len(function.defaults)
    for place, default in enumerate(function.defaults, first_optional):
        passed.setdefault(place, e.Const(function.parameters[place], default))
    result, *column_types = types[len(arguments) :]
    if len(column_types) > 1:
        result = record_of(zip((name for name, _ in function.columns), column_types, strict=True))
    elif result == RECORD and RECORD in function.parameters:
        result = passed[0].type
    return e.Call(result, function, tuple(passed[place] for place in sorted(passed)))


def call_operator(symbol: str, *operands: e.Expr) -> e.Call:
    function = choose_operator(symbol, [operand.type for operand in operands])
    if symbol == "||" and ANYNONARRAY in function.parameters:
        # As a cast to text, the other operand is as immutable as its own type allows.
        return call_operator(symbol, *(coerce(x, TEXT, CastContext.EXPLICIT) for x in operands))
    return make_call(Overload(function, range(len(operands)), function.parameters), operands)


def call_function(name: str, *arguments: e.Expr) -> e.Call:
    candidates = overloads(FUNCTIONS.get(name, ()), len(arguments))
    return make_call(choose_function(name, candidates, arguments), arguments)


def construct(name: str, type: Type, *arguments: e.Expr) -> e.Call:
    """Return the call that stands for a piece of syntax, whose types the binder has worked out."""
    return e.Call(type, FUNCTIONS[name][0], arguments)
