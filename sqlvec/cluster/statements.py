"""The statements that a client sees to itself, and those that shards cannot honour."""

from sqlvec.cluster.workspace import refusal
from sqlvec.executor.ddl.maintenance import is_full
from sqlvec.sql import syntax as s

_ALONE = "Each statement, executemany or load commits by itself."
_REFUSED: dict[type, tuple[str, str | None]] = {
    s.Begin: ("BEGIN", _ALONE),
    s.Commit: ("COMMIT among other statements", _ALONE),
    s.Rollback: ("ROLLBACK among other statements", _ALONE),
    s.Savepoint: ("SAVEPOINT", _ALONE),
    s.Release: ("RELEASE", _ALONE),
    s.RollbackTo: ("ROLLBACK TO", _ALONE),
    s.Prepare: ("PREPARE", "Pass parameters to execute(): its plans are kept."),
    s.Declare: ("DECLARE", "Fetch from the cursor that execute() returns."),
}


def is_local(statement: s.Statement) -> bool:
    """Whether it touches nothing but the session's settings and state."""
    return isinstance(
        statement, s.Set | s.SetTransaction | s.Reset | s.Show | s.Commit | s.Rollback
    )


def check_statement(statement: s.Statement) -> None:
    if refused := _REFUSED.get(type(statement)):
        raise refusal(*refused)
    if isinstance(statement, s.Copy) and statement.path is not None:
        raise refusal("COPY with a file's name", "Use cursor.copy() with STDIN or STDOUT.")
    if isinstance(statement, s.Vacuum) and is_full(statement):
        raise refusal("VACUUM FULL", "Shards reuse their space. A copy by to_file is compact.")
