"""Common table expressions and recursions, whose rows are lists of tuples."""

from collections.abc import Iterator
from functools import partial

from sqlvec.executor.batch import Batch
from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import OPERATOR, Consumer, Cte, Generator, produce_rows
from sqlvec.executor.compiled.operators import collect
from sqlvec.executor.compiled.runtime import MOST_ROWS, Row
from sqlvec.executor.spool import Spool, batch_of_rows
from sqlvec.sql.plan import Columns, CteScan, Recursion, With
from sqlvec.types.base import OBJECT

_LONG = 8192  # bytes


def define(generator: Generator, cte: int, rows: str, columns: Columns) -> None:
    """Make the list `rows` what the scans of `cte` read from here on."""
    spool = generator.code.call(partial(_spool, columns), rows)
    generator.ctes[cte] = Cte(rows, columns, spool)
    generator.placement.known_ctes.add(cte)


def _spool(columns: Columns, rows: list[Row]) -> Spool:
    def on_demand() -> Iterator[Batch]:
        yield batch_of_rows(columns, rows)

    return Spool(on_demand(), columns)


@produce_rows.register
def _with(plan: With, generator: Generator, consume: Consumer, stops: Stops) -> None:
    body = plan.body
    rows = generator.once(body, lambda: generator.values_of(body, body.columns))
    define(generator, plan.cte, rows, body.columns)
    generator.produce(plan.source, consume, stops)


@produce_rows.register
def _cte_scan(plan: CteScan, generator: Generator, consume: Consumer, stops: Stops) -> None:
    generator.each(plan.outputs, generator.ctes[plan.cte].variable, consume, stops)


@produce_rows.register
def _recursion(plan: Recursion, generator: Generator, consume: Consumer, stops: Stops) -> None:
    code, enclosing = generator.code, generator.ctes.get(plan.cte)
    code.budget += 2 * OPERATOR
    rows, fresh, seen = code.let("[]"), code.let("[]"), None if plan.all else code.let("set()")
    collect(generator, plan.seed, plan.seed.columns, fresh, seen)
    with generator.block(f"while {fresh}"):
        last = code.let(fresh)
        code.line(f"{rows} += {last}; {fresh} = []")
        code.hand_over_if(f"len({rows}) > {4 * MOST_ROWS}")
        if any(column.type.dtype == OBJECT for column in plan.outputs):
            is_small = code.call(has_small_values, code.constant(plan.outputs), last)
            code.hand_over_if(f"not {is_small}")
        define(generator, plan.cte, last, plan.outputs)
        code.line(f"budget += {2 * OPERATOR}")
        collect(generator, plan.step, plan.step.columns, fresh, seen)
    if enclosing:
        generator.ctes[plan.cte] = enclosing
    else:
        del generator.ctes[plan.cte]
        generator.placement.known_ctes.remove(plan.cte)
    generator.each(plan.outputs, rows, consume, stops)


def has_small_values(columns: Columns, rows: list[Row]) -> bool:
    """Return whether more rounds may be made before a reader, which may have a LIMIT, asks."""
    for position, column in enumerate(columns):
        if column.type.dtype == OBJECT:
            for row in rows:
                if (value := row[position]) is not None and len(column.type.encode(value)) > _LONG:
                    return False
    return True
