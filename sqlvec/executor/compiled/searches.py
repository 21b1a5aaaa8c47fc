"""The few rows of a vector search, as slots with their distances."""

from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import (
    OPERATOR,
    Append,
    Binding,
    Consumer,
    Generator,
    produce_rows,
)
from sqlvec.executor.compiled.scans import bind_slot
from sqlvec.executor.search import VectorSearch
from sqlvec.planner.search import Nearest, Search
from sqlvec.schema import SLOT


@produce_rows.register
def _search(plan: Search, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, search = generator.code, VectorSearch(plan, generator.compiler)
    generator.publish(plan)
    if search.needs_preview:
        code.line(code.call(search.preview, "run"))
    slots, distances, slot = code.variable(), code.variable(), code.variable()
    code.line(f"{slots}, {distances} = {code.call(search.nearest, 'run')}", OPERATOR)
    if isinstance(consume, Append) and consume.columns and {*consume.columns} <= {*plan.columns}:
        table, lists = generator.table(plan.table), []
        for column in consume.columns:
            id = plan.layout.get(column.id)
            values = distances if id is None else f"{table}.read({code.constant(id)}, {slots})"
            lists.append(f"{values}.tolist()")
        return code.line(f"{consume.rows} += zip({', '.join(lists)})", OPERATOR // 10 * len(lists))
    code.hand_over_if(f"len({slots}) > MOST_ROWS")
    code.line(f"{slots} = {slots}.tolist()")
    if measured := generator.wanted([plan.measured] if plan.measured else ()):
        code.line(f"{slots} = [*zip({slots}, {distances}.tolist())]")
        generator.bind(measured, [distance := code.variable()])
    with generator.loop(f"{slot}, {distance}" if measured else slot, slots, stops):
        for output in plan.outputs:
            id = plan.layout[output.id]
            generator.bindings[output.id] = Binding(slot, None if id == SLOT else (plan.table, id))
        return consume()


@produce_rows.register
def _nearest(plan: Nearest, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, place, slot = generator.code, generator.code.variable(), generator.code.variable()
    slots = code.call(runtime.listed, generator.value(plan.slots))
    with generator.loop(f"{place}, {slot}", code.let(f"[*enumerate({slots})]"), stops):
        bind_slot(generator, plan, slot)
        generator.bind(plan.outputs[-1:], [place])
        consume()
