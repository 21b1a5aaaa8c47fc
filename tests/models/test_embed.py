"""embed() in SQL, with a model written in Python. Real models are in test_models.py."""

import zlib

import numpy as np
import pytest

import sqlvec
from sqlvec import errors, models

NOTES = """CREATE TABLE notes (id serial PRIMARY KEY, key uuid, tag text, body text,
           embedding vector(8) GENERATED ALWAYS AS (embed(body, 'toy')) STORED)"""


def vector_of(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=8).astype(np.float32)


class Toy:
    def __init__(self):
        self.batches, self.on_call = [], lambda: None

    def __call__(self, texts):
        self.on_call()
        self.batches.append(texts)
        return [vector_of(text) for text in texts]

    @property
    def texts(self):
        return sorted(text for batch in self.batches for text in batch)


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(models, "_models", {})
    sqlvec.register_model("toy", function := Toy())
    sqlvec.register_model("other", lambda texts: np.ones((len(texts), 8)))
    return function


@pytest.fixture
def notes(path, toy):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(NOTES)
        db.execute("INSERT INTO notes (tag, body) VALUES ('a', 'one'), ('b', 'two'), ('a', NULL)")
        toy.batches.clear()
        yield db


def assert_follows(db):
    for body, embedding in db.execute("SELECT body, embedding FROM notes"):
        assert embedding is None if body is None else (embedding == vector_of(body)).all()


def test_nulls_repeats_and_a_model_for_each_row(db, toy):
    rows = db.execute("""SELECT embed(text, model) FROM (VALUES ('a', 'toy'), (NULL, 'toy'),
        ('', 'toy'), ('a', 'other'), ('a', NULL), ('a', 'toy')) v (text, model)""").fetchall()
    a, empty = vector_of("a").tolist(), vector_of("").tolist()
    assert [v if v is None else v.tolist() for (v,) in rows] == [a, None, empty, [1] * 8, None, a]
    assert toy.batches == [["", "a"]]


def test_a_search_embeds_once_and_uses_the_index(notes, toy):
    notes.execute("INSERT INTO notes (body) SELECT 'n' || i FROM generate_series(1, 2000) i")
    assert max(map(len, toy.batches)) == 128 and len(toy.texts) == 2000
    notes.execute("CREATE INDEX ON notes USING hnsw (embedding vector_cosine_ops)")
    toy.batches.clear()
    sql = """SELECT body, embedding <=> embed($1, 'toy') FROM notes WHERE id > 0
             ORDER BY embedding <=> embed($1, 'toy') LIMIT 3"""
    assert notes.execute(sql, ("n77",)).fetchone()[0] == "n77"
    assert toy.batches == [["n77"]]
    plan = str(notes.execute(f"EXPLAIN {sql}", ("n77",)).fetchall())
    assert "notes_embedding_idx" in plan and "exact scan" not in plan


def test_only_rows_that_are_asked_for_are_embedded(db, toy):
    db.execute("CREATE TABLE t AS SELECT i, 'n' || i AS body FROM generate_series(1, 3000) i")
    db.execute("SELECT embed(body, 'toy') FROM t LIMIT 2")
    assert toy.texts == ["n1", "n2"]
    db.execute("SELECT embed(body, 'toy') FROM t WHERE i > 2500")
    assert len(toy.texts) == 502


