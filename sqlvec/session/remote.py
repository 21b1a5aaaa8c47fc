"""A session taken a step at a time, as PostgreSQL's protocol has it: prepare, run, then sync.

Outside a transaction block, all that runs between two syncs is one transaction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple, TypeVar

from sqlvec import errors
from sqlvec.catalog.builtin_types import element_of
from sqlvec.executor.copy import Layout, layout_of
from sqlvec.executor.memo import drop_outdated_memo
from sqlvec.session import Session, bulk
from sqlvec.session.commands import RECOVERING, Arguments
from sqlvec.session.explain import explained_columns
from sqlvec.session.named import NamedStatement, StalePlan, same_columns
from sqlvec.session.prepared import Plans, shape_of
from sqlvec.session.results import Context, Result, Shape
from sqlvec.session.templates import Instance
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import Bindable, bind
from sqlvec.sql.tree import has_effects, walk
from sqlvec.types.base import UNKNOWN, Type

T = TypeVar("T")

_LONGEST_SHOWN = 1023  # characters of a query, in pg_stat_activity


class Statement(NamedTuple):
    """One statement, with the types of its parameters and its columns worked out."""

    node: s.Statement | None  # None for a text without any
    plans: Plans | None = None
    types: tuple[Type, ...] = ()
    shape: Shape | None = None
    context: Context | None = None  # that it was described under, if it depends on nothing else
    text: str = ""  # the start of the SQL that it came in
    has_builtin_types: bool = False  # for all its parameters, as far as is known
    like: Instance | None = None  # if it differs from earlier ones only in its literals

    def gives(self, shape: Shape | None) -> bool:
        """Return whether these are the columns that it was described with."""
        return same_columns(self.shape, shape)


class RemoteSession(Session):
    def __init__(self, path: str) -> None:
        super().__init__(path, autocommit=True, immutable=False)
        self.is_remote = True
        self._unsynced_since = 0  # the time of the transaction that the next sync ends, if any
        self._roots_at_shedding: object = None

    def split(self, sql: str) -> list[Statement]:
        """Return the statements of a simple query, which are not described."""
        statements: list[Statement] | None = self.plan_cache.get(key := (sql, None))
        if statements is None:
            if like := self._templates.instance(sql):
                shared = like.template.plans
                return [Statement(shared.statement, shared, text=sql[:_LONGEST_SHOWN], like=like)]
            nodes = self._parse(sql, False).statements
            only = nodes[0] if len(nodes) == 1 else None
            plans = Plans(only) if isinstance(only, Bindable) else None
            statements = [Statement(node, plans, text=sql[:_LONGEST_SHOWN]) for node in nodes]
            self.plan_cache.offer(key, statements, sql, plans)
        return statements

    def prepare(self, sql: str, oids: tuple[int, ...]) -> Statement:
        """Parse and describe a statement.

        A parameter without an oid, or with 0, takes its type from the context.
        """
        known: tuple[s.Script, Statement] | None = self.plan_cache.get((sql, oids))
        if known and not self.has_failed and known[1].context is self._latest_context():
            return known[1]
        script = known[0] if known else self._parse(sql, False)
        statement = self._look(self._describe, script, oids)._replace(text=sql[:_LONGEST_SHOWN])
        self.plan_cache.offer((sql, oids), (script, statement), sql, statement.plans)
        return statement

    def describe(self, node: s.Statement, types: Sequence[Type]) -> Statement:
        return self._look(self._describe, s.Script((node,)), [type.oid for type in types])

    def revalidate(self, statement: Statement) -> Statement:
        """Describe a statement as the catalog now has it. Its columns must not have changed."""
        if statement.plans is None or (
            not self.has_failed and statement.context is self._latest_context()
        ):
            return statement
        latest = self.describe(statement.plans.statement, statement.types)
        if statement.shape and not statement.gives(latest.shape):
            raise StalePlan
        return latest

    def read_ahead(
        self, statement: Statement, values: Sequence[Any]
    ) -> Result | errors.Error | None:
        """Run now a query that reads tables, so that its portal shows them as they were at Bind.

        An error in its values is returned, for Execute to raise. Anything else gives None: as in
        PostgreSQL, a write or any other effect waits for Execute, which may never come.
        """
        found: list[Result | errors.Error] = []

        def read(plans: Plans) -> None:
            self.start_statement()
            self.has_read = True
            self._unsynced_since = self._unsynced_since or self.transaction_time
            bound = plans.ready(self, statement.types, lock=False).bound
            reads = any(isinstance(node, p.Scan | p.SystemScan) for node in walk(bound.plan))
            if reads and not (bound.locks_rows or has_effects(bound.plan)):
                try:
                    found.append(self._run(statement, values, None, True, False))
                except errors.ROW_ERRORS as error:
                    found.append(error.with_traceback(None))

        if statement.plans:
            self.as_statement(read, statement.plans)
        return found[0] if found else None

    def copy_layout(self, statement: s.Copy) -> Layout:
        def layout() -> Layout:
            self.start_statement()
            return layout_of(statement, self.names())

        return self._look(layout)

    def run(
        self,
        statement: Statement,
        values: Sequence[Any] = (),
        stream: IO[bytes] | None = None,
        is_alone: bool = True,
        is_last: bool = True,
    ) -> Result:
        """Run a statement. Unless it `is_last` before a sync, more may join its transaction."""
        result = self.as_statement(self._run, statement, values, stream, is_alone, is_last)
        if statement.shape and not same_columns(statement.shape, result.shape):
            raise StalePlan
        return result

    @property
    def has_open_transaction(self) -> bool:
        """Whether a transaction is open.

        If not, what the last statement did is committed, and no error may say otherwise.
        """
        return self.in_transaction_block or bool(self._unsynced_since)

    def run_each(
        self, statement: Statement, types: tuple[Type, ...], rows: Sequence[Sequence[Any]]
    ) -> Result | None:
        """Run an INSERT for all the `rows` of parameters at once, as `bulk.insert_each` can."""

        def insert(plans: Plans) -> Result | None:
            self.transaction_time = self._unsynced_since or self.transaction_time
            self.start_statement()
            self._unsynced_since = self.transaction_time
            result = bulk.insert_each(self, plans, types, rows, statement.shape)
            self.has_read = True
            return result

        if statement.text is not self.backend.query:
            self.backend.show_query(statement.text)
        return self.as_statement(insert, statement.plans)

    @property
    def is_synced(self) -> bool:
        """Whether a sync would have nothing to do."""
        return self.in_transaction_block or not (self._unsynced_since or self.cursors)

    def sync(self) -> None:
        if not self.is_synced:
            self.as_statement(self._commit_unsynced)

    def shed_old_tables(self) -> None:
        """Forget what it knows of the tables, if anyone has committed since it last did."""
        if self.has_open_transaction:
            return
        shared = self.workspace.shared
        shared.take_snapshot()
        shared.release_snapshot()
        if shared.roots is not self._roots_at_shedding:
            self._roots_at_shedding = shared.roots
            self.workspace.forget_tables()
            drop_outdated_memo(self)

    # In place of a transaction for each statement

    def end_statement(self) -> None:
        self.between_statements()

    def _run(
        self,
        statement: Statement,
        values: Sequence[Any],
        stream: IO[bytes] | None,
        is_alone: bool,
        is_last: bool,
    ) -> Result:
        node, types = statement.node, statement.types
        self.transaction_time = self._unsynced_since or self.transaction_time
        if not statement.has_builtin_types and any(map(_is_user_defined, types)):
            self.start_statement()  # an enum may have gained labels since
            types = self._types([type.oid for type in types])
        if statement.like:
            result = self._like_earlier(statement.like)
        elif statement.plans:
            result = self._query(statement.plans, values, types)
        else:
            assert node is not None
            result = self._statement(node, Arguments(values, types, stream, is_alone))
            if isinstance(node, s.Commit | s.Rollback) and not self.in_transaction_block:
                return result
        result.only_read &= is_alone and is_last and not self._unsynced_since
        self._unsynced_since = 0 if result.only_read else self.transaction_time
        return result

    def _commit_unsynced(self) -> None:
        self.transaction_time = self._unsynced_since or self.transaction_time
        self.commit()

    def _end(self) -> None:
        self._unsynced_since = 0
        super()._end()

    # Describing

    def _look(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do `work`, which only reads the catalog, under a statement's guard."""
        found: list[T] = []
        self.as_statement(lambda: found.append(work(*arguments)))
        return found[0]

    def _latest_context(self) -> Context:
        self.workspace.shared.take_snapshot()
        try:
            return self.context()
        finally:
            if not self.keeps_snapshot():
                self.workspace.shared.release_snapshot()

    def _describe(self, script: s.Script, oids: Sequence[int]) -> Statement:
        if len(script.statements) > 1:
            raise errors.SqlSyntaxError("cannot insert multiple commands into a prepared statement")
        node = script.statements[0] if script.statements else None
        if node is None or isinstance(node, RECOVERING):
            return Statement(node, types=(UNKNOWN,) * len(oids))
        self.start_statement()
        context = self.context()
        types = self._types(oids) + (UNKNOWN,) * (script.parameter_count - len(oids))
        if (query := _query_within(node)) is None:
            return Statement(node, types=types, shape=self._shape_of_command(node))
        bound = bind(query, context.names(), types)
        if query is not node:
            return Statement(node, types=bound.parameter_types, shape=self._shape_of_command(node))
        shape = shape_of(bound, context)
        are_builtin = not any(map(_is_user_defined, types := bound.parameter_types))
        return Statement(node, Plans(query), types, shape, context, has_builtin_types=are_builtin)

    def _types(self, oids: Sequence[int]) -> tuple[Type, ...]:
        types = {oid: self.names().type_by_oid(oid) if oid else UNKNOWN for oid in set(oids)}
        for oid, type in types.items():
            if type is None:
                raise errors.unsupported(f"a parameter of the type with OID {oid}")
        return tuple(type for oid in oids if (type := types[oid]))

    def _shape_of_command(self, node: s.Statement) -> Shape | None:
        match node:
            case s.Show():
                return self._statement(node, Arguments()).shape
            case s.Explain():
                return explained_columns(node, self.context())
            case s.Fetch(move=False) if node.name in self.cursors:
                return self.cursors[node.name].rows.shape
            case s.Execute() if isinstance(named := self.statements.get(node.name), NamedStatement):
                if named.plans:
                    return self.describe(named.plans.statement, named.types).shape
        return None


def _query_within(node: s.Statement) -> Bindable | None:
    """Return the part of a statement that may have parameters."""
    match node:
        case s.Explain():
            return _query_within(node.statement)
        case s.Declare() | s.CreateTableAs():
            return node.query
    return node if isinstance(node, Bindable) else None


def _is_user_defined(type: Type) -> bool:
    return element_of(type).category in "CE"
