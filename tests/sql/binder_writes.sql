CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code varchar(3) DEFAULT 'new', n int, twice int GENERATED ALWAYS AS (n * 2) STORED, a int[], j jsonb, d date)
--> ok

INSERT INTO t (n, d) VALUES (1.6, '2024-01-02'), ('3', DEFAULT), (NULL, now()::date - (now()::date - '2024-01-01')) RETURNING *
--> id:23 | code:1043 | n:23 | twice:23 | a:1007 | j:3802 | d:1082
--> 1 | 'new' | 2 | 4 | None | None | date(2024-01-02)
--> 2 | 'new' | 3 | 6 | None | None | None
--> 3 | 'new' | None | None | None | None | date(2024-01-01)

INSERT INTO t DEFAULT VALUES RETURNING id, code
--> id:23 | code:1043
--> 4 | 'new'

INSERT INTO t VALUES (DEFAULT, 12, 4, DEFAULT) RETURNING t.*, 'done'
--> id:23 | code:1043 | n:23 | twice:23 | a:1007 | j:3802 | d:1082 | ?column?:25
--> 5 | '12' | 4 | 8 | None | None | None | 'done'

INSERT INTO t (d, n) SELECT '2024-03-04', NULL RETURNING d, n
--> d:1082 | n:23
--> date(2024-03-04) | None

INSERT INTO t (d) SELECT '2024-03-04' UNION SELECT '2024-03-05'
--> error 42804

INSERT INTO t (n) VALUES (generate_series(10, 11)) RETURNING id, n
--> id:23 | n:23
--> 7 | 10
--> 8 | 11

INSERT INTO t (n) VALUES ('1'::text)
--> error 42804

INSERT INTO t (code) VALUES ('long')
--> error 22001

INSERT INTO t (n) VALUES (1, 2)
--> error 42601

INSERT INTO t (n, d) VALUES (1)
--> error 42601

INSERT INTO t (n, n) VALUES (1, 2)
--> error 42701

INSERT INTO t (nothing) VALUES (1)
--> error 42703

INSERT INTO t (n) VALUES (n)
--> error 42703

INSERT INTO t (n) VALUES (count(*))
--> error 42803

INSERT INTO t (n) VALUES (DEFAULT + 1)
--> error 42601

INSERT INTO t (id) VALUES (50)
--> error 428C9

INSERT INTO t (twice) OVERRIDING SYSTEM VALUE VALUES (50)
--> error 428C9

INSERT INTO t (id) OVERRIDING SYSTEM VALUE VALUES (50) RETURNING id
--> id:23
--> 50

INSERT INTO t (id) OVERRIDING USER VALUE VALUES (60) RETURNING id = 60
--> ?column?:16
--> False

INSERT INTO t (n) VALUES (1) RETURNING old.n, new.n, old IS NULL
--> n:23 | n:23 | ?column?:16
--> None | 1 | True

INSERT INTO t (n) VALUES (1) RETURNING count(*)
--> error 42803

DELETE FROM t AS gone WHERE gone.id > 2 AND n = 1 RETURNING n, old.twice, new.twice
--> n:23 | twice:23 | twice:23
--> 1 | 2 | None

DELETE FROM t WHERE id > 2
--> ok 8

UPDATE t SET n = n + 1, code = DEFAULT, twice = DEFAULT RETURNING old.twice, new.twice, twice
--> twice:23 | twice:23 | twice:23
--> 4 | 6 | 6
--> 6 | 8 | 8

UPDATE t SET (n, code) = (0, DEFAULT), a[2] = 5, a[3] = '6', j['k']['m'] = '1' WHERE id = 1 RETURNING n, code, a::text, j
--> n:23 | code:1043 | a:25 | j:3802
--> 0 | 'new' | '[2:3]={5,6}' | {'k': {'m': 1}}

UPDATE t SET (n, code) = (SELECT id * 10, 'sub' WHERE id = 1) RETURNING id, n, code
--> id:23 | n:23 | code:1043
--> 1 | 10 | 'sub'
--> 2 | None | None

UPDATE t SET (n, code) = (SELECT 1)
--> error 42601

UPDATE t SET n = 1, n = 2
--> error 42601

UPDATE t SET id = 7
--> error 428C9

UPDATE t SET twice = 7
--> error 428C9

UPDATE t SET n = 'x' WHERE false
--> error 22P02

UPDATE t SET n = true
--> error 42804

UPDATE t SET n = max(n)
--> error 42803

UPDATE t x SET n = t.n
--> error 42P01

UPDATE t SET n = v.n FROM (VALUES (1, 100), (9, 900)) v (id, n) WHERE v.id = t.id RETURNING t.n, v.*
--> n:23 | id:23 | n:23
--> 100 | 1 | 100

UPDATE t SET n = n FROM (SELECT 1 AS n) v
--> error 42702

