"""A shard's side of a `Gather`: it plans the fragment for its own rows, and runs it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, NoReturn

from cachetools import LRUCache

from sqlvec import errors
from sqlvec.cluster.serialization import unpack
from sqlvec.executor.batch import gather
from sqlvec.executor.operator import Compiler, Operator
from sqlvec.executor.run import Run
from sqlvec.planner.explain import Shown, explain_nodes
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.session.explain import preview_all
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, renumbered, transform
from sqlvec.types.base import Value
from sqlvec.types.column import Column
from sqlvec.types.registry import Function

_FEW_ROWS = 1024  # of a shard; the columns of more are left there until they are read
_MOST_FRAGMENTS = 256


class _Fragments(LRUCache[object, tuple[p.Plan, Operator]]):
    """The fragments that a shard's session has compiled."""

    def __init__(self) -> None:
        super().__init__(_MOST_FRAGMENTS)


class Rows(NamedTuple):
    size: int
    columns: list[Column]
    explained: Shown | None = None


def _planned(run: Run, packed: bytes) -> p.Plan:
    """Unpack a fragment and optimize it.

    An argument that failed raises its error only for a row that reaches it.
    """
    failures = failed_arguments(run.parameters)

    def failing(node: Node) -> Node:
        if not (isinstance(node, e.Param) and node.index in failures):
            return node
        return e.Call(
            node.type, Function("fail", (), node.type, partial(_raise, failures[node.index])), ()
        )

    plan = renumbered(unpack(packed))  # with ids that no other column in this process has
    return optimize(transform(plan, failing) if failures else plan, _statistics(run), True)


def failed_arguments(arguments: Sequence[Value]) -> dict[int, errors.Error]:
    return {n: value for n, value in enumerate(arguments) if isinstance(value, errors.Error)}


def _raise(error: errors.Error) -> NoReturn:
    raise error


def _statistics(run: Run) -> Statistics:
    return Statistics(run.host.names(), run.view)


def run_fragment(
    run: Run, packed: bytes, arguments: Sequence[Value], needed: int, is_measured: bool
) -> Rows:
    run.parameters, metrics = arguments, dict[int, Metrics]()
    known, key = run.host.state[_Fragments], (packed, run.host.names())
    if is_measured or failed_arguments(arguments):
        operator = Compiler(metrics).compile(plan := _planned(run, packed))
    elif key in known:
        plan, operator = known[key]
    else:
        operator = Compiler().compile(plan := _planned(run, packed))
        known[key] = plan, operator
    rows = gather(operator(run), plan.columns)
    sent = plan.columns if rows.size <= _FEW_ROWS else plan.columns[:needed]
    columns = [rows.column(column.id) for column in sent]
    return Rows(
        rows.size, columns, explain_nodes(plan, _statistics(run), metrics) if is_measured else None
    )


def explain_fragment(run: Run, packed: bytes, arguments: Sequence[Value] | None) -> Shown:
    Compiler(metrics := dict[int, Metrics]()).compile(plan := _planned(run, packed))
    if arguments is not None:
        run.parameters = arguments
        preview_all(plan, run, metrics)
    return explain_nodes(plan, _statistics(run), metrics)
