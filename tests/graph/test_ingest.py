"""Ingestion: the same graph however it comes about, bad documents, and users' extractors."""

import asyncio
import itertools
import json
import multiprocessing
import os
import random
import signal
import threading
from concurrent import futures
from types import SimpleNamespace

import pytest

import sqlvec
from sqlvec import errors, graph
from sqlvec.graph import Document, Entity, Extraction, Relation
from tests.graphs import MODEL, contents, corpus, register

register()
SIZE = int(os.environ.get("SQLVEC_GRAPH_DOCUMENTS", 24))
ERROR = "TimeoutError: no answer"
LONG = Document("Long", "\n\n".join(f"Part {n} is by Ada Okafor. " * 40 for n in range(18)))


def ingest(db, sources=(), **options):
    return graph.ingest(db, sources, **{"model": MODEL, "retries": 0} | options)


def values(db, sql):
    return sorted(row[0] if len(row) == 1 else row for row in db.execute(sql))


def mentions(db, source):
    return values(
        db,
        f"""SELECT DISTINCT e.name FROM graph.edges JOIN graph.entities e ON e.id = target_id
        JOIN graph.documents d ON d.id = source_id WHERE d.source = '{source}'""",
    )


@pytest.fixture(scope="module")
def ingested():
    with sqlvec.connect(":memory:", autocommit=True) as db:
        assert ingest(db, corpus(SIZE)).stored == SIZE
        yield db


@pytest.fixture(scope="module")
def clean(ingested):
    found = contents(ingested)
    assert len(found["edges"]) > 3 * SIZE
    assert not found["jobs"]
    return found


def test_a_repeat_changes_nothing(ingested, clean):
    with ingested.transaction():
        assert ingest(ingested, corpus(SIZE)) == graph.Ingested(unchanged=SIZE)
    assert contents(ingested) == clean


def test_order_changes_and_removals_leave_no_trace(db, clean):
    documents = corpus(SIZE)
    ingest(db, corpus(SIZE + 10, seed=1))
    ingest(db, [Document(d.title, d.text + " See Zed Town.", d.source) for d in documents[::3]])
    ingest(db, [Document(d.title, "A namesake river.", f"copy {d.source}") for d in documents[:9]])
    random.Random(0).shuffle(documents)
    for part in range(4):
        ingest(db, documents[part::4])
    extra = [f"document {n}" for n in range(SIZE, SIZE + 10)]
    assert graph.remove(db, extra + [f"copy document {n}" for n in range(9)]) == 19
    assert contents(db) == clean
    graph.remove(db, [document.source for document in documents])
    assert [table for table, rows in contents(db).items() if rows] == ["settings"]


def _run(path, commits=None, moment=0):
    """With `commits`, die at that many calls after so many transactions have begun."""
    begun, calls = itertools.count(), None
    execute = sqlvec.Cursor.execute

    def dying(cursor, sql, *arguments, **options):
        nonlocal calls
        if sql.startswith("LOCK") and next(begun) == commits:
            calls = itertools.count()
        if calls and next(calls) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
        return execute(cursor, sql, *arguments, **options)

    sqlvec.Cursor.execute = dying
    graph.stages.time = SimpleNamespace(monotonic=lambda: 0)  # or a slow run would save more often
    graph.stages.BATCH = graph.linking._LINKED_AT_ONCE = graph.ingestion._QUEUED_AT_ONCE = SIZE // 8
    assert not ingest(path, corpus(SIZE)).failures


def start(*arguments):
    process = multiprocessing.get_context("fork").Process(target=_run, args=arguments)
    process.start()
    return process


def finish(process):
    process.join()
    return process.exitcode


def test_two_processes_at_once(path, clean):
    assert list(map(finish, [start(path), start(path)])) == [0, 0]
    with sqlvec.connect(path) as db:
        assert contents(db) == clean


@pytest.mark.slow
def test_twenty_kills(path, clean):
    choose, stages = random.Random(0), set()
    for _ in range(20):
        assert finish(start(path, 1, choose.randrange(10))) == -signal.SIGKILL
        with sqlvec.connect(path) as db:
            stages.update(values(db, "SELECT stage FROM graph.jobs"))
    assert stages >= {"extract", "embed", "link"}
    assert finish(start(path)) == 0
    with sqlvec.connect(path) as db:
        assert contents(db) == clean
    assert sqlvec.check(path) == []


