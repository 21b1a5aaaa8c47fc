"""Statements that are bound, planned and turned into callables once, and then run many times."""

from __future__ import annotations

from collections.abc import Sequence
from operator import call
from typing import Any

from sqlvec.catalog.catalog import is_temporary
from sqlvec.catalog.names import Names
from sqlvec.executor.compiled import EXECUTION, Pipeline, compile_pipelines
from sqlvec.executor.embedding import is_embed
from sqlvec.executor.memo import drop_outdated_memo
from sqlvec.executor.operator import Compiler
from sqlvec.executor.routines import Programs
from sqlvec.executor.run import Host, Run
from sqlvec.executor.same_model import with_models_checked
from sqlvec.executor.triggers import begin_statement, triggered_writes
from sqlvec.executor.writes import finish_statement
from sqlvec.planner.analysis import without_row_locks
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import TableDef
from sqlvec.session.arguments import Arguments
from sqlvec.session.core import SessionCore
from sqlvec.session.embedding_prefetch import EmbeddingPrefetch
from sqlvec.session.in_lists import listed_parameters, widened
from sqlvec.session.parameters import reader
from sqlvec.session.plan_cache import MOST_BYTES
from sqlvec.session.results import Context, Result, Shape, collect
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bindable, Bound, InProgram, bind
from sqlvec.sql.binder.routines import routine_of
from sqlvec.sql.tree import Node, volatility, walk
from sqlvec.storage.locks import Mode, Reads
from sqlvec.tables.workspace import View
from sqlvec.types.base import Type
from sqlvec.types.registry import Volatility
from sqlvec.types.sizes import value_bytes

_REPLAN_GROWTH = 4  # of a joined table, up or down
_RUNS_BEFORE_COMPILING = 3  # so that a statement that seldom runs pays for no generated code
_BYTES_PER_NODE = 2000  # of a bound plan, with its syntax and its operators
_PLANS_PER_STATEMENT = 32


