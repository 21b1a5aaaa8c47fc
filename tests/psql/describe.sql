CREATE EXTENSION vector;
CREATE SCHEMA app;
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE authors (id serial PRIMARY KEY, name varchar(40) NOT NULL UNIQUE, feeling mood DEFAULT 'ok');
CREATE TABLE docs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  author int REFERENCES authors ON DELETE CASCADE,
  body text COLLATE "C" CHECK (body <> ''),
  size int GENERATED ALWAYS AS (length(body)) STORED,
  meta jsonb,
  embedding vector(3)
);
CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops) WITH (m = 8);
CREATE UNIQUE INDEX docs_lower ON docs (lower(body), id DESC) WHERE size > 3;
CREATE TABLE app."Mixed Case" (a numeric(5,2)[]);
CREATE VIEW short AS SELECT id FROM docs;
CREATE MATERIALIZED VIEW sizes AS SELECT size FROM docs;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql RETURN 2 * n;
COMMENT ON COLUMN docs.body IS 'the text';
COMMENT ON TABLE docs IS 'documents';
\d
\dt
\di
\dt app.*
\dt *."Mix"*
\dtv ?h*
\d docs
\d+ docs
\d authors
\d app."Mixed Case"
\d docs_*
\d authors_id_seq
\d short
\d sizes
\df tw*
