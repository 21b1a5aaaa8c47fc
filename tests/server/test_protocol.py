"""The protocol, message by message, against what PostgreSQL replies; and every binary form."""

import io
import json

import numpy as np
import pytest

import sqlvec
from tests.server import raw
from tests.server.exchanges import EXCHANGES, REPLIES, transcript
from tests.server.process import PASSWORD, connect
from tests.server.raw import SYNC, RawClient, bind, describe, execute, parse, query
from tests.server.values import VALUES, binary_form


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("protocol") / "test.db"
    with sqlvec.serve(path, port=0, password=PASSWORD) as server:
        yield server


@pytest.fixture
def client(server):
    with RawClient(server.port) as client:
        yield client.log_in()


@pytest.mark.parametrize("name", EXCHANGES)
def test_replies_are_those_of_postgresql(server, name):
    assert transcript(server.port, EXCHANGES[name]) == json.loads(REPLIES.read_text())[name]


def test_binary_forms_are_those_of_postgresql(server, client):
    with connect(server) as db:
        for literal, type, form in VALUES:
            assert binary_form(db, f"{literal}::{type}") == form, (literal, type)
            same = parse(f"SELECT $1::{type}::text = {literal}::{type}::text")
            replies = client.ask(same, bind(form, formats=(1,)), execute(), SYNC)
            assert "D:t" in replies, (literal, type)


def test_every_type_has_a_binary_form(server):
    with connect(server) as db:
        types = "SELECT oid::regtype::text FROM pg_type WHERE typname = ANY(%s) AND typtype = 'b'"
        names = db.execute(types, [list(sqlvec.types.registry.TYPES)]).fetchall()
        assert len(names) > 30
        for (name,) in names:
            assert binary_form(db, f"NULL::{name}") is None


def test_records_and_enums_in_binary(server):
    with connect(server) as db, db.transaction(force_rollback=True):
        db.execute("CREATE TYPE mood AS ENUM ('sad', 'ok')")
        row = db.execute("SELECT ROW(1, NULL::text, ARRAY[2.5::float8]), 'ok'::mood", binary=True)
        assert row.fetchone() == ((1, None, [2.5]), b"ok")


@pytest.mark.parametrize(
    ("type", "form", "sqlstate"),
    [
        ("vector", "000200003f800000", "22P03"),
        ("vector", "000100007fc00000", "22000"),
        ("vector", "00000000", "22000"),
        ("halfvec", "000100007c00", "22000"),
        ("sparsevec", "000000020000000100000000000000023f800000", "22000"),
        ("numeric", "00010000000000002710", "22P03"),
        ("time", "7fffffffffffffff", "22008"),
        ("date", "7ffffffe", "22008"),
        ("uuid", "00", "22P03"),
        ("jsonb", "027b7d", "22P03"),
        ("jsonb", "017b", "22P02"),
        ("text", "c3", "22021"),
        ("int4[]", "00000001000000000000001407ffffff00000001", "42804"),
        ("int4[]", "00000001000000000000001707ffffff00000001", "22P03"),
        ("tsquery", "000000010202", "22P03"),
    ],
)
def test_a_bad_binary_value_is_an_ordinary_error(client, type, form, sqlstate):
    sent = parse(f"SELECT $1::{type}"), bind(bytes.fromhex(form), formats=(1,)), execute(), SYNC
    assert client.ask(*sent).endswith(f"E:{sqlstate} Z:I")


def test_binary_copy_keeps_every_type(db):
    columns = ", ".join(f"{literal}::{type} AS c{n}" for n, (literal, type, _) in enumerate(VALUES))
    db.execute(f"CREATE TABLE t AS SELECT {columns}; INSERT INTO t DEFAULT VALUES")
    db.cursor().copy("COPY t TO STDOUT (FORMAT binary)", file := io.BytesIO())
    forms = [form for _, _, form in VALUES]
    assert file.getvalue() == raw.binary_copy([forms, [None] * len(forms)])
    db.cursor().copy("COPY t FROM STDIN (FORMAT binary)", io.BytesIO(file.getvalue()))
    rows = db.execute("TABLE t").fetchtext()
    assert rows[2:] == rows[:2]


