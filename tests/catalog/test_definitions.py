"""What is shown of a definition means what was defined, whatever the search path."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import sqlvec
from sqlvec.catalog.catalog import Catalog
from sqlvec.catalog.system.definitions import parameter_modes
from sqlvec.executor.ddl.edit import Edit
from sqlvec.schema import CheckDef, ForeignKeyDef, TableDef
from tests.oracle import answer, read_cases

HERE = Path(__file__).parents[1]


def extensions(db):
    return {name for (name,) in db.execute("SELECT extname FROM pg_extension")}


@pytest.mark.parametrize("name", ["binder_queries", "executor_ctes", "executor_windows"])
def test_each_recorded_query_means_the_same_once_shown_as_a_view(db, name):
    shown = 0
    for sql, expected in read_cases(HERE / "sql" / f"{name}.sql"):
        sql = re.sub(r"(?m)^--.*\n", "", sql)
        writes = re.search(r"(?i)\b(create|insert|update|delete|nextval)\b", sql)
        if writes or expected[0].startswith(("ok", "error")):
            answer(db, sql, sqlvec.Error)
            continue
        columns = ", ".join(f"c{i}" for i in range(expected[0].count(" | ") + 1))
        if answer(db, f"CREATE VIEW written ({columns}) AS {sql}", sqlvec.Error) != ["ok"]:
            continue  # such as one with a column of anonymous records
        db.execute("SET search_path = ''")
        pretty = shown % 2 == 1
        (text,) = db.execute("SELECT pg_get_viewdef('public.written', ?)", [pretty]).fetchone()
        rows = answer(db, text, sqlvec.Error)[1:]
        assert sorted(rows) == sorted(expected[1:]), text
        db.execute("RESET search_path; DROP VIEW written")
        shown += 1
    assert shown > 10


def test_what_only_sqlvec_accepts_is_shown_as_postgresql_needs_it(db):
    db.execute((HERE / "tools" / "shorthand.sql").read_text(encoding="utf-8"))
    assert extensions(db) == {"vector", "pg_trgm", "uuid-ossp"}
    db.execute("SET search_path = ''")
    (closest,) = db.execute("SELECT pg_get_viewdef('public.closest')").fetchone()
    assert " ".join(closest.split()) == (
        "SELECT id FROM public.notes WHERE (tag = 'work'::text) "
        "ORDER BY (public.cosine_distance(embedding, '[0,1]'::public.vector)) LIMIT 1;"
    )
    # Since the natural join was written, its column was renamed and another came to match.
    (matched,) = db.execute("SELECT pg_get_viewdef('public.matched')").fetchone()
    assert db.execute(matched).fetchall() == [(1, "red"), (3, "red")]


def test_an_extension_is_listed_while_it_is_in_use_and_can_still_be_created(db):
    db.execute("CREATE TABLE plain (n int CHECK (n % 2 = 0), s text DEFAULT 'vector')")
    assert extensions(db) == set()
    db.execute("CREATE VIEW origin AS SELECT vector_dims('[0,0]'::vector)")
    assert extensions(db) == {"vector"}
    db.execute("DROP VIEW origin")
    assert extensions(db) == set()
    db.execute("CREATE TABLE t (v halfvec(2)[]); CREATE EXTENSION vector")
    assert db.execute("SELECT count(*) FROM pg_extension").fetchone() == (1,)


def test_a_dump_may_use_a_function_before_what_its_body_names(db):
    db.execute(
        """SET check_function_bodies = off;
        CREATE FUNCTION is_known(n int) RETURNS bool LANGUAGE sql AS 'SELECT n IN (TABLE known)';
        CREATE TABLE early (n int CHECK (is_known(n)), first bool DEFAULT is_known(1));
        CREATE TABLE known AS SELECT 1 AS n;
        INSERT INTO early (n) VALUES (1)"""
    )
    assert db.execute("TABLE early").fetchall() == [(1, True)]
    with pytest.raises(sqlvec.errors.CheckViolation):
        db.execute("INSERT INTO early (n) VALUES (2)")


def test_look_ups_follow_changes_and_leave_earlier_catalogs_alone():
    def table(oid, name, parent):
        key = ForeignKeyDef(oid + 1, "up", (), parent, 0, ())
        return TableDef(
            oid, "s", name, (), checks=(CheckDef(oid + 2, "c", "true"),), foreign_keys=(key,)
        )

    def facts(catalog):
        return (
            sorted(catalog.relations),
            [t.name for t in catalog.constraint_owners("s", "c")],
            [t.name for t, _ in catalog.references(1)],
        )

    first = Catalog.decode(b"").put(table(10, "a", 1), table(20, "b", 1))
    assert facts(first) == ([("s", "a"), ("s", "b")], ["a", "b"], ["a", "b"])
    second = first.put(table(10, "b", 2), table(30, "a", 1), removing=[20])
    assert facts(second) == ([("s", "a"), ("s", "b")], ["b", "a"], ["a"])
    assert second.relations["s", "b"].oid == 10
    assert facts(first) == ([("s", "a"), ("s", "b")], ["a", "b"], ["a", "b"])


def test_a_stored_view_that_has_lost_its_key_fails_alone(db, monkeypatch):
    db.execute("CREATE TABLE posts (id int PRIMARY KEY, title text)")
    db.execute("CREATE VIEW titles AS SELECT title FROM posts GROUP BY id")
    db.execute("CREATE VIEW above AS SELECT * FROM titles")
    with monkeypatch.context() as patch:  # as the first release dropped a key
        patch.setattr("sqlvec.executor.ddl.dependencies.grouping_edges", lambda names: ())
        db.execute("ALTER TABLE posts DROP CONSTRAINT posts_pkey")
    db.execute("ALTER TABLE posts RENAME title TO name")
    shown = dict(
        db.execute("SELECT viewname, definition FROM pg_views WHERE schemaname = 'public'")
    )
    assert shown["titles"].split() == [
        "SELECT",
        "name",
        "AS",
        "title",
        "FROM",
        "posts",
        "GROUP",
        "BY",
        "id;",
    ]
    for catalog in (
        "pg_depend",
        "pg_extension",
        "information_schema.views",
        "information_schema.columns",
    ):
        db.execute(f"SELECT * FROM {catalog}").fetchall()
    assert answer(db, "SELECT * FROM above", sqlvec.Error) == ["error 42803"]
    db.execute("ALTER TABLE posts ADD PRIMARY KEY (id); INSERT INTO posts VALUES (1, 'a')")
    assert db.execute("SELECT * FROM above").fetchall() == [("a",)]


@pytest.mark.parametrize(
    ("signature", "modes"),
    [
        ("(a int) RETURNS int", "i"),
        ("(a int, INOUT b int, c int, OUT d int)", "ibio"),
        ("(a int) RETURNS TABLE (b int, c int)", "itt"),
    ],
)
def test_a_function_stored_without_its_modes_has_the_usual_order(db, monkeypatch, signature, modes):
    created = []
    monkeypatch.setattr(Edit, "put", lambda edit, function: created.append(function))
    db.execute(f"SET check_function_bodies = off; CREATE FUNCTION f{signature} LANGUAGE sql AS ''")
    function = created.pop()
    listed = parameter_modes(replace(function, modes=""))
    assert "".join(mode for mode, _ in listed) == modes
    assert listed == parameter_modes(function)


@pytest.mark.parametrize(
    "expression",
    [
        "1::information_schema.cardinal_number",
        "token FROM ts_debug('a')",
        "* FROM ts_parse(1, 'a')",
    ],
)
def test_what_is_not_built_is_refused_by_name(db, expression):
    assert answer(db, f"SELECT {expression}", sqlvec.Error) == ["error 0A000"]
