"""What cached plans have worked out from the tables, kept only until those change.

A plan may wait for hours between runs. If it held a version of a table meanwhile, a session would
hold as many old versions, with their searchers and copied blocks, as it has plans.
"""

from typing import Any
from weakref import WeakKeyDictionary

from sqlvec.executor.run import Host, Run

_KEY = "memo"  # in `Host.session_state`, with the view that it is good for

Memo = WeakKeyDictionary[object, Any]


def memo_of(run: Run) -> Memo:
    """Return the memo, keyed by the part of a plan that each entry serves.

    The entry goes when that does.
    """
    state = run.host.session_state
    if _KEY not in state or state[_KEY][0] is not run.view:
        state[_KEY] = run.view, WeakKeyDictionary()
    return state[_KEY][1]  # type: ignore[no-any-return]


def drop_outdated_memo(host: Host) -> None:
    state = host.session_state
    if _KEY in state and state[_KEY][0] is not host.workspace.view():
        del state[_KEY]
