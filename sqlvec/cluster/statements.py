"""The statements that a client sees to itself, and those that shards cannot honour."""

from sqlvec import errors
from sqlvec.executor.ddl.maintenance import is_full
from sqlvec.sql import syntax as s

EACH_ALONE = "Each statement, executemany or load commits by itself."
_REFUSED: dict[type, tuple[str, str | None]] = {
    s.Begin: ("BEGIN", EACH_ALONE),
    s.Commit: ("COMMIT among other statements", EACH_ALONE),
    s.Rollback: ("ROLLBACK among other statements", EACH_ALONE),
    s.Savepoint: ("SAVEPOINT", EACH_ALONE),
    s.Release: ("RELEASE", EACH_ALONE),
    s.RollbackTo: ("ROLLBACK TO", EACH_ALONE),
    s.CreateTrigger: ("CREATE TRIGGER", None),
    s.Do: ("DO", None),
    s.Prepare: ("PREPARE", "Pass parameters to execute(): its plans are kept."),
    s.Declare: ("DECLARE", "Fetch from the cursor that execute() returns."),
}


def refusal(feature: str, hint: str | None = None) -> errors.Error:
    return errors.FeatureNotSupported(f"{feature} is not supported across shards", hint=hint)


def is_local(statement: s.Statement) -> bool:
    """Return whether it touches nothing but the session's settings and state."""
    return isinstance(
        statement, s.Set | s.SetTransaction | s.Reset | s.Show | s.Commit | s.Rollback
    )


def check_statement(statement: s.Statement) -> None:
    if refused := _REFUSED.get(type(statement)):
        raise refusal(*refused)
    if isinstance(statement, s.CreateFunction) and statement.language != "sql":
        raise refusal("PL/pgSQL")
    if isinstance(statement, s.Copy) and statement.path is not None:
        raise refusal("COPY with a file's name", "Use cursor.copy() with STDIN or STDOUT.")
    if isinstance(statement, s.Vacuum) and is_full(statement):
        raise refusal("VACUUM FULL", "Shards reuse their space. A copy by to_file is compact.")
    if isinstance(statement, s.Alter) and any(map(_promotes_an_index, statement.actions)):
        raise refusal("PRIMARY KEY USING INDEX", "Name the key's columns: its rows have to move.")


def _promotes_an_index(action: s.Action) -> bool:
    match action:
        case s.AddConstraint(constraint=s.Unique(primary=True, index=str())):
            return True
    return False
