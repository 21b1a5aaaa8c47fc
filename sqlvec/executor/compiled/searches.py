"""The few rows of a vector search, as slots with their distances."""

from collections.abc import Sequence

from sqlvec.executor.compiled import runtime
from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import (
    OPERATOR,
    Append,
    Binding,
    Consumer,
    Generator,
    Kept,
    Layout,
    produce_rows,
)
from sqlvec.executor.compiled.scans import bind_slot
from sqlvec.executor.search import VectorSearch
from sqlvec.planner.search import Nearest, Search
from sqlvec.schema import SLOT
from sqlvec.sql.expressions import ColumnRef
from sqlvec.types.base import OBJECT


@produce_rows.register
def _search(plan: Search, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, search = generator.code, VectorSearch(plan, generator.compiler)
    generator.publish(plan)
    if search.needs_preview:
        code.line(code.call(search.preview, "run"))
    slots, distances = code.variable(), code.variable()
    code.line(f"{slots}, {distances} = {code.call(search.nearest, 'run')}", OPERATOR)
    if isinstance(consume, Append) and _are_numbers(plan, consume.columns):
        table, lists = generator.table(plan.table), []
        for column in consume.columns:
            id = plan.layout.get(column.id)
            values = distances if id is None else f"{table}.read({code.constant(id)}, {slots})"
            lists.append(f"{values}.tolist()")
        return code.line(f"{consume.rows} += zip({', '.join(lists)})", OPERATOR // 10 * len(lists))
    code.hand_over_if(f"len({slots}) > MOST_ROWS")
    slot, distance = code.variable(), code.variable()
    bindings = {
        output.id: Binding(slot, None if id == SLOT else (plan.table, id))
        for output, id in zip(plan.outputs, (plan.layout[x.id] for x in plan.outputs), strict=True)
    }
    if plan.measured and generator.wanted([plan.measured]):
        bindings[plan.measured.id] = Binding(distance)
        rows = code.let(f"[*zip({slots}.tolist(), {distances}.tolist())]")
        kept = Kept(rows, Layout([slot, distance], bindings))
    else:
        kept = Kept(code.let(f"{slots}.tolist()"), Layout([slot], bindings), is_bare=True)
    return generator.replay(kept, consume, stops)


def _are_numbers(plan: Search, columns: Sequence[ColumnRef]) -> bool:
    """Return whether the columns are the search's own, and quickest to read as arrays."""
    is_own = bool(columns) and {*columns} <= {*plan.columns}
    return is_own and all(column.type.dtype != OBJECT for column in columns)


@produce_rows.register
def _nearest(plan: Nearest, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, slot = generator.code, generator.code.variable()
    slots, place = code.let(code.call(runtime.listed, generator.value(plan.slots))), code.let("-1")
    with generator.slot_loop(slot, slots, stops):
        code.line(f"{place} += 1")
        bind_slot(generator, plan, slot)
        generator.bind(plan.outputs[-1:], [place])
        consume()
