CREATE TABLE item (id int, code varchar(4) DEFAULT 'none', price int CHECK (price > 0))
--> ok

INSERT INTO item VALUES (1, 'Aa', 10), (2, 'bB', 25), (3, NULL, NULL)
--> ok 3

ALTER TABLE item ADD n serial, ADD twice int GENERATED ALWAYS AS (price * 2) STORED,
  ADD tags text[] NOT NULL DEFAULT '{a,"b c"}', ADD ratio float8 DEFAULT 1 / 3.0, ADD v vector(2) DEFAULT '[1,2]'
--> ok

SELECT * FROM item ORDER BY id
--> id:23 | code:1043 | price:23 | n:23 | twice:23 | tags:1009 | ratio:701 | v:extension
--> 1 | 'Aa' | 10 | 1 | 20 | ['a', 'b c'] | 0.333333 | float32[1.0, 2.0]
--> 2 | 'bB' | 25 | 2 | 50 | ['a', 'b c'] | 0.333333 | float32[1.0, 2.0]
--> 3 | None | None | 3 | None | ['a', 'b c'] | 0.333333 | float32[1.0, 2.0]

ALTER TABLE item ADD token uuid UNIQUE DEFAULT gen_random_uuid()
--> ok

SELECT count(DISTINCT token) FROM item
--> count:20
--> 3

ALTER TABLE item ADD same int UNIQUE DEFAULT 1
--> error 23505

ALTER TABLE item ADD low int DEFAULT 0 CHECK (low > 0)
--> error 23514

ALTER TABLE item ADD broken int DEFAULT 1 / 0
--> error 22012

ALTER TABLE item ADD key int PRIMARY KEY
--> error 23502

ALTER TABLE item DROP token, DROP tags, DROP ratio, DROP COLUMN IF EXISTS absent, DROP v
--> ok

ALTER TABLE item DROP price
--> error 2BP01

ALTER TABLE item ALTER price TYPE bigint
--> error 0A000

ALTER TABLE item ALTER twice SET EXPRESSION AS (price * 3)
--> ok

SELECT id, twice FROM item
--> id:23 | twice:23
--> 1 | 30
--> 2 | 75
--> 3 | None

ALTER TABLE item ALTER twice TYPE numeric(6, 1)
--> ok

ALTER TABLE item ALTER twice SET DEFAULT 1
--> error 42601

ALTER TABLE item ALTER twice DROP EXPRESSION
--> ok

UPDATE item SET twice = 1 WHERE id = 3 RETURNING *
--> id:23 | code:1043 | price:23 | n:23 | twice:1700
--> 3 | None | None | 3 | Decimal(1.0)

CREATE UNIQUE INDEX item_lower ON item (lower(code)) WHERE price > 5
--> ok

ALTER TABLE item RENAME code TO "Label"
--> ok

ALTER TABLE item RENAME price TO cost
--> ok

ALTER TABLE item RENAME cost TO id
--> error 42701

ALTER TABLE item RENAME price TO cost
--> error 42703

SELECT indexdef FROM pg_indexes WHERE tablename = 'item'
--> indexdef:25
--> 'CREATE UNIQUE INDEX item_lower ON public.item USING btree (lower(("Label")::text)) WHERE (cost > 5)'

INSERT INTO item (id, "Label", cost) VALUES (4, 'AA', 6)
--> error 23505

INSERT INTO item (id, cost) VALUES (4, -1)
--> error 23514

ALTER TABLE item ALTER "Label" TYPE varchar(1)
--> error 22001

ALTER TABLE item ALTER "Label" TYPE text USING 'same'
--> error 23505

ALTER TABLE item ALTER "Label" TYPE int USING length("Label")
--> error 42804

ALTER TABLE item ALTER cost TYPE numeric USING cost - 10
--> error 23514

ALTER TABLE item ALTER "Label" TYPE text, ALTER cost TYPE numeric(5, 2) USING cost / 2.0
--> ok

INSERT INTO item (id, "Label", cost) VALUES (4, 'BB', 6)
--> error 23505

