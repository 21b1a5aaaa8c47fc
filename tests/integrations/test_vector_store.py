"""VectorStore, against numpy and plain Python."""

import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sqlvec
from sqlvec import VectorStore, errors
from tests.vectors import embeddings, true_distances

VECTORS, QUERY = embeddings(2500), embeddings(1, seed=1)[0]
ODD_KEY = "it's ? %s $1 \\ --"
VALUES = [0, 1, 1.0, 2.5, -3, 2**60, 2**60 + 1, True, False, None, "1", "a", "b'", "é", [1], [1, 2]]
VALUES += [{"x": 1}, {"x": 1, "y": 2}, {"x": 1, "a": 1}, ["a", "b'"], ["1", True], [None, 2.5], []]
METADATA = [{"v": VALUES[i % 23], ODD_KEY: i % 3} if i % 7 else {} for i in range(2500)]
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


@pytest.fixture
def store():
    with VectorStore() as store:
        store.add(["a", "b", "c"], [[1, 0], [1, 1], [0, 1]], [{"n": 1}, None, {"n": 3}])
        yield store


@pytest.fixture(scope="module")
def large():
    with VectorStore(metric="l2") as store:
        store.add(range(2500), VECTORS, METADATA)
        yield store


def test_add_upsert_get_and_delete(store):
    assert len(store) == 3 and "a" in store and "z" not in store and store.get("z") is None
    assert store.search([1, 0.1]) == ["a", "b", "c"] and store.search([1, 0], top_k=0) == []
    assert store.hits([0, 2], 1) == [("c", 0, {"n": 3})]
    store.upsert(["c", "d"], np.array([[2.0, 0], [0, 5]]), [None, {"n": np.int64(4)}])
    items = store.get(["d", "z", "c"])
    assert [(i.id, i.vector.tolist(), i.metadata) for i in items] == [
        ("d", [0, 5], {"n": 4}),
        ("c", [2, 0], {}),
    ]
    assert store.delete(["a", "z"]) == store.delete("b") == 1 and store.delete([]) == 0
    assert store.search([0, 1]) == ["d", "c"]


def test_numpy_values_filter_as_they_are_stored(store):
    store.upsert(["b"], [[1, 1]], [{"n": (value := np.float32(0.1))}])
    for test in (value, {"$in": np.array([value])}, {"$gte": value, "$lte": value}):
        assert store.search([1, 0], filters={"n": test}) == ["b"]


def test_an_empty_store():
    with VectorStore() as store:
        store.add([], [])
        assert store.search([1]) == store.hits([1]) == store.get([1]) == []
        assert len(store) == store.delete(1) == 0
        with pytest.raises(sqlvec.DataError):
            store.add([1], [[np.nan, 1, 2]])
        store.add(["other ids"], [[1, 2]])  # a failure fixes nothing


@pytest.mark.parametrize("metric", ["cosine", "l2", "ip", "l1"])
def test_metrics(metric, path):
    with VectorStore(path, metric) as store:
        store.add(np.arange(200), VECTORS[:200])
    with VectorStore(path) as store:
        hits, distances = store.hits(QUERY, 5), true_distances(metric, VECTORS[:200], QUERY)
    assert [hit.id for hit in hits] == np.argsort(distances)[:5].tolist()
    assert np.allclose([hit.distance for hit in hits], np.sort(distances)[:5], atol=1e-5)
    with pytest.raises(errors.InvalidParameterValue, match=f'has metric "{metric}"'):
        VectorStore(path, "ip" if metric == "l2" else "l2")


@pytest.mark.parametrize(
    ("ids", "vectors", "metadata", "message"),
    [
        (["x", "a"], [[1, 2], [3, 4]], None, r"\(a\) already exists"),
        (["x", "x"], [[1, 2], [3, 4]], None, "'x' is given more than once"),
        (["x", "y"], [[1, 2, 3]] * 2, None, "expected 2 dimensions, not 3"),
        (["x", "y"], [[1, 2], [3]], None, "same dimension"),
        (["x", "y"], [[1, 2], [3, 1e99]], None, "infinite"),
        (["x", "y"], [[1, 2], None], None, "same dimension"),
        (["x", "y"], [1, 2], None, "a row for each id"),
        (["x", "y"], [[1, 2]], None, "vectors has 1"),
        (["x"], [[1, 2]], [{}, {}], "metadata has 2"),
        (["x"], [[1, 2]], ["text"], "must be a dict"),
        (["x"], [[1, 2]], [{"k": object()}], "object"),
        ("xy", [[1, 2], [3, 4]], None, "ids must be a list"),
        (["x", 1], [[1, 2], [3, 4]], None, "all be int or all be str"),
        ([1], [[1, 2]], None, "ids are of type str"),
        ([None], [[1, 2]], None, "an int or a str"),
    ],
)
def test_a_bad_add_changes_nothing(store, ids, vectors, metadata, message):
    with pytest.raises(sqlvec.Error, match=message):
        store.add(ids, vectors, metadata)
    assert store.search([1, 0]) == ["a", "b", "c"]


def test_a_bad_upsert_changes_nothing(store):
    with pytest.raises(sqlvec.DataError):
        store.upsert(["a"], [[1, 2, 3]])
    assert store.get("a").metadata == {"n": 1}


def nested(depth):
    return {"$and": [nested(depth - 1)]} if depth else {}


