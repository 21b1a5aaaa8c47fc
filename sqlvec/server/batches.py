"""Pipelined INSERTs as one batch. A driver's `executemany` sends a Bind and an Execute a row."""

from collections.abc import Callable, Iterator, Sequence

from sqlvec import errors
from sqlvec.server import requests
from sqlvec.server.channel import Channel
from sqlvec.server.portals import Portal
from sqlvec.session.bulk import FEWEST_BATCHED
from sqlvec.session.remote import RemoteSession
from sqlvec.session.results import Result
from sqlvec.types.base import Type
from sqlvec.types.integers import INTEGERS

_BIND = ord("B")
_MOST_ROWS, _MOST_BYTES = 16_384, 16 << 20
_MOST_TIMED_ROWS = 128  # under a statement_timeout, which was meant for one


def following(
    first: Portal, channel: Channel, read: Callable[[bytes], Portal | None], session: RemoteSession
) -> Iterator[tuple[Portal, bool]]:
    """Take the executions of `first`'s text that come next: each portal, and if it is described.

    No reply is due before a Flush or a Sync, so the client cannot be waiting for the first's.
    """
    node, room = first.binding.statement.node, _MOST_BYTES
    for _ in range(
        1, _MOST_TIMED_ROWS if session.settings.values["statement_timeout"] else _MOST_ROWS
    ):
        if not (found := channel.preview(_BIND, requests.EXECUTION, requests.EXECUTION_BYTES)):
            return
        body, sequel, size = found
        try:
            portal = read(body)
        except errors.Error:  # it is raised again in its turn
            return
        if portal is None or portal.binding.statement.node is not node or (room := room - size) < 0:
            return
        channel.advance(size)
        yield portal, sequel[1] is not None


def run_together(session: RemoteSession, portals: Sequence[Portal]) -> Result | None:
    """Run the portals as one statement, or return None if they must run one by one."""
    if len(portals) < FEWEST_BATCHED:
        return None
    first, bindings = portals[0].binding.statement, {portal.binding for portal in portals}
    statements = [binding.statement for binding in bindings]
    if not all(x.has_builtin_types and first.gives(x.shape) for x in statements):
        return None
    types = first.types
    if any(len(statement.types) != len(types) for statement in statements):
        return None
    mixed = {at for x in statements for at, type in enumerate(x.types) if type != types[at]}
    if mixed:
        common = [_common_type(portals, position) for position in range(len(types))]
        if len(types := tuple(filter(None, common))) < len(common):
            return None
    return session.run_each(first, types, mixed, [portal.values for portal in portals])


def _common_type(portals: Sequence[Portal], position: int) -> Type | None:
    """Return a type in which every portal's value of a parameter is stored the same, if any.

    psycopg prepares a text anew for each width of integer, and for each None.
    """
    present = {portal.binding for portal in portals if portal.values[position] is not None}
    types = {binding.statement.types[position] for binding in present or [portals[0].binding]}
    if types <= set(INTEGERS):
        return max(types, key=lambda type: type.dtype.itemsize)
    return types.pop() if len(types) == 1 else None
