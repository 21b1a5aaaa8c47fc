"""Keeps LMDB away from damaged pages, where it would crash, go back in time or overwrite data.

A process verifies a page of the tree the first time that a look-up is about to pass through it.
Pages that commits write later are made from verified ones.
"""

from bisect import bisect_right, insort
from collections.abc import Iterable
from contextlib import suppress

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.pages import END_KEY, Meta, Pages
from sqlvec.storage.survey import Survey, faults_of

# Before its first write, a process verifies a tree of up to so many leaves whole. In a larger
# one, it verifies the lists of free pages, and the ways to the keys that it changes.
_MOST_SURVEYED_LEAVES = 512


class Guard:
    """Its methods are called under a snapshot, which keeps the newest commits' pages in place."""

    def __init__(self, pages: Pages) -> None:
        self.pages = pages
        self._vetted: list[tuple[bytes, bytes]] = []  # spans of keys, in order
        self._may_write = False

    def forget(self) -> None:
        self._vetted, self._may_write = [], False

    def before_reading(self, key: bytes) -> None:
        vetted = self._vetted
        place = bisect_right(vetted, (key, END_KEY))
        if not place or not vetted[place - 1][0] <= key < vetted[place - 1][1]:
            low, high, _ = self.pages.leaf_for(self.pages.metas()[1], key)
            insort(vetted, (low, high))

    def before_writing(self) -> None:
        """A write would make the damage worse."""
        if not self._may_write:
            survey = Survey(self.pages, meta := self.pages.metas()[1])
            if meta.main.leaves <= _MOST_SURVEYED_LEAVES:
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
        """That the file is not cut short, and that its headers lead to its last commit.

        A flipped bit in a header can lead to an earlier one, whose checksums are all good.
        """
        older, newer = self.pages.metas()
        head = self._head(newer)
        if newer.size > self.pages.file_size() or (head and layout.commit_of(head) != newer.commit):
            # Either is also seen in a sound file: after a crash, or another program's write.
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