def test_spellings_merge_and_namesakes_stay_apart(db):
    texts = {
        "Mercury (planet)": "Mercury is the smallest planet, and orbits nearest the sun.",
        "Mercury (element)": "Mercury is a liquid metal, once used in thermometers.",
        "Boston, Lincolnshire": "Boston is a port town.",
        "probe": "A probe by Acme Corp. will orbit the planet Mercury, says José Ruiz.",
        "spill": "The ACME spill of liquid metal was Mercury, said Dr. Jose Ruiz in Boston.",
        "agency": "At the Deep Space Agency (DSA) works Ada Okafor. We thank Ms. Okafor.",
        "budget": "Funds for the DSA rose.",
    }
    ingest(db, itertools.starmap(Document, texts.items()))
    assert mentions(db, "probe") == ["Acme Corp", "José Ruiz", "Mercury (planet)"]
    assert mentions(db, "spill") == ["Acme Corp", "Boston", "José Ruiz", "Mercury (element)"]
    assert mentions(db, "agency") == ["Ada Okafor", "Deep Space Agency"]
    assert "Deep Space Agency" in mentions(db, "budget")


def test_a_title_alone_overwrites_nothing_unseen(db):
    first, second = Document("Notes", "budget agreed"), Document("Notes", "designer hired")
    result = graph.ingest(db, [first, first, second], model=MODEL)
    assert (result.stored, result.replaced) == (1, [])
    assert ["same title" in reason for _, reason in result.failures] == [True]
    assert graph.ingest(db, second._replace(source="May")).replaced == []
    assert graph.ingest(db, Document("Notes", "budget cut")).replaced == ["Notes"]
    texts = db.execute("SELECT text FROM graph.chunks ORDER BY 1").fetchall()
    assert texts == [("budget cut",), ("designer hired",)]


def test_a_later_title_is_found_in_earlier_text(db):
    ingest(db, Document("notes", "We saw Kiss and Tell, and tuned the connection pooling."))
    ingest(db, [Document("Kiss and Tell", "A film."), Document("Connection pooling", "A way.")])
    assert mentions(db, "notes") == ["Connection pooling", "Kiss and Tell"]
    assert len(graph.subgraph(db).nodes) == 3


def test_a_name_in_a_heading_belongs_to_the_text_under_it(db, tmp_path):
    (tmp_path / "staff.md").write_text("# People\n## Ada Okafor\nShe sits in room 12.")
    ingest(db, tmp_path)
    (passage,) = graph.passages(db, graph.find(db, "Ada Okafor")[0].id)
    assert (passage.title, passage.text) == ("People", "She sits in room 12.")


def test_a_longer_name_outlives_a_title_within_it(db):
    ingest(db, [Document("a", "We read the New York Times."), Document("New York", "A city.")])
    assert mentions(db, "a") == ["New York", "New York Times"]


def test_a_users_own_rows_outlive_the_documents(db):
    ingest(db, Document("notes", "We met Ada Okafor and Bo Lind in Oslo."))
    (club,) = graph.add_entities(db, ["Chess Club"])
    graph.add_edges(db, [(graph.find(db, "Bo Lind")[0].id, "appears with", club)])
    graph.remove(db, "notes")
    assert values(db, "SELECT name FROM graph.entities") == ["Bo Lind", "Chess Club"]


def test_records_that_leave_a_file_leave_the_graph_unless_it_is_damaged(db, tmp_path):
    def write(*lines):
        (tmp_path / "a.jsonl").write_text("\n".join(lines))
        return ingest(db, tmp_path)

    one, two, namesake = (json.dumps({"title": t, "text": x}) for t, x in ["A1", "B2", "A3"])
    assert write(one, two, namesake, one).stored == 3
    assert write(one, two[:-3]).removed == 0
    assert write(one, two) == graph.Ingested(unchanged=2, removed=1)
    with pytest.raises(errors.UndefinedObject, match="Z"):
        graph.remove(db, ["A", "Z"])
    (tmp_path / "a.jsonl").unlink()
    assert graph.remove(db, tmp_path) == 2


@pytest.mark.parametrize("kind", ["sync", "async", "ingest_async"])
def test_chunks_are_extracted_at_once_up_to_the_bound(db, kind):
    """Each call waits for five others, so this ends only if six run together."""
    running, most, together = set(), [], threading.Barrier(6, timeout=60)

    def blocking(text):
        running.add(text)
        most.append(len(running))
        together.wait()
        running.remove(text)
        return [text[:7]]

    barrier = asyncio.Barrier(6)

    async def awaiting(text):
        running.add(text)
        most.append(len(running))
        await asyncio.wait_for(barrier.wait(), 60)
        running.remove(text)
        return [text[:7]]

    options = {"extractor": blocking if kind == "sync" else awaiting, "concurrency": 6}
    if kind == "ingest_async":
        result = asyncio.run(graph.ingest_async(db, LONG, model=MODEL, **options))
    else:
        result = ingest(db, LONG, **options)
    assert result == graph.Ingested(stored=1)
    assert (len(most), max(most), len(mentions(db, "Long"))) == (18, 6, 18)