MANY = [f"text {i}" for i in range(20)]
WRITES = {
    "insert": lambda db: db.execute(
        "INSERT INTO notes (key, body) VALUES (gen_random_uuid(), ?) RETURNING id", ("new",)
    ),
    "insert select": lambda db: db.execute(
        "WITH n AS (SELECT body || '!' AS b FROM notes) INSERT INTO notes (body) SELECT b FROM n"
    ),
    "update": lambda db: db.execute("UPDATE notes SET body = upper(body) WHERE tag = ?", ("a",)),
    "upsert": lambda db: db.executemany(
        "INSERT INTO notes (id, body) VALUES (?, ?) "
        "ON CONFLICT (id) DO UPDATE SET body = excluded.body",
        enumerate(MANY),
    ),
    "executemany": lambda db: db.executemany("INSERT INTO notes (body) VALUES (?)", zip(MANY)),
    "update many": lambda db: db.executemany(
        "UPDATE notes SET body = ? WHERE id = ?", [("x", 1), (None, 2), ("y", 3)]
    ),
    "load": lambda db: db.load("notes", {"body": [*MANY, None]}),
    "prepared": lambda db: db.execute(
        "PREPARE p AS INSERT INTO notes (body) VALUES ($1); EXECUTE p('new')"
    ),
    "add column": lambda db: db.execute(
        "ALTER TABLE notes ADD half halfvec(8) GENERATED ALWAYS AS (embed(tag, 'toy')) STORED"
    ),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_embeds_in_one_batch_before_it_takes_the_lock(notes, toy, path, write):
    with sqlvec.connect(path, autocommit=True) as other:
        toy.on_call = lambda: other.execute("BEGIN; LOCK notes NOWAIT; COMMIT")
        write(notes)
    assert len(toy.batches) == 1
    assert_follows(notes)


def test_a_long_list_of_rows_is_embedded_before_the_lock(notes, toy, path, monkeypatch):
    monkeypatch.setattr("sqlvec.session._ROWS_AT_ONCE", 9)
    with sqlvec.connect(path, autocommit=True) as other:
        toy.on_call = lambda: other.execute("BEGIN; LOCK notes NOWAIT; COMMIT")
        notes.executemany("INSERT INTO notes (body) VALUES (?)", list(zip(MANY)))
    assert toy.texts == sorted(MANY)


def test_a_row_that_changes_before_the_lock_is_embedded_again(notes, toy, path):
    def interfere():
        toy.on_call = lambda: None
        with sqlvec.connect(path) as other:
            other.execute("UPDATE notes SET body = 'changed' WHERE id = 1")

    toy.on_call = interfere
    notes.execute("UPDATE notes SET body = body || '!'")
    assert notes.execute("SELECT body FROM notes WHERE id = 1").fetchone() == ("changed!",)
    assert_follows(notes)


def test_embedding_ahead_has_no_effects_of_its_own(notes, toy):
    notes.execute("CREATE SEQUENCE s")
    notes.execute("INSERT INTO notes (body) VALUES ('n' || nextval('s'))")
    notes.execute("INSERT INTO notes (body) SELECT 'm' WHERE nextval('s') > 0")
    assert notes.execute("SELECT max(id), currval('s') FROM notes").fetchone() == (5, 2)
    notes.execute("UPDATE notes SET tag = 'c'")
    assert toy.texts == ["m", "n1"]


def test_other_writes_keep_the_column_in_step(notes):
    notes.execute("""MERGE INTO notes USING (VALUES (1, 'x'), (9, 'y')) v (id, b) ON notes.id = v.id
        WHEN MATCHED THEN UPDATE SET body = b WHEN NOT MATCHED THEN INSERT (body) VALUES (b)""")
    notes.execute("WITH u AS (UPDATE notes SET body = 'z' WHERE id = 2 RETURNING id) TABLE u")
    notes.execute("ALTER TABLE notes RENAME body TO b; UPDATE notes SET b = 'w' WHERE id = 3")
    notes.execute("ALTER TABLE notes RENAME b TO body")
    assert_follows(notes)


def test_a_transaction_of_many_statements_can_embed_ahead(notes, toy):
    with sqlvec.load_model("toy").ahead() as ahead:
        ahead.add([*MANY, None])
        with notes.transaction():
            notes.load("notes", {"body": MANY[:10]})
            notes.load("notes", {"body": [*MANY[10:], "late"]})
    assert toy.batches[1:] == [["late"]]
    assert_follows(notes)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM notes ORDER BY embedding <=> embed('q', MODEL) LIMIT 1",
        "SELECT cosine(embed('q', MODEL)::halfvec, l2_normalize(embedding)::halfvec) FROM notes",
        "WITH q AS (SELECT embed('q', MODEL) AS v) SELECT v <-> embedding FROM notes, q",
        "SELECT e <#> (SELECT embed('q', MODEL)) FROM (TABLE seen UNION ALL TABLE seen) s",
        "SELECT avg(embedding) <=> embed('q', MODEL) FROM notes",
        "SELECT distance(embed('q', MODEL))",
        "UPDATE notes SET tag = 'near' WHERE embedding <=> embed('q', MODEL) < 0.5",
        "SELECT embed(body, MODEL) <=> embed('q', 'toy') FROM notes",
    ],
)
def test_a_query_of_another_model_is_refused(notes, sql):
    notes.execute("CREATE VIEW seen AS SELECT embedding AS e FROM notes")
    notes.execute("""CREATE FUNCTION distance(q vector) RETURNS float8 LANGUAGE sql STABLE
                     AS 'SELECT min(embedding <=> q) FROM notes'""")
    notes.execute(sql.replace("MODEL", "'toy'"))
    with pytest.raises(errors.DatatypeMismatch, match=r'"toy".*"other"|"other".*"toy"'):
        notes.execute(sql.replace("MODEL", "'other'"))
    notes.execute(sql.replace("MODEL", "$1"), ("toy",))
    with pytest.raises(errors.DatatypeMismatch):
        notes.execute(sql.replace("MODEL", "$1"), ("other",))


