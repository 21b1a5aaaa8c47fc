"""EXPLAIN: plan a statement, perhaps run it, and show how."""

import json
from functools import singledispatch
from time import perf_counter

from sqlvec import errors
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.search import VectorSearch
from sqlvec.planner.explain import explain, explain_tree
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.search import Search
from sqlvec.planner.statistics import Statistics
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.core import SessionCore
from sqlvec.session.prepared import Plans, Prepared
from sqlvec.session.results import Context, Result, Shape
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import Bindable
from sqlvec.sql.plan import CteScan, Plan
from sqlvec.sql.tree import Node, free_columns, has_effects, walk
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.json import JSON
from sqlvec.types.text import TEXT

# The last six ask for figures that have no counterpart here.
_SWITCHES = {"analyze": False, "costs": True, "timing": True, "summary": None}
_SWITCHES |= dict.fromkeys(("verbose", "buffers", "settings", "wal", "memory", "serialize"))


def _read_options(options: s.Options) -> tuple[dict[str, bool], str]:
    switches, format = dict(_SWITCHES), "text"
    for name, value in options:
        if name == "format":
            format = (value or "").lower()
        elif name == "generic_plan":
            raise errors.unsupported("EXPLAIN's option GENERIC_PLAN")
        elif name in switches:
            switches[name] = value is None or name == "serialize" or BOOL.parse(value)
        else:
            raise errors.SqlSyntaxError(f'unrecognized EXPLAIN option "{name}"')
    if format in ("xml", "yaml"):
        raise errors.unsupported(f"EXPLAIN's format {format.upper()}")
    if format not in ("text", "json"):
        message = f'unrecognized value for EXPLAIN option "format": "{format}"'
        raise errors.InvalidParameterValue(message)
    if switches["summary"] is None:
        switches["summary"] = switches["analyze"]
    return {name: bool(value) for name, value in switches.items()}, format


def explained_columns(statement: s.Explain, context: Context) -> Shape:
    is_json = _read_options(statement.options)[1] == "json"
    return Shape(["QUERY PLAN"], [JSON if is_json else TEXT], context)


@perform.register
def _explain(statement: s.Explain, session: SessionCore, arguments: Arguments) -> Result:
    options, format = _read_options(statement.options)
    explained, types = statement.statement, arguments.types
    if not isinstance(explained, Bindable):
        raise errors.unsupported("EXPLAIN of anything but a query, INSERT, UPDATE or DELETE")
    if options["analyze"]:
        Plans(explained).ready(session, types)
    metrics: dict[int, Metrics] = {}
    start = perf_counter()
    prepared = Prepared.of(explained, types, session.context(), session, metrics)
    run = prepared.start(session, arguments.values)
    if options["analyze"]:  # as it runs once it is repeated
        prepared.compile_pipelines().generate(run)
    planned = perf_counter()
    times = {"Planning Time": planned - start}
    if options["analyze"]:
        prepared.run(run)
        times["Execution Time"] = perf_counter() - planned
    else:
        preview_all(prepared.plan, run, metrics)
    times = {label: round(1000 * time, 3) for label, time in times.items() if options["summary"]}
    statistics = Statistics(prepared.context.names(), run.view)
    shown = prepared.plan, statistics, metrics, options["analyze"]
    if format == "json":
        tree = explain_tree(*shown, options["costs"], options["timing"])
        document = Column.of(JSON, [JSON.parse(json.dumps([{"Plan": tree, **times}], indent=2))])
        return Result("EXPLAIN", 1, explained_columns(statement, prepared.context), [document])
    lines = explain(*shown, options["costs"], options["timing"])
    lines += [f"{label}: {time:.3f} ms" for label, time in times.items()]
    return Result.of_texts("EXPLAIN", ["QUERY PLAN"], [[line] for line in lines], prepared.context)


def preview_all(plan: Plan, run: Run, metrics: dict[int, Metrics]) -> None:
    for node in walk(plan):
        preview(node, run, metrics)


@singledispatch
def preview(node: Node, run: Run, metrics: dict[int, Metrics]) -> None:
    """Report what the node would decide if it ran. Most decide nothing."""


@preview.register
def _preview_search(node: Search, run: Run, metrics: dict[int, Metrics]) -> None:
    if stands_alone(node):
        VectorSearch(node, Compiler(metrics)).preview(run)
    else:
        metrics[id(node)].details["Strategy"] = "chosen on each run"


def stands_alone(plan: Plan) -> bool:
    """Return whether its values can be worked out without running the rest of the statement."""
    reads_cte = any(isinstance(node, CteScan) for node in walk(plan))
    return not (reads_cte or free_columns(plan) or has_effects(plan))
