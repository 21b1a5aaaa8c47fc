"""Random transactions show no anomaly, until a fault is planted."""

import os

import pytest

import sqlvec
from sqlvec.session.transaction import Transaction
from sqlvec.tables.isolation import Isolation
from tests.concurrency.anomalies import (
    LEVELS,
    READ_COMMITTED,
    REPEATABLE_READ,
    SERIALIZABLE,
    find_anomalies,
)
from tests.concurrency.constraints import churn
from tests.concurrency.lists import record_history
from tests.marks import slow

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork and signals"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork"),
    pytest.mark.usefixtures("brief_calibration"),
]
ONE_PROCESS = {"processes": 1, "threads": 6, "kill_every": 1000}


@pytest.mark.parametrize(
    "level, transactions", [(READ_COMMITTED, 80), *(slow(level, 300) for level in LEVELS)]
)
def test_no_level_admits_what_it_forbids(tmp_path, level, transactions):
    path = tmp_path / "test.db"
    history, final, counts = record_history(
        path, level, transactions, 0, processes=2, kill_every=50
    )
    assert find_anomalies(history, final, level) == {}
    assert counts["commits"] > transactions / 10
    assert sqlvec.check(path) == []


@pytest.mark.parametrize("transactions", [60, slow(200)])
def test_keys_hold_and_the_rows_add_up(tmp_path, transactions):
    path = tmp_path / "test.db"
    assert churn(path, transactions, 0, processes=2, kill_every=50)["commits"] > transactions / 10
    assert sqlvec.check(path) == []


def first_anomalies(folder, level):
    for seed in range(20):
        history, final, _ = record_history(folder / f"{seed}.db", level, 100, seed, **ONE_PROCESS)
        if found := find_anomalies(history, final, level):
            return set(found)
    return set()


def test_it_catches_a_commit_that_does_not_test_its_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(Isolation, "check_reads", lambda *_: None)
    assert first_anomalies(tmp_path, SERIALIZABLE) in ({"G2-item"}, {"G2"})


@pytest.mark.slow
def test_it_catches_a_snapshot_that_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(Transaction, "keeps_snapshot", lambda _: False)
    found = first_anomalies(tmp_path, REPEATABLE_READ)
    assert found & {"G-single", "G-nonadjacent", "lost update", "stale read"}
