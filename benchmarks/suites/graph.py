"""WordNet's hypernym graph, beside PostgreSQL with pg_trgm: fuzzy look-up and three hops."""

import random
from collections import defaultdict
from functools import partial
from itertools import count

import sqlvec
from benchmarks import targets
from benchmarks.datasets import WORDNET
from benchmarks.report import ratio
from benchmarks.timing import Contender, alternate
from sqlvec import graph
from sqlvec.graph import names, queries

_QUERIES = 300
_FANOUT = 100
_PLANNING = {"PostgreSQL, one plan": "force_generic_plan", "PostgreSQL": "auto"}

# The same tables and indexes, without the columns that only ingestion uses.
_PEER_TABLES = {
    "entities": "id bigint PRIMARY KEY, name text, type text, document_id bigint",
    "aliases": "entity_id bigint, name text, key text",
    "edges": "source_id bigint, relation text, target_id bigint",
}
_PEER_INDEXES = (
    "aliases USING gin (key gin_trgm_ops)",
    "aliases USING gin (to_tsvector('simple', key))",
    "edges (source_id)",
    "edges (target_id)",
)


def synsets():
    """The words of each noun and verb synset, and its hypernyms, by part of speech and offset."""
    for part in ("noun", "verb"):
        for line in (WORDNET / f"data.{part}").read_text(encoding="utf-8").splitlines():
            if not line.startswith(" "):
                fields = line.partition("|")[0].split()
                end = 4 + 2 * int(fields[3], 16)
                words = [word.replace("_", " ") for word in fields[4:end:2]]
                pointers = (fields[at : at + 2] for at in range(end + 1, len(fields), 4))
                above = [pointer[1] for pointer in pointers if pointer[0] in ("@", "@i")]
                yield part, fields[0], words, above


def build(db, rows=None):
    found = list(synsets())[:rows]
    graph.create(db, ["noun", "verb"], ["is a"])
    senses = defaultdict(count)  # namesakes are numbered, which keeps them apart
    entities = [
        graph.Entity(words[0], part, tuple(words[1:]), str(next(senses[names.key(words[0])]) or ""))
        for part, _, words, _ in found
    ]
    ids = dict(zip((each[:2] for each in found), graph.add_entities(db, entities), strict=True))
    edges = [
        (ids[part, offset], "is a", ids[part, other])
        for part, offset, _, above in found
        for other in above
        if (part, other) in ids
    ]
    graph.add_edges(db, edges)


def copy_to(server, db):
    server.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    server.execute("CREATE SCHEMA graph")
    for table, columns in _PEER_TABLES.items():
        server.execute(f"CREATE TABLE graph.{table} ({columns})")
        selected = ", ".join(column.split()[0] for column in columns.split(","))
        with server.cursor().copy(f"COPY graph.{table} FROM STDIN") as copy:
            for row in db.execute(f"SELECT {selected} FROM graph.{table}"):
                copy.write_row(row)
    for index in _PEER_INDEXES:
        server.execute(f"CREATE INDEX ON graph.{index}")
    server.execute("VACUUM ANALYZE")


def cases(db):
    """For each: sqlvec's call, the statement that it runs, and the arguments of both."""
    choose = random.Random(0)
    chosen = choose.choices(
        db.execute("SELECT id, name FROM graph.entities").fetchall(), k=_QUERIES
    )
    typed = []
    for _, name in chosen:
        name = names.unqualified(name)[0]
        at = choose.randrange(len(name))
        typed.append(name[:at] + choose.choice("aeiost") + name[at + 1 :])
    yield (
        "Fuzzy look-up",
        lambda name: graph.find(db, name),
        queries.FIND_SIMILAR,
        [((name,), (names.key(name), 20)) for name in typed],
    )
    for direction, label in (("out", "up"), ("in", "down"), ("both", "both ways")):
        starts = [id for id, _ in chosen]
        if direction == "in":  # most synsets are leaves
            parents = db.execute("SELECT DISTINCT target_id FROM graph.edges ORDER BY 1").fetchall()
            starts = [id for (id,) in choose.choices(parents, k=_QUERIES)]
        yield (
            f"Three hops {label}",
            lambda id, way=direction: graph.traverse(db, id, 3, direction=way, fanout=_FANOUT),
            queries.walk_sql(direction, True, False, False),
            [((id,), (id, 3, _FANOUT)) for id in starts],
        )


def run(bench):
    report, server, table = bench.report, bench.server, []
    db = bench.enter_context(sqlvec.connect(bench.new_folder() / "wordnet.db", autocommit=True))
    build(db, bench.options.rows)
    if server:
        copy_to(server, db)
    for case, call, sql, arguments in cases(db):
        contenders = {"sqlvec": Contender(lambda call=call: call, [own for own, _ in arguments])}
        if server:

            def ask(*values, sql=sql):
                found = server.execute(sql, values).fetchall()
                if sql is queries.FIND_SIMILAR and len(found) < 10:  # as `find` does
                    server.execute(queries.FIND_CONTAINING, values).fetchall()
                return found

            for _, values in arguments[:30]:
                own, theirs = db.execute(sql, values).fetchall(), ask(*values)
                assert sorted(row[:2] for row in own) == sorted(row[:2] for row in theirs)

            def start(mode):
                server.execute(f"SET plan_cache_mode = {mode}")
                return ask

            for name, mode in _PLANNING.items():
                contenders[name] = Contender(partial(start, mode), [each for _, each in arguments])
        rounds = alternate(contenders, report, bench.seconds(0.3))
        rates = {name: round.rate for name, round in rounds.items()}
        table.append({"Case": case} | {f"{name}, a second": rate for name, rate in rates.items()})
        best = max(rates.get(name, 0) for name in _PLANNING)
        report.judge(targets.GRAPH, ratio(rates.get("sqlvec"), best), case)
    counts = (db.execute(f"SELECT count(*) FROM graph.{t}").fetchone()[0] for t in _PEER_TABLES)
    report.note(
        "{:,} synsets, {:,} aliases and {:,} edges. sqlvec runs `graph.find` on names with one "
        "letter changed, and `graph.traverse`. PostgreSQL runs their statements, prepared, on "
        "loopback.".format(*counts)
    )
    report.table(table)
