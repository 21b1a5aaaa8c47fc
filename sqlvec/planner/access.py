"""Read a table through its B-tree and inverted indexes where a filter or an order allows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from sqlvec.planner.analysis import (
    Terms,
    filtered,
    is_volatile,
    map_plans,
)
from sqlvec.planner.indexed import Indexed, indexes_of, is_fixed
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, conjuncts
from sqlvec.tables.index_kinds import B_TREE_METHODS, INVERTED_METHODS
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.operator_classes import OPERATOR_CLASSES
from sqlvec.types.text import quote_identifier

# `a op b` is `b COMMUTED[op] a`.
_COMMUTED = {"=": "=", "&&": "&&", "@@": "@@", "%": "%", "<": ">", "<=": ">=", "@>": "<@"}
_COMMUTED |= {"<%": "%>", "<<%": "%>>"}
_COMMUTED |= {right: left for left, right in _COMMUTED.items()}
_SHARING_KEYS = ({"int2", "int4", "int8"}, {"float4", "float8"}, {"text", "varchar", "name"})


@dataclass(frozen=True)
class Test:
    """`key operator value`, or with `many`, against any element of the array `value`."""

    operator: str
    value: e.Expr | None  # None for IS NULL and IS TRUE, which are the operators then
    many: bool = False


@dataclass(frozen=True)
class KeyRange:
    """B-tree entries whose first keys pass `equal`, and whose next one passes `bounds`."""

    index: IndexDef
    equal: tuple[Test, ...]
    bounds: tuple[Test, ...]


@dataclass(frozen=True)
class EntryMatch:
    """Rows of an inverted index whose key at `position` may pass `test`."""

    index: IndexDef
    position: int
    test: Test


@dataclass(frozen=True)
class Either:
    paths: tuple["Path", ...]


Path = KeyRange | EntryMatch | Either


@dataclass(frozen=True, slots=True)
class IndexScan(p.Source):
    """The rows of `table` that satisfy `condition`. Each run takes the narrowest of `paths`."""

    table: TableDef
    column_ids: tuple[int, ...]
    alias: str
    condition: e.Expr
    paths: tuple[Path, ...]
    rechecks: bool  # whether a path may leave some of the condition untested

    @property
    def equal_keys(self) -> tuple[e.Expr, ...]:
        """What a B-tree's first keys must equal, if the condition asks for nothing else."""
        path = self.paths[0]
        if self.rechecks or not isinstance(path, KeyRange) or path.bounds:
            return ()
        values = [t.value for t in path.equal if t.operator == "=" and t.value and not t.many]
        return tuple(values) if len(values) == len(path.equal) else ()

    def describe(self) -> tuple[str, dict[str, object]]:
        names = dict.fromkeys(index.name for path in self.paths for index in _indexes(path))
        using = ", ".join(map(quote_identifier, names))
        return f"Index Scan using {using} on {quote_identifier(self.table.name)}", {
            "Index Cond": self.condition
        }


@dataclass(frozen=True, slots=True)
class OrderedScan(p.Source):
    """Enough rows that satisfy `condition`, in no order, to hold the first `count + offset`.

    The order is that of the key after `path.equal`. With `whole_ties`, no tie in it is split.
    """

    table: TableDef
    column_ids: tuple[int, ...]
    condition: e.Expr | None
    path: KeyRange
    backwards: bool
    whole_ties: bool
    count: e.Expr
    offset: e.Expr | None

    def describe(self) -> tuple[str, dict[str, object]]:
        index, table = map(quote_identifier, (self.path.index.name, self.table.name))
        title = f"Index Scan{' Backward' * self.backwards} using {index} on {table}"
        return title, {"Filter": self.condition}


def _indexes(path: Path) -> Iterator[IndexDef]:
    if isinstance(path, Either):
        for part in path.paths:
            yield from _indexes(part)
    else:
        yield path.index


def choose_access_paths(plan: p.Plan, statistics: Statistics) -> p.Plan:
    match plan:
        case p.Limit(source=p.Sort() as sort, count=e.Const() | e.Param() | e.Cast(), ties=()):
            if ordered := _ordered_scan(plan, sort, statistics):
                plan = replace(plan, source=replace(sort, source=ordered))
    # Subqueries first, so that the paths hold their final plans.
    plan = map_plans(plan, partial(choose_access_paths, statistics=statistics))
    match plan:
        case p.Filter(source=p.Scan() as scan, condition=condition) if scan.table.indexes:
            return _index_scan(scan, conjuncts(condition), statistics) or plan
    return plan


def _index_scan(scan: p.Scan, terms: Terms, statistics: Statistics) -> p.Plan | None:
    indexes = list(indexes_of(scan, statistics.names, B_TREE_METHODS + INVERTED_METHODS))
    if not (found := _paths(scan, indexes, terms)):
        return None
    used = {id(term) for _, own in found for term in own}
    condition = conjunction([term for term in terms if id(term) in used])
    assert condition is not None
    paths = tuple(path for path, _ in found)
    rechecks = len(paths) > 1 or isinstance(paths[0], Either)
    source = IndexScan(
        scan.outputs, scan.table, scan.column_ids, scan.alias, condition, paths, rechecks
    )
    return filtered(source, [term for term in terms if id(term) not in used])


