"""LOCK TABLE."""

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.names import Names
from sqlvec.schema import SequenceDef, TableDef, ViewDef
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.core import SessionCore
from sqlvec.session.results import Result
from sqlvec.sql import syntax
from sqlvec.storage.locks import Mode


@perform.register
def _lock(statement: syntax.Lock, session: SessionCore, arguments: Arguments) -> Result:
    if arguments.is_alone:
        session.transaction.require_block("LOCK TABLE")
    mode: int = getattr(Mode, statement.mode.upper().replace(" ", "_"))
    if mode != Mode.ACCESS_SHARE and session.workspace.takes_turns:
        session.transaction.start_writing("LOCK TABLE")
    for name in statement.tables:
        # By the time that the lock is had, the name may be another table's, or none's.
        locked: dict[int, str] = {}
        while (wanted := _relations(session.names(), name)) != locked:
            for oid, shown in (locked := wanted).items():
                if not session.locks.lock_table(oid, mode, wait=not statement.nowait):
                    raise errors.LockNotAvailable(f'could not obtain lock on relation "{shown}"')
            # The snapshot is not let go, as the caller of a function may still be reading it.
            if session.workspace.isolation.is_needed:
                session.workspace.isolation.catch_up()
    return Result("LOCK TABLE")


def _relations(names: Names, name: syntax.Name) -> dict[int, str]:
    """Return the shared relations that locking one locks. A view takes all that it reads."""
    found = names.relation(name.schema, name.name, name.position)
    if isinstance(found, SequenceDef | IndexOf):
        kind = "sequences" if isinstance(found, SequenceDef) else "indexes"
        raise errors.WrongObjectType(
            f'cannot lock relation "{found.name}"',
            detail=f"This operation is not supported for {kind}.",
        )
    relations: dict[int, str] = {}
    pending: list[object] = [found]
    for each in pending:
        if isinstance(each, TableDef | ViewDef) and each.oid not in relations:
            if not each.temporary:
                relations[each.oid] = each.name
            if isinstance(each, ViewDef):
                pending += map(names.by_oid, sorted({oid for oid, _ in each.query.uses}))
    return relations
