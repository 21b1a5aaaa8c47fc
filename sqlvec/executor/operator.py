"""Compiles a plan into a callable, once. Each operator's module registers its node here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import singledispatch
from itertools import chain, islice
from time import perf_counter
from typing import ParamSpec

from sqlvec.executor.batch import Batch, single_rows
from sqlvec.executor.failures import with_fallback
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import expressions, inputs
from sqlvec.planner.liveness import Liveness
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.postponement import block_of, may_fail_early, postpone_errors
from sqlvec.sql.binder.routines import routine_of
from sqlvec.sql.expressions import Call
from sqlvec.sql.memo import per_node
from sqlvec.sql.plan import Join, Plan, Values
from sqlvec.sql.tree import (
    Node,
    children,
    has_effects,
    tables_seen_anew,
    tables_written,
    volatility,
    walk,
)
from sqlvec.types.registry import Volatility

# Called once for each run, or for each outer row. It keeps no state between calls but in the
# `Run`. It may yield no batch at all, or empty ones.
Operator = Callable[[Run], Iterable[Batch]]
P = ParamSpec("P")

_SEQUENCE_READERS, _SEQUENCE_MOVERS = {"currval", "lastval"}, {"nextval", "setval"}


@per_node
def _volatile_calls(node: Node) -> frozenset[str]:
    """Return the names of the VOLATILE functions that are, or may be, called under `node`."""
    if volatility(node) < Volatility.VOLATILE:
        return frozenset()
    below = frozenset[str]().union(*map(_volatile_calls, children(node)))
    if isinstance(node, Call) and node.function.volatility >= Volatility.VOLATILE:
        body = routine.body.lower() if (routine := routine_of(node)) else ""
        within = (name for name in _SEQUENCE_READERS | _SEQUENCE_MOVERS if name in body)
        return below | {node.function.name, *within}
    return below


@dataclass(frozen=True)
class Compiler:
    """A compiler of plans into operators.

    Under EXPLAIN ANALYZE it has `metrics`, by the id() of each node; otherwise they are free.
    """

    metrics: dict[int, Metrics] | None = None
    # By their id(), the nodes whose failures are left to the fallback of a node further up.
    covered: dict[int, Plan] = field(default_factory=dict)
    # The oids of the tables that the statement writes while its VOLATILE functions read them.
    watched: set[int] = field(default_factory=set)
    # By their id(), the nodes whose rows must go one at a time: see `step_into`.
    stepped: dict[int, Plan] = field(default_factory=dict)
    liveness: Liveness = field(default_factory=Liveness)

    def compile(self, plan: Plan) -> Operator:
        self.liveness.of(plan)  # before its inputs ask
        if tables_seen_anew(plan):
            self.watched.update(tables_seen_anew(plan) & tables_written(plan))
            self.step_into(plan, self.sees_writes)
        if _volatile_calls(plan) & _SEQUENCE_READERS:
            self.step_with_sequences(plan)
        operator = self.measure(plan, self._build(plan))
        if id(plan) in self.stepped:
            return lambda run: single_rows(operator(run))
        return operator

    def step_with_sequences(self, plan: Plan) -> None:
        """Let each row read the value that its own call has left a sequence, and no later row's."""
        for node in walk(plan) if _volatile_calls(plan) & _SEQUENCE_MOVERS else ():
            if isinstance(node, Plan):
                self.step_into(node, lambda part: bool(_volatile_calls(part)))
            if isinstance(node, Values) and _volatile_calls(node):
                self.stepped[id(node)] = node

    def step_into(self, plan: Plan, needs_it: Callable[[Node], bool]) -> None:
        """Give `plan` one row at a time, if something that it computes for each `needs_it`."""
        for_each_row: list[Node] = [plan.right] if isinstance(plan, Join) else []
        if any(map(needs_it, chain(expressions(plan), for_each_row))):
            self.stepped.update((id(first), first) for first in islice(inputs(plan), 1))

    def sees_writes(self, node: Node) -> bool:
        """Return whether the value of `node` depends on how far the statement's writes have got."""
        return bool(self.watched) and not self.watched.isdisjoint(tables_seen_anew(node))

    def _build(self, plan: Plan) -> Operator:
        if id(plan) in self.covered or not may_fail_early(plan):
            return build(plan, self)
        if has_effects(plan) or self.sees_writes(plan):  # it cannot run twice
            return build(plan, self)
        self._cover(plan)
        repeats = volatility(plan) < Volatility.VOLATILE

        def fallback(in_order: bool) -> Operator:
            return Compiler().compile_fallback(postpone_errors(plan, in_order))

        return with_fallback(build(plan, self), fallback, repeats)

    def compile_fallback(self, plan: Plan) -> Operator:
        """Compile a plan whose errors have been postponed, and are therefore final."""
        self._cover(plan)
        return self.compile(plan)

    def _cover(self, plan: Plan) -> None:
        self.covered.update((id(node), node) for node in block_of(plan))

    def measure(
        self, plan: Plan, operator: Callable[P, Iterable[Batch]]
    ) -> Callable[P, Iterable[Batch]]:
        """Wrap `operator` to report as `plan`.

        This is for a node that its parent runs in a way of its own.
        """
        metrics = self.metrics_of(plan)
        return operator if metrics is None else _measured(operator, metrics)

    def metrics_of(self, plan: Plan) -> Metrics | None:
        return None if self.metrics is None else self.metrics.setdefault(id(plan), Metrics())


@singledispatch
def build(plan: Plan, compiler: Compiler) -> Operator:
    """Return the operator for one node, which compiles its inputs with `compiler`."""
    raise NotImplementedError(type(plan).__name__)


def _measured(
    operator: Callable[P, Iterable[Batch]], metrics: Metrics
) -> Callable[P, Iterable[Batch]]:
    def measure(*arguments: P.args, **options: P.kwargs) -> Iterator[Batch]:
        metrics.loops += 1
        start = perf_counter()
        for batch in operator(*arguments, **options):
            metrics.rows += batch.size
            metrics.seconds += perf_counter() - start
            yield batch
            start = perf_counter()
        metrics.seconds += perf_counter() - start

    return measure