def _paths(scan: p.Scan, indexes: list[Indexed], terms: Terms) -> list[tuple[Path, Terms]]:
    """The ways worth trying to find the rows of `terms`, each with the terms that it tests."""
    found: list[tuple[Path, Terms]] = []
    for indexed in indexes:
        if not indexed.covers(terms):
            continue
        if indexed.index.method in INVERTED_METHODS:
            found += _entry_matches(scan, indexed, terms)
            continue
        path, used = _key_range(scan, indexed, terms)
        if indexed.index.unique and len(path.equal) == len(indexed.keys):
            return [(path, used)]
        if used:
            found.append((path, used))
    for term in terms:
        if isinstance(term, e.Or) and not is_volatile(term):
            arms = [_paths(scan, indexes, conjuncts(arm)) for arm in term.operands]
            if all(arms):
                found.append((Either(tuple(arm[0][0] for arm in arms)), [term]))
    # A path that tests all that another does is at least as narrow.
    best: list[tuple[Path, Terms]] = []
    for path, used in sorted(found, key=lambda choice: -len(choice[1])):  # type: ignore[assignment]
        if not any({*map(id, used)} <= {*map(id, other)} for _, other in best):
            best.append((path, used))
    return best


def _key_range(scan: p.Scan, indexed: Indexed, terms: Terms) -> tuple[KeyRange, Terms]:
    equal: list[Test] = []
    used: Terms = []
    for key in indexed.keys:
        tests = [
            (test, term)
            for term in terms
            if key and (test := _test(term, key, scan)) and _is_searchable(test, key.type)
        ]
        # Only one list to a range: two would multiply.
        allows_many = not any(test.many for test in equal)
        fixing = (
            t for t in tests if t[0].operator in ("=", "null", "true") and t[0].many <= allows_many
        )
        if chosen := next(fixing, None):
            equal.append(chosen[0])
            used.append(chosen[1])
            continue
        bounds = [
            t for t in tests if t[0].operator in ("<", "<=", ">", ">=", "~~") and not t[0].many
        ]
        path = KeyRange(indexed.index, tuple(equal), tuple(test for test, _ in bounds))
        return path, used + [term for _, term in bounds]
    return KeyRange(indexed.index, tuple(equal), ()), used


def _entry_matches(scan: p.Scan, indexed: Indexed, terms: Terms) -> Iterator[tuple[Path, Terms]]:
    for position, key in enumerate(indexed.keys):
        operator_class = OPERATOR_CLASSES.get(indexed.index.keys[position].operator_class or "")
        if key is None or operator_class is None:
            continue
        for term in terms:
            test = _test(term, key, scan)
            if test and test.operator in operator_class.lookups and not test.many:
                yield EntryMatch(indexed.index, position, test), [term]


def _test(term: e.Expr, key: e.Expr, scan: p.Scan) -> Test | None:
    """What `term` asks of `key`, if it compares that with one value."""
    key = _unwidened(key)
    match term:
        case e.IsNull(operand=operand) if _unwidened(operand) == key:
            return Test("null", None)
        case e.Quantified(every=False) if _unwidened(term.operand) == key:
            return (
                Test(term.operator.name, term.array, True) if is_fixed(term.array, scan) else None
            )
        case e.Call(function=function, arguments=(left, right)) if term != key:
            if _unwidened(left) == key and is_fixed(right, scan):
                return Test(function.name, right)
            if function.name in _COMMUTED and _unwidened(right) == key and is_fixed(left, scan):
                return Test(_COMMUTED[function.name], left)
    return Test("true", None) if term == key else None


def _unwidened(expression: e.Expr) -> e.Expr:
    """Without casts that keep every value and its key."""
    while isinstance(expression, e.Cast) and not expression.type.modifier:
        source, target = expression.operand.type, expression.type
        loses = target.name == "name" or target.dtype.itemsize < source.dtype.itemsize
        if loses or not _share_keys(source, target):
            break
        expression = expression.operand
    return expression


def _share_keys(one: Type, other: Type) -> bool:
    return one.oid == other.oid or any({one.name, other.name} <= names for names in _SHARING_KEYS)


def _is_searchable(test: Test, key: Type) -> bool:
    if test.value is None:
        return True
    if test.operator == "~~":
        starts_wild = isinstance(test.value, e.Const) and re.match("[%_]", str(test.value.value))
        return (
            test.value.type.name == "text" and _share_keys(key, test.value.type) and not starts_wild
        )
    type = test.value.type
    return _share_keys(key, type.element if test.many and isinstance(type, ArrayType) else type)


def _ordered_scan(limit: p.Limit, sort: p.Sort, statistics: Statistics) -> OrderedScan | None:
    rows = sort.source
    scan, condition = (rows.source, rows.condition) if isinstance(rows, p.Filter) else (rows, None)
    if not isinstance(scan, p.Scan) or not scan.table.indexes or not sort.keys or not limit.count:
        return None
    if any(is_volatile(x) for x in (limit.count, limit.offset, condition) if x):
        return None
    first, terms = sort.keys[0], conjuncts(condition)
    indexes = list(indexes_of(scan, statistics.names, B_TREE_METHODS + INVERTED_METHODS))
    others = _paths(scan, indexes, terms)
    for indexed in indexes:
        if indexed.index.method != "btree" or not indexed.covers(terms):
            continue
        path, used = _key_range(scan, indexed, terms)
        following = indexed.keys[len(path.equal) :]
        if not following or following[0] != first.expression or any(t.many for t in path.equal):
            continue
        never_null = (
            path.bounds or scan.table.column(indexed.index.keys[len(path.equal)].column).not_null
        )
        # A filter that another index narrows is better served by that one.
        if (first.nulls_first == first.descending or never_null) and all(
            {*map(id, other)} <= {*map(id, used)} for _, other in others
        ):
            return OrderedScan(
                *(scan.outputs, scan.table, scan.column_ids, condition, path),
                *(first.descending, len(sort.keys) > 1, limit.count, limit.offset),
            )
    return None
