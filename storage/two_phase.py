"""One commit over several files: each is prepared, someone decides, and each then follows.

To prepare is to stage the new blocks, and after them a `Promise` of the commit. All are orphans
until the head is written, so readers see none of it, and to abort is to sweep them.
"""

import msgspec

from sqlvec.storage import layout
from sqlvec.storage.commits import Change, Request
from sqlvec.storage.layout import PROMISE, Head
from sqlvec.storage.transaction import Transaction


class Promise(msgspec.Struct, frozen=True, array_like=True):
    """The commit that a prepared file will make, as it is stored in MessagePack."""

    number: int  # by which the decision names the commit
    head: Head
    removed: list[int]


class Member(Transaction):
    """A transaction on a file that commits together with others."""

    is_member = True

    def prepare(self, number: int) -> None:
        """Stage a commit. Then `commit` or `rollback` follows or, after a death, `resolve`."""
        obsolete = self._new.prune(self.roots.values())
        head = Head(max(self._next_block, self._head.next_block), self.roots, self.counters)
        promise = Promise(number, head, [*self._superseded()])
        self._new.add(PROMISE, msgspec.msgpack.encode(promise), ())
        self._stage(obsolete)

    def promise(self) -> Promise | None:
        """Return the promise in the snapshot, if there is one."""
        assert self._snapshot is not None
        if not self._store.has_block(self._snapshot, PROMISE):
            return None
        return msgspec.msgpack.decode(self.read(PROMISE), type=Promise)

    def resolve(self, decided: int) -> None:
        """Keep a promise of that number, or drop any, with the lock held and nothing written."""
        try:
            if (promise := self.promise()) and promise.number == decided:
                kept = Change(promise.head, (), [*promise.removed, PROMISE])
                self._submit(Request(lambda *_: kept, sweeps=False))  # its orphans are wanted
            elif promise:
                self._submit(Request(lambda head, _: Change(head, (), [PROMISE])))
        finally:
            self.rollback()

    def read_note(self) -> bytes:
        """Return what the members keep of their commits; nothing if this is no member yet."""
        root = self.roots.get(layout.MEMBER_ROOT)
        return bytes(self.read(root)) if root else b""

    def write_note(self, note: bytes) -> int:
        """Replace the note, and return its block's id."""
        self.set_root(layout.MEMBER_ROOT, id := self.write(note))
        return id
