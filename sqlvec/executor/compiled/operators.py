"""The nodes that pass rows on, or put them in order."""

from collections.abc import Sequence
from contextlib import ExitStack
from operator import itemgetter

from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import CALL, NULL, Stops, tuple_of
from sqlvec.executor.compiled.expressions import comparable, identity, keys_of, stored_form
from sqlvec.executor.compiled.generator import (
    Append,
    Binding,
    Consumer,
    Generator,
    Kept,
    produce_rows,
)
from sqlvec.executor.compiled.scans import first_rows
from sqlvec.planner.access import OrderedScan
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import free_columns
from sqlvec.types.apply import implementation


@produce_rows.register
def _values(plan: p.Values, generator: Generator, consume: Consumer, stops: Stops) -> None:
    if len(plan.rows) == 1:
        generator.bind(plan.outputs, [*map(generator.value, plan.rows[0])])
        return consume()
    rows = [tuple_of(map(generator.value, row)) for row in plan.rows]
    return generator.each(plan.outputs, generator.code.let(tuple_of(rows)), consume, stops)


@produce_rows.register
def _filter(plan: p.Filter, generator: Generator, consume: Consumer, stops: Stops) -> None:
    def test() -> None:
        with generator.when(plan.condition):
            consume()

    generator.produce(plan.source, test, stops)


@produce_rows.register
def _project(plan: p.Project, generator: Generator, consume: Consumer, stops: Stops) -> None:
    def binding(expression: e.Expr) -> Binding:
        passed = isinstance(expression, e.ColumnRef) and generator.bindings.get(expression.id)
        return passed or Binding(generator.value(expression))

    defined = zip(plan.outputs, plan.expressions, strict=True)
    pairs = [(output.id, value) for output, value in defined if output.id in generator.needed]
    generator.needed.update(*[free_columns(value) for _, value in pairs])

    def project() -> None:
        generator.bindings |= {id: binding(value) for id, value in pairs}
        consume()

    renamed = {id: value for id, value in pairs if isinstance(value, e.ColumnRef)}
    if isinstance(consume, Append) and all(column.id in renamed for column in consume.columns):
        columns = [renamed[column.id] for column in consume.columns]
        return generator.code.line(f"{consume.rows} += {generator.values_of(plan.source, columns)}")
    return generator.produce(plan.source, project, stops)


def _bound(generator: Generator, bound: e.Expr | None, default: int) -> str:
    """Return a new variable for a LIMIT or an OFFSET. The batches refuse a negative one."""
    code, value = generator.code, NULL if bound is None else generator.value(bound)
    if value == NULL:
        return code.let(str(default))
    if isinstance(bound, e.Const) and bound.value >= 0:
        return code.let(value)
    code.hand_over_if(f"{value} is not None and {value} < 0")
    return code.let(f"{default} if {value} is None else {value}")


