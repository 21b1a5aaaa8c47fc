"""The few rows of a vector search, as slots with their distances."""

from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import (
    OPERATOR,
    Binding,
    Consumer,
    Generator,
    produce_rows,
)
from sqlvec.executor.search import VectorSearch
from sqlvec.planner.search import Search
from sqlvec.schema import SLOT


@produce_rows.register
def _search(plan: Search, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, search = generator.code, VectorSearch(plan, generator.compiler)
    generator.publish(plan)
    if search.needs_preview:
        code.line(code.call(search.preview, "run"))
    slots, distances, slot = code.variable(), code.variable(), code.variable()
    code.line(f"{slots}, {distances} = {code.call(search.nearest, 'run')}", OPERATOR)
    code.hand_over_if(f"len({slots}) > MOST_ROWS")
    code.line(f"{slots} = {slots}.tolist()")
    if measured := generator.wanted([plan.measured] if plan.measured else ()):
        code.line(f"{slots} = [*zip({slots}, {distances}.tolist())]")
        generator.bind(measured, [distance := code.variable()])
    with generator.loop(f"{slot}, {distance}" if measured else slot, slots, stops):
        for output in plan.outputs:
            id = plan.layout[output.id]
            generator.bindings[output.id] = Binding(slot, None if id == SLOT else (plan.table, id))
        consume()
