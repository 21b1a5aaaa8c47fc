"""Verify LMDB's trees as a whole: the order of keys, the counts, and that each page has one use."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sqlvec import errors
from sqlvec.storage.layout import Array
from sqlvec.storage.pages import END_KEY, FIRST_PAGE, NO_PAGE, Meta, Node, Pages, Tree


class Survey:
    """A check of one commit's pages. Each method adds to `faults`, and none raises for damage."""

    def __init__(self, pages: Pages, meta: Meta) -> None:
        self._pages, self._meta = pages, meta
        self.faults: list[errors.DataCorrupted] = []
        self._used: list[tuple[int, int]] = []  # runs of pages: the first, and how many
        self._free: list[Array] = []
        self._seen: set[int] = set()

    def _fault(self, what: str) -> None:
        self.faults.append(self._pages.damaged(what))

    def main_tree(self) -> list[Node]:
        nodes = list(self._walk(self._meta.main))
        self._used += ((node.page, self._meta.pages_for(node.size)) for node in nodes if node.page)
        return nodes

    def free_tree(self) -> None:
        for node in self._walk(self._meta.free):
            words = np.frombuffer(self._pages.read(node.offset, node.size & ~7), np.int64)
            is_sound = len(node.key) == 8 and len(words) > 0 and 0 <= words[0] < len(words)
            if node.page:  # LMDB may shorten such a list in place
                length = self._pages.extent_length(self._meta, node) or 0
                is_sound &= length >= self._meta.pages_for(node.size)
                self._used.append((node.page, length))
            if is_sound and (np.diff(listed := words[1 : words[0] + 1]) < 0).all():
                self._free.append(listed)
            else:
                self._fault("a list of its free pages is malformed")

    def overlaps(self) -> None:
        """Find the pages that have two uses, and would be lost to one at the next write."""
        starts, stops = self._runs()
        if len(twice := np.flatnonzero(starts[1:] < stops[:-1])):
            self._fault(f"page {starts[twice[0] + 1]} has two uses")
        elif len(starts) and (starts[0] < FIRST_PAGE or stops[-1] > self._meta.last_page + 1):
            self._fault("it lists a free page that does not exist")

    def leaks(self) -> None:
        starts, stops = self._runs()
        lost = self._meta.last_page + 1 - FIRST_PAGE - int((stops - starts).sum())
        if lost and not self.faults:
            self._fault(f"{lost} of its pages are neither used nor free")

    def _runs(self) -> tuple[Array, Array]:
        used = np.array(self._used, np.int64).reshape(-1, 2)
        starts = np.concatenate([used[:, 0], *self._free])
        stops = np.concatenate([used.sum(axis=1), *(listed + 1 for listed in self._free)])
        order = np.argsort(starts)
        return starts[order], stops[order]

    def _walk(self, tree: Tree) -> Iterator[Node]:
        """Return the nodes of a tree's leaves, less those under a damaged page."""
        counts: Counter[str] = Counter()
        known = len(self.faults)
        pending = [] if tree.root == NO_PAGE else [(tree.root, tree.depth, b"", END_KEY)]
        while pending:
            number, height, low, high = pending.pop()
            is_leaf = height <= 1
            try:
                nodes = self._pages.nodes(self._meta, number, is_leaf)
            except errors.DataCorrupted as fault:
                self.faults.append(fault)
                continue
            self._used.append((number, 1))
            if number in self._seen:
                continue
            self._seen.add(number)
            keys = [node.key for node in nodes[0 if is_leaf else 1 :]]
            if tree is self._meta.free and sys.byteorder == "little":  # these keys are numbers
                keys = [key[::-1] for key in keys]
            if keys[0] < low or any(left >= right for left, right in pairwise([*keys, high])):
                self._fault(f"the keys in page {number} of its tree are out of order")
            if is_leaf:
                counts.update(leaves=1, entries=len(nodes))
                yield from nodes
            else:
                counts.update(branches=1)
                spans = zip(nodes, pairwise([low, *keys, high]), strict=True)
                pending += ((node.page, height - 1, *span) for node, span in spans)
        for name in ("branches", "leaves", "entries"):
            if counts[name] != getattr(tree, name) and len(self.faults) == known:
                self._fault(f"a tree has {counts[name]} {name}, not {getattr(tree, name)}")


def faults_of(pages: Pages, meta: Meta) -> list[errors.DataCorrupted]:
    survey = Survey(pages, meta)
    survey.main_tree()
    survey.free_tree()
    survey.overlaps()
    survey.leaks()
    return survey.faults
