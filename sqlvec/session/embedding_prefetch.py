"""Embed the texts that a statement will write before it takes any lock.

    UPDATE notes SET body = body || '.' WHERE tag = $1

The reading part of the statement is run first, with `embed` only noting what it is given. Those
texts are embedded together, and the real run finds their vectors ready. It is only a cache: a row
that changes in between is embedded under the lock.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlvec import errors
from sqlvec.executor.embedding import STORED_EMBED, embed_ahead, is_embed
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Host, Run
from sqlvec.planner.analysis import without_row_locks
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import TableDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.tree import Node, free_columns, substitute, transform, volatility, walk
from sqlvec.types.registry import Form, Volatility

_NOTED_AT_MOST = 8192


class EmbeddingPrefetch:
    def __init__(self, plan: p.Plan, statistics: Statistics) -> None:
        """Compile the reading part of `plan`.

        `plan` is bound, and either writes or yields what is to be written.
        """
        # By the model's name, and whether a view or function named it.
        self._noted: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
        self._statement_time = 0
        reading = self._reading(without_row_locks(plan))
        self._ids = [column.id for column in reading.columns]
        is_harmless = volatility(reading) < Volatility.VOLATILE
        optimized = optimize(reading, statistics, True) if is_harmless else None
        self._operator = optimized and Compiler().compile(optimized)

    def run(self, host: Host, run: Run) -> None:
        self.note(host, run)
        self.embed(host)

    def note(self, host: Host, run: Run) -> None:
        """Gather the texts of one run. They are embedded whenever there are many."""
        if self._statement_time != host.statement_time:  # an earlier one may have failed
            self._statement_time = host.statement_time
            self._noted.clear()
        for _ in self._batches(run):
            host.check_for_interrupt()
            if sum(map(len, self._noted.values())) >= _NOTED_AT_MOST:
                self.embed(host)

    def _batches(self, run: Run) -> Iterator[None]:
        with suppress(*errors.ROW_ERRORS):  # the real run raises these
            for batch in self._operator(run) if self._operator else ():
                for id in self._ids if batch.size else ():
                    batch.column(id)
                yield

    def embed(self, host: Host) -> None:
        while self._noted:
            (name, is_stored), texts = self._noted.popitem()
            embed_ahead(host, texts, name, is_stored)

    def _reading(self, plan: p.Plan) -> p.Plan:
        match plan:
            case p.With():
                return replace(plan, source=self._reading(plan.source))
            case p.Project(source=p.Write()):  # RETURNING
                return self._reading(plan.source)
            case p.Insert():
                return self._written(plan, dict(plan.values), {})
            case p.Update():
                old = dict(zip(plan.target.column_ids, plan.target.outputs, strict=True))
                return self._written(plan, dict(plan.assignments), old)
        return self._noting_outputs(plan)

    def _written(
        self, plan: p.Write, new: dict[int, e.Expr], old: dict[int, e.ColumnRef]
    ) -> p.Plan:
        row = {ref.id: value for id, ref in plan.rules.row if (value := new.get(id, old.get(id)))}
        changed = {ref.id for id, ref in plan.rules.row if id in new}
        values = list(new.values())
        for _, value in plan.rules.generated:
            used = free_columns(value)
            if any(map(is_embed, walk(value))) and used <= row.keys() and used & changed:
                values.append(substitute(value, row))
        return self._noting_outputs(_project(plan.source, values))

    def _noting_outputs(self, plan: p.Plan) -> p.Plan:
        """Make the calls of `embed` in the outputs only note their texts.

        Calls that decide which rows there are stay as they are.
        """
        if isinstance(plan, p.Values):
            return transform(plan, self._noting)
        if isinstance(plan, p.Project):
            values = tuple(transform(value, self._noting) for value in plan.expressions)
            return replace(plan, source=self._noting_outputs(plan.source), expressions=values)
        return plan

    def _noting(self, node: Node) -> Node:
        if is_embed(node):
            note = partial(self._note, node.function is STORED_EMBED)
            function = replace(node.function, run=note, form=Form.VALUES, single=None)
            return replace(node, function=function)
        if isinstance(node, e.Call) and node.function.volatility >= Volatility.VOLATILE:
            return e.Const(node.type, None)  # it must not run twice
        return node

    def _note(self, is_stored: bool, text: str, name: str) -> None:
        self._noted[name, is_stored].append(text)


def _project(source: p.Plan, values: list[e.Expr]) -> p.Plan:
    return p.Project(source, tuple(map(e.column_for, values)), tuple(values))


def prefetch_for_alter(statement: syntax.Alter, host: Host) -> None:
    """Embed the texts for the columns that an ALTER TABLE adds or generates anew."""
    names, name = host.names(), statement.object.name
    if statement.kind != "table":
        return
    table = names.find_relation(name.schema, name.name)
    for action in statement.actions:
        written = action.column.generated if isinstance(action, syntax.AddColumn) else None
        written = action.expression if isinstance(action, syntax.SetExpression) else written
        if not (written and isinstance(table, TableDef) and table.query is None):
            continue
        if isinstance(action, syntax.AddColumn) and table.find_column(action.column.name):
            continue
        try:
            bound = bind_table_expression(written.expression, "generated", table, names)
        except errors.Error:
            continue  # it may use a column that an earlier action adds
        if any(map(is_embed, walk(bound.expression))):
            ids, refs = zip(*bound.row, strict=True)
            plan = _project(p.Scan(refs, table, ids, table.name), [bound.expression])
            EmbeddingPrefetch(plan, Statistics(names, host.workspace.view())).run(host, Run(host))
