"""Answer in one step a packet that repeats an earlier one, but for its parameters' values.

A driver sends [Parse] Bind [Describe] Execute Sync together. Where the session has a shortcut for
the statement, taking those one at a time would cost more than the search itself.
"""

from sqlvec import errors
from sqlvec.server import messages, requests
from sqlvec.server.portals import Binding, Parsed, Portal
from sqlvec.session.remote import RemoteSession

_MOST_ROWS = 256


class Express:
    def __init__(self, packet: requests.Packet, parsed: Parsed, binding: Binding) -> None:
        assert parsed.plans and binding.format
        self.packet, self.parsed, self._binding = packet, parsed, binding
        self._plans, self._format = parsed.plans, binding.format
        self._name = packet.statement.decode()
        self._shape: object = None  # of results, once it is known to be the one described
        self._opening = (
            messages.PARSE_COMPLETE * bool(packet.parse)
            + messages.BIND_COMPLETE
            + binding.format.description * packet.describes
        )

    def answer(
        self, fields: list[bytes | None], session: RemoteSession
    ) -> tuple[bytes, Portal | None] | None:
        """The replies, and the portal that they leave. With None, nothing has happened."""
        shortcut, binding = self._plans.shortcut, self._binding
        if shortcut is None or (
            self._name and session.statements.get(self._name) is not self.parsed
        ):
            return None
        try:
            values = binding.read(fields)
        except errors.Error:
            return None
        result = shortcut.run(session, values)
        if result is None or (count := result.count) > _MOST_ROWS or 0 < self.packet.most < count:
            return None
        if result.shape is not self._shape:
            if not binding.statement.gives(result.shape):
                return None
            self._shape = result.shape
        session.latest_text = binding.statement.text
        is_cut = 0 < count == self.packet.most
        ending = messages.PORTAL_SUSPENDED if is_cut else messages.selected(count)
        replies = self._opening + self._format.rows(result, 0, count) + ending
        if not session.in_transaction_block:
            return replies + messages.IDLE, None
        portal = Portal(binding, values)
        portal.rows, portal.position, portal.has_run = result, count, True
        return replies + messages.IN_TRANSACTION, portal