INSERT INTO item (id, cost) VALUES (4, 0.5) RETURNING id, "Label", cost
--> id:23 | Label:25 | cost:1700
--> 4 | 'none' | Decimal(0.50)

SELECT attname, attnum FROM pg_attribute WHERE attrelid = 'item'::regclass AND attnum > 0 AND NOT attisdropped
--> attname:19 | attnum:21
--> 'Label' | 2
--> 'cost' | 3
--> 'id' | 1
--> 'n' | 4
--> 'twice' | 5

ALTER TABLE item DROP cost
--> ok

SELECT count(*) FROM pg_indexes WHERE tablename = 'item'
--> count:20
--> 0

ALTER TABLE ONLY public.item ADD CONSTRAINT item_key PRIMARY KEY (id)
--> ok

ALTER TABLE item ADD PRIMARY KEY (n)
--> error 42P16

ALTER TABLE item ALTER id DROP NOT NULL
--> error 42P16

CREATE TABLE part (item int, amount int)
--> ok

INSERT INTO part VALUES (1, 1), (9, -1), (NULL, 2)
--> ok 3

ALTER TABLE part ADD FOREIGN KEY (item) REFERENCES item
--> error 23503

ALTER TABLE part ADD FOREIGN KEY (item) REFERENCES item NOT VALID, ADD CHECK (amount > 0) NOT VALID
--> ok

INSERT INTO part VALUES (8, 1)
--> error 23503

ALTER TABLE part VALIDATE CONSTRAINT part_item_fkey
--> error 23503

ALTER TABLE part VALIDATE CONSTRAINT part_amount_check
--> error 23514

DELETE FROM part WHERE item = 9
--> ok 1

ALTER TABLE part VALIDATE CONSTRAINT part_item_fkey, VALIDATE CONSTRAINT part_amount_check
--> ok

ALTER TABLE item ALTER id TYPE text
--> error 42804

ALTER TABLE item ALTER id TYPE bigint USING id + 100
--> error 23503

ALTER TABLE item ALTER id TYPE bigint
--> ok

ALTER TABLE part ALTER item TYPE smallint
--> ok

DELETE FROM item WHERE id = 1
--> error 23503

ALTER TABLE part ALTER CONSTRAINT part_item_fkey DEFERRABLE INITIALLY DEFERRED
--> ok

ALTER TABLE part ALTER CONSTRAINT part_amount_check DEFERRABLE
--> error 42809

ALTER TABLE part RENAME CONSTRAINT part_amount_check TO part_item_fkey
--> error 42710

ALTER TABLE part RENAME CONSTRAINT part_amount_check TO positive
--> ok

-- Drops come first, whatever the order written.
ALTER TABLE part ADD CONSTRAINT positive CHECK (amount >= 0), DROP CONSTRAINT positive
--> ok

ALTER TABLE part DROP CONSTRAINT absent
--> error 42704

ALTER TABLE part DROP CONSTRAINT IF EXISTS absent
--> ok

ALTER TABLE item DROP CONSTRAINT item_key
--> error 2BP01

ALTER TABLE item DROP CONSTRAINT item_key CASCADE
--> ok

INSERT INTO part VALUES (77, 0)
--> ok 1

CREATE UNIQUE INDEX ready ON item (id)
--> ok

ALTER TABLE item ADD CONSTRAINT adopted PRIMARY KEY USING INDEX ready
--> ok

ALTER INDEX adopted RENAME TO item_pk
--> ok

SELECT conname FROM pg_constraint WHERE conrelid = 'item'::regclass
--> conname:19
--> 'item_id_not_null'
--> 'item_n_not_null'
--> 'item_pk'

ALTER TABLE part ALTER amount ADD GENERATED ALWAYS AS IDENTITY
--> error 55000

ALTER TABLE part ALTER amount SET NOT NULL
--> ok

ALTER TABLE part ALTER amount ADD GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME public.amounts START WITH 5 NO MINVALUE CACHE 1)
--> ok

INSERT INTO part (item) VALUES (1) RETURNING amount
--> amount:23
--> 5

