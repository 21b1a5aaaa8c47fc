"""Nodes that run one of several plans."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from sqlvec.executor.compiled.code import Stops
from sqlvec.executor.compiled.generator import OPERATOR, Consumer, Generator, produce_rows
from sqlvec.executor.compiled.operators import collect
from sqlvec.executor.ordered_scan import compile_budget
from sqlvec.planner.access import Adaptive
from sqlvec.planner.constants import Switch
from sqlvec.sql.plan import Plan

_Arm = tuple[Callable[[], str], Plan]  # what writes a test, and the plan for when that is true


def _choose(
    generator: Generator, arms: Sequence[_Arm], default: Plan, consume: Consumer, stops: Stops
) -> None:
    rows, columns = generator.code.let("[]"), generator.wanted(default.columns)
    with ExitStack() as otherwise:
        for test, plan in arms:
            with generator.block(f"if {test()}"):
                collect(generator, plan, columns, rows, None)
            otherwise.enter_context(generator.block("else"))
        collect(generator, default, columns, rows, None)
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
