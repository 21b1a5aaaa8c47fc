"""Retrieval for a chat assistant: tenants, documents, chunks and messages, with integer keys."""

import json

from benchmarks import targets
from benchmarks.applications import (
    CALLS,
    DIMENSIONS,
    Application,
    Maker,
    Work,
    moment,
    statement,
    variations,
)

_TENANTS = 10
_TABLES = f"""
    CREATE TABLE tenants (id integer PRIMARY KEY, name text NOT NULL, plan text NOT NULL);
    CREATE TABLE documents (
        id integer PRIMARY KEY, tenant integer NOT NULL REFERENCES tenants, title text NOT NULL,
        created timestamptz NOT NULL, views integer NOT NULL DEFAULT 0
    );
    CREATE TABLE chunks (
        id bigserial PRIMARY KEY, document integer NOT NULL REFERENCES documents,
        ordinal integer NOT NULL, body text NOT NULL, meta jsonb NOT NULL,
        embedding vector({DIMENSIONS}) NOT NULL,
        words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED
    );
    CREATE TABLE messages (
        id bigserial PRIMARY KEY, thread integer NOT NULL, role text NOT NULL, body text NOT NULL,
        created timestamptz NOT NULL DEFAULT now()
    )"""
_INDEXES = """
    CREATE INDEX ON documents (tenant, created);
    CREATE INDEX ON chunks (document);
    CREATE INDEX ON chunks USING hnsw (embedding vector_cosine_ops);
    CREATE INDEX ON chunks USING gin (words);
    CREATE INDEX ON messages (thread, created);
    CREATE INDEX ON messages (created, id)"""
_CHUNKS = "chunks (document, ordinal, body, meta, embedding)"
_ADD_CHUNK = f"INSERT INTO {_CHUNKS} VALUES ($1, $2, $3, $4, $5)"
_NEAREST = """
    SELECT c.id, c.document, c.ordinal, c.body, c.meta, c.embedding <=> $1::vector AS distance{}
    FROM chunks c {} ORDER BY distance LIMIT 10"""
_TOP = _NEAREST.format("", "")
_JOINED = "JOIN documents d ON d.id = c.document"
_HYBRID = """
    WITH near AS (
        SELECT id, row_number() OVER (ORDER BY embedding <=> $1::vector) AS place
        FROM chunks ORDER BY embedding <=> $1::vector LIMIT 40
    ), matching AS (
        SELECT id, row_number() OVER (ORDER BY ts_rank_cd(words, query) DESC, id) AS place
        FROM chunks, websearch_to_tsquery('english', $2) query WHERE words @@ query
        ORDER BY ts_rank_cd(words, query) DESC, id LIMIT 40
    )
    SELECT id, c.body FROM near FULL JOIN matching USING (id) JOIN chunks c USING (id)
    ORDER BY coalesce(1.0 / (60 + near.place), 0) + coalesce(1.0 / (60 + matching.place), 0) DESC,
        id LIMIT 10"""
_THREAD = (
    "SELECT id, role, body FROM messages WHERE thread = $1 {} ORDER BY created DESC{} LIMIT 20"
)
_DOCUMENT = "SELECT d.title, d.created{} FROM documents d {} WHERE d.id = $1 {}"


