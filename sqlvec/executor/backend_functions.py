"""Functions about the file's other connections: whom they wait for, and stopping them."""

import time

from sqlvec import errors
from sqlvec.executor.run import current_host
from sqlvec.storage.locks import Backend
from sqlvec.types.arrays import array_of, flatten
from sqlvec.types.base import Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.registry import Volatility, function

_NAP_SECONDS = 0.01


def _backend() -> Backend:
    return current_host().workspace.shared.locks.backend


@function("pg_backend_pid", [], INT4, volatility=Volatility.STABLE)
def _own_pid() -> int:
    return _backend().pid


@function("pg_blocking_pids", [INT4], array_of(INT4), volatility=Volatility.VOLATILE)
def _blocking_pids(pid: int) -> list[int]:
    return _backend().blockers(pid)


@function(
    "pg_isolation_test_session_is_blocked",
    [INT4, array_of(INT4)],
    BOOL,
    volatility=Volatility.VOLATILE,
)
def _is_blocked(pid: int, interesting: list[Value]) -> bool:
    return not set(_backend().blockers(pid)).isdisjoint(flatten(interesting))


@function("pg_cancel_backend", [INT4], BOOL, volatility=Volatility.EFFECTS)
def _cancel(pid: int, terminate: bool = False) -> bool:
    host = current_host()
    if not (exists := _backend().signal(pid, terminate)):
        host.notices.append(errors.Caution(f"PID {pid} is not a backend process"))
    host.check_for_interrupt()  # the pid may be its own
    return exists


@function("pg_terminate_backend", [INT4], BOOL, volatility=Volatility.EFFECTS)
@function("pg_terminate_backend", [INT4, INT8], BOOL, volatility=Volatility.EFFECTS)
def _terminate(pid: int, milliseconds: int = 0) -> bool:
    if milliseconds < 0:
        raise errors.NumericValueOutOfRange('"timeout" must not be negative')
    if not _cancel(pid, terminate=True):
        return False
    host, deadline = current_host(), time.monotonic() + milliseconds / 1000
    while milliseconds and _backend().is_running(pid):
        if time.monotonic() > deadline:
            message = f"backend with PID {pid} did not terminate within {milliseconds} milliseconds"
            host.notices.append(errors.Caution(message))
            return False
        time.sleep(_NAP_SECONDS)
        host.check_for_interrupt()
    return True
