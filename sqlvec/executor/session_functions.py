"""Functions of the session itself. Those that name the server are in `catalog/system`."""

import os
import time

from sqlvec import errors
from sqlvec.executor.run import current_host
from sqlvec.settings import check_transaction_modes
from sqlvec.types.base import VOID
from sqlvec.types.boolean import BOOL
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT

PROCESS_ID = "process id"  # in `session_state`, where a server tells its sessions apart
STOP_SESSION = "stop session"  # likewise: its way to cancel or end one
_NAP_SECONDS = 0.01  # between checks for a cancel or a timeout


@function("current_setting", [TEXT], TEXT, volatility=Volatility.STABLE)
@function("current_setting", [TEXT, BOOL], TEXT, volatility=Volatility.STABLE)
def _current_setting(name: str, missing_ok: bool = False) -> str | None:
    try:
        return current_host().settings.show(name)
    except errors.UndefinedObject:
        if missing_ok:
            return None
        raise


@function("set_config", [TEXT, TEXT, BOOL], TEXT, strict=False, volatility=Volatility.EFFECTS)
def _set_config(name: str | None, value: str | None, local: bool | None) -> str:
    if name is None:
        raise errors.NullValueNotAllowed("SET requires parameter name")
    settings = current_host().settings
    before = settings.values
    settings.set(name, value, bool(local))
    check_transaction_modes(before, settings.values)
    return settings.show(name)


@function("set_limit", [FLOAT4], FLOAT4, volatility=Volatility.EFFECTS)
def _set_trigram_limit(limit: float) -> float:
    current_host().settings.set("pg_trgm.similarity_threshold", FLOAT4.format(limit))
    return limit


@function("pg_backend_pid", [], INT4, volatility=Volatility.STABLE)
def _process_id() -> int:
    return current_host().session_state.get(PROCESS_ID) or os.getpid()


@function("pg_cancel_backend", [INT4], BOOL, volatility=Volatility.EFFECTS)
def _cancel_session(process_id: int, ends: bool = False) -> bool:
    """Cancel or end another session. Only a server's sessions know of each other."""
    host = current_host()
    if (stop := host.session_state.get(STOP_SESSION)) and stop(process_id, ends):
        return True
    host.notices.append(errors.Caution(f"PID {process_id} is not a backend process"))
    return False


@function("pg_terminate_backend", [INT4], BOOL, volatility=Volatility.EFFECTS)
def _end_session(process_id: int) -> bool:
    return _cancel_session(process_id, ends=True)


@function("pg_sleep", [FLOAT8], VOID, volatility=Volatility.EFFECTS)
def _sleep(seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _NAP_SECONDS))
        current_host().check_for_interrupt()
    return ""
