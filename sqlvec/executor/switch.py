"""Switch, which runs the one of several plans that a run's parameters choose."""

from collections.abc import Iterable

from sqlvec.executor.batch import Batch
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.planner.constants import Switch


@build.register
def _switch(plan: Switch, compiler: Compiler) -> Operator:
    default = compiler.compile(plan.default)
    arms = [
        (compile_value(condition, compiler), compiler.compile(arm))
        for condition, arm in zip(plan.conditions, plan.plans, strict=True)
    ]

    def switch(run: Run) -> Iterable[Batch]:
        return next((operator for holds, operator in arms if holds(run)), default)(run)

    return switch
