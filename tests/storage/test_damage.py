"""Damaged files: what queries and `check` say of them, and what repairs them."""

import os
import struct
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import lmdb
import numpy as np
import pytest
from lmdb.verify import verify

import sqlvec
from sqlvec import errors
from sqlvec.executor.ddl.edit import Edit
from sqlvec.repl.cli import main
from sqlvec.storage import layout
from sqlvec.storage.pages import Pages
from sqlvec.tables import writing
from sqlvec.types.column import Column
from tests import damage
from tests.page_sizes import PAGE_SIZES, blank_file

pytestmark = pytest.mark.usefixtures("brief_calibration")

INDEXES = {
    "docs_pkey": None,
    "by_lower": "(lower(body)) WHERE id > 3",
    "by_tags": "USING gin (tags)",
    "by_graph": "USING hnsw (v vector_l2_ops)",
    "by_lists": "USING ivfflat (v vector_l2_ops)",
}
ROWS = "SELECT id, body, maker, tags, vector_send(v) FROM docs ORDER BY id"


@pytest.fixture(scope="module", params=PAGE_SIZES)
def whole(tmp_path_factory, request):
    path = tmp_path_factory.mktemp("whole") / "db"
    with sqlvec.connect(blank_file(path, request.param), autocommit=True) as db:
        db.execute("""
            CREATE TABLE makers (id int PRIMARY KEY); INSERT INTO makers VALUES (1);
            CREATE TABLE docs (id int PRIMARY KEY, body text NOT NULL CHECK (body <> ''),
                               maker int REFERENCES makers, tags int[], v vector(3));
            INSERT INTO docs SELECT i, 'Body ' || i, 1, ARRAY[i], ARRAY[sin(i), cos(i), i % 5]
            FROM generate_series(1, 1500) i""")
        for name, keys in list(INDEXES.items())[1:]:
            db.execute(f"CREATE INDEX {name} ON docs {keys}")
        db.execute("INSERT INTO docs VALUES (0, 'In the tail', 1, '{1}', '[0,0,0]')")
    return path.read_bytes()


@pytest.fixture
def file(whole, path):
    Path(path).write_bytes(whole)
    return Path(path)


def run(file, sql):
    with sqlvec.connect(file, autocommit=True) as db:
        cursor = db.execute(sql)
        return cursor.fetchall() if cursor.description else None


def opened(db, name="docs"):
    """The table as its connection stores it, ready to be written."""
    db.execute("LOCK docs")
    db._session.workspace.shared.start_writing()
    return db._session.workspace.table(db._session.names().relation(None, name, None))


def blocks_of(file, choose):
    """The ids under the block that `choose` finds in docs, the top one first."""
    with closing(sqlvec.connect(file)) as db:
        table = opened(db)
        return sorted(layout.reach(table.txn._framed, [choose(table)]), reverse=True)


def index_blocks(file, name):
    def choose(table):
        index = next(index for index in table.definition.indexes if index.name == name)
        return table.sealed.record.indexes[index.oid]

    return blocks_of(file, choose)


def node_of(file, id):
    with open(file, "rb") as stream:
        pages = Pages(stream, str(file))
        return next(pages.find(pages.metas()[1], [layout.block_key(id)]))


def overwrite(file, offset, data):
    with open(file, "rb+") as stream:
        stream.seek(offset)
        stream.write(data)


def spoil(file, id):
    overwrite(file, node_of(file, id).offset + layout.FRAME_HEADER, b"\xa5\x5a")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each file is tried in a child")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_no_damage_gives_a_signal_or_a_wrong_row(tmp_path):
    outcomes = list(damage.trials(tmp_path, range(16)))
    assert [each for each in outcomes if not damage.is_acceptable(each[2])] == []
    assert sum(outcome[1] == damage.REFUSED for *_, outcome in outcomes) > 5