class Prepared:
    """A planned and compiled statement.

    It is good while `context` is the session's, and it `fits` the tables' sizes.
    """

    def __init__(
        self,
        bound: Bound,
        tag: str,
        context: Context,
        host: Host,
        metrics: dict[int, Metrics] | None = None,
    ) -> None:
        self.bound, self.tag, self.context = bound, tag, context
        nodes = list(walk(bound.plan))
        self.size = _BYTES_PER_NODE * len(nodes)
        # The tables and the settings for which it was last found good, if it takes no lock.
        self.version: object = None
        self.settings: object = None
        effects = [is_shared for node in nodes if (is_shared := _writes_shared(node)) is not None]
        self.writes, self.needs_lock = bool(effects), bound.locks_rows or any(effects)
        self.table_locks = _table_locks(nodes, context.names())
        # If so, it leaves nothing for the end of its transaction to do.
        self.only_reads = not self.needs_lock and volatility(bound.plan) < Volatility.VOLATILE
        read = {n.table.oid for n in nodes if isinstance(n, p.Scan) and not n.table.temporary}
        self.reads = Reads(read - {n.table.oid for n in nodes if isinstance(n, p.Write)})
        self._calls_routines = any(map(routine_of, nodes))
        self._triggered = triggered_writes(nodes, context.names()) if self.writes else []
        view = host.workspace.view()
        statistics = Statistics(context.names(), view)  # not kept, as it holds these tables
        plan, self.prefetch = bound.plan, None
        if self.table_locks and host.workspace.takes_turns:
            plan = without_row_locks(plan)
        if any(map(is_embed, nodes)):
            plan = with_models_checked(plan, context.names())
            self.prefetch = EmbeddingPrefetch(plan, statistics) if self.writes else None
        self.plan = optimize(plan, statistics, host.settings.values["sqlvec.rewrites"])
        # Folding may have made a short expression into a large constant.
        constants = {id(n.value): n.value for n in (*nodes, *walk(self.plan)) if type(n) is e.Const}
        self.size += sum(map(value_bytes, constants.values()))
        is_costed = any(isinstance(node, p.Join | e.Subquery) for node in nodes)
        scanned = {node.table for node in nodes if is_costed and isinstance(node, p.Scan)}
        self.sizes = [(table, view.table(table).count + 16) for table in scanned]
        self.readers = list(map(reader, bound.parameter_types))
        self._metrics, self._runs = metrics, 0
        self._pipeline: Pipeline | None = None
        if host.settings.values[EXECUTION] == "rows" and metrics is None:
            self.compile_pipelines()
        else:
            self.operator = Compiler(metrics).compile(self.plan)
        self.ids = [column.id for column in self.plan.columns]
        self.shape = shape_of(bound, context)

    @staticmethod
    def of(
        statement: Bindable,
        types: Sequence[Type],
        context: Context,
        host: Host,
        metrics: dict[int, Metrics] | None = None,
    ) -> Prepared:
        node = statement.statement if isinstance(statement, InProgram) else statement
        tag = "SELECT" if isinstance(node, syntax.Query) else type(node).__name__.upper()
        return Prepared(bind(statement, context.names(), types), tag, context, host, metrics)

    def fits(self, view: View) -> bool:
        return all(
            1 / _REPLAN_GROWTH < (view.table(table).count + 16) / size < _REPLAN_GROWTH
            for table, size in self.sizes
        )

    def start(self, host: Host, values: Sequence[Any]) -> Run:
        return Run(host, [*map(call, self.readers, values)])

    def compile_pipelines(self) -> Pipeline:
        """From now on, run by rows whatever has few. Return the whole statement's pipeline."""
        self._pipeline, self.operator = compile_pipelines(self.plan, self._metrics)
        return self._pipeline

    def run(self, run: Run) -> Result:
        if self._calls_routines and run.host.state[Programs].view is not run.view:
            return self._run_sharing_view(run)
        if self._pipeline is None:
            self._runs += 1
            if self._runs == _RUNS_BEFORE_COMPILING:
                self.compile_pipelines()
                return self.run(run)
        elif (rows := self._pipeline.rows(run)) is not None:
            if self.writes:
                _finish_writes(run)
            return Result(self.tag, len(rows), self.shape, (), rows)
        if self._triggered:  # no pipeline runs such a write
            begin_statement(run, self._triggered)
        batches, shape = self.operator(run), self.shape
        if shape is None:
            result = Result(self.tag, sum(batch.size for batch in batches))
        else:
            result = collect(self.tag, batches, self.ids, shape)
        if self.writes:
            _finish_writes(run)
        return result

    def _run_sharing_view(self, run: Run) -> Result:
        """Run, so that functions that are not volatile see the tables as this statement does."""
        programs = run.host.state[Programs]
        outer, programs.view = programs.view, run.view
        try:
            return self.run(run)
        finally:
            programs.view = outer


def _finish_writes(run: Run) -> None:
    finish_statement(run)
    drop_outdated_memo(run.host)


def shape_of(bound: Bound, context: Context) -> Shape | None:
    types = [column.type for column in bound.plan.columns]
    return Shape(bound.column_names, types, context, bound.plan) if bound.returns_rows else None


