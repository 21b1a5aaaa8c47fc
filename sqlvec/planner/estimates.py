"""How many rows a plan yields, and at what cost. Costs are rough nanoseconds."""

from math import inf, prod

from sqlvec.planner.access import Adaptive, IndexScan, OrderedScan
from sqlvec.planner.access.paths import certain_index_scan
from sqlvec.planner.analysis import (
    COMPARISONS,
    Terms,
    column_ids,
    equality,
    inputs,
    is_lateral,
    join_key,
)
from sqlvec.planner.constants import Switch
from sqlvec.planner.search import Nearest, Search
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjuncts, free_columns, walk

SCANNED_ROW = 5.0
HASHED_ROW = 50.0
COMPARED_PAIR = 20.0  # in a join without an equality
RESTART = 30_000.0  # to run a subplan for one outer row, an index look-up included
COMPILED_RESTART = 3_000.0  # the same in a compiled pipeline, which is where a few outer rows run
FEW_RESTARTS = 32
LOOKED_UP_ROW = 2_500.0  # where a join can look many keys up at once
PAIRING = 60_000.0  # to gather one side of a join at all

# What is assumed where nothing is known.
_DISTINCT_VALUES = 200.0
_ROWS_OF_A_SET = 10.0
_ROWS_OF_A_CATALOG = 2000.0
_KINDS_IN_A_CATALOG = 5.0  # the values of a column such as relkind or classid
_ROUNDS = 10.0
_LIMIT = 10.0
_NEAREST_ROWS = 40.0
_IN_RANGE = 1 / 3
_MATCHING = 0.1
_NULL = 0.05
_TABLE_SCANS = (p.Scan, IndexScan, OrderedScan)


