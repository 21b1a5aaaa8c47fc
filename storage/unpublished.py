"""The blocks that a transaction has written and not yet committed, and which of them it needs."""

from collections.abc import Iterable, Sequence

from sqlvec.storage import layout

_OVERHEAD = 200  # bytes that Python spends on a waiting block


class Unpublished:
    """A transaction's new blocks, which wait in memory or are staged unreferenced in the file."""

    __slots__ = ("_children", "spans", "staged", "unpruned_bytes", "waiting", "waiting_bytes")

    def __init__(self) -> None:
        self.waiting: dict[int, bytearray] = {}  # frames
        self.staged: set[int] = set()
        self.spans: dict[int, int] = {}  # ranges of ids that hold all the staged, and no other's
        self.waiting_bytes = self.unpruned_bytes = 0
        self._children: dict[int, Sequence[int]] = {}

    def add(self, id: int, payload: layout.Bytes, children: Sequence[int]) -> None:
        if children:
            self._children[id] = children
        framed = self.waiting[id] = layout.frame(id, payload, children)
        size = len(framed) + _OVERHEAD
        self.waiting_bytes += size
        self.unpruned_bytes += size

    def cover(self, ids: Iterable[int]) -> dict[int, int]:
        """Widen the `spans` to hold these ids, which were added last, and return them."""
        start = next(reversed(self.spans), 0)
        for id in filter(layout.PROMISE.__ne__, ids):
            # Another connection's ids would leave a wider gap than this.
            if not start or id - self.spans[start] >= layout.IDS_RESERVED:
                start = id
            self.spans[start] = max(self.spans.get(start, 0), id + 1)
        return self.spans

    def reached(self, tops: Iterable[int]) -> set[int]:
        """Return the new blocks under `tops`, and the committed ones that they name directly."""
        reached = set(tops)
        parents = reached & self._children.keys()
        while parents:
            found = set(self._children[parents.pop()]) - reached
            reached |= found
            parents |= self._children.keys() & found
        return reached

    def prune(self, tops: Iterable[int]) -> set[int]:
        """Forget the waiting blocks that are not under `tops`. Returns such staged ones."""
        self.unpruned_bytes = 0
        reached = self.reached(tops)
        self.waiting = {id: data for id, data in self.waiting.items() if id in reached}
        self._children = {id: ids for id, ids in self._children.items() if id in reached}
        self.waiting_bytes = sum(len(data) + _OVERHEAD for data in self.waiting.values())
        return self.staged - reached