@pytest.mark.parametrize("is_ragged", [False, True])
def test_binary_copy_of_many_pieces(db, is_ragged):
    vectors = np.random.default_rng(1).normal(size=(9000, 300)).astype(">f4")
    rows = [
        [id.to_bytes(8), b"x" * (id % 7 * is_ragged), b"\x01\x2c\0\0" + vector.tobytes()]
        for id, vector in enumerate(vectors)
    ]
    rows[-1][2] = None
    db.execute("CREATE TABLE t (id bigint PRIMARY KEY, s text, v vector(300))")

    def load(rows):
        data = io.BytesIO(raw.binary_copy(rows))
        return db.cursor().copy("COPY t FROM STDIN (FORMAT binary)", data).rowcount

    not_finite = [rows[8000][0], rows[8000][1], rows[8000][2][:-4] + b"\x7f\x80\0\0"]
    for bad, sqlstate in ((not_finite, "22000"), (rows[8000][:2], "22P04")):
        with pytest.raises(sqlvec.Error, match="line 8001") as caught:
            load([*rows[:8000], bad, *rows[8001:]])
        assert caught.value.sqlstate == sqlstate
    with pytest.raises(sqlvec.errors.UniqueViolation):
        load([*rows, rows[0]])
    assert load(rows) == len(rows)
    db.cursor().copy("COPY (TABLE t ORDER BY id) TO STDOUT (FORMAT binary)", file := io.BytesIO())
    assert file.getvalue() == raw.binary_copy(rows)


def test_later_versions_and_extensions_are_negotiated(server):
    with RawClient(server.port) as client:
        client.log_in(version=(3, 7), **{"_pq_.new": "1"})
        assert client.greeting[0] == ("v", b"\0\3\0\2\0\0\0\1_pq_.new\0")
        assert len(client.key) == 36
    with RawClient(server.port) as client:
        assert client.ask(raw.startup((2, 0))) == "E:0A000"


def test_a_repeated_packet_sees_every_change(server, client):
    """It is answered in one step, which must never differ from the long way."""
    client.ask(query("CREATE TABLE keyed (id int PRIMARY KEY, s text)"))
    client.ask(query("INSERT INTO keyed VALUES (1, 'a'), (2, 'b')"))
    client.ask(parse("SELECT s FROM keyed WHERE id = $1", "k"), SYNC)

    def after(sql, value=b"1", most=0):
        for _ in range(5):
            client.ask(bind(b"2", statement="k"), describe("P"), execute(most=most), SYNC)
        client.ask(query(sql))
        sent = bind(value, statement="k"), describe("P"), execute(most=most), SYNC
        return " ".join(word for word in client.ask(*sent).split(" ") if word[0] not in "2T")

    assert after("") == "D:a C:SELECT 1 Z:I"
    assert after("", b"300") == after("", None) == "C:SELECT 0 Z:I"
    assert after("", b"x") == "E:22P02 Z:I"
    assert after("UPDATE keyed SET s = 'c'") == "D:c C:SELECT 1 Z:I"
    assert after("BEGIN", most=1) == "D:c s Z:T"
    assert client.ask(execute(), SYNC) == "C:SELECT 0 Z:T"
    assert after("SELECT 1/0") == "E:25P02 Z:E"
    client.ask(query("ROLLBACK"))
    assert after("DEALLOCATE k; PREPARE k AS SELECT $1::int + 8") == "D:9 C:SELECT 1 Z:I"
    client.ask(raw.close("S", "k"), parse("SELECT s FROM keyed WHERE id = $1", "k"), SYNC)
    assert after("ALTER TABLE keyed ALTER s TYPE varchar(5)") == "E:0A000 Z:I"
