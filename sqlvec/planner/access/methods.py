"""What each kind of index can answer. The planner knows a kind only as an `AccessMethod`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple, Protocol

from sqlvec.planner.access import EntryMatch, KeyRange, Path, Test
from sqlvec.planner.analysis import Terms, is_fixed, is_volatile
from sqlvec.schema import IndexDef
from sqlvec.sql import expressions as e
from sqlvec.sql.implication import unwidened
from sqlvec.sql.tree import conjunction, conjuncts
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.keys import share_keys
from sqlvec.types.operator_classes import OPERATOR_CLASSES

Keys = tuple[e.Expr | None, ...]
Row = frozenset[int]  # the ids of the table's columns

# `a op b` is `b COMMUTED[op] a`.
_COMMUTED = {"=": "=", "&&": "&&", "@@": "@@", "%": "%", "<": ">", "<=": ">=", "@>": "<@"}
_COMMUTED |= {"<%": "%>", "<<%": "%>>"}
_COMMUTED |= {right: left for left, right in _COMMUTED.items()}
_FIXING = ("=", "null", "true", "false")
_BOUNDING = ("<", "<=", ">", ">=", "~~", "not null")
_MOST_ARMS = 32


class AccessMethod(Protocol):
    """A kind of index, as the planner sees it."""

    @property
    def gives_order(self) -> bool:
        """Whether its rows can be read in the order of their keys."""

    def paths(
        self, index: IndexDef, keys: Keys, terms: Terms, row: Row
    ) -> Iterator[tuple[Path, Terms]]:
        """Yield each way to find the rows that satisfy `terms`, with the terms that it tests."""


@dataclass(frozen=True)
class BTree:
    gives_order: bool

    def paths(
        self, index: IndexDef, keys: Keys, terms: Terms, row: Row
    ) -> Iterator[tuple[Path, Terms]]:
        path, used = key_range(index, keys, terms, row)
        # Most rows are not NULL, so that alone is no reason to leave a scan.
        if path.equal or any(test.operator != "not null" for test in path.bounds):
            yield path, used


class Inverted:
    gives_order = False

    def paths(
        self, index: IndexDef, keys: Keys, terms: Terms, row: Row
    ) -> Iterator[tuple[Path, Terms]]:
        for position, key in enumerate(keys):
            operator_class = OPERATOR_CLASSES.get(index.keys[position].operator_class or "")
            if key is None or operator_class is None:
                continue
            for term in terms:
                test = _test(term, key, row)
                if test and test.operator in operator_class.lookups and not test.many:
                    yield EntryMatch(index, position, test), [term]


ACCESS_METHODS: dict[str, AccessMethod] = {
    "btree": BTree(gives_order=True),
    "hash": BTree(gives_order=False),
    "gin": Inverted(),
    "gist": Inverted(),
}


def key_range(index: IndexDef, keys: Keys, terms: Terms, row: Row) -> tuple[KeyRange, Terms]:
    """Return the narrowest range of a B-tree that `terms` allow, and the terms that make it."""
    equal: list[Test] = []
    used: Terms = []
    for key in keys:
        tests = [
            (test, term)
            for term in terms
            if key and (test := _test(term, key, row)) and _is_searchable(test, key.type)
        ]
        # Only one list to a range: two would multiply.
        allows_many = not any(test.many for test in equal)
        fixing = (t for t in tests if t[0].operator in _FIXING and t[0].many <= allows_many)
        if chosen := min(fixing, key=lambda t: t[0].many, default=None):
            equal.append(chosen[0])
            used.append(chosen[1])
            continue
        bounds = [t for t in tests if t[0].operator in _BOUNDING and not t[0].many]
        path = KeyRange(index, tuple(equal), tuple(test for test, _ in bounds))
        return path, used + [term for _, term in bounds]
    return KeyRange(index, tuple(equal), ()), used


class KeyRanges(NamedTuple):
    """Ranges of one B-tree that together hold all the rows of a condition."""

    ranges: list[tuple[KeyRange, e.Expr | None]]  # each counts in the runs where this is true
    used: Terms  # those that narrow them
    decided: Terms  # those that every row in them satisfies


def key_ranges(index: IndexDef, keys: Keys, terms: Terms, row: Row) -> KeyRanges:
    """Return a range for each arm of an OR that the index can follow, or else `key_range`.

    A row comparison is such an OR: `(a, b) < (1, 2)` is bound as `a < 1 OR a = 1 AND b < 2`.
    """
    plain = _of_arm(index, keys, terms, [], row)
    for term in terms:
        if not isinstance(term, e.Or) or is_volatile(term) or is_fixed(term, row):
            continue
        arms = list(islice(_arms(term), _MOST_ARMS + 1))
        parts = [(arm, _of_arm(index, keys, terms, arm, row)) for arm in arms]
        if len(arms) <= _MOST_ARMS and all(_among(arm, part.used) for arm, part in parts):
            is_decided = all(_among(arm, part.decided) == arm for arm, part in parts)
            used = [term, *plain.used, *(x for _, part in parts for x in part.used)]
            decided = [t for t in terms if all(_among([t], part.decided) for _, part in parts)]
            ranges = [each for _, part in parts for each in part.ranges]
            return KeyRanges(ranges, _among(terms, used), decided + [term] * is_decided)
    return plain


def _of_arm(index: IndexDef, keys: Keys, terms: Terms, arm: Terms, row: Row) -> KeyRanges:
    path, used = key_range(index, keys, terms + arm, row)
    guards = [term for term in arm if is_fixed(term, row)]
    is_exact = all(test.operator != "~~" for test in path.bounds)
    decided = used if is_exact else used[: len(path.equal)]
    return KeyRanges([(path, conjunction(guards))], used + guards, decided + guards)


def _arms(condition: e.Expr) -> Iterator[Terms]:
    """Yield the condition as alternatives, none of which has an OR among its terms."""
    if isinstance(condition, e.Or):
        for operand in condition.operands:
            yield from _arms(operand)
    elif isinstance(condition, e.And):
        choices = (list(islice(_arms(term), _MOST_ARMS + 1)) for term in conjuncts(condition))
        for chosen in product(*choices):
            yield [term for terms in chosen for term in terms]
    else:
        yield [condition]


def _among(terms: Terms, others: Terms) -> Terms:
    ids = set(map(id, others))
    return [term for term in terms if id(term) in ids]


def _test(term: e.Expr, key: e.Expr, row: Row) -> Test | None:
    """Return what `term` asks of `key`, if it compares that with one value."""
    match term:
        case _ if term == key:
            return Test("true", None)
        case e.Not(operand=operand) if operand == key:
            return Test("false", None)
        case e.IsNull(operand=operand) if unwidened(operand) == key:
            return Test("null", None)
        case e.Not(operand=e.IsNull(operand=operand)) if unwidened(operand) == key:
            return Test("not null", None)
        case e.Quantified(every=False) if unwidened(term.operand) == key:
            return Test(term.operator.name, term.array, True) if is_fixed(term.array, row) else None
        case e.Call(function=function, arguments=(left, right)):
            if unwidened(left) == key and is_fixed(right, row):
                return Test(function.name, right)
            if function.name in _COMMUTED and unwidened(right) == key and is_fixed(left, row):
                return Test(_COMMUTED[function.name], left)
    return None


def _is_searchable(test: Test, key: Type) -> bool:
    if test.value is None:
        return True
    type = test.value.type
    if test.operator == "~~":
        starts_wild = isinstance(test.value, e.Const) and re.match("[%_]", str(test.value.value))
        return type.name == "text" and share_keys(key, type) and not starts_wild
    return share_keys(key, type.element if test.many and isinstance(type, ArrayType) else type)
