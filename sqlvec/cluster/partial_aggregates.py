"""Aggregates in two halves: each shard sums up its rows, and their results are summed up."""

from collections.abc import Callable

from sqlvec.executor.aggregate import MERGING
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.types.base import ANY, Type
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.registry import FUNCTIONS, Function


def _function(name: str, *parameters: Type) -> Function:
    return next(each for each in FUNCTIONS[name] if each.parameters == parameters)


def _cast(value: e.Expr, type: Type) -> e.Expr:
    return value if value.type.oid == type.oid else e.Cast(type, value)


def split_aggregate(plan: p.Aggregate) -> tuple[p.Aggregate, Callable[[p.Plan], p.Plan]] | None:
    """Split an aggregate in two, or return None if some call forbids it.

    The halves are the plan that each shard runs, and a function that merges their rows.
    """
    partials: dict[e.AggregateCall, e.ColumnRef] = {}
    merges: dict[e.AggregateCall, e.ColumnRef] = {}

    def merged(call: e.AggregateCall) -> e.ColumnRef:
        partial = partials.setdefault(call, e.column_for(call))
        # A function takes its own results as it takes its arguments. That sum's are bigints.
        function = _function("sum", INT4) if call.function.name == "count" else call.function
        return merges.setdefault(
            e.AggregateCall(call.type, function, (partial,)), e.column_for(call)
        )

    def averaged(call: e.AggregateCall) -> e.Expr:
        type, (value,) = call.type, call.arguments
        summed = value.type.base if type == NUMERIC else FLOAT8
        add, count = _function("sum", summed), _function("count", ANY)
        total = e.AggregateCall(add.result, add, (_cast(value, summed),), filter=call.filter)
        rows = e.AggregateCall(INT8, count, (value,), filter=call.filter)
        operands = _cast(merged(total), type), _cast(merged(rows), type)
        return e.Call(type, _function("/", type, type), operands)

    results = []
    for call in plan.calls:
        is_average = call.function.name == "avg" and call.type in (NUMERIC, FLOAT8)
        if call.distinct or call.order or not (is_average or call.function.name in MERGING):
            return None
        results.append(averaged(call) if is_average else merged(call))
    keys, key_outputs = tuple(map(e.column_for, plan.keys)), plan.outputs[: len(plan.keys)]

    def merge(rows: p.Plan) -> p.Plan:
        totals = p.Aggregate(rows, keys, tuple(merges), (*key_outputs, *merges.values()))
        return p.Project(totals, plan.outputs, (*key_outputs, *results))

    return p.Aggregate(plan.source, plan.keys, tuple(partials), (*keys, *partials.values())), merge
