"""GROUP BY. Each group counts its rows, or lists their operands for its function."""

from collections.abc import Callable
from contextlib import ExitStack
from operator import itemgetter

import numpy as np

from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import CALL, NULL, Stops, tuple_of
from sqlvec.executor.compiled.expressions import comparable, identity, keys_of
from sqlvec.executor.compiled.generator import OPERATOR, Consumer, Generator, produce_rows
from sqlvec.executor.compiled.operators import orders_of
from sqlvec.executor.compiled.runtime import Row
from sqlvec.executor.compiled.scans import exact_slots
from sqlvec.planner.access import IndexScan
from sqlvec.sql.expressions import AggregateCall, ColumnRef, SortKey
from sqlvec.sql.plan import Aggregate
from sqlvec.types.apply import implementation
from sqlvec.types.base import OBJECT, Value
from sqlvec.types.column import Column
from sqlvec.types.groups import Groups


def _only_counts(call: AggregateCall) -> bool:
    return call.function.name == "count" and not call.distinct


def _takes_first(call: AggregateCall) -> bool:
    """Return whether a call only carries a column that depends on its group's key."""
    is_first = call.function.name == "any_value" and not _sort_keys(call)
    return is_first and isinstance(call.arguments[0], ColumnRef)


def _sort_keys(call: AggregateCall) -> list[SortKey]:
    return [*call.order, *(map(SortKey, call.arguments) if call.distinct else ())]


@produce_rows.register
def _aggregate(plan: Aggregate, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, width = generator.code, len(plan.keys)
    if count := _counted_in_index(plan, generator):
        generator.bind(plan.outputs, [count] * len(plan.outputs))
        return consume()
    empty = [
        "0" if _only_counts(call) else NULL if _takes_first(call) else "[]" for call in plan.calls
    ]
    groups = code.let("{}") if width else ""
    states = [] if width else [*map(code.let, empty)]

    def add() -> None:
        places = states
        if width:
            values = [*map(generator.value, plan.keys)]
            types = [key.type for key in plan.keys]
            key = identity([*map(comparable, [generator] * width, types, values)])
            group = code.let(f"{groups}.get({key})", 2)
            new = ", ".join(values + empty)
            code.line(f"if {group} is None: {group} = {groups}[{key}] = [{new}]")
            places = [f"{group}[{width + i}]" for i in range(len(empty))]
        for call, place in zip(plan.calls, places, strict=True):
            _accumulate(generator, call, place)

    def finish() -> None:
        results = map(_result, [generator] * len(states), plan.calls, states)
        generator.bind(plan.outputs[width:], [*results])
        consume()

    generator.produce(plan.source, add)
    if not width:
        return finish()
    rows = code.let(f"[*{groups}.values()]")
    if all(key.type.dtype != OBJECT for key in plan.keys):  # as batches give them
        orders = code.constant(orders_of([*map(SortKey, plan.keys)]))
        rows = code.let(code.call(runtime.sort, rows, orders), 3 * CALL)
    keys, states = ([code.variable() for _ in part] for part in (plan.keys, plan.calls))
    with generator.loop(tuple_of(keys + states), rows, stops):
        generator.bind(plan.outputs[:width], keys)
        return finish()


def _counted_in_index(plan: Aggregate, generator: Generator) -> str | None:
    """Return a variable for the number of rows, if no more is asked and keys alone find them."""
    source = plan.source
    if plan.keys or not all(_only_counts(c) and not (c.arguments or c.filter) for c in plan.calls):
        return None
    if not isinstance(source, IndexScan) or not generator.placement.by_rows(source):
        return None
    if (slots := exact_slots(generator, source)) is None:
        return None
    generator.count_rows(source, slots)
    return generator.code.let(f"len({slots})")


def _accumulate(generator: Generator, call: AggregateCall, place: str) -> None:
    with generator.when(call.filter), ExitStack() as blocks:
        if _takes_first(call):
            blocks.enter_context(generator.block(f"if {place} is None"))
            return generator.code.line(f"{place} = {generator.value(call.arguments[0])}")
        values = [*map(generator.value, call.arguments)]
        if is_null := call.function.strict and generator.any_null(values):
            blocks.enter_context(generator.block(f"if not ({is_null})"))
        if _only_counts(call):
            return generator.code.line(f"{place} += 1")
        keys = keys_of(generator, [key.expression for key in _sort_keys(call)])
        item = identity(values + keys)
        return generator.code.line(f"{place}.append({item})", 2 + CALL * len(keys))


def _result(generator: Generator, call: AggregateCall, state: str) -> str:
    if _only_counts(call) or _takes_first(call):
        return state
    cost = 3 * CALL if call.function.one_group else OPERATOR
    return generator.code.let(generator.code.call(_finisher(call), state), cost)


def _finisher(call: AggregateCall) -> Callable[[list[Row]], Value]:
    """Return a function from a group's items, as `_accumulate` lists them, to its result."""
    types, keys = tuple(argument.type for argument in call.arguments), _sort_keys(call)
    orders, function = orders_of(keys, len(types)), implementation(call.function, types)
    getters = [*map(itemgetter, range(len(types)))]

    def on_columns(types_: object, *lists: list[Value]) -> Value:
        groups = Groups(np.zeros(len(lists[0]), np.intp), 1, call.type)
        return function(groups, *map(Column.of, types, lists)).tolist()[0]

    one_group = call.function.one_group or on_columns
    if len(types) == 1 and not keys:
        return lambda values: one_group(types, values)

    def finish(rows: list[Row]) -> Value:
        rows = runtime.sort(rows, orders)
        if call.distinct:
            firsts: dict[Row, Row] = {}
            for row in rows:
                firsts.setdefault(row[len(types) :], row)
            rows = [*firsts.values()]
        return one_group(types, *([*map(getter, rows)] for getter in getters))

    return finish
