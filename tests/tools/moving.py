"""pg_dump in both directions. Equal dumps are equal rows, definitions and sequence values."""

import re
import tempfile

from tests.tools.databases import HERE, assert_same, dump, on_postgres, on_sqlvec, restore, run

# Values that a dump leaves out, because they are computed.
COMPUTED = """
    SELECT id, path, words FROM documents ORDER BY id;
    SELECT id, twice FROM chunks ORDER BY id;
    SELECT * FROM centres ORDER BY document;
    SELECT * FROM published ORDER BY id;
    SELECT id, title, chunks FROM "Audit Log".alike ORDER BY id;
    SELECT id FROM in_state('gone') ORDER BY id;
    SELECT * FROM summary;
"""


def contents(url):
    """Its dump, with the rows of each table in order."""

    def in_order(copy):
        return copy[1] + "".join(sorted(copy[2].splitlines(keepends=True)))

    return re.sub(r"(?ms)^(COPY [^\n]* FROM stdin;\n)(.*?)(?=^\\\.$)", in_order, dump(url))


def computed(url):
    return run("psql", "-XA", "-v", "ON_ERROR_STOP=1", url, input=COMPUTED)


def check(server, postgres, sqlvec):
    """`postgres` and `sqlvec` have each run application.sql."""
    expected, values = contents(postgres), computed(postgres)
    assert_same(expected, contents(sqlvec), "the dump of the same script")
    with on_sqlvec() as moved, on_postgres(server) as back, on_sqlvec() as copy:
        restore(moved, dump(postgres))
        restore(back, dump(moved))
        with tempfile.NamedTemporaryFile() as archive:
            run("pg_dump", "--format=custom", "--file", archive.name, sqlvec)
            run("pg_restore", "--exit-on-error", "--dbname", copy, archive.name)
        for name, url in {"moved in": moved, "moved back": back, "copied": copy}.items():
            assert_same(expected, contents(url), f"the database {name}")
            assert_same(values, computed(url), f"what the database {name} computes")
        for url in (back, copy):
            restore(url, dump(url, "--clean", "--if-exists", "--rows-per-insert=100"))
        assert_same(contents(back), contents(copy), "the database restored over itself")


def check_shorthand(server):
    """What only sqlvec accepts is dumped as PostgreSQL needs it."""
    query = ["psql", "-XA", "-v", "ON_ERROR_STOP=1", "-c", "TABLE closest", "-c", "TABLE matched"]
    with on_sqlvec() as sqlvec, on_postgres(server) as postgres:
        restore(sqlvec, (HERE / "shorthand.sql").read_text(encoding="utf-8"))
        restore(postgres, dump(sqlvec))
        assert_same(run(*query, postgres), run(*query, sqlvec), "a view")
