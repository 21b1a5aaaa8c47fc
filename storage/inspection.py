"""Find what is damaged in one snapshot: in LMDB's trees, and in the blocks under some roots."""

from collections.abc import Container, Iterable

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.layout import Head, Reader
from sqlvec.storage.pages import Meta, Pages
from sqlvec.storage.survey import Survey


class Inspection:
    def __init__(self, pages: Pages, meta: Meta, head: Head, read: Reader) -> None:
        self._read, self._head = read, head
        survey = Survey(pages, meta)
        self.stored = {layout.block_id(node.key): node for node in survey.main_tree()}
        survey.free_tree()
        survey.overlaps()
        survey.leaks()
        self.tree_faults = survey.faults
        self._pages, self._meta = pages, meta
        self._reached = {0}

    def faults_under(self, tops: Iterable[int], skipping: Container[int] = ()) -> list[str]:
        faults, pending = [], [id for id in tops if id]
        while pending:
            self._reached.add(id := pending.pop())
            try:
                children = layout.children_of(self._read(id))
            except errors.DataCorrupted as fault:
                faults.append(reason(fault))
                continue
            pending += (child for child in children if child not in skipping)
            node = self.stored.get(id)
            pages = node and node.page and self._meta.pages_for(node.size)
            if node and pages and self._pages.extent_length(self._meta, node) != pages:
                faults.append(f"block {id} has a wrong page header")
        return faults

    def unreached(self) -> int:
        """How many committed blocks were under none of the tops."""
        return sum(id < self._head.next_block for id in self.stored.keys() - self._reached)


def reason(error: errors.Error) -> str:
    """The message, without the part that says that the database is damaged."""
    return error.message.rpartition(" is damaged: ")[2]
