"""Decides which nodes of a plan run by rows. Batch operators feed a pipeline with the others."""

from collections.abc import Iterator
from itertools import islice

from sqlvec.executor.compiled.runtime import NeedsBatches
from sqlvec.executor.lookup import as_equality
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.access import Adaptive, EntryMatch, IndexScan, KeyRange, OrderedScan
from sqlvec.planner.analysis import column_ids, expressions, inputs, is_lateral, is_volatile
from sqlvec.planner.constants import Switch
from sqlvec.planner.search import Nearest, Search
from sqlvec.schema import TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.memo import per_node
from sqlvec.sql.tree import Node, children, conjunction, conjuncts, free_columns, free_ctes, walk
from sqlvec.tables.widths import row_width
from sqlvec.tables.workspace import View
from sqlvec.types.casts import converter
from sqlvec.types.registry import Form, Function

SMALL_TABLE = 48  # rows, which are read one by one about as quickly as in a batch
_WIDEST = 32 << 10  # bytes of a value that is read in a loop
CONDITIONALS = ("$distinct", "$nullif", "$greatest", "$least")

_PASSING = (p.Filter, p.Project, p.Sort, p.Distinct, p.LockRows)  # many rows in are many rows out
_NUMBERING = ("row_number", "rank", "dense_rank")
_OF_NO_TABLE = (p.Values, p.CteScan, p.SetOperation, p.Recursion)
_SLOW_IN_BATCHES = (p.Join, p.Aggregate, p.Sort, p.Distinct, p.Recursion, p.Unnest, e.Subquery)
_EXPRESSIONS = (
    *(e.Const, e.Param, e.ColumnRef, e.Call, e.Cast, e.And, e.Or, e.Not, e.IsNull, e.Case),
    *(e.Coalesce, e.Let, e.Quantified, e.Subquery, e.AggregateCall),
)


def is_invariant(node: Node) -> bool:
    """Return whether `node` gives the same throughout a run."""
    return not (free_columns(node) or free_ctes(node) or is_volatile(node))


def can_run_again(plan: p.Plan, view: View) -> bool:
    """Return whether the batch operators can start `plan` afresh after a pipeline has begun it."""
    sources = [node for node in walk(plan) if isinstance(node, p.Source)]
    if type(view) is not View:  # the tables are in other processes, which are asked only once
        return not is_volatile(plan) and all(isinstance(node, _OF_NO_TABLE) for node in sources)
    return not is_volatile(plan) and not any(isinstance(node, Given) for node in sources)


def saves_work(plan: p.Plan) -> bool:
    """Return whether `plan`, as a batch operator's input, may be quicker as a pipeline."""
    node = plan
    while isinstance(node, p.Filter | p.Project | p.Join):
        node = next(inputs(node))
    if isinstance(node, OrderedScan | p.LockRows):  # read only as far as a Limit further up asks
        return False
    return any(isinstance(node, _SLOW_IN_BATCHES) for node in walk(plan))


def function_of(expression: e.Expr) -> Function | None:
    match expression:
        case e.Call(function=function) | e.Quantified(operator=function):
            return function
        case e.Cast():
            return converter(expression.operand.type, expression.type, expression.explicit)
    return None


def has_single_form(function: Function) -> bool:
    """Return whether one call of it takes no arrays, which cost microseconds to make."""
    is_written_out = function.compares or function.name in CONDITIONALS
    return is_written_out or bool(function.single) or function.form in (Form.VALUES, Form.SET)


def hash_keys(join: p.Join) -> tuple[list[e.Expr], list[e.Expr], e.Expr | None]:
    """Return the left and the right sides of a join's equalities, and the rest of its condition."""
    left, right = column_ids(join.left), column_ids(join.right)
    lefts, rights, others = [], [], []
    for term in conjuncts(join.condition):
        a, b, nulls_match = as_equality(term) or (term, term, True)
        a, b = (b, a) if free_columns(a) & right else (a, b)
        is_apart = free_columns(b) <= right and right.isdisjoint(free_columns(a))
        if is_apart and free_columns(a) & left and not (nulls_match or free_ctes(b)):
            lefts.append(a)
            rights.append(b)
        else:
            others.append(term)
    return lefts, rights, conjunction(others)


