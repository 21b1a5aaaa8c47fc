"""Nodes that run one of several plans."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import OPERATOR, Append, Consumer, Generator, produce_rows
from sqlvec.executor.ordered_scan import compile_budget
from sqlvec.planner.access import Adaptive
from sqlvec.planner.constants import Switch
from sqlvec.sql.plan import Plan

_Arm = tuple[Callable[[], str], Plan]  # what writes a test, and the plan for when that is true


def _choose(
    generator: Generator, arms: Sequence[_Arm], default: Plan, consume: Consumer, stops: Stops
) -> None:
    code, columns = generator.code, generator.wanted(default.columns)
    append = consume if isinstance(consume, Append) else None
    if append and {*append.columns} <= {*columns}:
        rows, columns = append.rows, [*append.columns]
    else:
        rows, append = code.let("[]"), None
    with ExitStack() as otherwise:
        for test, plan in arms:
            with generator.block(f"if {test()}"):
                code.line(f"{rows} += {generator.values_of(plan, columns)}")
            otherwise.enter_context(generator.block("else"))
        code.line(f"{rows} += {generator.values_of(default, columns)}")
    if not append:
        generator.each(columns, rows, consume, stops)


@produce_rows.register
def _switch(plan: Switch, generator: Generator, consume: Consumer, stops: Stops) -> None:
    tests = [partial(generator.value, condition) for condition in plan.conditions]
    _choose(generator, [*zip(tests, plan.plans, strict=True)], plan.default, consume, stops)


@produce_rows.register
def _adaptive(plan: Adaptive, generator: Generator, consume: Consumer, stops: Stops) -> None:
    """Generate the choice between an ordered plan and one that sorts.

    The pipeline's own budget stops an ordered scan that finds too few rows.
    """

    def is_ordered() -> str:
        generator.publish(plan)
        budget = generator.code.call(compile_budget(plan, generator.compiler), "run")
        return generator.code.let(budget, OPERATOR // 2)

    _choose(generator, [(is_ordered, plan.ordered)], plan.otherwise, consume, stops)
