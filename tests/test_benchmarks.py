"""The benchmarks' ground truth and grading, on which every published figure rests."""

import numpy as np
import pytest

from benchmarks import tasks
from benchmarks.datasets import Dataset
from benchmarks.suites.everyday import agree, recall
from benchmarks.tasks import Filter, Task
from tests.vectors import embeddings, true_distances

ROWS, QUERIES = embeddings(300), embeddings(8, seed=1)
CODES, WANTED = np.minimum(np.arange(300) // 4, 2), np.array([2, 2, 2, 2, 0, 1, 0, 1])
DATA = Dataset("test", "l2", ROWS, CODES, QUERIES, WANTED)
RANKED = [np.argsort(true_distances("l2", ROWS, query)) for query in QUERIES]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "CACHE", tmp_path)


def test_only_distinct_true_neighbours_count():
    task = Task(DATA)
    assert task.grade([ids[:10] for ids in RANKED]) == (1, 0)
    assert task.grade([ids[3:13] for ids in RANKED[:5]]) == (0.7, 0)
    assert task.grade([[ids[0]] * 9 + [-1] for ids in RANKED]) == (0.1, 8)


def test_a_filter_has_its_own_truth_and_may_keep_fewer_than_k_rows():
    Task(DATA).grade([ids[:10] for ids in RANKED])  # caches another truth for the same rows
    task = Task(DATA, filter=Filter("code", CODES, WANTED))
    pairs = list(zip(RANKED, WANTED, strict=True))
    assert task.grade([ids[CODES[ids] == code][:10] for ids, code in pairs]) == (1, 0)
    assert task.grade([ids[CODES[ids] != code][:10] for ids, code in pairs]) == (0, 8)


def test_everyday_answers_agree_only_if_whole_rows_do():
    exact = [[(1, "a", 0.25), (2, "b", 0.5)], [(3, "c", 0.75), (4, "d", 1.0)]]
    found = [[(2, "b", 0.5000001), (1, "a", 0.25)], [(3, "other", 0.75), (4, "d", 1.1)]]
    assert recall(found, exact) == 0.5
    assert agree(exact, exact) and not agree(exact, [exact[0], exact[1][:1]])