ALTER TABLE part ALTER amount SET GENERATED BY DEFAULT SET INCREMENT BY 10 RESTART WITH 40
--> ok

ALTER TABLE part ALTER amount TYPE bigint
--> ok

INSERT INTO part VALUES (1, DEFAULT), (1, 3), (1, DEFAULT) RETURNING amount
--> amount:20
--> 3
--> 40
--> 50

DROP SEQUENCE amounts CASCADE
--> error 2BP01

ALTER TABLE part ALTER amount DROP DEFAULT
--> error 42601

ALTER TABLE part ALTER amount DROP IDENTITY
--> ok

ALTER TABLE part ALTER amount DROP IDENTITY
--> error 55000

SELECT nextval('amounts')
--> error 42P01

ALTER TABLE part DROP CONSTRAINT part_amount_not_null
--> ok

INSERT INTO part DEFAULT VALUES RETURNING *
--> item:21 | amount:20
--> None | None

ALTER TABLE item ALTER "Label" SET STORAGE PLAIN, ALTER id SET STATISTICS 500, SET (fillfactor = 90), OWNER TO CURRENT_USER
--> ok

ALTER TABLE item ALTER absent SET STORAGE PLAIN
--> error 42703

ALTER TABLE item RENAME TO part
--> error 42P07

ALTER TABLE IF EXISTS absent ADD a int
--> ok

ALTER TABLE absent ADD a int
--> error 42P01

ALTER TABLE pg_class ADD a int
--> error 42501

ALTER TABLE item_pk ADD a int
--> error 42809

ALTER TABLE item RENAME TO article
--> ok

ALTER TABLE item_n_seq RENAME TO article_n_seq
--> ok

CREATE SCHEMA shop
--> ok

ALTER TABLE article SET SCHEMA shop
--> ok

ALTER SCHEMA shop RENAME TO store
--> ok

SELECT column_default FROM information_schema.columns WHERE table_name = 'article' AND column_name = 'n'
--> column_default:1043
--> "nextval('store.article_n_seq'::regclass)"

INSERT INTO store.article (id) VALUES (50) RETURNING n
--> n:23
--> 8

-- Changes of type in one statement are made together.
CREATE TABLE node (id int PRIMARY KEY, parent int REFERENCES node, low int, high int, CHECK (low <> high))
--> ok

INSERT INTO node VALUES (1, NULL, 10, 20), (2, 1, 30, 40)
--> ok 2

ALTER TABLE node ALTER id TYPE text, ALTER parent TYPE text, ALTER low TYPE text USING high, ALTER high TYPE text USING low
--> ok

TABLE node
--> id:25 | parent:25 | low:25 | high:25
--> '1' | None | '20' | '10'
--> '2' | '1' | '40' | '30'

INSERT INTO node VALUES ('3', '9')
--> error 23503

ALTER TABLE node ALTER low TYPE varchar, ALTER low TYPE name
--> error 0A000

BEGIN
--> ok

ALTER TABLE node ADD weight int DEFAULT 4
--> ok

SAVEPOINT before
--> ok

ALTER TABLE node DROP weight, ALTER low TYPE varchar(5) USING 'x'
--> ok

ROLLBACK TO before
--> ok

INSERT INTO node (id, weight) VALUES ('3', NULL)
--> ok 1

COMMIT
--> ok

TABLE node
--> id:25 | parent:25 | low:25 | high:25 | weight:23
--> '1' | None | '20' | '10' | 4
--> '2' | '1' | '40' | '30' | 4
--> '3' | None | None | None | None

CREATE TYPE plumage AS ENUM ('drab')
--> ok

CREATE TABLE moults (id int, coats plumage[] DEFAULT ARRAY[]::plumage[])
--> ok

ALTER TYPE plumage RENAME TO old_plumage
--> ok

CREATE TYPE plumage AS ENUM ('bright')
--> ok

INSERT INTO moults (id) VALUES (1) RETURNING coats::text, pg_typeof(coats)::text
--> coats:25 | pg_typeof:25
--> '{}' | 'old_plumage[]'
