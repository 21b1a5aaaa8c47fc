"""A transaction that changes a snapshot in private, and leaves its file alone."""

from sqlvec.storage.transaction import Transaction


class Overlay(Transaction):
    """A transaction that reads the blocks of `base`, and keeps its own in a nameless file."""

    def __init__(self, base: Transaction, folder: str | None) -> None:
        super().__init__(None, folder=folder)
        self.start_writing()
        self._base, head = base, base.contents().head
        self.base = self.roots = head.roots
        self._first_own = self._next_block = head.next_block

    @property
    def next_block(self) -> int:
        return self._next_block

    def _framed(self, id: int) -> memoryview:
        return self._base._framed(id) if id < self._first_own else super()._framed(id)

    def locate(self, id: int, size: int) -> int | memoryview:
        return self._base.locate(id, size) if id < self._first_own else super().locate(id, size)

    def close(self) -> None:
        self.writing = False  # nothing in its file is worth undoing
        super().close()
