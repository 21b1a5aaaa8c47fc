"""The graph's tables: types, look-up, walks and subgraphs."""

import random

import pytest

import sqlvec
from sqlvec import errors, graph
from sqlvec.graph import Entity, names


def build(db, size, pairs):
    graph.create(db, ["even", "odd"], ["to", "near"])
    ids = graph.add_entities(db, [(f"n{n}", ["even", "odd"][n % 2]) for n in range(size)])
    graph.add_edges(db, [(ids[a], relation, ids[b]) for a, relation, b in pairs])
    return ids


def test_writes_are_checked_against_the_declared_types(db):
    a, b = build(db, 2, [])
    for write in (
        lambda: graph.add_entities(db, [Entity("Fine", "odd"), Entity("Mars", "planet")]),
        lambda: graph.add_edges(db, [(a, "orbits", b)]),
        lambda: graph.add_edges(db, [(a, "to", 1)]),
        lambda: db.execute("INSERT INTO graph.entities (name, type) VALUES ('Mars', 'planet')"),
    ):
        with pytest.raises(errors.ForeignKeyViolation):
            write()
    assert len(graph.subgraph(db).nodes) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Nestlé", "NESTLE"),
        ("Acme Corp.", "The Acme Corporation"),
        ("Tunnels &amp; Trolls", "Tunnels and Trolls"),
        ("U.S. Army", "US Army"),
        ("Dr. Ada Okafor", "Ada Okafor’s"),
        ("Jean-Luc O'Brien", "Jean Luc OBrien"),
    ],
)
def test_spellings_share_a_key(one, other):
    assert names.key(one) == names.key(other)


def test_other_names_do_not():
    apart = [
        "C",
        "C++",
        "C#",
        "Henry V",
        "Henry VI",
        "Mr Lee",
        "Mrs Lee",
        "東京",
        "京都",
        "कम",
        "काम",
    ]
    assert len(set(map(names.key, apart))) == len(apart)


def test_look_up_forgives_typing_and_uses_both_indexes(db):
    graph.create(db)
    long = "Royal Society for the Prevention of Accidents"
    entities = [Entity("Ada Lovelace", "person", ("Countess King",)), Entity(long), Entity("Adams")]
    ada, society, _ = graph.add_entities(db, entities)
    assert graph.add_entities(db, [("ADA LOVELACE", "person")]) == [ada]
    assert [match.id for match in graph.find(db, "ada lovlace")] == [ada]
    assert graph.find(db, "contess king")[0][1:4] == ("Ada Lovelace", "person", "Countess King")
    assert [match.id for match in graph.find(db, "royal")] == [society]
    assert graph.find(db, "ada lovelace", types="place") == graph.find(db, "'); --") == []
    for sql in (graph.queries.FIND_SIMILAR, graph.queries.FIND_CONTAINING):
        plan = "\n".join(line for (line,) in db.execute(f"EXPLAIN {sql}", ("ada", 10)))
        assert "Index Scan using aliases_" in plan


@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize(("relations", "types"), [(None, None), (["to"], None), (["to"], ["odd"])])
def test_walks_agree_with_a_breadth_first_search(db, direction, relations, types):
    choose = random.Random(1).choice
    pairs = {(choose(range(40)), choose(["to", "near"]), choose(range(40))) for _ in range(150)}
    ids = build(db, 40, pairs)
    steps = [(a, b) for a, relation, b in pairs if not relations or relation in relations]
    steps = steps * (direction != "in") + [(b, a) for a, b in steps] * (direction != "out")
    options = {"direction": direction, "relations": relations, "types": types}
    for start, fanout in [(1, 100), (2, 100), (3, 2), (5, 1)]:
        expected = {ids[start]: 0}
        for depth in (1, 2, 3):
            for here in [id for id in expected if expected[id] == depth - 1]:
                onward = {ids[b] for a, b in steps if ids[a] == here and (not types or b % 2)}
                expected = dict.fromkeys(sorted(onward)[:fanout], depth) | expected
        assert graph.traverse(db, ids[start], 3, fanout=fanout, **options) == expected


def test_cycles_and_hubs_are_bounded(db):
    clique = [(a, "to", b) for a in range(12) for b in range(12)]
    ids = build(db, 500, clique + [(12, "to", n) for n in range(13, 500)])
    assert len(graph.traverse(db, ids[0], 100)) == 12
    assert len(graph.traverse(db, ids[12], 2, fanout=20)) == 21


@pytest.mark.parametrize("limit", [0, 1, 7, 1000])
def test_a_subgraph_has_both_ends_of_its_edges_and_all_edges_among_its_nodes(db, limit):
    choose = random.Random(2).choice
    pairs = {(choose(range(30)), "to", choose(range(30))) for _ in range(90)}
    ids = build(db, 30, pairs)
    for start, types in [(None, None), (ids[0], None), (ids[:3], ["even"]), (None, ["odd"])]:
        found = graph.subgraph(db, start, 2, types=types, limit=limit)
        shown = {node.id for node in found.nodes}
        among = {(ids[a], r, ids[b]) for a, r, b in pairs if {ids[a], ids[b]} <= shown}
        assert {edge[:3] for edge in found.edges} == among
        whole = graph.subgraph(db, start, 2, types=types)
        assert found.nodes == whole.nodes[:limit]
        assert found.is_truncated == (len(whole.nodes) > limit)


def test_mistakes_are_named(db):
    with pytest.raises(errors.UndefinedTable, match="has no graph"):
        graph.find(db, "x")
    with pytest.raises(sqlvec.InterfaceError, match="expected a connection"):
        graph.retrieve("notes.db", "x")
    (id,) = build(db, 1, [])
    for mistake in (
        lambda: graph.traverse(db, id, direction="up"),
        lambda: graph.traverse(db, id, -1),
        lambda: graph.traverse(db, id, direction=[]),
        lambda: graph.add_edges(db, [([id], "to", id)]),
        lambda: graph.traverse(db, "Ada"),
        lambda: graph.subgraph(db, limit=1.5),
        lambda: graph.add_entities(db, [""]),
        lambda: graph.add_entities(db, [3]),
        lambda: graph.add_edges(db, [(id, id)]),
        lambda: graph.retrieve(db, " "),
    ):
        with pytest.raises(sqlvec.Error):
            mistake()
