"""Recognise searches: the first k rows of a table, by their distance from one vector."""

from dataclasses import dataclass, replace
from functools import partial

from sqlvec.planner.analysis import definitions, is_volatile
from sqlvec.planner.indexed import indexes_of, is_fixed
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import SLOT, IndexDef, TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjuncts, map_children, substitute
from sqlvec.tables.index_kinds import VECTOR_METHODS
from sqlvec.types.integers import INT8
from sqlvec.types.operator_classes import OPERATOR_CLASSES
from sqlvec.types.text import quote_identifier

# The operator that each function ranks as, and whether it rises with it.
_DISTANCES = {name: (name, True) for name in ("<->", "<=>", "<#>", "<+>", "<~>", "<%>")} | {
    "l2_distance": ("<->", True),
    "cosine_distance": ("<=>", True),
    "cosine": ("<=>", True),
    "inner_product": ("<#>", False),
    "l1_distance": ("<+>", True),
    "hamming_distance": ("<~>", True),
    "jaccard_distance": ("<%>", True),
}
_VECTOR_TYPES = ("vector", "halfvec", "sparsevec", "bit")


@dataclass(frozen=True, slots=True)
class Search(p.Pipe):
    """The rows of `Limit(Sort(source, keys), count, offset)`, but for which near ones are found.

    `source` reads the rows of `table` that satisfy `condition`. Each run decides whether to use
    it, or to walk `index` and test the condition on what that finds.
    """

    table: TableDef
    column_ids: tuple[int, ...]
    condition: e.Expr | None
    keys: tuple[e.SortKey, ...]
    count: e.Expr
    offset: e.Expr | None
    query: e.Expr
    is_plain: bool  # whether `keys` is the distance and nothing else
    index: IndexDef | None
    obstacle: str | None  # why there is no index

    def describe(self) -> tuple[str, dict[str, object]]:
        using = f" using {quote_identifier(self.index.name)}" if self.index else ""
        details = {"Order By": self.keys, "Count": self.count, "Offset": self.offset}
        return f"Vector Search{using} on {quote_identifier(self.table.name)}", dict(details)


def recognise_searches(plan: p.Plan, statistics: Statistics) -> p.Plan:
    plan = map_children(plan, partial(recognise_searches, statistics=statistics))
    if isinstance(plan, p.Limit) and plan.count is not None and not plan.ties:
        return _search(plan, plan.source, (), statistics) or plan
    return plan


def _search(
    limit: p.Limit, plan: p.Plan, keys: tuple[e.SortKey, ...], statistics: Statistics
) -> p.Plan | None:
    """The first rows of `plan` in the order of `keys`, or in its own order if there are none."""
    match plan:
        case p.Project() if not any(map(is_volatile, plan.expressions)):
            defined = definitions(plan)
            keys = tuple(replace(k, expression=substitute(k.expression, defined)) for k in keys)
            below = _search(limit, plan.source, keys, statistics)
            return below and replace(plan, source=below)
        case p.Sort() if not keys:
            return _search(limit, plan.source, plan.keys, statistics)
        case p.Filter(source=p.Scan() as scan) if keys:
            return _search_table(limit, scan, plan.condition, keys, statistics)
        case p.Scan() if keys:
            return _search_table(limit, plan, None, keys, statistics)
    return None


def _search_table(
    limit: p.Limit,
    scan: p.Scan,
    condition: e.Expr | None,
    keys: tuple[e.SortKey, ...],
    statistics: Statistics,
) -> p.Plan | None:
    assert limit.count is not None
    first = keys[0]
    found = _distance_in(first.expression, not first.descending)
    if found is None or any(map(is_volatile, filter(None, (limit.count, limit.offset)))):
        return None
    vector, query = found.arguments
    if is_fixed(vector, scan):
        vector, query = query, vector
    if not is_fixed(query, scan) or is_fixed(vector, scan):
        return None
    operator = _DISTANCES[found.function.name][0]
    index, obstacle = _choose_index(scan, vector, operator, condition, statistics)
    columns = scan.outputs
    if SLOT not in scan.column_ids:
        slot = e.ColumnRef.new(INT8, "slot")
        scan = replace(scan, outputs=(*columns, slot), column_ids=(*scan.column_ids, SLOT))
    search = Search(
        scan if condition is None else p.Filter(scan, condition),
        *(scan.table, scan.column_ids, condition, keys, limit.count, limit.offset, query),
        is_plain=keys == (e.SortKey(found),),
        index=index,
        obstacle=obstacle,
    )
    return p.Project(search, columns, columns)


def _distance_in(expression: e.Expr, rising: bool) -> e.Call | None:
    """The distance that `expression` rises with (or falls with), as `1 - (a <=> b)` falls."""
    if not isinstance(expression, e.Call):
        return None
    name, arguments = expression.function.name, expression.arguments
    if name in _DISTANCES and arguments[0].type.name in _VECTOR_TYPES:
        return expression if _DISTANCES[name][1] == rising else None
    if name == "-" and len(arguments) == 1:
        return _distance_in(arguments[0], not rising)
    if name in ("+", "-", "*", "/") and len(arguments) == 2:
        for side, (operand, other) in enumerate((arguments, arguments[::-1])):
            number = _constant(other)
            if number is None or (name in "*/" and not number) or (name == "/" and side):
                continue
            flips = number < 0 if name in "*/" else name == "-" and bool(side)
            return _distance_in(operand, rising != flips)
    return None


def _constant(expression: e.Expr) -> float | None:
    match expression:
        case e.Cast(operand=e.Const() as constant) if expression.type.name == "float8":
            return _constant(constant)
        case e.Const(value=value) if value is not None and expression.type.category == "N":
            return float(value) if abs(float(value)) < 1e6 else None
    return None


def _choose_index(
    scan: p.Scan, vector: e.Expr, operator: str, condition: e.Expr | None, statistics: Statistics
) -> tuple[IndexDef | None, str | None]:
    obstacle, usable = "no vector index matches", []
    for indexed in indexes_of(scan, statistics.names, VECTOR_METHODS):
        index, operator_class = indexed.index, indexed.index.keys[0].operator_class or ""
        if indexed.keys[0] != vector:
            continue
        if OPERATOR_CLASSES[operator_class].distance != operator:
            obstacle = (
                f"{index.name} has the operator class {operator_class}, not one for {operator}"
            )
        elif not indexed.covers(conjuncts(condition)):
            obstacle = f"the filter does not imply the predicate of {index.name}"
        else:
            usable.append(index)
    if not usable:
        return None, obstacle
    return max(usable, key=lambda index: index.predicate is not None), None
