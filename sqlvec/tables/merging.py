"""Brings a transaction's writes together with what others have committed since it made them."""

from collections.abc import Callable

import msgspec

from sqlvec.storage.drafts import Draft
from sqlvec.tables.history import decode_outline
from sqlvec.tables.table import Table
from sqlvec.tables.tail import TailRecord, merged
from sqlvec.tables.write_set import Delta

CATALOG = 0  # its key among the roots, where a table's is its oid

_decode_record = msgspec.msgpack.Decoder(TailRecord).decode


class Merger:
    """A transaction's `Merge`, for the catalog and for the tables whose blocks it has replaced."""

    def __init__(self) -> None:
        # The session sets this: given an old catalog and two that came of it, one with all changes.
        self.merge_catalogs: Callable[[bytes, bytes, bytes], bytes]
        self.catalogs: dict[int, bytes] = {}  # the committed ones, which may have left the file

    def __call__(self, draft: Draft, key: int, old: int, own: int) -> int:
        if key != CATALOG:
            return _with_later_records(draft, old, own, draft.committed[key])
        committed = self.catalogs[draft.committed[key]] = bytes(draft.read(draft.committed[key]))
        catalog = self.merge_catalogs(self.catalogs[old], bytes(draft.read(own)), committed)
        return draft.write(catalog, ())


def _with_later_records(draft: Draft, old: int, own: int, committed: int) -> int:
    """Add to a table the records that follow `old`. Others have written nothing but those."""
    records = [_decode_record(draft.read(committed))]
    while records[-1].previous != old:
        records.append(_decode_record(draft.read(records[-1].previous)))
    before, mine = decode_outline(draft.read(old)), decode_outline(draft.read(own))
    count, end = mine.count + records[0].count - before.count, max(mine.end, records[0].end)
    rows = merged(record.rows for record in reversed(records))
    return draft.write(msgspec.msgpack.encode(TailRecord(own, count, 0, end, rows)), [own])


def append(draft: Draft, oid: int, delta: Delta, known: Table | None) -> None:
    """Store a table's small writes as one block, its root. A `known` version may spare a read."""
    root = draft.roots[oid]
    if known is not None and known.delta is delta and known.root == root:
        count, end = known.count, known.tail.end
    else:
        last = decode_outline(draft.read(root))
        count, end = last.count + delta.growth, max(last.end, delta.end)
    record = TailRecord(root, count, 0, end, delta.rows())
    draft.roots[oid] = draft.write(msgspec.msgpack.encode(record), [root])