def test_a_stored_result_is_checked_too(notes):
    with pytest.raises(errors.DatatypeMismatch):
        notes.execute("CREATE TABLE t AS SELECT embedding <=> embed('q', 'other') FROM notes")


def test_the_default_model_is_refused_before_it_is_loaded(notes):
    with pytest.raises(errors.DatatypeMismatch, match=r"Use embed\(text, 'toy'\)"):
        notes.execute("SELECT id FROM notes ORDER BY embedding <=> embed('q') LIMIT 1")
    assert models.loaded(models.DEFAULT_MODEL) is None


def test_a_view_or_function_loads_no_model(db, toy, tmp_path):
    db.execute(f"CREATE VIEW v AS SELECT embed('x', '{tmp_path}') AS e")
    db.execute(f"CREATE FUNCTION f() RETURNS vector RETURN embed('x', '{tmp_path}')")
    for sql in ("TABLE v", "SELECT f()"):
        with pytest.raises(errors.InsufficientPrivilege, match="view or function cannot load"):
            db.execute(sql)
    sqlvec.register_model(str(tmp_path), toy)
    assert (db.execute("TABLE v").fetchone()[0] == vector_of("x")).all()


def test_a_file_is_read_checked_and_mended_without_its_model(notes, path, tmp_path, monkeypatch):
    notes.execute("CREATE INDEX ON notes USING hnsw ((embed(tag, 'toy')::vector(8)) vector_l2_ops)")
    notes.execute("ALTER TABLE notes ADD CHECK (vector_norm(embed(tag, 'toy')) > 0)")
    notes.close()
    monkeypatch.setattr(models, "_models", {})
    assert not sqlvec.check(path)
    sqlvec.backup(path, tmp_path / "copy.db")
    with sqlvec.connect(path, autocommit=True) as db:
        assert_follows(db)
        db.execute("TABLE information_schema.columns; TABLE pg_indexes")
        for sql in ("REINDEX INDEX notes_pkey", "VACUUM FULL", "DELETE FROM notes WHERE id = 1"):
            db.execute(sql)
        with pytest.raises(errors.UndefinedObject, match="register_model"):
            db.execute("INSERT INTO notes (body) VALUES ('x')")


def test_a_remote_session_uses_only_what_is_loaded(notes, tmp_path):
    notes._session.is_remote = True
    notes.execute("INSERT INTO notes (body) VALUES ('x')")
    create = "CREATE TABLE {} (b text, e vector GENERATED ALWAYS AS (embed(b, '{}')))".format
    notes.execute(create("t", f"{tmp_path}@{'0' * 32}"))
    writes = "INSERT INTO t VALUES ('x')", create("u", tmp_path)
    for sql in (f"SELECT embed('x', '{tmp_path}')", *writes):
        with pytest.raises(errors.InsufficientPrivilege, match="--model"):
            notes.execute(sql)


def test_a_function_of_ones_own_named_embed_comes_first(db):
    db.execute("CREATE FUNCTION embed(t text) RETURNS int RETURN length(t)")
    assert db.execute("SELECT embed('abc')").fetchone() == (3,)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: 1 / 0, "raised ZeroDivisionError"),
        (lambda texts: None, "one vector for each"),
        (lambda texts: [1.0] * 8, "one vector for each"),
        (lambda texts: [[1.0] * 8], "gave 1 for 2"),
        (lambda texts: [[np.nan] * 8] * 2, "NaN"),
        (lambda texts: [[1.0] * 3] * 2, "expected 8 dimensions, not 3"),
    ],
)
def test_a_faulty_function_fails_the_whole_statement(notes, function, message):
    sqlvec.register_model("toy", function)
    with pytest.raises(sqlvec.Error, match=message):
        notes.execute("INSERT INTO notes (body) VALUES ('a'), ('b')")
    assert notes.execute("SELECT count(*) FROM notes").fetchone() == (3,)


def test_a_cancel_is_seen_between_batches(notes, toy):
    toy.on_call = notes.cancel
    with pytest.raises(errors.QueryCanceled):
        notes.load("notes", {"body": list(map(str, range(1000)))})
    assert len(toy.batches) == 1


def test_registering_again_takes_effect_in_a_cached_plan(db, toy):
    for value in (1, 2, 3):
        sqlvec.register_model("toy", lambda texts, value=value: [[value]])
        assert db.execute("SELECT embed('a', 'toy')").fetchone()[0] == [value]