class Plans:
    """A statement, and its plans by the types of its parameters."""

    __slots__ = ("__weakref__", "_by_types", "_latest", "_listed", "_types", "size", "statement")

    def __init__(self, statement: Bindable) -> None:
        self.statement = statement
        self.size = 0  # roughly the bytes of its plans
        self._by_types: dict[tuple[Type, ...], Prepared] = {}
        self._types: tuple[Type, ...] | None = None
        self._latest: Prepared | None = None
        self._listed: frozenset[int] = frozenset()  # the parameters that are items of IN lists

    def run(self, session: SessionCore, arguments: Arguments) -> Result:
        """Run the statement, under the session's snapshot or a new one."""
        session.transaction.start_statement()
        types, values = arguments.types, arguments.values
        if self._listed:
            types = widened(types, self._listed)
        prepared = self._latest if types == self._types else self._by_types.get(types)
        view, settings = session.workspace.view(), session.settings.values
        if not (prepared and prepared.version is view.version and prepared.settings is settings):
            prepared, view = self.ready(session, types, values), session.workspace.view()
            drop_outdated_memo(session)
            if not (prepared.needs_lock or session.transaction.is_serializable):
                prepared.version, prepared.settings = view.version, settings
        session.transaction.has_read = True
        if session.transaction.in_block and prepared.reads is not session.locks.reads:
            session.locks.note_reads(prepared.reads, session.transaction.has_savepoints)
        result = prepared.run(Run(session, [*map(call, prepared.readers, values)], view))
        result.only_read = prepared.only_reads and arguments.is_whole
        return result

    def ready(
        self,
        session: SessionCore,
        types: tuple[Type, ...],
        values: Sequence[Any] | None = None,
        lock: bool = True,
    ) -> Prepared:
        """Return a plan that may run now.

        If `lock` is set, the tables that it writes are locked. With the `values` of its
        parameters, the texts that it will write are embedded first.
        """
        if types != self._types:  # which is quicker than hashing them
            self._types, self._latest = types, self._by_types.get(types)
        prepared, context = self._latest, session.context()
        if (
            prepared is None
            or prepared.context is not context
            or (prepared.sizes and not prepared.fits(session.workspace.view()))
        ):
            if len(self._by_types) >= _PLANS_PER_STATEMENT or self.size > MOST_BYTES // 8:
                self._by_types.clear()
            if prepared is None and self._by_types:  # its types vary
                self._listed = listed_parameters(next(iter(self._by_types.values())).bound.plan)
            prepared = Prepared.of(self.statement, types, context, session)
            self._latest = self._by_types[types] = prepared
            self.size = sum(each.size for each in self._by_types.values())
            session.plan_cache.note_growth(prepared.size)
        if prepared.needs_lock and lock:
            if prepared.prefetch and values is not None:
                session.transaction.require_read_write(prepared.tag)
                prepared.prefetch.run(session, prepared.start(session, values))
            if prepared.table_locks or prepared.bound.locks_rows:
                session.transaction.start_writing(prepared.tag)
            else:
                session.transaction.lock_sequences(prepared.tag)
            for table, mode in prepared.table_locks:
                session.transaction.lock_table(table, mode)
            if session.context() is not context:  # the catalog has changed meanwhile
                return self.ready(session, types)
        if lock:
            session.transaction.note_reads(prepared.bound.plan)
        return prepared


def _table_locks(nodes: Sequence[Node], names: Names) -> list[tuple[TableDef, int]]:
    """Return the shared tables that a statement writes or locks rows of, each with its mode."""
    modes: dict[TableDef, int] = {}
    for node in nodes:
        if isinstance(node, p.Write):
            modes[node.table] = Mode.ROW_EXCLUSIVE
        if isinstance(node, p.Insert | p.Update):
            written = dict(node.values if isinstance(node, p.Insert) else node.assignments)
            for key in node.table.foreign_keys:
                if not written.keys().isdisjoint(key.columns):
                    modes.setdefault(names.table(key.parent), Mode.ROW_SHARE)
        for scan in node.target if isinstance(node, p.LockRows) else ():
            modes.setdefault(scan.table, Mode.ROW_SHARE)
    return [(table, mode) for table, mode in modes.items() if not table.temporary]


def _writes_shared(node: Node) -> bool | None:
    """Return whether the node writes what is not temporary, or None if it writes nothing."""
    if isinstance(node, p.Write):
        return not node.table.temporary
    if isinstance(node, e.Call) and node.function.volatility is Volatility.WRITES:
        sequence = node.arguments[0]
        oid = sequence.value if isinstance(sequence, e.Const) else None
        return not (isinstance(oid, int) and is_temporary(oid))
    return None
