"""The checker names each anomaly at the levels that forbid it, and at no other."""

import pytest

from tests.concurrency.anomalies import (
    LEVELS,
    READ_COMMITTED,
    REPEATABLE_READ,
    SERIALIZABLE,
    Read,
    Transaction,
    find_anomalies,
)

X, Y = 0, 1


def did(*steps, **outcome):
    """Each step is a read's lists, a Read, or the key and value of an append."""
    reads = [Read(s) if isinstance(s, dict) else s for s in steps if not isinstance(s, tuple)]
    return dict(reads=reads, appends=[s for s in steps if isinstance(s, tuple)], **outcome)


BOTH = did((X, 1), (Y, 2))
# The weakest level that forbids it, the final lists, and the transactions.
HISTORIES = {
    "lost update": (READ_COMMITTED, {X: [2]}, did((X, 1)), did((X, 2))),
    "lost update, in half of a commit": (
        *(READ_COMMITTED, {X: [1]}),
        did((X, 1), (Y, 2), committed=None),
    ),
    "repeated write": (READ_COMMITTED, {X: [1, 1]}, did((X, 1))),
    "forked list": (READ_COMMITTED, {X: [1, 2]}, did((X, 1)), did((X, 2)), did({X: [2]})),
    "stale read": (
        READ_COMMITTED,
        {X: [1]},
        did((X, 1), acknowledged=1),
        did(Read({X: []}, {}, 2)),
    ),
    "G0": (READ_COMMITTED, {X: [1, 3], Y: [4, 2]}, BOTH, did((X, 3), (Y, 4))),
    "G1a": (READ_COMMITTED, {}, did((X, 1), committed=False), did({X: [1]})),
    "G1a, of a client that died": (READ_COMMITTED, {}, did((X, 1), committed=None), did({X: [1]})),
    "G1b": (READ_COMMITTED, {X: [1, 2]}, did((X, 1), (X, 2)), did({X: [1]})),
    "G1c": (READ_COMMITTED, {X: [1], Y: [2]}, did((X, 1), {Y: [2]}), did((Y, 2), {X: [1]})),
    "G-single": (REPEATABLE_READ, {X: [1], Y: [2]}, BOTH, did({X: []}, {Y: [2]})),
    "G-single, in a rollback": (
        *(REPEATABLE_READ, {X: [1], Y: [2]}, BOTH),
        did({X: []}, {Y: [2]}, committed=False),
    ),
    "G-single, of a phantom": (
        REPEATABLE_READ,
        {X: [1]},
        did((X, 1)),
        did(Read({}, {X: 1}), {X: [1]}),
    ),
    "G-single, on one row": (REPEATABLE_READ, {X: [1, 2]}, did((X, 1)), did({X: []}, (X, 2))),
    "G-nonadjacent": (
        *(REPEATABLE_READ, {X: [1], Y: [2]}, did((X, 1)), did((Y, 2))),
        *(did({Y: []}, {X: [1]}), did({X: []}, {Y: [2]})),
    ),
    "G2-item": (SERIALIZABLE, {X: [1], Y: [2]}, did({Y: []}, (X, 1)), did({X: []}, (Y, 2))),
    "G2": (
        *(SERIALIZABLE, {X: [1], Y: [2]}),
        *(did(Read({}, {Y: 1}), (X, 1)), did(Read({}, {X: 1}), (Y, 2))),
    ),
}


def names(level, final, *transactions):
    history = [Transaction(f"T{n}", **each) for n, each in enumerate(transactions)]
    return list(find_anomalies(history, final, level))


@pytest.mark.parametrize("case", HISTORIES)
def test_an_anomaly_is_named_from_the_level_that_forbids_it(case):
    weakest, *history = HISTORIES[case]
    for level in LEVELS:
        is_forbidden = LEVELS.index(level) >= LEVELS.index(weakest)
        assert names(level, *history) == [case.split(",")[0]] * is_forbidden


@pytest.mark.parametrize("reads", [[{X: [], Y: [2]}], [{Y: [2]}, {X: []}]])
def test_each_statement_sees_whole_commits_and_no_fewer_than_the_last(reads):
    assert names(READ_COMMITTED, {X: [1], Y: [2]}, BOTH, did(*reads)) == ["torn statement"]


def test_a_commit_in_doubt_may_have_gone_either_way():
    history = did((X, 1), committed=None), did((X, 2), committed=None), did({X: [1]})
    assert names(SERIALIZABLE, {X: [1]}, *history) == []
