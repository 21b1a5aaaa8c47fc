"""The rewrite that hands the shards what they can do: filters, searches, limits and aggregates.

    Limit(Sort(Filter(Scan)))  ->  Limit(Sort(Gather[Limit(Sort(Filter(Scan)))]))

What stays above a `Gather` merges its rows, or is a join or anything else that needs them all.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace
from itertools import takewhile
from typing import Any, NamedTuple, cast

from sqlvec.cluster.gather import Fragment, Gather
from sqlvec.cluster.iterative_search import IterativeSearch
from sqlvec.cluster.portable import is_portable, parameterize
from sqlvec.cluster.tables import SpreadView
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.access import IndexScan, KeyRange
from sqlvec.planner.access.paths import choose_access_paths
from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    expressions,
    filtered,
    has_subquery,
    is_lateral,
    is_volatile,
    map_expressions,
    with_columns,
)
from sqlvec.planner.limits import rows_read
from sqlvec.planner.optimizer import distribute
from sqlvec.planner.partial_aggregates import split_aggregate
from sqlvec.planner.search import Nearest, Search
from sqlvec.planner.search.orders import Order, distance_of
from sqlvec.planner.statistics import Statistics, is_local
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import N, Node, conjuncts, free_columns, map_children, transform, walk
from sqlvec.types.integers import INT8

Ids = frozenset[int]  # of the columns that will be read, as far as can be told


class _Rows(NamedTuple):
    """The rows of one table that pass some terms."""

    scan: p.Scan
    terms: Terms

    @staticmethod
    def of(plan: p.Plan) -> _Rows | None:
        match plan:
            case p.Scan():
                return _Rows(plan, [])
            case Search(index=None, keys=()):
                return _Rows.of(plan.source)
            case p.Filter() if below := _Rows.of(plan.source):
                return _Rows(below.scan, below.terms + conjuncts(plan.condition))
        return None

    def can_compute(self, values: Iterable[e.Expr]) -> bool:
        """Return whether a shard can test the terms, and compute these."""
        return all(is_portable(value, self.scan) for value in (*self.terms, *values))


is_local.register(SpreadView, lambda view: False)


@distribute.register
def _across_shards(view: SpreadView, plan: p.Plan, statistics: Statistics) -> p.Plan:
    return _Splitter(statistics).split(plan, column_ids(plan))


class _Splitter:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics

    def split(self, plan: p.Plan, wanted: Ids) -> p.Plan:
        """Rewrite `plan` so that the shards do what they can.

        Its rows and columns stay the same.
        """
        match plan:
            case p.Project():
                return self._projected(plan, wanted)
            case p.Aggregate() if merged := self._aggregated(plan):
                return merged
            case p.Join() if self._looks_up_keys(plan):
                left = self.split(plan.left, wanted | free_columns(plan.right) | _used(plan))
                return self._with_subqueries(replace(plan, left=left))
        if found := self._reduced(plan, wanted):
            return with_columns(found[0], plan.columns)
        if isinstance(plan, Search):
            return self._searched(plan, wanted)
        if rows := _Rows.of(plan):
            return with_columns(self._filtered(rows, wanted), plan.columns)
        return self._with_inputs(plan, wanted)

    def _with_inputs(self, plan: p.Plan, wanted: Ids) -> p.Plan:
        wanted |= _used(plan)
        by_name: tuple[p.Plan, ...] = (plan.source,) if isinstance(plan, p.Pipe) else ()
        if isinstance(plan, p.Join):
            by_name, wanted = (plan.left, plan.right), wanted | free_columns(plan.right)

        def visit(child: Node) -> Node:
            if isinstance(child, e.Expr):
                return self._in_expression(child)
            return self.split(
                child, wanted if any(child is x for x in by_name) else column_ids(child)
            )

        return map_children(plan, visit)

    def _in_expression(self, node: N) -> N:
        if isinstance(node, p.Plan):
            return cast(N, self.split(node, column_ids(node)))
        return map_children(node, self._in_expression)

    def _with_subqueries(self, plan: p.Plan) -> p.Plan:
        """Split the subqueries in the expressions of the node itself."""
        return map_expressions(plan, self._in_expression)

    def _projected(self, plan: p.Project, wanted: Ids) -> p.Plan:
        pairs = zip(plan.outputs, plan.expressions, strict=True)
        shown = [value for output, value in pairs if output.id in wanted]
        source, computed = self._reduced(plan.source, _ids(shown), shown) or (None, {})
        values = (_reusing(computed, value) for value in plan.expressions)
        source = source or self.split(plan.source, _ids(shown))
        return p.Project(source, plan.outputs, tuple(map(self._in_expression, values)))

    def _looks_up_keys(self, join: p.Join) -> bool:
        """Return whether `join` looks its right side up by key.

        If so, it asks for many keys at a time.
        """
        rows = _Rows.of(join.right)
        if not (rows and is_lateral(join)) or any(map(has_subquery, rows.terms)):
            return False
        scan = self._index_scan(join.right)
        return bool(scan and scan.equal_keys) and not is_volatile(join.right)

    def _index_scan(self, rows: p.Plan) -> IndexScan | None:
        chosen = choose_access_paths(rows, self.statistics)
        while isinstance(chosen, p.Filter):
            chosen = chosen.source
        return chosen if isinstance(chosen, IndexScan) else None

    # What the shards do

    def _filtered(self, rows: _Rows, wanted: Ids) -> p.Plan:
        """Gather the rows that pass the terms.

        A term may rely on those before it, so the shards test only the first that they can.
        """
        scan, terms = rows
        count = next((i for i, x in enumerate(terms) if not is_portable(x, scan)), len(terms))
        gathered = self._of_rows(scan, filtered(scan, terms[:count]), wanted | _ids(terms[count:]))
        return filtered(gathered, map(self._in_expression, terms[count:]))

    def _reduced(
        self, plan: p.Plan, wanted: Ids, shown: list[e.Expr] | None = None
    ) -> tuple[p.Plan, dict[e.Expr, e.ColumnRef]] | None:
        """Have each shard apply a limit or a DISTINCT first, or return None.

        The first or the distinct rows of all are among those of each shard. The result has more
        columns than `plan`: the keys, which the shards have computed anyway.
        """
        top = _as_sorted(plan)
        if not isinstance(top, p.Limit | p.Distinct):
            return None
        sort = top.source if isinstance(top.source, p.Sort) else None
        source = sort.source if sort else top.source
        rows = _Rows.of(_as_scanned(source) if isinstance(top, p.Limit) else source)
        keys = [key.expression for key in sort.keys] if sort else []
        keys += top.keys if isinstance(top, p.Distinct) else [key.expression for key in top.ties]
        if not (rows and rows.can_compute(keys)) or any(map(is_volatile, expressions(top))):
            return None
        own, row = top, column_ids(rows.scan)
        if isinstance(top, p.Limit):
            if top.count is None:
                return None
            own = replace(top, count=rows_read(top.count, top.offset), offset=None)
        computed = {
            key: e.column_for(key)
            for key in keys
            if not isinstance(key, e.ColumnRef) and free_columns(key) & row
        }
        if shown is not None:
            wanted = _ids(_reusing(computed, value) for value in shown)
        wanted |= _ids(key for key in keys if key not in computed)
        each = replace(
            own, source=replace(sort, source=filtered(*rows)) if sort else filtered(*rows)
        )
        merged: p.Plan = self._of_rows(rows.scan, each, wanted, computed)
        for node in filter(None, (sort, top)):
            merged = map_expressions(
                replace(node, source=merged), lambda x: computed.get(x) or self._in_expression(x)
            )
        return merged, computed

    def _aggregated(self, plan: p.Aggregate) -> p.Plan | None:
        rows = _Rows.of(plan.source)
        if not (rows and rows.can_compute(expressions(plan))):
            return None
        plan = replace(plan, source=filtered(*rows))
        if halves := split_aggregate(plan):
            each, merge = halves
            return merge(self._gather(each, rows.scan, each.outputs, None, len(each.outputs)))
        if all(call.distinct and not call.filter for call in plan.calls):
            keys = (*plan.keys, *(value for call in plan.calls for value in call.arguments))
            source = self._of_rows(rows.scan, p.Distinct(plan.source, keys), _used(plan))
            return self._with_subqueries(replace(plan, source=source))
        return None

    def _searched(self, search: Search, wanted: Ids) -> p.Plan:
        if search.keys:
            return self.split(_as_sorted(search), wanted)
        is_suited = search.index and not is_volatile(search.source)
        iterative = self._iterative_search(search, wanted | _used(search)) if is_suited else None
        return iterative or with_columns(self.split(_as_scanned(search), wanted), search.columns)

    def _iterative_search(self, search: Search, wanted: Ids) -> IterativeSearch | None:
        scans = (node for node in walk(search.source) if isinstance(node, p.Scan))
        scan = next(scan for scan in scans if search.slot in scan.outputs)
        if (nearby := search.nearby) is None:
            outputs = (*scan.outputs[:-1], e.ColumnRef.new(INT8, "place"))
            leaf = Nearest(outputs, scan.table, scan.column_ids[:-1], search.slot)
            nearby = _replacing(search.source, scan, leaf)
        known = column_ids(scan) | free_columns(search)
        terms = takewhile(
            lambda term: free_columns(term) <= known and is_portable(term, scan),
            _terms_over_nearest(nearby, search.slot),
        )
        depth = e.ColumnRef.new(INT8, "depth")
        order = e.SortKey(search.distance, not distance_of(Order(search.distance, True)))
        rows = filtered(scan, (*terms, *conjuncts(search.bound)))
        if not (first := self._reduced(p.Limit(p.Sort(rows, (order,)), depth), frozenset())):
            return None
        own = self._with_subqueries(search)
        parts: dict[str, Any] = {
            field.name: getattr(own, field.name) for field in fields(Search)
        } | {
            "source": self.split(search.source, wanted),
            "nearby": self.split(nearby, wanted),
        }
        return IterativeSearch(**parts, nearest=p.Join(p.JoinKind.INNER, Given((depth,)), first[0]))

    # Fragments

    def _of_rows(
        self,
        scan: p.Scan,
        plan: p.Plan,
        wanted: Ids,
        computed: dict[e.Expr, e.ColumnRef] | None = None,
    ) -> Gather:
        """Return a Gather of `plan`, which yields rows of `scan`."""
        computed, slot = computed or {}, e.ColumnRef.new(INT8, "slot")
        layout = {ref.id: id for ref, id in zip(scan.outputs, scan.column_ids, strict=True)}
        ahead = [ref for ref in scan.outputs if ref.id in wanted and layout[ref.id] != SLOT]
        whole = replace(scan, outputs=(*scan.outputs, slot), column_ids=(*scan.column_ids, SLOT))
        plan = p.Project(
            _replacing(plan, scan, whole),
            (slot, *computed.values(), *ahead),
            (slot, *computed, *ahead),
        )
        outputs = (*scan.outputs, *computed.values())
        return self._gather(plan, whole, outputs, layout, 1 + len(computed))

    def _gather(
        self,
        plan: p.Plan,
        scan: p.Scan,
        outputs: p.Columns,
        layout: dict[int, int] | None,
        computed: int,
    ) -> Gather:
        plan, arguments = parameterize(plan)
        rows = next(node for node in walk(plan) if isinstance(node, p.Plan) and _Rows.of(node))
        key = _whole_primary_key(self._index_scan(rows))
        fragment = Fragment(plan, scan.table, layout, computed, key)
        return Gather(outputs, fragment, tuple(map(self._in_expression, arguments)))


def _whole_primary_key(scan: IndexScan | None) -> KeyRange | None:
    path = scan.paths[0] if scan else None
    if isinstance(path, KeyRange) and path.index.constraint == "primary key":
        return path if len(path.equal) == len(path.index.keys) else None
    return None


def _replacing(plan: p.Plan, old: p.Plan, new: p.Plan) -> p.Plan:
    """Replace `old`, the last input of `plan`, with `new`."""
    if plan is old:
        return new
    assert isinstance(plan, p.Pipe)
    return replace(plan, source=_replacing(plan.source, old, new))


def _terms_over_nearest(nearby: p.Plan, slot: e.ColumnRef) -> Terms:
    for node in walk(nearby):
        match node:
            case p.Filter(source=Nearest(slots=slots)) if slots == slot:
                return conjuncts(node.condition)
    return []


def _reusing(computed: dict[e.Expr, e.ColumnRef], value: e.Expr) -> e.Expr:
    return transform(value, lambda node: computed.get(node, node)) if computed else value


def _as_sorted(plan: p.Plan) -> p.Plan:
    """Return `plan` with the Limit and the Sort that a search has taken over."""
    if isinstance(plan, Search) and plan.keys:
        return p.Limit(p.Sort(replace(plan, keys=()), plan.keys), plan.count, plan.offset)
    return plan


def _as_scanned(plan: p.Plan) -> p.Plan:
    """Return a search as all the rows that it chooses among.

    A shard will see the search in it again.
    """
    if isinstance(plan, Search) and not plan.keys:  # with them, it has a limit of its own
        return filtered(plan.source, conjuncts(plan.bound))
    return plan


def _ids(values: Iterable[e.Expr]) -> Ids:
    return frozenset(n.id for value in values for n in walk(value) if isinstance(n, e.ColumnRef))


def _used(plan: p.Plan) -> Ids:
    return _ids(expressions(plan))
