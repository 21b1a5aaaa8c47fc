"""The dependencies that are imported only when needed, or installed only on request."""

import signal
import sys
import threading
from importlib import import_module
from typing import Any

from sqlvec import errors


def import_whole(module: str) -> Any:
    """Import `module`, keeping a first Ctrl-C until that is done.

    A package whose import was cut short may stay broken for as long as the process lives.
    """
    if module in sys.modules or threading.current_thread() is not threading.main_thread():
        return import_module(module)
    if not callable(usual := signal.getsignal(signal.SIGINT)):
        return import_module(module)
    has_come = False

    def keep(*_: object) -> None:
        nonlocal has_come
        has_come = True
        signal.signal(signal.SIGINT, usual)

    try:
        signal.signal(signal.SIGINT, keep)
        imported = import_module(module)
    finally:
        if signal.getsignal(signal.SIGINT) is keep:  # the module may have set its own
            signal.signal(signal.SIGINT, usual)
    if has_come:
        signal.raise_signal(signal.SIGINT)
    return imported


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say in one line that `purpose` needs `extra` and how to get it."""
    try:
        return import_whole(module)
    except ModuleNotFoundError as error:
        raise errors.FeatureNotSupported(
            f'{purpose} needs {error.name or module}: pip install "sqlvec[{extra}]"'
        ) from None
