"""GIN's operator classes for jsonb.

An entry is a scalar with the whole route to it, so it is as selective as the filter that asks for
it. A route has `.` and the key for each object on the way, and `[` for each array; `=` and the
scalar's sort key follow. jsonb_ops adds `?` and the text for all that the `?` operator can find.
An entry longer than 64 bytes is replaced by `#` and its 128-bit BLAKE2b hash.
"""

from collections.abc import Callable, Iterator
from hashlib import blake2b

from sqlvec.types.arrays import flatten
from sqlvec.types.base import Type, Value, bytes_key
from sqlvec.types.json import path_syntax as syntax
from sqlvec.types.json.documents import JSONB, Jsonb, tree_key
from sqlvec.types.json.tree import CONTAINERS, Tree, children
from sqlvec.types.operator_classes import (
    EVERYTHING,
    Lookup,
    Match,
    OperatorClass,
    Term,
    all_of,
    any_of,
    register_operator_class,
)

Routes = frozenset[bytes]  # all the ways in which a path may have got somewhere; none if unknown

_LONGEST_ENTRY = 64
_MOST_ROUTES = 64
_ARRAY = b"["


def _entry(text: bytes) -> bytes:
    return text if len(text) <= _LONGEST_ENTRY else b"#" + blake2b(text, digest_size=16).digest()


def _key_step(key: str) -> bytes:
    return b"." + bytes_key(key.encode())


def _key_entry(key: str) -> bytes:
    return _entry(b"?" + key.encode())


def _scalar_entries(node: Tree, route: bytes = b"") -> Iterator[bytes]:
    if type(node) is dict:
        for key, value in node.items():
            yield from _scalar_entries(value, route + _key_step(key))
    elif type(node) is list:
        for element in node:
            yield from _scalar_entries(element, route + _ARRAY)
    else:
        yield _entry(route + b"=" + tree_key(node))


def _path_entries(_: Type, value: Jsonb) -> set[bytes]:
    return set(_scalar_entries(value.root))


def _all_entries(_: Type, value: Jsonb) -> set[bytes]:
    keys = value.root if type(value.root) in CONTAINERS else [value.root]
    return {*_scalar_entries(value.root), *(_key_entry(key) for key in keys if type(key) is str)}


def _entries_decide(node: Tree, in_array: bool = False) -> bool:
    """Return whether a document that has all the entries of `node` must contain it.

    An empty container has no entry, and two parts of one element might be found in two elements.
    """
    if type(node) not in CONTAINERS:
        return True
    if not node or (in_array and len(node) > 1):
        return False
    in_array = in_array or type(node) is list
    return False not in [_entries_decide(child, in_array) for child in children(node)]


def _containing(type_: Type, part: Jsonb) -> Lookup:
    if type(part.root) not in CONTAINERS:
        return Lookup(_equal_to(part.root, frozenset((b"", _ARRAY))), exact=True)
    terms = map(Term, sorted(_path_entries(type_, part)))
    return Lookup(all_of(terms), _entries_decide(part.root))


def _having_key(_: Type, key: str) -> Lookup:
    return Lookup(Term(_key_entry(key)), exact=True)


def _having_keys(combine: Callable[[list[Match]], Match]) -> Callable[[Type, Value], Lookup]:
    def lookup(_: Type, keys: list[Value]) -> Lookup:
        terms: list[Match] = [Term(_key_entry(key)) for key in flatten(keys) if key is not None]
        return Lookup(combine(terms), exact=bool(terms))

    return lookup


def _equal_to(scalar: Tree, routes: Routes) -> Match:
    entries = [entry for route in sorted(routes) for entry in _scalar_entries(scalar, route)]
    return any_of(map(Term, entries)) if entries else EVERYTHING


def _maybe_in_array(routes: Routes) -> Routes:
    """Widen the routes by a step into an array.

    Lax mode may step into an array, or pretend that there is one.
    """
    wider = routes | {route + _ARRAY for route in routes}
    return wider if len(wider) <= _MOST_ROUTES else frozenset()


def _follow(node: syntax.Node, current: Routes) -> tuple[Routes, Match]:
    """Return where the items of `node` lie, and what a document needs for there to be any."""
    if isinstance(node, syntax.Context):
        return {"$": frozenset((b"",)), "@": current}.get(node.symbol, frozenset()), EVERYTHING
    if not isinstance(node, syntax.Chain):
        return frozenset(), EVERYTHING
    routes, needed = _follow(node.head, current)[0], []
    for step in node.steps:
        routes = _maybe_in_array(routes)
        if isinstance(step, syntax.Member) and step.key is not None:
            routes = frozenset(route + _key_step(step.key) for route in routes)
        elif isinstance(step, syntax.Filter):
            needed.append(_required(step.condition, routes))
        elif not isinstance(step, syntax.Elements):
            routes = frozenset()
    return routes, all_of(needed)


def _required(node: syntax.Node, current: Routes) -> Match:
    """Return what a document must have for a predicate to be true."""
    match node:
        case syntax.Junction(operator, operands):
            return (all_of if operator == "&&" else any_of)(_required(o, current) for o in operands)
        case syntax.Exists(operand):
            return _follow(operand, current)[1]
        case syntax.Comparison("==", path, syntax.Literal(scalar)) | syntax.Comparison(
            "==", syntax.Literal(scalar), path
        ):
            routes, needed = _follow(path, current)
            return all_of((needed, _equal_to(scalar, _maybe_in_array(routes))))
    return EVERYTHING


_LOOKUPS: dict[str, Callable[[Type, Value], Lookup]] = {
    "@>": _containing,
    "@?": lambda _, path: Lookup(_follow(path.root, frozenset())[1]),
    "@@": lambda _, path: Lookup(_required(path.root, frozenset())),
}
_KEY_LOOKUPS = {"?": _having_key, "?|": _having_keys(any_of), "?&": _having_keys(all_of)}

register_operator_class(
    OperatorClass("jsonb_ops", ("gin",), JSONB, True, _all_entries, _LOOKUPS | _KEY_LOOKUPS)
)
register_operator_class(
    OperatorClass("jsonb_path_ops", ("gin",), JSONB, False, _path_entries, _LOOKUPS)
)
