"""What cached plans have worked out from the tables, kept only until those change.

A plan may wait for hours between runs. If it held a version of a table meanwhile, a session would
hold as many old versions, with their searchers and copied blocks, as it has plans.
"""

from typing import Any
from weakref import WeakKeyDictionary

from sqlvec.executor.run import Host, Run
from sqlvec.tables.workspace import View

Memo = WeakKeyDictionary[object, Any]


class _Kept:
    """A session's memo, with the view that it is good for."""

    view: View | None = None
    memo: Memo


def memo_of(run: Run) -> Memo:
    """Return the memo, keyed by the part of a plan that each entry serves.

    The entry goes when that does.
    """
    if (kept := run.host.state[_Kept]).view is not run.view:
        kept.view, kept.memo = run.view, WeakKeyDictionary()
    return kept.memo


def drop_outdated_memo(host: Host) -> None:
    if _Kept in host.state and host.state[_Kept].view is not host.workspace.view():
        del host.state[_Kept]