class Estimates:
    """Estimates for the nodes of one plan, and for others built over the same columns."""

    def __init__(self, plan: p.Plan, statistics: Statistics) -> None:
        self.statistics = statistics
        self._rows: dict[int, tuple[p.Plan, float]] = {}  # holding the node keeps its id its own
        self._costs: dict[int, tuple[p.Plan, float]] = {}
        self._producers: dict[int, tuple[p.Plan, int]] = {}
        self._ctes: dict[int, p.Plan] = {}
        self.last_rounds: dict[int, p.Plan] = {}  # by their columns, with the recursion's seed
        for node in walk(plan):
            if isinstance(node, p.With):
                self._ctes[node.cte] = node.body
            if isinstance(node, p.Recursion):
                reads = (
                    n for n in walk(node.step) if isinstance(n, p.CteScan) and n.cte == node.cte
                )
                self.last_rounds |= {c.id: node.seed for read in reads for c in read.outputs}
            if isinstance(node, p.Source | p.Project | p.Aggregate):
                passed = column_ids(node.source) if isinstance(node, p.Pipe) else ()
                outputs = enumerate(node.outputs)
                self._producers |= {c.id: (node, i) for i, c in outputs if c.id not in passed}

    def rows(self, plan: p.Plan) -> float:
        """Estimate the rows of `plan`.

        That is at least 1, since a guess of none would make anything above it look free.
        """
        if id(plan) not in self._rows:
            self._rows[id(plan)] = (plan, _ROWS_OF_A_SET)  # for a recursive query to find
            self._rows[id(plan)] = (plan, max(self._count(plan), 1.0))
        return self._rows[id(plan)][1]

    def _count(self, plan: p.Plan) -> float:
        match plan:
            case IndexScan():
                terms = conjuncts(plan.condition)
                return self.statistics.rows(plan.table) * self.selectivity(terms, column_ids(plan))
            case p.Scan():
                return self.statistics.rows(plan.table)
            case OrderedScan():
                return min(self.statistics.rows(plan.table), _limit(plan.wanted) * plan.spare)
            case Adaptive():
                return self.rows(plan.otherwise)
            case Switch():
                return self.rows(plan.default)
            case Search(index=None):
                return self.rows(plan.source)
            case Search():
                return min(self.rows(plan.source), _limit(plan.count))
            case Nearest():
                return _NEAREST_ROWS
            case p.SystemScan():
                return _ROWS_OF_A_CATALOG
            case p.Values():
                return len(plan.rows)
            case p.CteScan(outputs=(first, *_)) if first.id in self.last_rounds:
                return max(self.rows(self.last_rounds[first.id]), _ROWS_OF_A_SET)
            case p.CteScan() if plan.cte in self._ctes:
                return self.rows(self._ctes[plan.cte])
            case p.Recursion():
                return self.rows(plan.seed) + _ROUNDS * self.rows(plan.step)
            case p.SetOperation(operation="union"):
                return sum(map(self.rows, plan.inputs))
            case p.SetOperation():
                return self.rows(plan.inputs[0])
            case p.Join():
                terms, ids = (
                    conjuncts(plan.condition),
                    column_ids(plan.left) | column_ids(plan.right),
                )
                matches = self.rows(plan.right) * self.selectivity(terms, ids)
                return joined_rows(plan.kind, self.rows(plan.left), self.rows(plan.right), matches)
            case p.Filter(source=source):
                terms = conjuncts(plan.condition)
                return self.rows(source) * self.selectivity(terms, column_ids(source))
            case p.Aggregate(source=source) | p.Distinct(source=source):
                ids = column_ids(source)
                return min(self.rows(source), prod(self.distinct(key, ids) for key in plan.keys))
            case p.Limit():
                return min(self.rows(plan.source), _limit(plan.count))
            case p.Unnest():
                return self.rows(plan.source) * max(map(_rows_of_set, plan.calls), default=1)
            case p.Pipe():
                return self.rows(plan.source)
        return _ROWS_OF_A_SET

    def distinct(self, expression: e.Expr, row: frozenset[int]) -> float:
        """Estimate how many values it takes over rows with the columns `row`.

        Others have just one.
        """
        used = free_columns(expression) & row
        if not used:
            return 1.0
        return max(map(self._distinct_in, used))

    def _distinct_in(self, column: int) -> float:
        node, position = self._producers.get(column, (None, 0))
        if isinstance(node, _TABLE_SCANS) and node.column_ids[position] != SLOT:
            return max(self.statistics.distinct(node.table, node.column_ids[position]), 1.0)
        if isinstance(node, p.SystemScan):
            output = node.outputs[position]
            if output.type.name == "char" or output.name.endswith(
                ("classid", "classoid", "namespace")
            ):
                return _KINDS_IN_A_CATALOG
        if isinstance(node, p.Project):
            return self.distinct(node.expressions[position], column_ids(node.source))
        return _DISTINCT_VALUES if node is None else self.rows(node)

    def selectivity(self, terms: Terms, row: frozenset[int]) -> float:
        """Estimate the share of rows with the columns `row` that satisfy `terms`."""
        return combined([self.share(term, row) for term in terms])

    def share(self, term: e.Expr, row: frozenset[int]) -> float:
        match term:
            case e.Const():
                return 1.0 if term.value else 0.0
            case e.And():
                return self.selectivity(list(term.operands), row)
            case e.Or():
                return 1 - prod(1 - self.share(operand, row) for operand in term.operands)
            case e.Not():
                return max(1 - self.share(term.operand, row), _NULL)
            case e.IsNull():
                return _NULL
            case e.Quantified(every=False) if term.operator.name == "=":
                return min(_length(term.array) / self.distinct(term.operand, row), 1.0)
            case e.Call(arguments=(one, other)) if term.function.name in COMPARISONS:
                if term.function.name not in ("=", "<>"):
                    return _IN_RANGE
                equal = 1 / max(self.distinct(one, row), self.distinct(other, row))
                return equal if equality(term) else max(1 - equal, 0.5)
            case e.Call():
                return _MATCHING
        return 0.5

    def cost(self, plan: p.Plan) -> float:
        """Estimate the cost of reading all the rows of `plan` once."""
        if id(plan) not in self._costs:
            self._costs[id(plan)] = (plan, self._cost(plan))
        return self._costs[id(plan)][1]

    def _cost(self, plan: p.Plan) -> float:
        match plan:
            case p.Scan():
                return self.rows(plan) * SCANNED_ROW
            case p.Filter(source=p.Scan() as scan):
                lookup = self.lookup(scan, conjuncts(plan.condition))
                return self.cost(scan) if lookup is None else self.lookup_cost(lookup)
            case p.Project():
                return self.cost(plan.source)
            case Adaptive():
                return self.cost(plan.ordered)
            case p.Join() if is_lateral(plan):
                return self.cost(plan.left) + self.rows(plan.left) * self.lateral_cost(plan.right)
            case p.Join():
                left, right = column_ids(plan.left), column_ids(plan.right)
                hashed = any(join_key(term, left, right) for term in conjuncts(plan.condition))
                pairing = pairing_cost(self.rows(plan.left), self.rows(plan.right), hashed)
                return self.cost(plan.left) + self.cost(plan.right) + pairing
        return sum(self.cost(child) + self.rows(child) * HASHED_ROW for child in inputs(plan))

    def repeated_cost(self, plan: p.Plan, rows: float = inf) -> float:
        """Return the cost of each run of `plan`, when it is run for one of `rows` after another."""
        return (COMPILED_RESTART if rows <= FEW_RESTARTS else RESTART) + self.cost(plan)

    def lateral_cost(self, plan: p.Plan) -> float:
        """Estimate the cost of `plan` for each left row, as the right side of a lateral join."""
        if isinstance(plan, p.Filter) and isinstance(plan.source, p.Scan):
            lookup = self.lookup(plan.source, conjuncts(plan.condition))
            if lookup is not None and lookup.equal_keys:
                return LOOKED_UP_ROW + self.lookup_cost(lookup)
        return self.repeated_cost(plan)

    def lookup(self, scan: p.Scan, terms: Terms) -> IndexScan | None:
        """Return the index scan that would answer some of `terms`."""
        return certain_index_scan(scan, terms, self.statistics)

    def lookup_cost(self, lookup: IndexScan) -> float:
        return self.rows(lookup) * 2 * SCANNED_ROW


