"""Find what is damaged in one snapshot: in LMDB's trees, and in the blocks under some roots."""

from collections.abc import Container, Iterable

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.failures import reason
from sqlvec.storage.pages import Meta
from sqlvec.storage.survey import Survey
from sqlvec.storage.transaction import Transaction


class Inspection:
    """A check of blocks that trusts nothing verified before. It leaves a snapshot held."""

    def __init__(self, txn: Transaction) -> None:
        guard = txn.contents().store.guard
        guard.forget()
        guard.verify_latest()
        pages, meta = guard.pages, _fresh_snapshot(txn)
        _, _, self._head, self._read = txn.contents()
        survey = Survey(pages, meta)
        nodes = survey.main_tree()
        self._stored = {layout.block_id(node.key) for node in nodes}
        txn.unreadable = {
            layout.block_id(node.key)
            for node in nodes
            if node.page and pages.extent_length(meta, node) != meta.pages_for(node.size)
        }
        survey.free_tree()
        survey.overlaps()
        survey.leaks()
        self.tree_faults = survey.faults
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
        return faults

    def unreached(self) -> int:
        """Return how many committed blocks were under none of the tops."""
        return sum(map(self._head.has_committed, self._stored - self._reached))


def _fresh_snapshot(txn: Transaction) -> Meta:
    """Take one whose meta can still be read: the second commit after it writes over that."""
    while True:
        txn.release_snapshot()
        store, commit, _, _ = txn.contents()
        metas = store.guard.pages.metas()
        for meta in metas:
            if meta.commit == commit:
                return meta
        txn.release_snapshot()
        if txn.contents().commit == commit:
            raise store.guard.pages.damaged("the file was overwritten while open")
