"""Keeps LMDB away from damaged pages, where it would crash, go back in time or overwrite data.

A process verifies a page of the tree the first time that a look-up is about to pass through it.
Pages that commits write later are made from verified ones.
"""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.pages import END_KEY, Meta, Pages
from sqlvec.storage.read_ahead import ReadAhead
from sqlvec.storage.survey import Survey, faults_of

# A tree is verified whole if that takes some tens of milliseconds: up to about 16,000 blocks before
# a process's first write, and fewer on opening. In a larger one, only the ways to keys in use are.
_MOST_LEAVES_TO_WRITE, _MOST_LEAVES_TO_OPEN = 128, 16

_Span = tuple[bytes, bytes]  # of keys: from the first up to but not including the second


class Guard:
    """Verifies pages before LMDB uses them. It needs a snapshot, which keeps them in place."""

    def __init__(self, pages: Pages) -> None:
        self.pages = pages
        self._vetted: list[_Span] = []  # apart and in order; replaced, never changed
        self._last_used: _Span = b"", b""
        self._may_write = False
        self._read_ahead = ReadAhead(pages.descriptor)

    def forget(self) -> None:
        self._vetted, self._last_used, self._may_write = [], (b"", b""), False

    def before_reading(self, key: bytes) -> None:
        low, high = self._last_used
        if not low <= key < high:
            self._vet(key)
        if key in self._read_ahead.unread:
            self._read_ahead.before_reading(key)

    def _vet(self, key: bytes) -> None:
        vetted = self._vetted
        place = bisect_right(vetted, (key, END_KEY))
        if place and vetted[place - 1][0] <= key < vetted[place - 1][1]:
            self._last_used = vetted[place - 1]
        else:
            low, high, nodes = self.pages.leaf_for(self.pages.metas()[1], key)
            self._vetted = _with_span(vetted, low, high)
            self._read_ahead.note(nodes)

    def before_writing(self) -> None:
        """Raise if the tree is damaged, since a write would make that worse."""
        if not self._may_write:
            survey = Survey(self.pages, meta := self.pages.metas()[1])
            if meta.main.leaves <= _MOST_LEAVES_TO_WRITE:
                survey.main_tree()
            survey.free_tree()
            survey.overlaps()
            if survey.faults:
                raise survey.faults[0]
            self.before_reading(layout.LAST_KEY)
            self._may_write = True

    def before_deleting(self, keys: Iterable[bytes]) -> None:
        meta = self.pages.metas()[1]
        for node in self.pages.find(meta, keys):
            if node.page:
                self.pages.mend_extent(meta, node)

    def stored_blocks(self) -> set[int]:
        nodes = Survey(self.pages, self.pages.metas()[1]).main_tree()
        return {layout.block_id(node.key) for node in nodes if node.key != layout.HEAD_KEY}

    def verify_latest(self) -> None:
        """Verify that the file is not cut short, and that its headers lead to its last commit.

        A flipped bit in a header can lead to an earlier one, whose checksums are all good.
        """
        older, newer = self.pages.metas()
        head = self._head(newer)
        written_by = layout.commit_of(head) if head else newer.commit
        is_in_doubt = written_by != newer.commit and (
            written_by or newer.main.leaves <= _MOST_LEAVES_TO_OPEN
        )
        if is_in_doubt or newer.size > self.pages.file_size():
            # Either is also seen in a sound file: after another program's write, or a crash.
            for fault in faults_of(self.pages, newer):
                raise fault
        earlier = None
        with suppress(errors.DataCorrupted):  # nothing needs the commit before the last
            earlier = (value := self._head(older)) and layout.decode_head(value)
        is_overtaken = earlier and (
            not head or earlier.next_block > layout.decode_head(head).next_block
        )
        if is_overtaken or newer.commit != (newer.commit and older.commit + 1):
            raise self.pages.damaged("its first two pages disagree on which commit is the last")

    def _head(self, meta: Meta) -> memoryview | None:
        for node in self.pages.find(meta, [layout.HEAD_KEY]):
            return memoryview(self.pages.read(node.offset, node.size))
        return None


def _with_span(spans: list[_Span], low: bytes, high: bytes) -> list[_Span]:
    """Add a leaf's span, which may overlap several others, as commits join and split leaves."""
    before = [span for span in spans if span[1] < low]
    after = [span for span in spans if span[0] > high]
    if met := spans[len(before) : len(spans) - len(after)]:
        low, high = min(low, met[0][0]), max(high, met[-1][1])
    return [*before, (low, high), *after]