def combined(shares: list[float]) -> float:
    """Combine the selectivities of terms.

    Terms are seldom independent, so each after the most selective counts for less.
    """
    return float(prod(share ** (0.5**i) for i, share in enumerate(sorted(shares)[:4])))


def joined_rows(kind: p.JoinKind, left: float, right: float, matches: float) -> float:
    """Estimate the rows of a join. `matches` is the number of right rows for each left row."""
    match kind:
        case p.JoinKind.INNER:
            return left * matches
        case p.JoinKind.SEMI:
            return left * min(matches, 1.0)
        case p.JoinKind.ANTI:
            return left * max(1 - matches, 0.5)
    return max(left * max(matches, 1.0), right if kind is p.JoinKind.FULL else 0.0)


def pairing_cost(left: float, right: float, hashed: bool) -> float:
    # The gathered side is also sorted and kept, so it had better be the smaller.
    rows = (left + 2 * right) * HASHED_ROW if hashed else (left + 1) * right * COMPARED_PAIR
    return PAIRING + rows


def _limit(count: e.Expr | None) -> float:
    if not isinstance(count, e.Const | None):
        return _LIMIT
    return inf if count is None or count.value is None else float(count.value)


def _length(array: e.Expr) -> float:
    while isinstance(array, e.Cast):
        array = array.operand
    if isinstance(array, e.Const) and isinstance(array.value, list):
        return len(array.value)
    if isinstance(array, e.Call) and array.function.name == "$array":
        return len(array.arguments)
    return _ROWS_OF_A_SET


def _rows_of_set(call: e.Call) -> float:
    match call.function.name, call.arguments:
        case "generate_series", (e.Const(value=int(first)), e.Const(value=int(last))):
            return last - first + 1
        case "generate_series", _:
            return 100 * _ROWS_OF_A_SET
        case "unnest", (array,):
            return _length(array)
    return _ROWS_OF_A_SET
