"""pg_stat_activity and pg_locks: the connections of every process, and what they hold and await."""

from sqlvec.catalog.names import Names
from sqlvec.catalog.system.declaration import Row, Rows, relation
from sqlvec.catalog.system.session import USER, USER_OID, database, database_oids, session
from sqlvec.storage.locks import Activity, Kind, Lock

_OF_SESSIONS = """datid:oid datname pid:int4 leader_pid:int4=NULL usesysid:oid usename
    application_name:text client_addr:text client_hostname:text client_port:int4=NULL
    backend_start:timestamptz xact_start:timestamptz query_start:timestamptz
    state_change:timestamptz wait_event_type:text wait_event:text state:text backend_xid:xid
    backend_xmin:xid query_id:int8=NULL query:text backend_type:text"""
_OF_LOCKS = """locktype:text database:oid=NULL relation:oid=NULL page:int4=NULL tuple:int2=NULL
    virtualxid:text transactionid:xid classid:oid=NULL objid:oid=NULL objsubid:int2=NULL
    virtualtransaction:text pid:int4 mode:text granted:bool fastpath:bool waitstart:timestamptz"""
# PostgreSQL waits for a row or a key by waiting for the transaction that has it.
_LOCK_TYPES = {Kind.TABLE: "relation", Kind.ADVISORY: "advisory"}
_OTHERWISE = "transactionid"


@relation("pg_stat_activity", 12226, _OF_SESSIONS, live=True)
def _sessions(names: Names) -> Rows:
    own = session()
    own.show_state()
    for activity in own.workspace.shared.locks.backend.activities():
        name = str(activity.description.get("datname") or database())
        query_start = activity.statement_start or None
        is_active = not activity.idle_since
        yield {
            "datid": database_oids().get(name) or database_oids()[database()],
            "datname": name,
            "pid": activity.pid,
            "usesysid": USER_OID,
            "usename": USER,
            "backend_start": activity.backend_start,
            "xact_start": activity.transaction_start or (query_start if is_active else None),
            "query_start": query_start,
            "state_change": activity.idle_since or query_start,
            "query": "<insufficient privilege>" if activity.query is None else activity.query,
            "backend_type": "client backend",
            **_state(activity),
            **activity.description,
        }


def _state(activity: Activity) -> Row:
    if activity.waiter:
        event = _LOCK_TYPES.get(activity.waiter.lock.kind, _OTHERWISE)
        return {"state": "active", "wait_event_type": "Lock", "wait_event": event}
    if not activity.idle_since:
        return {"state": "active"}
    state = "idle in transaction" if activity.transaction_start else "idle"
    state += " (aborted)" * activity.has_failed
    return {"state": state, "wait_event_type": "Client", "wait_event": "ClientRead"}


@relation("pg_locks", 12073, _OF_LOCKS, live=True)
def _locks(names: Names) -> Rows:
    for pid, lock, wait_start in session().workspace.shared.locks.backend.all_locks():
        yield {
            "locktype": _LOCK_TYPES.get(lock.kind, _OTHERWISE),
            "database": database_oids()[database()],
            "virtualtransaction": f"{pid}/0",
            "pid": pid,
            "mode": lock.mode_name if lock.kind in _LOCK_TYPES else "ShareLock",
            "granted": not wait_start,
            "waitstart": wait_start or None,
            **_target(lock),
        }


def _target(lock: Lock) -> Row:
    if lock.kind == Kind.ADVISORY:
        high, low = divmod(lock.item % 2**64, 2**32)
        return {"classid": high, "objid": low, "objsubid": lock.object}
    return {"relation": lock.object or None}