def finds_one_row(scan: IndexScan) -> bool:
    path = scan.paths[0]
    return (
        isinstance(path, KeyRange)
        and path.index.unique
        and len(scan.equal_keys) == len(path.index.keys)
    )


def counts_all_rows(window: p.Window) -> bool:
    """Return whether a window is just `count(*) OVER ()`, which gives a page its total."""
    is_whole = not (window.partition or window.order) and window.frame == p.Frame()
    calls = window.calls
    return is_whole and all(
        c.function.name == "count" and not (c.arguments or c.filter) for c in calls
    )


@per_node
def reads_one_row(plan: p.Plan) -> bool:
    """Return whether all that `plan` reads of the tables is one row, by a unique key."""
    sources = [n for n in walk(plan) if isinstance(n, p.Source) and not isinstance(n, p.Values)]
    has_many = any(isinstance(node, p.Join | e.Subquery) for node in walk(plan))
    is_one = all(isinstance(scan, IndexScan) and finds_one_row(scan) for scan in sources)
    return not sources or (len(sources) == 1 and is_one and not has_many)


class Placement:
    """The choice of the nodes that run by rows.

    Holds for one plan, while its tables are about as large as in `view`.
    """

    def __init__(self, view: View, is_forced: bool) -> None:
        self._view, self.is_forced = view, is_forced
        self.known_ctes: set[int] = set()  # those whose rows are a list in the function
        self._by_rows: dict[int, bool] = {}
        self._bulk: dict[int, bool] = {}

    def by_rows(self, plan: p.Plan) -> bool:
        if isinstance(plan, p.CteScan):
            return plan.cte in self.known_ctes
        if id(plan) not in self._by_rows:
            self._by_rows[id(plan)] = self._has_form(plan) and self._pays(plan)
        return self._by_rows[id(plan)]

    def rows_scanned(self, plan: p.Plan) -> int:
        """Return how many rows there are in the tables that `plan` scans."""
        return sum(self._view.table(n.table).count for n in walk(plan) if isinstance(n, p.Scan))

    def require_narrow(self, table: TableDef, column_id: int) -> None:
        """Refuse to read many values of a column if they are large. Batches bound their bytes."""
        sealed = self._view.local_table(table).sealed
        if not self.is_forced and row_width(sealed, (column_id,)) > _WIDEST:
            raise NeedsBatches

    def _has_form(self, plan: p.Plan) -> bool:
        if isinstance(plan, Search):  # whose own expressions are not run by rows
            rows = plan.source.source if isinstance(plan.source, p.Filter) else plan.source
            return bool(plan.keys) and (bool(plan.nearby) or isinstance(rows, p.Scan | IndexScan))
        if isinstance(plan, p.LockRows):  # nor are those that check a changed row
            return all(isinstance(x, e.Const | e.Param | None) for x in (plan.count, plan.offset))
        parts = [part for each in expressions(plan) for part in _parts(each)]
        if not all(isinstance(part, _EXPRESSIONS) for part in parts):
            return False
        if any((function := function_of(part)) and function.costly for part in parts):
            return False  # a model is called once for a batch
        match plan:
            case Adaptive():
                return not self._is_fed(plan.ordered)
            case p.Write():
                return not plan.triggered
            case Switch() | p.Scan() | IndexScan() | OrderedScan() | Nearest():
                return True
            case p.Window():
                is_numbering = all(call.function.name in _NUMBERING for call in plan.calls)
                return is_numbering or counts_all_rows(plan)
            case p.With():
                return plan.timing == "on demand"
            case p.SetOperation():
                return plan.operation == "union"
            case p.Unnest(calls=(e.Call() as call,), outputs=((output,),)):
                return call.function.form is Form.SET and output.type == call.type
            case p.Values():
                return len(plan.rows) <= SMALL_TABLE
            case p.Join():
                is_full = plan.kind is p.JoinKind.FULL
                return not (is_full and (is_lateral(plan) or hash_keys(plan)[2]))
        return isinstance(plan, (*_PASSING, p.Limit, p.Aggregate, p.CteScan, p.Recursion))

    def _pays(self, plan: p.Plan) -> bool:
        if self.is_forced or isinstance(plan, Search):
            return True
        if self._is_bulk(plan):
            return False
        if isinstance(plan, p.LockRows):
            return True
        if isinstance(plan, p.Limit | p.Aggregate) and self._is_bulk(plan.source):
            return False
        if isinstance(plan, p.Limit) and isinstance(plan.source, p.Sort | p.Project):
            return self.by_rows(plan.source)  # they do less if they know the limit
        if isinstance(plan, p.Join) and is_lateral(plan) and self._is_fed(plan.right):
            return has_one_row(plan.left)  # searches are run many at a time
        is_grouped = isinstance(plan, p.Aggregate) and bool(plan.keys)
        is_slow = any(map(self._is_slow, expressions(plan))) or (
            is_grouped and not all(map(_finishes_quickly, expressions(plan)))
        )
        return not is_slow or all(map(has_one_row, [*inputs(plan)] or [plan]))

    def _is_bulk(self, plan: p.Plan) -> bool:
        """Return whether `plan` works through many rows, and may yield many."""
        if id(plan) not in self._bulk:
            self._bulk[id(plan)] = self._reads_many(plan)
        return self._bulk[id(plan)]

    def _reads_many(self, plan: p.Plan) -> bool:
        match plan:
            case IndexScan() if not all(isinstance(path, EntryMatch) for path in plan.paths):
                return False
            case p.Scan() | IndexScan():
                return self._view.table(plan.table).count > SMALL_TABLE
            case p.SystemScan():
                return True
            case p.Aggregate():
                return bool(plan.keys) and self._is_bulk(plan.source)
            case p.Join() if is_lateral(plan):
                return self._is_bulk(plan.right)  # the planner expects few rows on the left
            case p.With():
                return self._is_bulk(plan.body) or self._is_bulk(plan.source)
        is_passing = isinstance(
            plan, (*_PASSING, p.Join, p.SetOperation, p.Window, p.Unnest, p.Write)
        )
        return is_passing and any(map(self._is_bulk, inputs(plan)))

    def _is_fed(self, plan: p.Plan) -> bool:
        """Return whether a batch operator is called each time that `plan` runs."""
        if isinstance(plan, p.CteScan | Search):
            return isinstance(plan, Search)
        gathers_once = isinstance(plan, p.Join) and is_invariant(plan.right)
        repeated = islice(inputs(plan), 1 if gathers_once else None)
        return not self.by_rows(plan) or any(map(self._is_fed, repeated))

    def _is_slow(self, expression: e.Expr) -> bool:
        """Return whether `expression` costs one row about as much as it does a batch."""
        if is_invariant(expression):
            return False
        if isinstance(expression, e.Subquery):
            if not is_invariant(expression.plan) and self._is_fed(expression.plan):
                return True
        elif (function := function_of(expression)) and not has_single_form(function):
            return True
        return any(self._is_slow(x) for x in children(expression) if isinstance(x, e.Expr))


def _finishes_quickly(expression: e.Expr) -> bool:
    return not isinstance(expression, e.AggregateCall) or bool(expression.function.one_group)


def _parts(expression: e.Expr) -> Iterator[e.Expr]:
    """Yield `expression` and all within it, without going into subqueries' plans."""
    yield expression
    for child in children(expression):
        if isinstance(child, e.Expr):
            yield from _parts(child)


def has_one_row(plan: p.Plan) -> bool:
    """Return whether `plan` is sure to yield one row at most."""
    match plan:
        case IndexScan():
            return finds_one_row(plan)
        case p.Values():
            return len(plan.rows) == 1
        case p.Aggregate(keys=()) | p.Limit(count=e.Const(value=1), ties=()):
            return True
        case p.Join(kind=p.JoinKind.FULL):
            return False
    return isinstance(plan, (*_PASSING, p.Limit, p.Join)) and all(map(has_one_row, inputs(plan)))