UPDATE t SET n = 1 FROM t
--> error 42712

UPDATE t SET n = v.m FROM LATERAL (SELECT t.n AS m) v
--> error 42P10

DELETE FROM t USING generate_series(2, 3) g WHERE g = id RETURNING id, g
--> id:23 | g:23
--> 2 | 2

WITH moved AS (DELETE FROM t RETURNING n) INSERT INTO t (n) SELECT n + 1 FROM moved RETURNING n
--> n:23
--> 101

WITH silent AS (UPDATE t SET n = 0) SELECT * FROM silent
--> error 0A000

SELECT * FROM (WITH w AS (DELETE FROM t RETURNING n) SELECT * FROM w) x
--> error 0A000

CREATE TABLE u (email text, team int, live bool DEFAULT true, hits int DEFAULT 0, CONSTRAINT one_seat UNIQUE (team, hits), CONSTRAINT sane CHECK (hits >= 0))
--> ok

CREATE UNIQUE INDEX ON u (lower(email)) WHERE live
--> ok

INSERT INTO u VALUES ('a', 1)
--> ok 1

INSERT INTO u VALUES ('A', 2) ON CONFLICT (lower(email)) DO NOTHING
--> error 42P10

INSERT INTO u VALUES ('A', 2) ON CONFLICT (email) WHERE live DO NOTHING
--> error 42P10

INSERT INTO u AS x VALUES ('A', 2) ON CONFLICT (lower(email)) WHERE live AND team > 0 DO UPDATE SET (hits, team) = (SELECT x.hits + 1, excluded.team) RETURNING *
--> email:25 | team:23 | live:16 | hits:23
--> 'a' | 2 | True | 1

INSERT INTO u VALUES ('b', 2, true, 1) ON CONFLICT (hits, team) DO UPDATE SET email = excluded.email WHERE u.live RETURNING email
--> email:25
--> 'b'

INSERT INTO u VALUES ('c', 2, true, 1) ON CONFLICT (hits, team) DO UPDATE SET hits = hits + 1
--> error 42702

INSERT INTO u VALUES ('c', 2, true, 1) ON CONFLICT ON CONSTRAINT one_seat DO NOTHING RETURNING excluded.email
--> error 42P01

INSERT INTO u VALUES ('c') ON CONFLICT ON CONSTRAINT sane DO NOTHING
--> error 42809

INSERT INTO u VALUES ('c') ON CONFLICT ON CONSTRAINT absent DO NOTHING
--> error 42704

INSERT INTO u VALUES ('c') ON CONFLICT (absent) DO NOTHING
--> error 42703

INSERT INTO u VALUES ('c') ON CONFLICT DO UPDATE SET hits = 1
--> error 42601

INSERT INTO u VALUES ('d', 2, true, 1), ('e', 3, true, 1) ON CONFLICT (team, hits) DO UPDATE SET email = excluded.email RETURNING old.email, email, xmax = 0 AS inserted
--> email:25 | email:25 | inserted:16
--> 'b' | 'd' | False
--> None | 'e' | True

CREATE TABLE notes (id serial, body text, stars int DEFAULT 1)
--> ok

CREATE VIEW liked AS SELECT stars AS score, body, upper(body) AS loud FROM notes WHERE stars > 0 ORDER BY id
--> ok

CREATE VIEW loved AS SELECT * FROM liked WHERE score > 2
--> ok

INSERT INTO liked VALUES (3, 'a'), (0, 'b'), (DEFAULT, 'c'), (3, 'a') RETURNING *
--> score:23 | body:25 | loud:25
--> 0 | 'b' | 'B'
--> 1 | 'c' | 'C'
--> 3 | 'a' | 'A'
--> 3 | 'a' | 'A'

INSERT INTO liked (loud) VALUES ('D')
--> error 0A000

UPDATE loved l SET score = score + 1, body = loud WHERE l.loud < 'Z' RETURNING *
--> score:23 | body:25 | loud:25
--> 4 | 'A' | 'A'
--> 4 | 'A' | 'A'

UPDATE liked SET stars = 1
--> error 42703

DELETE FROM liked WHERE body IN ('b', 'c') RETURNING loud
--> loud:25
--> 'C'

CREATE VIEW tally AS SELECT count(*) FROM notes
--> ok

DELETE FROM tally
--> error 55000

DELETE FROM notes a USING notes b WHERE a.body = b.body AND a.ctid > b.ctid
--> ok 1

DELETE FROM notes WHERE ctid IN (SELECT ctid FROM notes ORDER BY id LIMIT 1)
--> ok 1

SELECT *, tableoid::regclass::text FROM notes
--> id:23 | body:25 | stars:23 | tableoid:25
--> 2 | 'b' | 0 | 'notes'

SELECT ctid FROM liked
--> error 42703