@pytest.mark.parametrize(
    "arguments",
    [
        *((query,) for query in (None, "[1,2]", [1, 2, 3], [[1, 2]], [np.nan, 1], [])),
        *(([1, 0], top_k) for top_k in (-1, 1.5, None, True)),
        *(([1, 0], 1, filters) for filters in ("n = 1", {1: 1}, {"$not": {"n": 1}}, nested(40))),
        *(([1, 0], 1, {"n": test}) for test in ({"$like": 1}, {"$in": "ab"}, {"$gt": None})),
        ([1, 0], 1, {"$or": {"n": 1}}),
        ([1, 0], 1, {"n\0": {"$gt": 1}}),
    ],
)
def test_a_bad_search_is_refused(store, arguments):
    with pytest.raises(sqlvec.Error):
        store.search(*arguments)


def kind(value):
    return "number" if type(value) in (int, float) else type(value)


def passes(metadata, filters):
    def test(value, name, wanted):
        if name in ("$in", "$nin"):
            found = [value, *value] if isinstance(value, list) else [value]
            return any(test(x, "$eq", each) for x in found for each in wanted) == (name == "$in")
        if name == "$ne":
            return not test(value, "$eq", wanted)
        return kind(value) == kind(wanted) and ORDERS.get(name, operator.eq)(value, wanted)

    def term(key, wanted):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(metadata, each) for each in wanted)
        is_plain = not isinstance(wanted, dict) or "x" in wanted
        tests = {"$eq": wanted} if is_plain else wanted
        return all(test(metadata.get(key), *each) for each in tests.items())

    return all(term(*each) for each in filters.items())


FILTERS = [
    *({"v": value} for value in VALUES),
    *({"v": {"$ne": value}} for value in VALUES),
    *({"v": {name: bound}} for name in ORDERS for bound in (1, 2.5, 2**60, "a")),
    *({"v": {n: some}} for n in ("$in", "$nin") for some in ([], VALUES[::2], VALUES[1::2], ["1"])),
    *({"v": {"$in": [value]}} for value in ("a", 1, True, None)),
    {},
    {"$or": []},
    {"$and": []},
    {ODD_KEY: {"$gt": 0, "$lt": 2}, "v": {"$ne": 1}},
    {"$or": [{"v": "a", ODD_KEY: 2}, {"$and": [{"v": {"$lt": 1}}, {ODD_KEY: 0}]}], "none": None},
]


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_filters(large, filters):
    expected = {id for id, metadata in enumerate(METADATA) if passes(metadata, filters)}
    assert set(large.search(QUERY, 5000, filters)) == expected
    found = large.search(QUERY, 10, filters)
    assert set(found) <= expected and len(found) == min(10, len(expected))


def test_it_indexes_itself_and_plans_a_search_once(path, monkeypatch):
    indexes = "SELECT FROM pg_indexes WHERE indexdef LIKE '%hnsw%vector_cosine_ops%'"
    with VectorStore(path) as store, sqlvec.connect(path, autocommit=True) as db:
        for start in range(0, 2500, 500):
            store.add(range(start, start + 500), VECTORS[start : start + 500])
            assert db.execute(indexes).rowcount == (len(store) >= 2000)
        answers = [store.search(QUERY), store.search(QUERY.tolist())]
        monkeypatch.delattr("sqlvec.session.prepared.bind")
        assert answers == [store.search(QUERY), store.search(QUERY.tolist())]


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_snapshot_is_restored_and_never_changed(large, tmp_path, on_disk, monkeypatch):
    monkeypatch.setattr("sqlvec.integrations.vector_store._COPIED_AT_ONCE", 1000)
    large.persist(snapshot := tmp_path / "snapshot.db")
    content = snapshot.read_bytes()
    with VectorStore(tmp_path / "store.db" if on_disk else None) as store:
        for _ in range(2):
            store.load(snapshot)
            assert (store.metric, len(store)) == ("l2", 2500)
            assert store.hits(QUERY, 2500) == large.hits(QUERY, 2500)
            store.delete(range(100))
            store.add([-1], [QUERY])
        assert snapshot.read_bytes() == content
        store.persist(snapshot)
    with VectorStore(snapshot) as store:
        assert len(store) == 2401


def test_a_durable_store_is_searchable_after_an_empty_snapshot(tmp_path, path):
    with VectorStore(path) as store, VectorStore(path) as other:
        store.persist(snapshot := tmp_path / "empty.db")
        store.add([1], [[1, 0]])
        assert store.search([1, 0]) == other.search([1, 0]) == [1]
        store.load(snapshot)
        assert (store.search([1, 0]), other.search([1, 0]), len(store)) == ([], [], 0)


def test_snapshots_lose_nothing_to_a_wrong_path(store, tmp_path, path):
    (text := tmp_path / "notes.txt").write_text("mine")
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE mine ()")
    for wrong in (text, path, tmp_path, tmp_path / "no" / "folder", None):
        for method in (store.persist, store.load):
            with pytest.raises(sqlvec.Error):
                method(wrong)
    with pytest.raises(sqlvec.Error):
        store.load(tmp_path / "absent")
    with VectorStore(own := tmp_path / "own.db") as other, pytest.raises(sqlvec.Error):
        other.persist(own)
    assert text.read_text() == "mine" and len(store) == 3 and not (tmp_path / "absent").exists()


def test_threads_and_other_handles(path):
    with VectorStore(path) as first, VectorStore(path) as second, ThreadPoolExecutor(4) as pool:

        def work(id):
            (first, second)[id % 2].add([id], VECTORS[id : id + 1])
            return first.search(VECTORS[id], 1)

        assert list(pool.map(work, range(40))) == [[id] for id in range(40)]
