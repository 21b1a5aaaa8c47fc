"""Run again, with next to no bookkeeping, a statement that only picks rows from one table.

A search or a key look-up takes tens of microseconds, and the general way would double that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sqlvec import errors
from sqlvec.executor.operator import Picker
from sqlvec.session.results import Result, Shape, owned
from sqlvec.session.transactions import Transactions


class Shortcut:
    """It is good for the tables and the settings that the session had when it was made."""

    __slots__ = ("__weakref__", "_pick", "_readers", "_settings", "_shape", "_view")

    def __init__(self, session: Transactions, picker: Picker, ids: list[int], shape: Shape) -> None:
        self._view, self._settings = session.workspace.view(), session.settings.values
        self._pick, self._shape = picker.pick, shape
        self._readers = [picker.readers[id] for id in ids]

    def run(self, session: Transactions, values: Sequence[Any]) -> Result | None:
        """None if the general way must answer, or raise. Nothing has happened then."""
        if session.settings.values is not self._settings or session.has_failed:
            return None
        workspace = session.workspace
        try:
            workspace.shared.take_snapshot()
            if workspace.view() is not self._view or (slots := self._pick(values)) is None:
                return None
            columns = []
            for read in self._readers:
                columns.append(read(slots))
            session.has_read, shape = session.in_transaction_block, self._shape
            return Result(
                "SELECT", len(slots), shape, columns if shape.is_native else owned(columns)
            )
        except errors.Error:
            return None
        finally:
            workspace.shared.release_snapshot()