@produce_rows.register
def _limit(plan: p.Limit, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code = generator.code
    skipped = _bound(generator, plan.offset, 0) if plan.offset else None
    left = _bound(generator, plan.count, -1)
    source = plan.source
    is_cut = not plan.ties and generator.placement.by_rows(source)
    if is_cut and isinstance(source, OrderedScan | p.Sort):
        with generator.block(f"if {left}"):
            return generator.replay(_page(generator, source, skipped, left), consume, stops)
    last, is_done = (code.let("None"), code.let("False")) if plan.ties else ("", f"not {left}")

    def count() -> None:
        with ExitStack() as blocks:
            if skipped:
                code.line(f"if {skipped}: {skipped} -= 1")
                blocks.enter_context(generator.block("else"))
            if plan.ties:
                key = code.let(tuple_of(keys_of(generator, [k.expression for k in plan.ties])))
                code.line(f"if not {left} and {key} != {last}: {is_done} = True")
                blocks.enter_context(generator.block("else"))
                code.line(f"{last} = {key}; {left} = {left} and {left} - 1")
            else:
                code.line(f"{left} -= 1")
            consume()

    with generator.block(f"if {left}"):
        return generator.produce(source, count, (*stops, is_done))


def _page(
    generator: Generator, source: OrderedScan | p.Sort, offset: str | None, count: str
) -> Kept:
    """Cut a page from rows that come as a list. A negative `count` takes all the rest."""
    code = generator.code
    stop = code.let(f"{count} if {count} < 0 else {offset} + {count}") if offset else count

    def first() -> Kept:
        if isinstance(source, OrderedScan):
            return first_rows(generator, source, stop)
        rows = sorted_rows(generator, source.source, source.keys)
        code.line(f"if {stop} >= 0: del {rows.variable}[{stop}:]")
        return rows

    kept = generator.listed(source, first)
    if offset:
        code.line(f"del {kept.variable}[:{offset}]")
    return kept


def orders_of(keys: Sequence[e.SortKey], first: int = 0) -> list[runtime.Order]:
    """Return the order of tuples that have these keys from the position `first` on."""
    return [
        runtime.Order(itemgetter(position), key.descending, key.nulls_first)
        for position, key in enumerate(keys, first)
    ]


def sorted_rows(generator: Generator, plan: p.Plan, keys: Sequence[e.SortKey]) -> Kept:
    """Collect the rows of `plan` in order. Each begins with its keys."""
    code = generator.code

    def key_values() -> list[str]:
        code.earn(-2 * len(keys))  # the sort's own cost
        return keys_of(generator, [key.expression for key in keys])

    kept = generator.keep(plan, key_values)
    ordered = code.call(runtime.sort, kept.variable, code.constant(orders_of(keys)))
    code.line(f"{kept.variable} = {ordered}", 3 * CALL)
    return kept


@produce_rows.register
def _sort(plan: p.Sort, generator: Generator, consume: Consumer, stops: Stops) -> None:
    generator.replay(sorted_rows(generator, plan.source, plan.keys), consume, stops)


def unless_seen(generator: Generator, seen: str, keys: Sequence[str], consume: Consumer) -> None:
    key = identity(keys)
    with generator.block(f"if {key} not in {seen}"):
        generator.code.line(f"{seen}.add({key})", 2)
        consume()


@produce_rows.register
def _distinct(plan: p.Distinct, generator: Generator, consume: Consumer, stops: Stops) -> None:
    seen = generator.code.let("set()")

    def test() -> None:
        unless_seen(generator, seen, keys_of(generator, plan.keys), consume)

    generator.produce(plan.source, test, stops)


def collect(
    generator: Generator, plan: p.Plan, columns: Sequence[e.ColumnRef], rows: str, seen: str | None
) -> None:
    """Add these columns of each row of `plan` to `rows`; with `seen`, only if they are new."""

    def add() -> None:
        values = [*map(generator.value, columns)]
        if seen is None:
            return generator.append(rows, values)
        keys = [comparable(generator, c.type, v) for c, v in zip(columns, values, strict=True)]
        return unless_seen(generator, seen, keys, lambda: generator.append(rows, values))

    generator.need(columns)
    generator.produce(plan, add)


@produce_rows.register
def _union(plan: p.SetOperation, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code = generator.code
    places = [i for i, c in enumerate(plan.outputs) if not plan.all or c.id in generator.needed]
    rows, seen = code.let("[]"), None if plan.all else code.let("set()")
    for input in plan.inputs:
        collect(generator, input, [input.columns[i] for i in places], rows, seen)
    generator.each([plan.outputs[i] for i in places], rows, consume, stops)


@produce_rows.register
def _unnest(plan: p.Unnest, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, (call,), ((output,),) = generator.code, plan.calls, plan.outputs
    function = implementation(call.function, [argument.type for argument in call.arguments])

    def expand() -> None:
        arguments, item = [*map(generator.value, call.arguments)], code.variable()
        items = code.call(runtime.few, code.call(function, *arguments))
        if is_null := call.function.strict and generator.any_null(arguments):
            items = f"() if {is_null} else {items}"
        items, position = code.let(items, 6 * CALL), code.let("0")
        with generator.loop(item, items, stops):
            if convert := stored_form(output.type):
                item = generator.unless_null([item], code.call(convert, item))
            generator.bind([output], [item])
            if plan.ordinality:
                code.line(f"{position} += 1")
                generator.bind([plan.ordinality], [position])
            consume()

    generator.produce(plan.source, expand, stops)
