"""pg_advisory_lock and its kin. A key is one bigint or two integers, and the two never meet."""

from functools import partial

from sqlvec import errors
from sqlvec.executor.run import current_host
from sqlvec.storage.locks import advisory_lock
from sqlvec.types.base import VOID
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.registry import Volatility, function

_with_effects = partial(function, volatility=Volatility.EFFECTS)


def _try_lock(shared: bool, for_transaction: bool, *key: int, wait: bool = False) -> bool:
    locks = current_host().workspace.advisory_locks()
    take = locks.lock if for_transaction else locks.lock_for_session
    return take(advisory_lock(key, shared), wait)


def _lock(shared: bool, for_transaction: bool, *key: int) -> str:
    _try_lock(shared, for_transaction, *key, wait=True)
    return ""


def _unlock(shared: bool, *key: int) -> bool:
    host, lock = current_host(), advisory_lock(key, shared)
    if not (was_held := host.workspace.shared.locks.unlock_for_session(lock)):
        host.notices.append(errors.Caution(f"you don't own a lock of type {lock.mode_name}"))
    return was_held


@_with_effects("pg_advisory_unlock_all", [], VOID)
def _unlock_all() -> str:
    current_host().workspace.shared.locks.release_session()
    return ""


for _key in ([INT8], [INT4, INT4]):
    for _mode in ("", "_shared"):
        _with_effects(f"pg_advisory_unlock{_mode}", _key, BOOL)(partial(_unlock, bool(_mode)))
        for _scope in ("", "_xact"):
            _name, _how = f"advisory{_scope}_lock{_mode}", (bool(_mode), bool(_scope))
            _with_effects(f"pg_{_name}", _key, VOID)(partial(_lock, *_how))
            _with_effects(f"pg_try_{_name}", _key, BOOL)(partial(_try_lock, *_how))
