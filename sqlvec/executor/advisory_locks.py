"""pg_advisory_lock and its kin. A key is one bigint or two integers, and the two never meet."""

from functools import partial

from sqlvec.executor.run import current_host
from sqlvec.storage.advisory import Claim
from sqlvec.storage.lock import wait_until
from sqlvec.types.base import VOID
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.registry import Volatility, function

_with_effects = partial(function, volatility=Volatility.EFFECTS)


def _claim(shared: bool, key: tuple[int, ...]) -> Claim:
    return Claim(",".join(map(str, key)), shared)


def _try_lock(shared: bool, for_transaction: bool, *key: int) -> bool:
    locks = current_host().workspace.shared.advisory
    return locks.try_acquire(_claim(shared, key), for_transaction)


def _lock(shared: bool, for_transaction: bool, *key: int) -> str:
    host = current_host()
    wait_until(
        partial(_try_lock, shared, for_transaction, *key),
        host.settings.lock_timeout,
        host.check_for_interrupt,
        f"advisory lock {_claim(shared, key).key}",
    )
    return ""


def _unlock(shared: bool, *key: int) -> bool:
    host = current_host()
    was_held = host.workspace.shared.advisory.release(_claim(shared, key))
    if not was_held:
        mode = "ShareLock" if shared else "ExclusiveLock"
        host.notices.append(f"you don't own a lock of type {mode}")
    return was_held


@_with_effects("pg_advisory_unlock_all", [], VOID)
def _unlock_all() -> str:
    current_host().workspace.shared.advisory.release_session()
    return ""


for _key in ([INT8], [INT4, INT4]):
    for _mode in ("", "_shared"):
        _with_effects(f"pg_advisory_unlock{_mode}", _key, BOOL)(partial(_unlock, bool(_mode)))
        for _scope in ("", "_xact"):
            _name, _how = f"advisory{_scope}_lock{_mode}", (bool(_mode), bool(_scope))
            _with_effects(f"pg_{_name}", _key, VOID)(partial(_lock, *_how))
            _with_effects(f"pg_try_{_name}", _key, BOOL)(partial(_try_lock, *_how))
