"""Run a fragment of a plan on the shards that may have rows for it, and bring the rows together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from sqlvec import errors
from sqlvec.cluster.fragment_execution import Rows, explain_fragment, failed_arguments, run_fragment
from sqlvec.cluster.placement import shards_of_keys
from sqlvec.cluster.serialization import pack
from sqlvec.cluster.tables import SpreadView, spread_slots
from sqlvec.executor.batch import Batch, Extended
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.index_scan import compile_ranges
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import Layout, StoredRows, rows_at
from sqlvec.planner.access import KeyRange
from sqlvec.planner.metrics import Metrics
from sqlvec.schema import TableDef
from sqlvec.session.explain import preview, stands_alone
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.types.column import concatenate
from sqlvec.types.text import quote_identifier


@dataclass(frozen=True, eq=False)
class Fragment:
    """A plan over one table, whose parameters are its own. Each shard optimises it for itself.

    With a `layout`, its rows are the table's. Its first column is then their slots, and its last
    ones, from `computed` on, are only sent ahead of being read.
    """

    plan: p.Plan
    table: TableDef
    layout: Layout | None
    computed: int
    key: KeyRange | None  # if it reads only rows with these primary keys

    @cached_property
    def packed(self) -> bytes:
        return cast(bytes, pack(self.plan, shares=False))


@dataclass(frozen=True, slots=True)
class Gather(p.Source):
    """The rows of `fragment` from every shard, with `arguments` as its parameters."""

    fragment: Fragment
    arguments: tuple[e.Expr, ...]

    def describe(self) -> tuple[str, dict[str, object]]:
        return f"Gather on {quote_identifier(self.fragment.table.name)}", {
            "Shards": "by primary key" if self.fragment.key else "all",
            "Arguments": self.arguments,
        }


def _compile_asking(plan: Gather, compiler: Compiler) -> Callable[..., dict[int, Any]]:
    fragment = plan.fragment
    evaluators = [compile_value(argument, compiler) for argument in plan.arguments]
    keys_of = fragment.key and compile_ranges(fragment.key, Compiler())

    def ask(run: Run, operation: Callable[..., Any], *more: object) -> dict[int, Any]:
        view, arguments = run.view, []
        assert isinstance(view, SpreadView)
        for evaluate in evaluators:
            try:
                arguments.append(evaluate(run))
            except errors.ROW_ERRORS as error:
                arguments.append(error.with_traceback(None))
        shards: Iterable[int] = range(view.shards)
        if keys_of and not failed_arguments(arguments):
            with suppress(*errors.ROW_ERRORS):
                keys = [key for key, _ in keys_of(Run(run.host, arguments))]
                shards = set(shards_of_keys(keys, view.shards).tolist()) or [0]
        return view.ask(operation, dict.fromkeys(shards, (fragment.packed, arguments, *more)))

    return ask


@build.register
def _gather(plan: Gather, compiler: Compiler) -> Operator:
    fragment, metrics = plan.fragment, compiler.metrics_of(plan)
    ask = _compile_asking(plan, compiler)
    ids, layout = [column.id for column in fragment.plan.columns], fragment.layout

    def rows(run: Run) -> Iterable[Batch]:
        view = run.view
        assert isinstance(view, SpreadView)
        needed = len(ids) if view.asks_once else fragment.computed
        replies: dict[int, Rows] = ask(run, run_fragment, needed, metrics is not None)
        if metrics:
            metrics.elsewhere = {f"Shard {n}": reply.explained for n, reply in replies.items()}
        parts = zip(*(reply.columns for reply in replies.values()), strict=False)
        columns = dict(zip(ids, map(concatenate, parts), strict=False))
        if layout is None:
            return (Batch(sum(reply.size for reply in replies.values()), columns),)
        slots = spread_slots({n: r.columns[0].values for n, r in replies.items()}, view.shards)
        del columns[ids[0]]
        table = view.table(fragment.table)
        if not columns:
            return rows_at(table, layout, slots)
        return (Extended(StoredRows(table, layout, slots), columns),)

    return rows


@preview.register
def _preview(plan: Gather, run: Run, metrics: dict[int, Metrics]) -> None:
    view = run.view
    assert isinstance(view, SpreadView)
    if stands_alone(plan):
        replies = _compile_asking(plan, Compiler())(run, explain_fragment)
    else:
        replies = view.ask(explain_fragment, {0: (plan.fragment.packed, None)})
    metrics[id(plan)].elsewhere = {f"Shard {n}": reply for n, reply in replies.items()}
