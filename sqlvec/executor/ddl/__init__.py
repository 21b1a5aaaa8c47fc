"""Statements that change the catalog. Each kind of object has a module, which registers them."""

from collections.abc import Sequence

from sqlvec.executor.ddl import alter, comments, drop, maintenance, triggers, views  # noqa: F401
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.locking import Outdated, table_mode
from sqlvec.executor.ddl.temporary import before_commit, discard_temporary, touches_only_temporary
from sqlvec.executor.run import Run
from sqlvec.sql import syntax
from sqlvec.types.base import Type

__all__ = [
    "DdlStatement",
    "before_commit",
    "discard_temporary",
    "execute_ddl",
    "touches_only_temporary",
]

DdlStatement = syntax.Definition | syntax.Vacuum


def execute_ddl(
    statement: DdlStatement, run: Run, parameter_types: Sequence[Type] = ()
) -> int | None:
    """Carry out the statement. One that stores the rows of a query returns their number."""
    host, edit = run.host, Edit(run.host, run.parameters, parameter_types, table_mode(statement))
    before, notices = host.workspace.savepoint(), len(host.notices)
    while True:
        edit.locks.start()
        try:
            return perform(statement, edit)
        except Outdated:
            host.workspace.restore(before)
            host.workspace.isolation.catch_up()
            del host.notices[notices:]