def application(size):
    """Return the application with `size` chunks, and five times as many messages."""
    make, documents, messages = Maker(1), size // 10, 5 * size
    threads = max(messages // 200, 1)

    def chunks(owners):
        bodies, vectors = make.texts(len(owners), 50), make.vector_texts(len(owners))
        metas = (json.dumps({"page": page, "lang": "en"}) for page in make.picks(100, len(owners)))
        return list(
            zip(owners, (n % 10 for n in range(len(owners))), bodies, metas, vectors, strict=True)
        )

    titles, said = make.texts(documents, 4), make.texts(messages, 12)
    rows = {
        "tenants (id, name, plan)": [(n, f"tenant {n}", "team") for n in range(_TENANTS)],
        "documents (id, tenant, title, created)": [
            (n, n % _TENANTS, title, moment(60 * n)) for n, title in enumerate(titles)
        ],
        _CHUNKS: chunks([n // 10 for n in range(10 * documents)]),
        "messages (thread, role, body, created)": [
            (thread, ("user", "assistant")[n % 2], said[n], moment(n))
            for n, thread in enumerate(make.picks(threads, messages))
        ],
    }
    queries = make.vector_texts(CALLS)
    new = chunks(make.picks(documents))
    by_thread, by_document = list(zip(make.picks(threads))), list(zip(make.picks(documents)))
    replacements = [(owner, chunks([owner] * 10)) for owner in make.picks(documents, 30)]
    writes = [
        statement(
            "Insert a message",
            "INSERT INTO messages (thread, role, body) VALUES ($1, 'user', $2) RETURNING id",
            list(zip(make.picks(threads), said, strict=False)),
            targets.PLAIN_WRITE,
        ),
        statement(
            "Update a document",
            "UPDATE documents SET views = views + 1 WHERE id = $1 RETURNING views",
            by_document,
            targets.PLAIN_WRITE,
        ),
        statement("Insert a chunk", f"{_ADD_CHUNK} RETURNING id", new, targets.VECTOR_WRITE),
        Work("Replace a document's ten chunks", _replace, replacements, targets.VECTOR_WRITE),
        Work(
            "Insert a chunk, then top 10",
            _write_and_search,
            list(zip(chunks(make.picks(documents)), queries, strict=True)),
            targets.VECTOR_WRITE,
            is_approximate=True,
        ),
    ]
    reads = _searches(make, queries) + _look_ups(make, size, by_thread, messages)
    cliffs = _cliffs(list(zip(queries)), by_thread, by_document)
    return Application("RAG", _TABLES, rows, _INDEXES, reads, writes, cliffs)


def _searches(make, queries):
    def search(name, sql, *columns, goal=targets.TOP_10):
        return statement(name, sql, list(zip(*columns, strict=True)), goal, is_approximate=True)

    terms = [text.replace(" ", " or ") for text in make.texts(CALLS, 3)]
    return [
        search("Top 10", _TOP, queries),
        search("Top 10 with their vectors", _NEAREST.format(", c.embedding", ""), queries),
        search("Top 10 for a Python list", _TOP, make.vectors(CALLS), goal=targets.TOP_10_OF_LIST),
        search(
            "Top 10 under a jsonb filter with a cast",
            _NEAREST.format("", "WHERE (c.meta ->> 'page')::int < $2"),
            *(queries, [30 + n for n in make.picks(40)]),
        ),
        search(
            "Top 10 through a join",
            _NEAREST.format(", d.title", f"{_JOINED} WHERE d.tenant = $2"),
            *(queries, make.picks(_TENANTS)),
        ),
        search("Hybrid search by ts_rank_cd", _HYBRID, queries, terms, goal=targets.HYBRID),
    ]


def _look_ups(make, size, by_thread, messages):
    by_chunk = [(1 + n,) for n in make.picks(size // 10 * 10)]
    statements = {
        "Row by key": ("SELECT document, body, meta FROM chunks WHERE id = $1", by_chunk),
        "Three tables joined by key": (
            f"SELECT c.body, d.title, t.name FROM chunks c {_JOINED} "
            "JOIN tenants t ON t.id = d.tenant WHERE c.id = $1",
            by_chunk,
        ),
        "20 rows by = ANY": (
            "SELECT id, body FROM chunks WHERE id = ANY($1) ORDER BY id",
            [(make.picks(size, 20),) for _ in range(CALLS)],
        ),
        "A page of 20, each with a correlated count": (
            "SELECT id, title, (SELECT count(*) FROM chunks c WHERE c.document = d.id) "
            "FROM documents d WHERE tenant = $1 ORDER BY created DESC LIMIT 20",
            list(zip(make.picks(_TENANTS))),
        ),
        "The latest 20 rows of a thread": (_THREAD.format("", ""), by_thread),
        "A keyset page of 50": (
            "SELECT id, thread, body FROM messages WHERE (created, id) < ($1, $2) "
            "ORDER BY created DESC, id DESC LIMIT 50",
            [(moment(n), n) for n in make.picks(messages)],
        ),
        "A thread's latest time": (
            "SELECT max(created) FROM messages WHERE thread = $1",
            by_thread,
        ),
    }
    return [statement(name, *parts, targets.FEW_ROWS) for name, parts in statements.items()]


def _cliffs(queries, by_thread, by_document):
    tenant = "JOIN tenants t ON t.id = d.tenant"
    of_search = {
        "Top 10: an expression": [_NEAREST.format(", left(c.body, 20)", "")],
        "Top 10: a condition": [_NEAREST.format("", "WHERE c.ordinal < 9")],
        "Top 10: a key join": [_NEAREST.format(", d.title", _JOINED)],
    }
    of_row = {
        "Row by key: a LIMIT": [_DOCUMENT.format("", "", "LIMIT 1")],
        "Row by key: an expression": [_DOCUMENT.format(", d.views + 1", "", "")],
        "Row by key: a second condition": [_DOCUMENT.format("", "", "AND d.views >= 0")],
        "Row by key: a key join": [_DOCUMENT.format(", t.name", tenant, "")],
    }
    of_page = {
        "Latest 20: a second condition": [_THREAD.format("AND role <> 'system'", "")],
        "Latest 20: a second sort key": [_THREAD.format("", ", id DESC")],
    }
    return [
        *variations(_TOP, queries, of_search, is_approximate=True),
        *variations(_DOCUMENT.format("", "", ""), by_document, of_row),
        *variations(_THREAD.format("", ""), by_thread, of_page),
    ]


def _replace(cursor, document, chunks):
    with cursor.connection.transaction():
        gone = cursor.execute("DELETE FROM chunks WHERE document = $1", (document,)).rowcount
        cursor.executemany(_ADD_CHUNK, chunks)
    return [(gone,)]


def _write_and_search(cursor, chunk, query):
    cursor.execute(_ADD_CHUNK, chunk)
    return cursor.execute(_TOP, (query,)).fetchall()