def test_no_flipped_bit_in_a_header_leads_to_an_earlier_commit(path):
    for sql in ("CREATE TABLE t (n int)", *["INSERT INTO t VALUES (1)"] * 5):
        run(path, sql)
    whole, refused = Path(path).read_bytes(), 0
    page_size, root, commit = struct.unpack_from("I", whole, 40)[0], 128, 144
    for offset in root, commit, page_size + root, page_size + commit:
        for value in range(24):
            overwrite(path, offset, bytes([value]))
            try:
                assert run(path, "SELECT count(*) FROM t") == [(5,)]
            except errors.DataCorrupted:
                refused += 1
        overwrite(path, 0, whole)
    assert refused > 60


@pytest.mark.parametrize(
    ("name", "part"),
    [*zip([*INDEXES] * 2, ["top", "leaf", "page", "length"] * 3, strict=False)],
)
@pytest.mark.slow
def test_reindex_repairs_the_index_that_check_names(file, name, part):
    rows, ids = run(file, ROWS), index_blocks(file, name)
    if part in ("page", "length"):
        node = next(node for id in reversed(ids) if (node := node_of(file, id)).page)
        before, data = (16, bytes(2048)) if part == "page" else (2, b"\x7f")
        overwrite(file, node.offset - before, data)
    else:
        spoil(file, ids[0 if part == "top" else -1])
    (problem,) = sqlvec.check(file)
    assert (problem.table, problem.index) == ("docs", name)
    run(file, problem.hint.removesuffix(" repairs it."))
    assert sqlvec.check(file) == []
    assert verify(str(file), subdir=False) == []
    assert run(file, ROWS) == rows


def test_damaged_indexes_are_repaired_in_any_order(file):
    for id in [index_blocks(file, name)[0] for name in ("by_tags", "docs_pkey")]:
        spoil(file, id)
    assert [problem.index for problem in sqlvec.check(file)] == ["docs_pkey", "by_tags"]
    run(file, "REINDEX INDEX by_tags")
    run(file, "REINDEX INDEX docs_pkey")
    assert sqlvec.check(file) == []


def column_blocks(file, position):
    return blocks_of(file, lambda t: t.sealed.record.columns[t.definition.columns[position].id][0])


def test_reindex_computes_a_damaged_expression_again(file):
    spoil(file, column_blocks(file, 5)[-1])
    assert [problem.index for problem in sqlvec.check(file)] == ["by_lower"]
    run(file, "REINDEX TABLE docs")
    assert sqlvec.check(file) == []


def test_a_damaged_column_is_named_and_spares_the_others(file, capsys):
    spoil(file, id := column_blocks(file, 1)[-1])
    assert main(["check", str(file)]) == 1
    expected = f'column "body" of table "docs" is damaged: block {id} has a wrong checksum\nHINT'
    assert capsys.readouterr().out.startswith(expected)
    with pytest.raises(errors.DataCorrupted):
        run(file, "SELECT body FROM docs")
    assert run(file, "SELECT count(v) FROM docs") == [(1501,)]
    for copy in lambda: sqlvec.backup(file, f"{file}2"), lambda: run(file, "VACUUM FULL"):
        with pytest.raises(errors.DataCorrupted):
            copy()
    assert {each.suffix for each in file.parent.iterdir()} == {".db", ".db-lock"}
    run(file, "DROP TABLE docs")
    assert sqlvec.check(file) == []


@pytest.mark.parametrize("root", ["catalog", "table"])
def test_a_damaged_root_is_named(file, root):
    spoil(file, blocks_of(file, lambda t: t.root if root == "table" else t.txn.roots[0])[0])
    (problem,) = sqlvec.check(file)
    assert problem.message.startswith('table "docs"' if root == "table" else "the catalog")
    if root == "table":
        run(file, "DROP TABLE docs")
        assert sqlvec.check(file) == []


@pytest.mark.parametrize("size", [100, 8192, -4096 * 40])
def test_a_file_cut_while_open_is_reported_to_the_next_connection(file, size):
    with closing(sqlvec.connect(file)):
        os.truncate(file, size % file.stat().st_size)
        with pytest.raises(errors.DataCorrupted, match="cut short"):
            sqlvec.connect(file)
        assert "cut short" in sqlvec.check(file)[0].message


