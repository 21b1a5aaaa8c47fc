"""A session taken a step at a time, as PostgreSQL's protocol has it: prepare, run, then sync.

Outside a transaction block, all that runs between two syncs is one transaction.
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import partial
from typing import IO, Any

from msgspec.structs import replace

from sqlvec import errors
from sqlvec.executor.copy import Layout, layout_of
from sqlvec.executor.memo import drop_outdated_memo
from sqlvec.session import Session, bulk
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import RECOVERING
from sqlvec.session.explain import explained_columns
from sqlvec.session.named import NamedStatement
from sqlvec.session.prepared import Plans, shape_of
from sqlvec.session.results import Context, Result, Shape
from sqlvec.session.statement import Statement
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import Bindable, bind
from sqlvec.sql.tree import has_effects, walk
from sqlvec.types.base import UNKNOWN, Type


class RemoteSession(Session):
    def __init__(self, path: str) -> None:
        super().__init__(path, autocommit=True, immutable=False)
        self.is_remote = True
        self._roots_at_shedding: object = None

    def split(self, sql: str) -> list[Statement]:
        """Return the statements of a simple query, which are not described."""
        whole = self.prepare_literal(sql)
        if whole.node:
            return [whole]
        return [self._unplanned(whole.text, s.Script((node,))) for node in whole.script.statements]

    def prepare_described(self, sql: str, oids: tuple[int, ...]) -> Statement:
        """Parse and describe a statement.

        A parameter without an oid, or with 0, takes its type from the context.
        """
        known: Statement | None = self.plan_cache.get((sql, oids))
        if known and not self.transaction.has_failed and known.context is self._latest_context():
            return known
        statement = self.as_statement(self._describe, known or self._read(sql, False), oids)
        self.plan_cache.offer((sql, oids), statement, sql, statement.plans)
        return statement

    def describe_again(self, statement: Statement) -> Statement:
        return self.as_statement(self._describe, statement, [type.oid for type in statement.types])

    def revalidate(self, statement: Statement) -> Statement:
        """Describe a statement as the catalog now has it. Its columns must not have changed."""
        if statement.plans is None or (
            not self.transaction.has_failed and statement.context is self._latest_context()
        ):
            return statement
        statement.require_shape((latest := self.describe_again(statement)).shape)
        return latest

    def read_ahead(
        self, statement: Statement, values: Sequence[Any]
    ) -> Result | errors.Error | None:
        """Run now a query that reads tables, so that its portal shows them as they were at Bind.

        An error in its values is returned, for Execute to raise. Anything else gives None: as in
        PostgreSQL, a write or any other effect waits for Execute, which may never come.
        """

        def read(plans: Plans) -> Result | errors.Error | None:
            self.transaction.start_statement()
            self.transaction.has_read, self.transaction.unsynced_since = True, self.transaction.time
            types = self._latest_types(statement)
            bound = plans.ready(self, types, lock=False).bound
            reads = any(isinstance(node, p.Scan | p.SystemScan) for node in walk(bound.plan))
            if not reads or bound.locks_rows or has_effects(bound.plan):
                return None
            try:
                return plans.run(self, Arguments(values, types, is_whole=False))
            except errors.ROW_ERRORS as error:
                return error.with_traceback(None)

        self.backend.show_query(statement.text)
        return self.as_statement(read, statement.plans) if statement.plans else None

    def copy_layout(self, statement: s.Copy) -> Layout:
        def layout() -> Layout:
            self.transaction.start_statement()
            return layout_of(statement, self.names())

        return self.as_statement(layout)

    def run_unsynced(
        self,
        statement: Statement,
        values: Sequence[Any],
        is_alone: bool,
        is_last: bool = True,
        stream: IO[bytes] | None = None,
    ) -> Result:
        """Run a statement. Unless it `is_last` before a sync, more may join its transaction."""
        is_whole = is_alone and is_last and not self.transaction.unsynced_since
        arguments = Arguments(values, statement.types, stream, is_alone, is_whole)
        running = statement
        if not statement.has_builtin_types:
            running = replace(statement, execute=partial(self._retyped, statement))
        result: Result = self.run(running, arguments)  # type: ignore[assignment]
        if not result.only_read and (
            self.transaction.in_block or not isinstance(statement.node, s.Commit | s.Rollback)
        ):
            self.transaction.unsynced_since = self.transaction.time
        if result.shape is not statement.given_shape:
            statement.require_shape(result.shape)
        return result

    def _retyped(self, statement: Statement, _: object, arguments: Arguments) -> Result | None:
        self.transaction.start_statement()
        return statement.execute(self, replace(arguments, types=self._latest_types(statement)))

    def _latest_types(self, statement: Statement) -> tuple[Type, ...]:
        """Return the types of its parameters as they now are. An enum may have gained labels."""
        types = statement.types
        return types if statement.has_builtin_types else self._types([type.oid for type in types])

    @property
    def has_open_transaction(self) -> bool:
        """Whether a transaction is open.

        If not, what the last statement did is committed, and no error may say otherwise.
        """
        return self.transaction.in_block or bool(self.transaction.unsynced_since)

    def run_each(
        self,
        statement: Statement,
        types: tuple[Type, ...],
        mixed: Set[int],
        rows: Sequence[Sequence[Any]],
    ) -> Result | None:
        """Run an INSERT for all the `rows` of parameters at once, as `bulk.insert_each` can."""

        def insert(*_: object) -> Result | None:
            self.transaction.start_statement()
            self.transaction.unsynced_since = self.transaction.time
            result = bulk.insert_each(self, statement, types, mixed, rows)
            self.transaction.has_read = True
            return result

        return self.run(replace(statement, execute=insert), Arguments())

    @property
    def is_synced(self) -> bool:
        """Whether a sync would have nothing to do."""
        return self.transaction.in_block or not (self.transaction.unsynced_since or self.cursors)

    def sync(self) -> None:
        if not self.is_synced:
            self.as_statement(self.transaction.commit)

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
        self.transaction.between_statements()

    # Describing

    def _latest_context(self) -> Context:
        self.workspace.shared.take_snapshot()
        try:
            return self.context()
        finally:
            if not self.transaction.keeps_snapshot():
                self.workspace.shared.release_snapshot()

    def _describe(self, statement: Statement, oids: Sequence[int]) -> Statement:
        node, script = statement.node, statement.script
        if len(script.statements) > 1:
            raise errors.SqlSyntaxError("cannot insert multiple commands into a prepared statement")
        if node is None or isinstance(node, RECOVERING):
            return statement.described((UNKNOWN,) * len(oids))
        self.transaction.start_statement()
        context = self.context()
        types = self._types(oids) + (UNKNOWN,) * (script.parameter_count - len(oids))
        if (query := _query_within(node)) is None:
            return statement.described(types, self._shape_of_command(node))
        bound = bind(query, context.names(), types)
        if query is not node:
            return statement.described(bound.parameter_types, self._shape_of_command(node))
        return statement.described(bound.parameter_types, shape_of(bound, context), context)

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
                if named.statement.plans:
                    return self.describe_again(named.statement).shape
        return None


def _query_within(node: s.Statement) -> Bindable | None:
    """Return the part of a statement that may have parameters."""
    match node:
        case s.Explain():
            return _query_within(node.statement)
        case s.Declare() | s.CreateTableAs():
            return node.query
    return node if isinstance(node, Bindable) else None