def test_a_long_document_is_embedded_once_while_the_extractor_waits(db):
    embedded, has_embedded = [], threading.Event()

    def model(texts):
        embedded.extend(text for text in texts if "Okafor" in text)
        if embedded:
            has_embedded.set()
        return [[len(text), 1] for text in texts]

    sqlvec.register_model("counting", model)
    result = ingest(db, LONG, model="counting", extractor=lambda _: has_embedded.wait(60) and [])
    assert (result, len(embedded)) == (graph.Ingested(1), 18)


def test_a_failing_extractor_leaves_a_job_and_the_old_version(db, monkeypatch):
    monkeypatch.setattr(graph.stages, "_FIRST_PAUSE", 0)
    calls, is_down = [], False

    def extractor(text):
        calls.append(text)
        if is_down and "Bad" in text:
            raise TimeoutError("no answer")
        return graph.extract(text)

    ingest(db, LONG, extractor=extractor)
    is_down, calls[:] = True, []
    changed = Document("Long", LONG.text.replace("Part 3", "Bad 3").replace("Part 5", "Good 5"))
    result = ingest(db, [changed, Document("Other", "Fine.")], extractor=extractor, retries=1)
    assert result == graph.Ingested(1, failures=[("Long", "could not extract: " + ERROR)])
    jobs = values(db, "SELECT source, stage, attempts, error FROM graph.jobs")
    assert (jobs, len(calls)) == ([("Long", "extract", 2, ERROR)], 4)
    assert "Part 3" in mentions(db, "Long")

    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="built with the extractor"):
        ingest(db)
    is_down, calls[:] = False, []
    assert (ingest(db, extractor=extractor), len(calls)) == (graph.Ingested(1), 1)
    assert {"Bad 3", "Part 3"} & {*mentions(db, "Long")} == {"Bad 3"}


def test_what_an_extractor_gives_is_checked(db):
    cases = [
        (None, "an extractor gives"),
        ({"nodes": []}, "an extractor gives"),
        ([("Mars", "planet")], "'planet' is not declared"),
        ({"relations": [("A", "orbits", "B")]}, "'orbits' is not declared"),
        ([Entity(5)], "not a valid Entity"),
        (["a\0b"], "is not text"),
    ]
    documents = [Document(str(n), str(n)) for n in range(len(cases))]
    failures = ingest(db, documents, extractor=lambda text: cases[int(text)][0]).failures
    for failure, (_, reason) in zip(sorted(failures), cases, strict=True):
        assert reason in failure.reason


def test_one_entity_or_relation_stands_for_a_list_of_it(db):
    relation = {"source": "Ada", "type": "appears with", "target": "Bo"}
    ingest(db, Document("a", "b"), extractor=lambda _: {"entities": "Ada", "relations": relation})
    graph.add_entities(db, {"name": "Oslo", "type": "place"})
    assert values(db, "SELECT name FROM graph.entities") == ["Ada", "Bo", "Oslo", "a"]


def test_types_and_qualifiers_keep_an_extractors_namesakes_apart(db):
    entities = [
        Entity("Jordan", "place"),
        Entity("Jordan", "person"),
        Entity("Lee", "person", qualifier="poet"),
        Entity("Lee", "person", qualifier="judge"),
    ]
    found = Extraction(entities, [Relation("Lee (poet)", "reads", "Lee (judge)")])
    ingest(db, Document("a", "b"), extractor=lambda _: found, relation_types=["reads"])
    whole = graph.subgraph(db)
    names = {node.id: node.name for node in whole.nodes}
    assert sorted(names.values()) == ["Jordan", "Jordan", "Lee (judge)", "Lee (poet)", "a"]
    reads = [(names[a], names[b]) for a, relation, b, _ in whole.edges if relation == "reads"]
    assert reads == [("Lee (poet)", "Lee (judge)")]


def test_a_text_that_the_model_refuses_fails_alone(db):
    sqlvec.register_model("fussy", lambda texts: [[1 / ("bad" not in t), 1] for t in texts])
    result = ingest(db, [Document("a", "bad"), Document("b", "good")], model="fussy")
    assert (result.stored, [failure.source for failure in result.failures]) == (1, ["a"])
    with pytest.raises(errors.InvalidParameterValue, match='embedded with "fussy"'):
        ingest(db)


def test_cancelling_stops_a_run_and_its_extractor_and_leaves_its_jobs(db):
    async def main():
        calls, called = [], asyncio.Event()

        async def extractor(_):
            calls.append(asyncio.current_task())
            called.set()
            await asyncio.sleep(600)

        task = asyncio.create_task(graph.ingest_async(db, LONG, model=MODEL, extractor=extractor))
        await called.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert all(call.cancelling() for call in calls)

    asyncio.run(main())
    assert ingest(db).stored == 1


def test_a_call_that_comes_after_the_end_of_a_run_is_refused():
    awaiter = graph.awaiter.Awaiter(None)
    assert awaiter.result(asyncio.sleep(0, "early")) == "early"
    awaiter.close()
    with pytest.raises(futures.CancelledError):
        awaiter.result(asyncio.sleep(0, "late"))
