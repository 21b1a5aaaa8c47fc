"""Read a table through its B-tree and inverted indexes where a filter allows."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sqlvec.planner.access import Either, IndexScan, KeyRange, Path, Provided, parts_of
from sqlvec.planner.access.chunks import chunk_index_scan
from sqlvec.planner.access.indexes import Indexed, indexes_of
from sqlvec.planner.access.methods import ACCESS_METHODS, Row
from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    filtered,
    is_volatile,
    map_plans,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import is_run_constant
from sqlvec.sql.implication import ALWAYS, Proviso, all_hold, unless
from sqlvec.sql.tree import conjunction, conjuncts, free_columns

_FEW_ROWS_A_KEY = 100


class Candidate(NamedTuple):
    """A way to find the rows of a filter."""

    path: Path
    used: frozenset[int]  # the id() of each term that it tests

    @property
    def is_certain(self) -> bool:
        """Whether it narrows the rows whatever the parameters are."""
        return not any(isinstance(part, Provided) for part in parts_of(self.path))

    @property
    def is_unique(self) -> bool:
        """Whether it looks up whole keys of a unique index."""
        path = self.path
        if not isinstance(path, KeyRange) or not path.index.unique:
            return False
        return len(path.equal) == len(path.index.keys)

    @property
    def is_one_row(self) -> bool:
        """Whether it finds one row at most."""
        tests = self.path.equal if isinstance(self.path, KeyRange) else ()
        return self.is_unique and not any(test.many or test.operator == "null" for test in tests)


def choose_access_paths(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Turn each filter on a table into an `IndexScan`, if an index can answer some of it."""
    # Subqueries first, so that the paths hold their final plans.
    plan = map_plans(plan, partial(choose_access_paths, statistics=statistics))
    match plan:
        case p.Filter(source=p.Scan() as scan, condition=condition):
            terms, row = conjuncts(condition), column_ids(scan)
            indexes = list(indexes_of(scan, statistics.names, ACCESS_METHODS, terms))
            found = _for_joining(candidates(indexes, terms, row), scan, statistics)
            found = found or list(_partial_indexes(indexes, terms))
            return (
                _index_scan(scan, terms, found) if found else chunk_index_scan(scan, terms) or plan
            )
    return plan


def certain_index_scan(scan: p.Scan, terms: Terms, statistics: Statistics) -> IndexScan | None:
    """Return the index scan that a cost may count on to answer some of `terms`."""
    indexes = list(indexes_of(scan, statistics.names, ACCESS_METHODS, terms))
    found = [each for each in candidates(indexes, terms, column_ids(scan)) if each.is_certain]
    chosen = _index_scan(scan, terms, _for_joining(found, scan, statistics)) if found else None
    chosen = chosen.source if isinstance(chosen, p.Filter) else chosen
    return chosen if isinstance(chosen, IndexScan) else None


def _for_joining(found: list[Candidate], scan: p.Scan, statistics: Statistics) -> list[Candidate]:
    """Keep only the look-up of an outer row's key, if a key has few rows.

    A choice among paths would have to be made for each outer row, and costs more than it saves.
    """
    for each in found if len(found) > 1 else ():
        if isinstance(path := each.path, KeyRange) and _looks_up_outer_row(path):
            keys = path.index.keys[: len(path.equal)]
            distinct = max(statistics.distinct(scan.table, key.column) for key in keys)
            if statistics.rows(scan.table) <= _FEW_ROWS_A_KEY * distinct:
                return [each]
    return found


def _index_scan(scan: p.Scan, terms: Terms, found: list[Candidate]) -> p.Plan:
    used = frozenset[int]().union(*(each.used for each in found))
    paths = tuple(each.path for each in found)
    complete = tuple(each.used == used and _is_exact(each.path) for each in found)
    condition = conjunction([term for term in terms if id(term) in used])
    assert condition is not None
    source = IndexScan(
        scan.outputs, scan.table, scan.column_ids, scan.alias, condition, paths, complete
    )
    return filtered(source, [term for term in terms if id(term) not in used])


def _is_exact(path: Path) -> bool:
    if isinstance(path, Provided):
        return _is_exact(path.path)
    is_whole = isinstance(path, KeyRange) and not (path.equal or path.bounds)
    return not (is_whole or isinstance(path, Either))


def candidates(indexes: list[Indexed], terms: Terms, row: Row) -> list[Candidate]:
    """Return the ways worth trying to find the rows that satisfy `terms`, the likeliest first."""
    found = list(_through_one_index(indexes, terms, row))
    if unique := next((each for each in found if each.is_unique), None):
        return [unique]
    if any(_looks_up_outer_row(each.path) for each in found):
        # A join looks up many keys at once, which it cannot do through these.
        found = [each for each in found if each.is_certain]
    else:
        found += _through_alternatives(indexes, terms, row)
    # A path that tests all that another does is at least as narrow.
    best: list[Candidate] = []
    for each in sorted(found, key=lambda each: (-len(each.used), not each.is_certain)):
        if not any(each.used <= other.used and other.is_certain for other in best):
            best.append(each)
    return best


def _through_one_index(indexes: list[Indexed], terms: Terms, row: Row) -> Iterator[Candidate]:
    for indexed in indexes:
        method = ACCESS_METHODS[indexed.index.method]
        paths = list(method.paths(indexed.index, indexed.keys, terms, row))
        if paths and (proviso := indexed.serves(terms)):
            for path, used in paths:
                yield Candidate(_provided(proviso, path), frozenset(map(id, used)))


def _through_alternatives(indexes: list[Indexed], terms: Terms, row: Row) -> Iterator[Candidate]:
    """Yield a path for each OR whose every arm has one. The other terms narrow each arm."""
    others = [term for term in terms if not isinstance(term, e.Or)]
    for term in terms:
        if not isinstance(term, e.Or) or is_volatile(term):
            continue
        arms: list[Candidate] = []
        # In `$1 IS NULL OR a = $1`, the index serves the runs where the first arm is not true.
        proviso: Proviso = all_hold(map(unless, filter(is_run_constant, term.operands)))
        for arm in (conjuncts(arm) for arm in term.operands if not is_run_constant(arm)):
            own = frozenset(map(id, arm))
            found = [each for each in candidates(indexes, others + arm, row) if each.used & own]
            if not found:
                proviso = None
                break
            arms.append(next((each for each in found if each.is_certain), found[0]))
        if proviso and arms:
            shared = frozenset(map(id, others)).intersection(*(arm.used for arm in arms))
            either = Either(tuple(arm.path for arm in arms))
            yield Candidate(_provided(proviso, either), shared | {id(term)})


def _partial_indexes(indexes: list[Indexed], terms: Terms) -> Iterator[Candidate]:
    """Yield each partial B-tree that has all the rows of `terms`, to be read from end to end."""
    for indexed in {indexed.index: indexed for indexed in reversed(indexes)}.values():
        if indexed.predicate and ACCESS_METHODS[indexed.index.method].gives_order:
            columns = free_columns(indexed.predicate)
            facts = [
                term for term in terms if free_columns(term) & columns and not is_volatile(term)
            ]
            if facts and (proviso := indexed.serves(facts)):
                whole = KeyRange(indexed.index, (), ())
                yield Candidate(_provided(proviso, whole), frozenset(map(id, facts)))


def _provided(proviso: e.Expr, path: Path) -> Path:
    return path if proviso is ALWAYS else Provided(proviso, path)


def _looks_up_outer_row(path: Path) -> bool:
    values = (test.value for test in path.equal) if isinstance(path, KeyRange) else ()
    return any(value and free_columns(value) for value in values)
