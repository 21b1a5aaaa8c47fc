"""Write a small database with every type and kind of index, and record what it answers.

Run it once for each format version, with the first release that writes that version:

    python tests/formats/make.py tests/formats/1

That makes 1.db.xz and 1.json, which must then never change. Commit 2338a5e made those of version 1.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

import sqlvec

# For each type, two values. The second of a type without a fixed width needs a block of its own.
LONG = "long " * 500
VALUES = {
    "boolean": ("t", "f"),
    "smallint": ("-32768", "7"),
    "integer": ("2147483647", "-1"),
    "bigint": ("-9223372036854775808", "5000000000"),
    "oid": ("4294967295", "0"),
    "real": ("1.5", "NaN"),
    "double precision": ("-0.1", "Infinity"),
    "numeric": ("-12345678901234567890.0120", "NaN"),
    "numeric(6,2)": ("1234.5", "0"),
    "text": ("naïve 東京", LONG),
    "varchar(9)": ("", "varying"),
    "char(4)": ("a", "abcd"),
    "name": ("a_name", "B"),
    '"char"': ("x", "y"),
    "bytea": (r"\x00ff", LONG),
    "date": ("0044-03-15 BC", "infinity"),
    "time": ("24:00", "12:34:56.789"),
    "timestamp": ("2024-02-29 01:02:03.000004", "-infinity"),
    "timestamptz": ("2024-06-01 12:00+02", "1969-12-31 23:59:59Z"),
    "interval": ("1 year 2 mons -3 days 04:05:06.7", "0"),
    "uuid": ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"),
    "bit(3)": ("101", "000"),
    "varbit": ("110011001", ""),
    "mood": ("glad", "so-so"),
    "integer[]": ("{1,NULL,3}", "{{1,2},{3,4}}"),
    "text[]": ('{a,"b c"}', "{}"),
    "jsonb": ('{"b": [1, 2.50, null], "a": "é"}', f'"{LONG}"'),
    "tsvector": ("cat:1A,3 dog:2", "lone"),
    "vector(3)": ("[1,-2.5,3e10]", "[0,0,0]"),
    "vector": ("[1]", "[1,2,3,4,5]"),
    "halfvec(2)": ("[0.5,-65504]", "[1,1]"),
    "sparsevec(9)": ("{1:1.5,9:-2}/9", "{}/9"),
    "tsquery": ("cat & !(dog <-> fish:*)", "a"),
    "json": ('{"b": 1,  "b": 2}', "[]"),
    "jsonpath": ("$.a[*] ? (@ > 1)", "strict $.b"),
    "regconfig": ("english", "simple"),
    "regclass": ("pg_class", "pg_type"),
    "regtype": ("integer", "text"),
    "tid": ("(1,2)", "(0,1)"),
}
WITHOUT_B_TREE = 7  # the last so many

OBJECTS = """
CREATE EXTENSION vector; CREATE EXTENSION pg_trgm;
CREATE SCHEMA shop;
CREATE TABLE shop.makers (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text UNIQUE);
INSERT INTO shop.makers (name) VALUES ('one'), ('two'), (NULL), (NULL);
CREATE SEQUENCE tickets START 10 INCREMENT 5; SELECT nextval('tickets');
CREATE FUNCTION twice(n bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN 2 * n;
CREATE TABLE docs (
    id bigserial PRIMARY KEY, maker int NOT NULL REFERENCES shop.makers ON DELETE CASCADE,
    body text CHECK (body <> ''), gone int, meta jsonb, tags int[],
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED,
    v vector(4), h halfvec(4), s sparsevec(4), b bit(16));
INSERT INTO docs (maker, body, meta, tags, v, h, s, b)
SELECT 1 + i % 2, 'Running dogs ' || i % 50, jsonb_build_object('k', i % 7), ARRAY[i % 5, i % 11],
       v, v::halfvec, v::sparsevec, (i * 40503)::bit(16)
FROM generate_series(1, 1200) i,
     LATERAL (SELECT ARRAY[sin(i), cos(2 * i), sin(3 * i), 2]::vector AS v) AS vectors;
ALTER TABLE docs DROP gone, ADD later text DEFAULT 'filled';
CREATE INDEX ON docs (maker, body DESC);
CREATE INDEX ON docs (lower(body)) WHERE maker = 1;
CREATE INDEX ON docs USING hash (body);
CREATE INDEX ON docs USING gin (meta);
CREATE INDEX ON docs USING gin (meta jsonb_path_ops);
CREATE INDEX ON docs USING gin (tags);
CREATE INDEX ON docs USING gin (words);
CREATE INDEX ON docs USING gin (body gin_trgm_ops);
CREATE INDEX ON docs USING gist (body gist_trgm_ops);
CREATE INDEX ON docs USING hnsw (v vector_l2_ops) WITH (m = 8);
CREATE INDEX ON docs USING hnsw (v vector_l1_ops) WITH (m = 8);
CREATE INDEX ON docs USING hnsw (h halfvec_ip_ops) WITH (m = 8);
CREATE INDEX ON docs USING hnsw (s sparsevec_l2_ops) WITH (m = 8);
CREATE INDEX ON docs USING hnsw (b bit_jaccard_ops) WITH (m = 8);
CREATE INDEX ON docs USING ivfflat (v vector_cosine_ops) WITH (lists = 8);
CREATE INDEX ON docs USING ivfflat (b bit_hamming_ops) WITH (lists = 8);
CREATE TABLE moved AS SELECT i, array_fill(i % 9, ARRAY[512])::vector(512) AS v
FROM generate_series(1, 3000) i;
UPDATE moved SET v = array_fill(9, ARRAY[512])::vector WHERE i % 11 = 0;
CREATE TABLE waiting AS SELECT i, i % 3 AS k FROM generate_series(1, 30000) i;
CREATE INDEX ON waiting (k);
UPDATE waiting SET k = (k + 1) % 3 WHERE i % 110 = 0;
DELETE FROM docs WHERE id % 12 = 0;
UPDATE docs SET later = 'sealed' WHERE id % 3 = 1;
UPDATE docs SET body = 'In the tail', v = '[1,1,1,2]' WHERE id = 5;
DELETE FROM docs WHERE id = 7;
CREATE VIEW doubled AS SELECT twice(id) AS n FROM docs WHERE id < 4;
CREATE MATERIALIZED VIEW totals AS SELECT maker, count(*) FROM docs GROUP BY maker;
COMMENT ON TABLE docs IS 'A comment'
"""

FILTERS = (
    "id = 1000",
    "maker = 2 AND body = 'Running dogs 3'",
    "lower(body) = 'running dogs 4' AND maker = 1",
    "body = 'In the tail'",
    """meta @> '{"k": 3}'""",
    "tags @> '{2,10}'",
    "words @@ to_tsquery('english', 'run & 17')",
    "body LIKE '%gs 41%'",
)
DISTANCES = (
    "v <-> '[1,1,1,2]'",
    "v <+> '[0,1,0,2]'",
    "v <=> '[1,0,1,2]'",
    "h <#> '[1,0,1,0]'",
    "s <-> '{1:1,4:2}/4'",
    "b <%> '1111000011110000'",
    "b <~> '1010101010101010'",
)


def _statements():
    yield "CREATE TYPE mood AS ENUM ('sad', 'glad')"
    yield "ALTER TYPE mood ADD VALUE 'so-so' BEFORE 'glad'"
    columns = ", ".join(f"c{n} {type}" for n, type in enumerate(VALUES))
    yield f"CREATE TABLE types (id serial, {columns})"
    rows = [", ".join(f"$${pair[n]}$$" for pair in VALUES.values()) for n in (0, 1)]
    insert = f"INSERT INTO types VALUES (DEFAULT, {rows[0]}), (DEFAULT, {rows[1]})"
    yield insert
    yield "INSERT INTO types DEFAULT VALUES"
    for n in range(len(VALUES) - WITHOUT_B_TREE):
        yield f"CREATE INDEX ON types (c{n})"
    yield insert  # these stay in the tail
    yield from OBJECTS.split(";")


def _questions():
    for n in range(len(VALUES)):
        yield f"SELECT left(c{n}::text, 50) || ' ' || length(c{n}::text) FROM types ORDER BY id"
    for table, key in ("docs", "id"), ("moved", "i"), ("shop.makers", "id"), ("totals", "maker"):
        yield f"SELECT md5(string_agg(t::text, '' ORDER BY {key})) FROM {table} t"
    for condition in FILTERS:
        yield f"SELECT count(*) || ' ' || sum(id) FROM docs WHERE {condition}"
    for distance in DISTANCES:
        yield f"SELECT round(({distance})::numeric, 3)::text FROM docs ORDER BY {distance} LIMIT 3"
    yield "SELECT count(*) || ' ' || sum(i) FROM waiting WHERE k = 1"
    yield "SELECT n::text FROM doubled ORDER BY n"
    yield "SELECT last_value::text FROM tickets"
    yield "SELECT obj_description('docs'::regclass, 'pg_class')"


def main(stem):
    with tempfile.TemporaryDirectory() as folder:
        with sqlvec.connect(path := Path(folder, "db"), autocommit=True) as db:
            for sql in _statements():
                db.execute(sql)
            answers = {sql: [text for (text,) in db.execute(sql)] for sql in _questions()}
        Path(f"{stem}.db.xz").write_bytes(lzma.compress(path.read_bytes()))
    lines = (f"{json.dumps(sql)}: {json.dumps(rows)}" for sql, rows in answers.items())
    Path(f"{stem}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
