"""A plan as EXPLAIN shows it: a tree of labelled nodes, printed in PostgreSQL's indented style."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from sqlvec.planner.analysis import (
    column_ids,
    expressions,
    inputs,
    is_lateral,
    join_key,
    split,
)
from sqlvec.planner.estimates import Estimates
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.deparse import deparse
from sqlvec.sql.tree import Node, children, conjunction, conjuncts, free_columns, map_children, walk
from sqlvec.types.text import quote_identifier

_LITERAL = re.compile(r"'(?:[^']|'')*'")
_LONGEST_LITERAL = 60


@runtime_checkable
class Described(Protocol):
    """A node that knows how it is to be shown."""

    def describe(self) -> tuple[str, list[str]]:
        """Its title, and lines of the form `Label: value`."""


@dataclass
class _Shown:
    title: str
    details: list[str]
    estimate: float
    metrics: Metrics | None
    heading: str | None = None  # of a subplan or a CTE
    children: list["_Shown"] = field(default_factory=list)


def explain(
    plan: p.Plan,
    statistics: Statistics,
    metrics: dict[int, Metrics] | None,
    analyze: bool,
    costs: bool = True,
    timing: bool = True,
) -> list[str]:
    """The lines of the text format. Actual rows and times are averages over the loops."""

    def lines(node: _Shown, indent: str | None) -> Iterator[str]:
        title = node.title + (f"  (rows={node.estimate:.0f})" if costs else "")
        if analyze:
            title += f" ({_actual(node.metrics, timing)})"
        if indent is not None and node.heading:
            yield indent + node.heading
            indent += "  "
        yield title if indent is None else f"{indent}->  {title}"
        indent = "  " if indent is None else indent + " " * 6
        yield from (indent + detail for detail in node.details)
        for child in node.children:
            yield from lines(child, indent)

    return list(lines(_Printer(plan, statistics, metrics).show(plan), None))


def explain_tree(
    plan: p.Plan,
    statistics: Statistics,
    metrics: dict[int, Metrics] | None,
    analyze: bool,
    costs: bool = True,
    timing: bool = True,
) -> dict[str, object]:
    """What FORMAT JSON has under "Plan"."""

    def tree(node: _Shown) -> dict[str, object]:
        fields: dict[str, object] = {"Node Type": node.title}
        if node.heading:
            fields["Subplan Name"] = node.heading
        if costs:
            fields["Plan Rows"] = round(node.estimate)
        if analyze:
            actual = node.metrics or Metrics()
            loops = max(actual.loops, 1)
            fields |= (
                {"Actual Total Time": round(1000 * actual.seconds / loops, 3)} if timing else {}
            )
            fields |= {"Actual Rows": round(actual.rows / loops, 2), "Actual Loops": actual.loops}
        fields |= (detail.partition(": ")[::2] for detail in node.details)
        return fields | ({"Plans": list(map(tree, node.children))} if node.children else {})

    return tree(_Printer(plan, statistics, metrics).show(plan))


def _actual(metrics: Metrics | None, timing: bool) -> str:
    if metrics is None or not metrics.loops:
        return "never executed"
    time = f"time={1000 * metrics.seconds / metrics.loops:.3f} " if timing else ""
    return f"actual {time}rows={metrics.rows / metrics.loops:.2f} loops={metrics.loops}"


class _Printer:
    def __init__(
        self, plan: p.Plan, statistics: Statistics, metrics: dict[int, Metrics] | None
    ) -> None:
        self.estimates = Estimates(plan, statistics)
        self.metrics = metrics or {}
        subqueries = (node for node in walk(plan) if isinstance(node, e.Subquery))
        self.numbers = {id(subquery): i for i, subquery in enumerate(subqueries, 1)}

    def show(self, plan: p.Plan, heading: str | None = None) -> _Shown:
        if isinstance(plan, p.Project) and all(
            isinstance(x, e.ColumnRef) for x in plan.expressions
        ):
            return self.show(plan.source, heading)  # it takes no work
        title, details = self._describe(plan)
        metrics = self.metrics.get(id(plan))
        details += [
            f"{label}: {value}" for label, value in (metrics.details if metrics else {}).items()
        ]
        details = [_LITERAL.sub(_shortened, detail) for detail in details]
        shown = _Shown(title, details, self.estimates.rows(plan), metrics, heading)
        if isinstance(plan, p.With):
            shown.children = [self.show(plan.body, f"CTE {plan.name}"), self.show(plan.source)]
        else:
            shown.children = [self.show(source) for source in inputs(plan)]
        for subquery in (found for x in expressions(plan) for found in _subqueries(x)):
            kind = "SubPlan" if free_columns(subquery.plan) else "InitPlan"
            shown.children.append(self.show(subquery.plan, f"{kind} {self.numbers[id(subquery)]}"))
        return shown

    def _describe(self, plan: p.Plan) -> tuple[str, list[str]]:
        match plan:
            case Described():
                title, details = plan.describe()
                return title, list(details)
            case p.Scan():
                return f"Seq Scan on {_aliased(plan.table.name, plan.alias)}", []
            case p.SystemScan():
                return f"Catalog Scan on {plan.relation.name}", []
            case p.Values():
                return "Values Scan" if plan.outputs else "Result", []
            case p.Filter():
                return "Filter", self._line("Condition", [plan.condition])
            case p.Project():
                return "Project", self._line("Output", plan.expressions)
            case p.Unnest():
                return "Function Scan", self._line("Function Call", plan.calls)
            case p.Join():
                return self._describe_join(plan)
            case p.Aggregate():
                details = self._line("Group Key", plan.keys) + self._line("Output", plan.calls)
                return "HashAggregate" if plan.keys else "Aggregate", details
            case p.Window():
                details = self._line("Partition Key", plan.partition)
                details += self._line("Sort Key", plan.order) + self._line("Output", plan.calls)
                return "WindowAgg", details
            case p.Distinct():
                return "Unique", self._line("Key", plan.keys)
            case p.Sort():
                return "Sort", self._line("Sort Key", plan.keys)
            case p.Limit():
                details = self._line("Count", [plan.count]) + self._line("Offset", [plan.offset])
                return "Limit", details + self._line("With Ties", plan.ties)
            case p.SetOperation():
                return plan.operation.capitalize() + " All" * plan.all, []
            case p.CteScan():
                return f"CTE Scan on {quote_identifier(plan.name)}", []
            case p.Recursion():
                return "Recursive Union" + " All" * plan.all, []
            case p.Write():
                title = f"{type(plan).__name__} on {quote_identifier(plan.table.name)}"
                clause = plan.on_conflict if isinstance(plan, p.Insert) else None
                return title, self._describe_conflict(clause) if clause else []
        return type(plan).__name__, []

    def _describe_join(self, join: p.Join) -> tuple[str, list[str]]:
        left, right, lateral = column_ids(join.left), column_ids(join.right), is_lateral(join)
        terms = conjuncts(join.condition)
        keys, rest = split(terms, lambda term: not lateral and bool(join_key(term, left, right)))
        details = self._line("Hash Cond", [conjunction(keys)])
        details += self._line("Join Filter", [conjunction(rest)])
        kind = "" if join.kind is p.JoinKind.INNER else f" {join.kind.value}"
        method = "Lateral" if lateral else "Hash" if keys else "Nested Loop"
        return f"{method}{kind} Join", details

    def _describe_conflict(self, clause: p.OnConflict) -> list[str]:
        lines = [f"Conflict Resolution: {'UPDATE' if clause.assignments else 'NOTHING'}"]
        if clause.arbiters:
            lines.append(f"Conflict Arbiter Indexes: {', '.join(i.name for i in clause.arbiters)}")
        return lines + self._line("Conflict Filter", [clause.condition])

    def _line(self, label: str, items: Iterable[e.Expr | e.SortKey | None]) -> list[str]:
        """The one line that lists `items`, if there are any."""
        texts = [self._text(item) for item in items if item is not None]
        return [f"{label}: {', '.join(texts)}"] if texts else []

    def _text(self, item: e.Expr | e.SortKey) -> str:
        if isinstance(item, e.Expr):
            return deparse(self._named(item))
        nulls = " NULLS FIRST" if item.nulls_first else " NULLS LAST"
        order = " DESC" * item.descending + nulls * (item.nulls_first != item.descending)
        return self._text(item.expression) + order

    def _named(self, node: e.Expr) -> e.Expr:
        """With a name in place of each subquery."""
        if isinstance(node, e.Subquery):
            return e.ColumnRef.new(node.type, f"subplan_{self.numbers[id(node)]}")
        return map_children(node, self._named)


def _subqueries(node: Node) -> Iterator[e.Subquery]:
    if isinstance(node, e.Subquery):
        yield node
    for child in children(node):
        if isinstance(child, e.Expr):
            yield from _subqueries(child)


def _aliased(name: str, alias: str) -> str:
    return " ".join(map(quote_identifier, dict.fromkeys((name, alias))))


def _shortened(literal: re.Match[str]) -> str:
    text = literal[0]
    if len(text) <= _LONGEST_LITERAL:
        return text
    if text[1] in "[{" and "," in text[:_LONGEST_LITERAL]:  # a vector or an array
        return f"{text[:_LONGEST_LITERAL].rpartition(',')[0]},...{text[-2:]}"
    return text[:_LONGEST_LITERAL] + "...'"
