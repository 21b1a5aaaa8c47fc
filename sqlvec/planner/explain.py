"""A plan as EXPLAIN shows it: a tree of labelled nodes, printed in PostgreSQL's indented style."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

from sqlvec.catalog.names import qualified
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
from sqlvec.sql.deparse import Verbatim, deparse, direction
from sqlvec.sql.tree import Node, children, conjunction, conjuncts, free_columns, map_children, walk
from sqlvec.types.text import quote_identifier

Details = dict[str, object]  # by label: text, expressions, sort keys, or nothing to show

_LONGEST_CONSTANT = 60


@runtime_checkable
class Described(Protocol):
    """A node that knows how it is to be shown."""

    def describe(self) -> tuple[str, dict[str, Any]]:
        """Return its title, and by label an expression, a tuple of them or None."""


@dataclass
class Shown:
    title: str
    details: dict[str, str]
    estimate: float
    metrics: Metrics | None
    heading: str | None = None  # of a subplan or a CTE
    children: list["Shown"] = field(default_factory=list)


def explain(
    plan: p.Plan,
    statistics: Statistics,
    metrics: dict[int, Metrics] | None,
    analyze: bool,
    costs: bool = True,
    timing: bool = True,
) -> list[str]:
    """Return the lines of the text format. Actual rows and times are averages over the loops."""

    def lines(node: Shown, indent: str | None) -> Iterator[str]:
        title = node.title + (f"  (rows={node.estimate:.0f})" if costs else "")
        if analyze:
            title += f" ({_actual(node.metrics, timing)})"
        if indent is not None and node.heading:
            yield indent + node.heading
            indent += "  "
        yield title if indent is None else f"{indent}->  {title}"
        indent = "  " if indent is None else indent + " " * 6
        yield from (f"{indent}{label}: {text}" for label, text in node.details.items())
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
    """Return what FORMAT JSON has under "Plan"."""

    def tree(node: Shown) -> dict[str, object]:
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
        fields |= node.details
        return fields | ({"Plans": list(map(tree, node.children))} if node.children else {})

    return tree(_Printer(plan, statistics, metrics).show(plan))


def explain_nodes(plan: p.Plan, statistics: Statistics, metrics: dict[int, Metrics]) -> Shown:
    """Describe a plan as a tree that can be sent to another process, for `Metrics.elsewhere`."""
    return _Printer(plan, statistics, metrics).show(plan)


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
        self.subplans: dict[e.Subquery, str] = {}
        self.qualifies = sum(isinstance(node, p.Source) for node in walk(plan)) > 1

    def show(self, plan: p.Plan, heading: str | None = None) -> Shown:
        metrics = self.metrics.get(id(plan))
        if isinstance(plan, p.Pipe) and _goes_without_saying(plan):
            shown = self.show(plan.source, heading)
            noted = metrics.details.items() if metrics else ()
            shown.details |= {label: self._text(value) for label, value in noted}
            return shown
        title, details = _describe(plan)
        details |= metrics.details if metrics else {}
        texts = {label: text for label, value in details.items() if (text := self._text(value))}
        shown = Shown(title, texts, self.estimates.rows(plan), metrics, heading)
        if isinstance(plan, p.With):
            shown.children = [self.show(plan.body, f"CTE {plan.name}"), self.show(plan.source)]
        else:
            shown.children = [self.show(source) for source in inputs(plan)]
        if metrics and metrics.elsewhere:
            shown.children = [replace(part, heading=at) for at, part in metrics.elsewhere.items()]
            shown.estimate = sum(part.estimate for part in shown.children)
        usual = () if isinstance(plan, p.LockRows) else expressions(plan)
        subqueries = [found for x in usual for found in _subqueries(x)]
        # A node may hold several copies of one, and then that which ran has the figures.
        subqueries.sort(key=lambda x: self.metrics.get(id(x.plan), Metrics()).loops > 0)
        named = {self._name(subquery): subquery.plan for subquery in subqueries}
        shown.children += [self.show(subplan, name) for name, subplan in named.items()]
        return shown

    def _name(self, subquery: e.Subquery) -> str:
        kind = "SubPlan" if free_columns(subquery.plan) else "InitPlan"
        return self.subplans.setdefault(subquery, f"{kind} {len(self.subplans) + 1}")

    def _text(self, item: object) -> str:
        match item:
            case e.Expr():
                return deparse(self._readable(item))
            case e.SortKey():
                return self._text(item.expression) + direction(item)
            case tuple() | list():
                return ", ".join(map(self._text, item))
        return "" if item is None else str(item)

    def _readable(self, node: e.Expr) -> e.Expr:
        match node:
            case e.Subquery(test=None):
                exists = "EXISTS" * (node.kind is e.SubqueryKind.EXISTS)
                return Verbatim(node.type, f"{exists}({self._name(node)})")
            case e.Subquery():
                return Verbatim(node.type, f"ANY({self._name(node)}: {self._text(node.test)})")
            case e.ColumnRef(table=str(table)) if self.qualifies:
                return Verbatim(node.type, qualified(table, node.name))
            case e.Const() if node.value is not None:
                if len(text := node.type.format(node.value)) > _LONGEST_CONSTANT:
                    return Verbatim(node.type, f"'{_shortened(text)}'::{node.type}")
        return map_children(node, self._readable)


def _goes_without_saying(plan: p.Pipe) -> bool:
    if isinstance(plan, p.LockRows):
        return plan.is_for_write
    return isinstance(plan, p.Project) and all(type(x) is e.ColumnRef for x in plan.expressions)


def _describe(plan: p.Plan) -> tuple[str, Details]:
    match plan:
        case Described():
            return plan.describe()
        case p.Scan():
            names = map(quote_identifier, dict.fromkeys((plan.table.name, plan.alias)))
            return f"Seq Scan on {' '.join(names)}", {}
        case p.SystemScan():
            return f"Catalog Scan on {plan.relation.name}", {}
        case p.Values():
            return "Values Scan" if plan.outputs else "Result", {}
        case p.Filter():
            return "Filter", {"Condition": plan.condition}
        case p.Project(source=source) if source.columns and column_ids(source) < column_ids(plan):
            added = list(zip(plan.outputs, plan.expressions, strict=True))[len(source.columns) :]
            return "Project", {f"Adds {column.name}": value for column, value in added}
        case p.Project():
            return "Project", {"Output": plan.expressions}
        case p.LockRows():
            return "LockRows", {}
        case p.Unnest():
            return "Function Scan", {"Function Call": plan.calls}
        case p.Join():
            return _describe_join(plan)
        case p.Aggregate():
            title = "HashAggregate" if plan.keys else "Aggregate"
            return title, {"Group Key": plan.keys, "Output": plan.calls}
        case p.Window():
            keys: Details = {"Partition Key": plan.partition, "Sort Key": plan.order}
            return "WindowAgg", keys | {"Output": plan.calls}
        case p.Distinct():
            return "Unique", {"Key": plan.keys}
        case p.Sort():
            return "Sort", {"Sort Key": plan.keys}
        case p.Limit():
            return "Limit", {"Count": plan.count, "Offset": plan.offset, "With Ties": plan.ties}
        case p.SetOperation():
            return plan.operation.capitalize() + " All" * plan.all, {}
        case p.CteScan():
            return f"CTE Scan on {quote_identifier(plan.name)}", {}
        case p.Recursion():
            return "Recursive Union" + " All" * plan.all, {}
        case p.Write():
            title = f"{type(plan).__name__} on {quote_identifier(plan.table.name)}"
            clause = plan.on_conflict if isinstance(plan, p.Insert) else None
            return title, _describe_conflict(clause) if clause else {}
    return type(plan).__name__, {}


def _describe_join(join: p.Join) -> tuple[str, Details]:
    left, right, lateral = column_ids(join.left), column_ids(join.right), is_lateral(join)
    terms = conjuncts(join.condition)
    keys, rest = split(terms, lambda term: not lateral and bool(join_key(term, left, right)))
    kind = "" if join.kind is p.JoinKind.INNER else f" {join.kind.value}"
    method = "Lateral" if lateral else "Hash" if keys else "Nested Loop"
    details: Details = {"Hash Cond": conjunction(keys), "Join Filter": conjunction(rest)}
    return f"{method}{kind} Join", details


def _describe_conflict(clause: p.OnConflict) -> Details:
    return {
        "Conflict Resolution": "UPDATE" if clause.assignments else "NOTHING",
        "Conflict Arbiter Indexes": [index.name for index in clause.arbiters],
        "Conflict Filter": clause.condition,
    }


def _subqueries(node: Node) -> Iterator[e.Subquery]:
    if isinstance(node, e.Subquery):
        yield node
    for child in children(node):
        if isinstance(child, e.Expr):
            yield from _subqueries(child)


def _shortened(text: str) -> str:
    start = text[:_LONGEST_CONSTANT].replace("'", "''")
    if text[0] in "[{" and "," in start:  # a vector or an array keeps whole elements
        return f"{start.rpartition(',')[0]},...{text[-1]}"
    return start + "..."
