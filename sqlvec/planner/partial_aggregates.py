"""Aggregates in two halves: each shard or chunk sums up its rows, and those are summed up."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.types.base import ANY, Type
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.registry import FUNCTIONS, Function
from sqlvec.types.vector import VectorType

# Functions whose result for some rows can stand in for those rows, so that they need not be kept.
MERGING = {
    *("count", "sum", "$wide_sum", "min", "max", "any_value"),
    *("bool_and", "every", "bool_or", "bit_and", "bit_or", "bit_xor"),
}


def _function(name: str, *parameters: Type) -> Function:
    return next(each for each in FUNCTIONS[name] if each.parameters == parameters)


def _cast(value: e.Expr, type: Type) -> e.Expr:
    return value if value.type.oid == type.oid else e.Cast(type, value)


def with_merging_calls(plan: p.Aggregate) -> p.Project | None:
    """Return an equal plan whose aggregate has only MERGING calls, or None if there is none."""
    parts: dict[e.AggregateCall, e.ColumnRef] = {}

    def part(call: e.AggregateCall) -> e.ColumnRef:
        return parts.setdefault(call, e.column_for(call))

    def averaged(call: e.AggregateCall) -> e.Expr:
        type, (value,) = call.type.base, call.arguments
        summed = value.type.base if type == NUMERIC else type
        rows = part(replace(call, type=INT8, function=_function("count", ANY)))
        if isinstance(type, VectorType):
            total = part(replace(call, function=_function("$wide_sum", type)))
            return e.Call(type, _function("$wide_mean", type, INT8), (total, rows))
        add, divisor = _function("sum", summed), NUMERIC if type == NUMERIC else FLOAT8
        total = part(e.AggregateCall(add.result, add, (_cast(value, summed),), filter=call.filter))
        operands = _cast(total, type), _cast(rows, divisor)
        return e.Call(type, _function("/", type, divisor), operands)

    results = []
    for call in plan.calls:
        if call.distinct or call.order or call.function.name not in {"avg", *MERGING}:
            return None
        results.append(averaged(call) if call.function.name == "avg" else part(call))
    keys = plan.outputs[: len(plan.keys)]
    totals = p.Aggregate(plan.source, plan.keys, tuple(parts), (*keys, *parts.values()))
    return p.Project(totals, plan.outputs, (*keys, *results))


def split_aggregate(plan: p.Aggregate) -> tuple[p.Aggregate, Callable[[p.Plan], p.Plan]] | None:
    """Split an aggregate in two, or return None if some call forbids it.

    The halves are the plan that each shard runs, and a function that merges their rows.
    """
    if (whole := with_merging_calls(plan)) is None:
        return None
    totals = cast(p.Aggregate, whole.source)
    keys, partials = (tuple(map(e.column_for, part)) for part in (totals.keys, totals.calls))
    # A function takes its own results as it takes its arguments. That sum's are bigints.
    merges = tuple(
        e.AggregateCall(
            call.type,
            _function("sum", INT4) if call.function.name == "count" else call.function,
            (partial,),
        )
        for call, partial in zip(totals.calls, partials, strict=True)
    )

    def merge(rows: p.Plan) -> p.Plan:
        return replace(whole, source=p.Aggregate(rows, keys, merges, totals.outputs))

    return replace(totals, outputs=(*keys, *partials)), merge
