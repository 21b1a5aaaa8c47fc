"""Retrieval across hops, and what it leaves of the caller's transaction."""

import pytest

import sqlvec
from benchmarks.suites.hops import sign_test
from sqlvec import errors, graph
from sqlvec.graph import Document
from tests.graphs import MODEL, register

register()
QUESTION = "Which town raised the director of Blue Harbour?"
DOCUMENTS = [
    Document("Blue Harbour (film)", "Blue Harbour is a film whose director was Ada Okafor."),
    Document("Ada Okafor", "Ada Okafor grew up in Tromsø."),
    Document("minutes 3", "Kestrel is maintained by Bo Lind."),
    Document("staff list", "Mail for Bo Lind goes to room 12."),
    Document("Wren", "Wren is an old tool."),
    *(Document(f"note {n}", f"which town asks for item {n + 1000}") for n in range(40)),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "test.db"
    graph.ingest(path, DOCUMENTS, model=MODEL)
    return path


@pytest.fixture
def db(path):
    with sqlvec.connect(path) as db:
        yield db
        db.rollback()


def plain(db, question, k):
    sql = "SELECT embedding <=> embed(?, ?) AS d, text FROM graph.chunks ORDER BY d LIMIT ?"
    return db.execute(sql, (question, MODEL, k)).fetchall()


def paths(hits):
    return {hit.title: [step.name for step in hit.path] for hit in hits}


@pytest.mark.parametrize("question", [QUESTION, QUESTION.lower(), QUESTION.replace("our", "or")])
def test_a_hop_finds_what_similarity_misses(db, question):
    assert DOCUMENTS[1].text not in [text for _, text in plain(db, question, 10)]
    hits = graph.retrieve(db, question)
    assert paths(hits)["Ada Okafor"] == ["Blue Harbour (film)", "Ada Okafor"]
    distances = {text: distance for distance, text in plain(db, question, 100)}
    assert [hit.distance for hit in hits] == pytest.approx([distances[hit.text] for hit in hits])
    assert len({hit.chunk_id for hit in hits}) == 10


def test_documents_whose_titles_name_nothing_are_linked_by_what_they_mention(db):
    found = paths(graph.retrieve(db, "Where does the maintainer of Kestrel sit?", 3))
    assert found["staff list"] == ["Kestrel", "minutes 3", "Bo Lind", "staff list"]


def test_a_users_own_edges_are_followed(db):
    kestrel, wren = (graph.find(db, name)[0].id for name in ("Kestrel", "Wren"))
    db.execute("INSERT INTO graph.relation_types VALUES ('replaces')")
    graph.add_edges(db, [(kestrel, "replaces", wren)])
    (hit,) = (h for h in graph.retrieve(db, "What came before Kestrel?", 3) if h.title == "Wren")
    assert [(step.name, step.relation) for step in hit.path] == [
        ("Kestrel", None),
        ("Wren", "replaces"),
    ]


@pytest.mark.parametrize("k", [0, 3, 100])
def test_with_no_entity_it_is_plain_search(db, k):
    hits = graph.retrieve(db, question := "which film asks about mail", k)
    assert [(hit.distance, hit.text) for hit in hits] == plain(db, question, k)
    assert not any(hit.path for hit in hits)


@pytest.mark.parametrize("autocommit", [False, True])
def test_it_leaves_no_transaction_open(db, autocommit):
    db.autocommit = autocommit
    assert graph.retrieve(db, QUESTION)
    assert (db.in_transaction, db.autocommit) == (False, autocommit)


def test_it_joins_the_callers_transaction_and_does_not_commit_it(db):
    db.execute("CREATE TABLE mine (n int)")
    graph.ingest(db, Document("Uncommitted", "Blue Harbour had another director."))
    assert "Uncommitted" in paths(graph.retrieve(db, QUESTION))
    db.rollback()
    assert "Uncommitted" not in paths(graph.retrieve(db, QUESTION))
    assert db.execute("SELECT to_regclass('mine')").fetchone() == (None,)


def test_a_missing_graph_does_not_spoil_the_transaction():
    with sqlvec.connect(":memory:") as db:
        db.execute("CREATE TABLE mine (n int)")
        with pytest.raises(errors.UndefinedTable, match="no graph"):
            graph.retrieve(db, QUESTION)
        assert db.execute("SELECT count(*) FROM mine").fetchone() == (0,)


def test_the_benchmarks_sign_test():
    assert (sign_test(9, 1), sign_test(3, 3), sign_test(0, 0)) == (22 / 1024, 1, 1)
