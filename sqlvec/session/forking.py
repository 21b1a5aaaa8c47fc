"""Mend what a fork breaks above storage: locks held by threads that the child does not have."""

import os
import sys
import threading
from functools import cached_property

_is_unmended = False


def mend() -> None:
    """Replace the locks that a fork may have left held.

    Called as a session starts, so that a child with no use for sqlvec pays nothing. Before Python
    3.12, a `cached_property` is computed under one lock for all its instances.
    """
    global _is_unmended
    if not _is_unmended:
        return
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("sqlvec.")]
    found = [value for module in modules for value in list(vars(module).values())]
    for kind in {value for value in found if isinstance(value, type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()
    _is_unmended = False


def _note_fork() -> None:
    global _is_unmended
    _is_unmended = True


if hasattr(os, "register_at_fork") and sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_note_fork)
