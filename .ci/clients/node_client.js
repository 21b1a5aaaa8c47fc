// node-postgres with pgvector's package, on the empty database at the URL given.
const assert = require("node:assert/strict");
const { Readable } = require("node:stream");
const { text } = require("node:stream/consumers");
const { pipeline } = require("node:stream/promises");
const { Pool } = require("pg");
const copy = require("pg-copy-streams");
const Cursor = require("pg-cursor");
const pgvector = require("pgvector/pg");

async function main(pool) {
  const db = await pool.connect();
  await db.query(`
    CREATE EXTENSION vector;
    CREATE TABLE notes (id serial PRIMARY KEY, body text UNIQUE, tags text[], meta jsonb,
                        seen timestamptz, raw bytea, embedding vector(2));
    CREATE INDEX ON notes USING hnsw (embedding vector_l2_ops)`);
  await pgvector.registerTypes(db);

  const note = ["é'", ["a", null, "b,c"], { n: [1] }, new Date(1e12), Buffer.from([0, 255])];
  const inserted = await db.query({
    text: "INSERT INTO notes VALUES (DEFAULT, $1, $2, $3, $4, $5, $6) RETURNING *",
    values: [...note, pgvector.toSql([0.5, -1])],
    rowMode: "array",
  });
  assert.deepEqual(inserted.rows, [[1, ...note, [0.5, -1]]]);

  const lines = Array.from({ length: 500 }, (_, n) => `n${n}\t[${n},0]\n`);
  await pipeline(Readable.from(lines), db.query(copy.from("COPY notes (body, embedding) FROM STDIN")));
  const out = "COPY (SELECT body, embedding FROM notes WHERE id > 1 ORDER BY id) TO STDOUT";
  assert.equal(await text(db.query(copy.to(out))), lines.join(""));

  const nearest = "SELECT body FROM notes ORDER BY embedding <-> $1 LIMIT $2";
  await Promise.all(
    Array.from({ length: 40 }, async (_, n) => {
      const found = await pool.query({ name: "near", text: nearest, values: [`[${n + 5.1},0]`, 2] });
      assert.deepEqual(found.rows, [{ body: `n${n + 5}` }, { body: `n${n + 6}` }]);
    }),
  );

  const cursor = db.query(new Cursor("SELECT id FROM notes WHERE id > $1 ORDER BY id", [498]));
  assert.deepEqual(await cursor.read(2), [{ id: 499 }, { id: 500 }]);
  assert.deepEqual(await cursor.read(2), [{ id: 501 }]);
  await cursor.close();

  await db.query("BEGIN; DELETE FROM notes WHERE id = 1");
  await assert.rejects(db.query("INSERT INTO notes (body) VALUES ($1)", ["n1"]), {
    code: "23505",
    schema: "public",
    constraint: "notes_body_key",
  });
  await db.query("ROLLBACK");
  await assert.rejects(db.query("SELECT $1::int, $2::int", [1]), { code: "08P01" });
  assert.deepEqual((await db.query("SELECT count(*) FROM notes")).rows, [{ count: "501" }]);
  db.release();
  await pool.end();
  console.log("node-postgres: ok");
}

main(new Pool({ connectionString: process.argv[2] }));
