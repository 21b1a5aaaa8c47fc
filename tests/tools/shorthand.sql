-- SQL that sqlvec takes and PostgreSQL does not: no CREATE EXTENSION, cosine(), and a late WHERE.
CREATE TABLE notes (
    id int PRIMARY KEY,
    key uuid DEFAULT uuid_generate_v4(),
    tag text,
    embedding vector(2) CHECK (cosine(embedding, '[1,1]') < 2)
);
CREATE INDEX ON notes USING hnsw (embedding vector_cosine_ops);
CREATE INDEX ON notes USING gin (tag gin_trgm_ops);
INSERT INTO notes (id, tag, embedding) VALUES (1, 'work', '[1,0]'), (2, 'home', '[0,1]'), (3, 'work', '[1,2]');
CREATE VIEW closest AS
    SELECT id FROM notes ORDER BY cosine(embedding, '[0,1]') LIMIT 1 WHERE tag = 'work';
CREATE TABLE tags (tag text, colour text);
INSERT INTO tags VALUES ('work', 'red');
CREATE VIEW matched AS SELECT id, colour FROM notes NATURAL JOIN tags WHERE tag % 'works' ORDER BY 1;
ALTER TABLE tags RENAME tag TO name;
ALTER TABLE tags ADD id int;
