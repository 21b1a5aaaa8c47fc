"""The window functions that number or count rows, for rank fusion, "top n of each" and pages."""

from sqlvec.executor.compiled.code import Stops, tuple_of
from sqlvec.executor.compiled.generator import Consumer, Generator, produce_rows
from sqlvec.executor.compiled.operators import sorted_rows
from sqlvec.executor.compiled.placement import counts_all_rows
from sqlvec.sql.expressions import SortKey
from sqlvec.sql.plan import Window


@produce_rows.register
def _window(plan: Window, generator: Generator, consume: Consumer, stops: Stops) -> None:
    if counts_all_rows(plan):
        kept = generator.keep(plan.source, list)
        total = generator.code.let(f"len({kept.variable})")
        generator.bind(plan.outputs, [total] * len(plan.outputs))
        return generator.replay(kept, consume, stops)
    code, keys = generator.code, [*map(SortKey, plan.partition), *plan.order]
    rows, layout, _ = sorted_rows(generator, plan.source, keys)
    partition, peers = code.let("None"), code.let("None")  # of the row before
    number, rank, dense_rank = (code.variable() for _ in range(3))
    results = {"row_number": number, "rank": rank, "dense_rank": dense_rank}
    variables = generator.restore(layout)
    with generator.loop(tuple_of(variables), rows, stops):
        own = code.let(tuple_of(variables[: len(plan.partition)]))
        code.line(f"if {own} != {partition}: {partition} = {own}; {number} = {dense_rank} = 0")
        code.line(f"{number} += 1")
        if any(call.function.name != "row_number" for call in plan.calls):
            own = code.let(tuple_of(variables[: len(keys)]))
            code.line(f"if {own} != {peers}: {peers} = {own}; {rank} = {number}; {dense_rank} += 1")
        generator.bind(plan.outputs, [results[call.function.name] for call in plan.calls])
        return consume()