def test_check_sees_damage_to_what_its_process_has_read(file):
    id = column_blocks(file, 4)[-1]
    with sqlvec.connect(file, autocommit=True) as db:
        db.execute(ROWS)
        assert sqlvec.check(file) == []
        spoil(file, id)
        assert [problem.table for problem in sqlvec.check(file)] == ["docs"]


def test_a_damaged_list_of_free_pages_stops_writes_until_vacuum_full(file):
    rows = run(file, ROWS)
    overwrite(file, damage.tree_spans(file)[1]["free"][1][1] - 8, struct.pack("Q", 1))
    assert run(file, ROWS) == rows
    with pytest.raises(errors.DataCorrupted):
        run(file, "DELETE FROM docs")
    assert "VACUUM FULL" in sqlvec.check(file)[0].hint
    run(file, "VACUUM FULL")
    assert (sqlvec.check(file), run(file, ROWS)) == ([], rows)


def store_unchecked(file, column, value, indexes):
    """Change the first row behind the back of the constraints, and perhaps of the indexes."""
    with sqlvec.connect(file) as db:
        table = writing.seal(opened(db), lambda: None)
        target = table.definition.find_column(column)
        written = {target.id: (np.array([0]), Column.of(target.type, [value]))}
        edit = writing.Edit(written, writing.NO_SLOTS, writing.NO_SLOTS)
        if indexes == "follow":
            table = writing._edit(table, edit, lambda: None)
        else:
            table = writing._with_indexes(table.sealed.edited(edit), table.sealed.record.indexes)
        db._session.workspace._publish(table)


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("id", -5, {"docs_pkey": "missing: 1, extra: 1"}),
        ("tags", None, {"by_tags": "missing: 0, extra: 1"}),
        ("v", None, dict.fromkeys(["by_graph", "by_lists"], "rows that its table does not")),
        ("v", np.float32([9, -9, 9]), dict.fromkeys(["by_graph", "by_lists"], "other vectors")),
    ],
)
@pytest.mark.slow
def test_an_index_that_disagrees_with_its_table_is_found(file, column, value, expected):
    store_unchecked(file, column, value, indexes="stay")
    problems = sqlvec.check(file)
    assert [problem.index for problem in problems] == list(expected)
    assert all(expected[problem.index] in problem.message for problem in problems)
    run(file, "REINDEX TABLE docs")
    assert sqlvec.check(file) == []


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [("body", None, "null values"), ("body", "", "docs_body_check"), ("maker", 2, "maker_fkey")],
)
def test_a_violated_constraint_is_found(file, column, value, expected):
    store_unchecked(file, column, value, indexes="follow")
    (problem,) = sqlvec.check(file)
    assert expected in problem.message


def test_a_duplicate_key_is_found(file):
    run(file, "CREATE INDEX twice ON docs (maker)")
    with sqlvec.connect(file) as db:
        table = opened(db).definition
        Edit(db._session).put(table.with_part(replace(table.indexes[-1], unique=True)))
    (problem,) = sqlvec.check(file)
    assert problem.message.endswith("two rows have the same key")


def test_constraints_that_need_not_hold_are_no_problem(path):
    run(path, "CREATE TABLE t (n int, at timestamptz CHECK (at >= now()))")
    run(path, "INSERT INTO t VALUES (1, now()); ALTER TABLE t ADD CHECK (n > 1) NOT VALID")
    assert sqlvec.check(path) == []


def test_a_block_of_no_table_is_found(file):
    with lmdb.open(str(file), subdir=False) as env, env.begin(write=True) as raw:
        assert raw.put(layout.block_key(2), layout.frame(2, b"lost"), overwrite=False)
    (problem,) = sqlvec.check(file)
    assert problem.message.endswith("belong to no table: 1")
    run(file, "VACUUM FULL")
    assert sqlvec.check(file) == []


@pytest.mark.parametrize("content", [b"", b"not a database", bytes(8192)])
def test_what_is_no_database_is_reported_and_left_alone(path, content):
    Path(path).write_bytes(content)
    assert len(sqlvec.check(path)) == 1
    assert (Path(path).read_bytes(), os.listdir(Path(path).parent)) == (content, ["test.db"])
