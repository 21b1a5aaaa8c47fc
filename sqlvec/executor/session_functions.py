"""Functions of the session itself. Those that name the server are in `catalog/system`."""

import time

from sqlvec import errors
from sqlvec.executor.run import current_host
from sqlvec.settings import check_transaction_modes
from sqlvec.types.base import VOID
from sqlvec.types.boolean import BOOL
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT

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


@function("pg_sleep", [FLOAT8], VOID, volatility=Volatility.EFFECTS)
def _sleep(seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _NAP_SECONDS))
        current_host().check_for_interrupt()
    return ""
