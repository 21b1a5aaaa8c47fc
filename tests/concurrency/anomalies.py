"""Find the anomalies of Adya's "Weak Consistency" (1999) in a history of appends to lists.

The method is that of Kingsbury and Alvaro's Elle. No value is appended twice, so a list shows its
own past, and the final lists give the order of every key's versions. Each read then says who came
before its reader (wr) and who after (rw), and neighbours in a list say who overwrote whom (ww).
A level allows a history if these make no cycle among its *moments*:

    READ COMMITTED     each statement's snapshot, and then the commit
    REPEATABLE READ    the transaction's snapshot, and then the commit
    SERIALIZABLE       those, and also the transaction as a single moment
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import inf

LEVELS = READ_COMMITTED, REPEATABLE_READ, SERIALIZABLE = (
    "READ COMMITTED",
    "REPEATABLE READ",
    "SERIALIZABLE",
)


@dataclass
class Read:
    """What one statement saw of other transactions' work. An absent row is an empty list."""

    lists: dict[int, list[int]]
    # The keys that a predicate left out, each with a length that its list had thus not reached.
    shorter: dict[int, int] = field(default_factory=dict)
    began: float = -inf


@dataclass(eq=False)
class Transaction:
    name: str
    reads: list[Read] = field(default_factory=list)
    appends: list[tuple[int, int]] = field(default_factory=list)  # but those undone to a savepoint
    committed: bool | None = True  # None if its client died during the commit
    acknowledged: float = inf


def find_anomalies(history, final, level):
    """Return one example of each anomaly that `level` forbids, by name. `final` has every list."""
    stored = {(key, value) for key, values in final.items() for value in values}
    committed = {
        each
        for each in history
        if each.committed or (each.committed is None and stored.intersection(each.appends))
    }
    writers = {append: each for each in committed for append in each.appends}
    found = dict(_faults_in_lists(history, final, stored, writers))
    if found:  # the versions have no order to build on
        return found
    versions = defaultdict(list, {k: [writers[k, value] for value in final[k]] for k in final})
    found = dict(_faults_in_reads(history, versions, level))
    return found or _first_cycle(history, committed, _dependencies(history, versions), level)


def _faults_in_lists(history, final, stored, writers):
    for (key, value), writer in writers.items():
        if (key, value) not in stored:
            yield "lost update", f"{writer.name} appended {value} to {key}, which lacks it"
    for key, values in final.items():
        if len(set(values)) < len(values):
            yield "repeated write", f"{key} ends as {values}"
    seen = [(each.name, read.lists) for each in history for read in each.reads]
    for name, lists in [*seen, ("the last reader", final)]:
        for key, values in lists.items():
            if any((key, value) not in writers for value in values):
                yield "G1a", f"{name} read {key} as {values}, part of which was never committed"
            elif values != final.get(key, [])[: len(values)]:
                yield "forked list", f"{name} read {key} as {values}; it ends as {final.get(key)}"


def _faults_in_reads(history, versions, level):
    for reader in history:
        for read in reader.reads:
            for key, values in read.lists.items():
                around = versions[key][len(values) - 1 : len(values) + 1] if values else []
                if len(around) == 2 and around[0] is around[1]:
                    yield "G1b", f"{reader.name} read only some of {around[0].name}'s work on {key}"
            began = (read if level == READ_COMMITTED else reader.reads[0]).began
            for _, key, missed in _unseen(read, versions):
                if missed.acknowledged < began:
                    yield "stale read", f"{reader.name} missed {missed.name}'s commit to {key}"


def _unseen(read, versions):
    """Yield the kind, key and writer of each version that a read is known to have come before."""
    for key, values in read.lists.items():
        for writer in versions[key][len(values) : len(values) + 1]:
            yield "rw", key, writer
    for key, length in read.shorter.items():
        for writer in versions[key][length - 1 : length]:
            yield "predicate rw", key, writer


def _dependencies(history, versions):
    """Yield (kind, key, earlier, later). Each end is a transaction, and a read's number or None."""
    for key, writers in versions.items():
        for earlier, later in pairwise(writers):
            yield "ww", key, (earlier, None), (later, None)
    for reader in history:
        for number, read in enumerate(reader.reads):
            for key, values in read.lists.items():
                if values:
                    yield "wr", key, (versions[key][len(values) - 1], None), (reader, number)
            for kind, key, writer in _unseen(read, versions):
                yield kind, key, (reader, number), (writer, None)


def _first_cycle(history, committed, edges, level):
    """Look for a cycle under ever stricter rules, so that it gets the name of the gravest."""
    edges = [edge for edge in edges if edge[2][0] is not edge[3][0]]

    def whole(*kinds):
        """Return the dependencies of these kinds, among transactions that are single moments."""
        return [
            (kind, key, earlier.name, later.name)
            for kind, key, (earlier, _), (later, _) in edges
            if kind in kinds and earlier in committed and later in committed
        ]

    if cycle := _cycle(whole("ww")):
        return {"G0": _describe(cycle)}
    if cycle := _cycle(whole("ww", "wr")):
        return {"G1c": _describe(cycle)}
    if cycle := _cycle(_among_moments(history, edges, level)):
        kinds = Counter(kind.split()[-1] for kind, *_ in cycle)
        name = "G-single" if kinds["rw"] == 1 else "G-nonadjacent"
        return {"torn statement" if level == READ_COMMITTED else name: _describe(cycle)}
    if level == SERIALIZABLE:
        if cycle := _cycle(whole("ww", "wr", "rw")):
            return {"G2-item": _describe(cycle)}
        if cycle := _cycle(whole("ww", "wr", "rw", "predicate rw")):
            return {"G2": _describe(cycle)}
    return {}


def _among_moments(history, edges, level):
    """Yield the dependencies among snapshots and commits. A rollback's snapshots count too."""

    def moment(transaction, read):
        if read is None:
            return f"{transaction.name}'s commit"
        return f"{transaction.name}'s " + (
            f"read {read}" if level == READ_COMMITTED else "snapshot"
        )

    for each in history:
        reads = range(len(each.reads)) if level == READ_COMMITTED else [0]
        for earlier, later in pairwise([*reads, None]):
            yield "then", None, moment(each, earlier), moment(each, later)
    for kind, key, earlier, later in edges:
        if kind == "ww" and level != READ_COMMITTED:  # the first to commit wins
            later = later[0], 0
        yield kind, key, moment(*earlier), moment(*later)


def _cycle(edges):
    by_ends, sorter = {}, TopologicalSorter()
    for edge in edges:
        by_ends.setdefault(edge[2:], edge)
        sorter.add(edge[3], edge[2])
    try:
        sorter.prepare()
    except CycleError as error:
        return [by_ends[ends] for ends in pairwise(error.args[1])]
    return []


def _describe(cycle):
    return "; ".join(
        f"{earlier} -{kind}{'' if key is None else f' on {key}'}-> {later}"
        for kind, key, earlier, later in cycle
    )
