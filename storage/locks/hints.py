"""Where other connections have got to in taking a table's vacant rows.

Asking for a lock that another has is slow, so an inserter starts after these. They decide nothing:
one that is wrong or missing costs a try, or leaves a row vacant for a while.
"""

from sqlvec.storage.locks.layout import HINTS, MOST_HINTS, RECORD
from sqlvec.storage.locks.table import LockTable

_ROW_BITS, _TAGS, _STEP = 31, (1 << 32) - 1, RECORD // 8


class Hints:
    """One connection's hints, and its view of the others'. Only those with one `tag` compare."""

    def __init__(self, table: LockTable, slot: int) -> None:
        self._table, self._first = table, table.first // 8 + HINTS
        self.own = table.all_words[(at := self._first + slot * _STEP) : at + MOST_HINTS]

    def show(self, table: int, tag: int, row: int) -> None:
        self.own[table % MOST_HINTS] = tag % _TAGS + 1 << _ROW_BITS | row

    def own_tag(self, table: int) -> int:
        return (self.own[table % MOST_HINTS] >> _ROW_BITS) - 1

    def furthest(self, table: int, tag: int, of_living: bool = False) -> int:
        """Withdraw its own hint, and return the highest row of the others', or -1."""
        self.own[place := table % MOST_HINTS] = 0
        start, count = self._first + place, self._table.extent()[0]
        hints = self._table.all_words[start : start + count * _STEP : _STEP].tolist()
        if not any(hints):
            return -1
        if of_living:
            hints = [hint for slot, hint in enumerate(hints) if hint and self._table.is_alive(slot)]
        base = tag % _TAGS + 1 << _ROW_BITS
        tagged = filter(range(base, base + (1 << _ROW_BITS)).__contains__, hints)
        return max(tagged, default=base - 1) - base
