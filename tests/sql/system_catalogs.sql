CREATE SCHEMA shop
--> ok

CREATE TYPE shop.state AS ENUM ('new', 'paid')
--> ok

ALTER TYPE shop.state ADD VALUE 'held' BEFORE 'paid'
--> ok

CREATE TABLE "Owner" (id serial PRIMARY KEY, gone int, name varchar(9) NOT NULL DEFAULT 'x', code char(2), UNIQUE (code, name))
--> ok

ALTER TABLE "Owner" DROP COLUMN gone
--> ok

CREATE TABLE shop.orders (id bigint GENERATED ALWAYS AS IDENTITY (START 5) PRIMARY KEY,
  owner int REFERENCES "Owner" ON DELETE CASCADE DEFERRABLE, state shop.state DEFAULT 'new',
  total numeric(6, 2) CHECK (total > 0 AND total * 2 + 1 < 100 OR total IS NULL), twice numeric GENERATED ALWAYS AS (total * 2) STORED,
  at timestamptz(3), span interval day to second(2), tags varchar(4)[], flags bit(3), score real, meta jsonb, v vector(2), key uuid,
  name varchar(9), code char(2), FOREIGN KEY (name, code) REFERENCES "Owner" (name, code) MATCH FULL ON UPDATE SET NULL)
--> ok

CREATE INDEX by_name ON shop.orders (lower(name) text_pattern_ops DESC, (owner + 1) NULLS FIRST) INCLUDE (at) WHERE owner > 1 AND NOT (score < 2)
--> ok

CREATE INDEX by_meta ON shop.orders USING gin (meta)
--> ok

CREATE INDEX by_path ON shop.orders USING gin (meta jsonb_path_ops)
--> ok

CREATE INDEX by_v ON shop.orders USING hnsw (v vector_l2_ops) WITH (m = 4, ef_construction = 16)
--> ok

CREATE UNIQUE INDEX by_key ON shop.orders (key) NULLS NOT DISTINCT
--> ok

CREATE VIEW shop.totals AS SELECT id, total FROM shop.orders
--> ok

CREATE MATERIALIZED VIEW shop.kept AS SELECT 1 AS one WITH NO DATA
--> ok

CREATE SEQUENCE shop.ticket AS smallint INCREMENT -2 CYCLE
--> ok

CREATE FUNCTION shop.scaled(x int, factor numeric DEFAULT 2) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT x * factor'
--> ok

COMMENT ON TABLE shop.orders IS 'All orders'
--> ok

COMMENT ON COLUMN "Owner".code IS 'Two letters'
--> ok

COMMENT ON CONSTRAINT orders_pkey ON shop.orders IS 'The key'
--> ok

-- Names as oids.
SELECT '"Owner"'::regclass, 'SHOP . orders'::regclass, 'pg_class'::regclass::oid, 0::regclass, 7::regclass, 'shop'::regnamespace
--> regclass:2205 | regclass:2205 | oid:26 | regclass:2205 | regclass:2205 | regnamespace:4089
--> '"Owner"' | 'shop.orders' | 1259 | '-' | '7' | 'shop'

SELECT 'int'::regtype, 'varchar(3)[]'::regtype, 'shop.state'::regtype, 1184::regtype::text, 'shop.scaled'::regproc, pg_typeof(1.0)
--> regtype:2206 | regtype:2206 | regtype:2206 | text:25 | regproc:24 | pg_typeof:2206
--> 'integer' | 'character varying[]' | 'shop.state' | 'timestamp with time zone' | 'shop.scaled' | 'numeric'

SELECT to_regclass('owner'), to_regclass('no.such'), to_regclass('a b'), to_regtype('nothing'), to_regnamespace('none')
--> to_regclass:2205 | to_regclass:2205 | to_regclass:2205 | to_regtype:2206 | to_regnamespace:4089
--> None | None | None | None | None

SELECT 'Owner'::regclass
--> error 42P01

SELECT 'a b'::regclass
--> error 42602

SELECT 'nothing'::regtype
--> error 42704

SELECT 'abs'::regproc
--> error 42725

SELECT 'none'::regnamespace
--> error 3F000

SELECT format_type(1042, NULL), format_type(1042, -1), format_type(1015, 9), format_type(1700, 393222), format_type(1, -1), format_type(23, 5)
--> format_type:25 | format_type:25 | format_type:25 | format_type:25 | format_type:25 | format_type:25
--> 'character' | 'bpchar' | 'character varying(5)[]' | 'numeric(6,2)' | '???' | 'integer'

-- pg_catalog.
SELECT relname, relkind, relpersistence, relhasindex, relchecks, relhastriggers, relispopulated, reloptions, amname
  FROM pg_class AS c LEFT JOIN pg_am AS a ON a.oid = relam WHERE relnamespace = 'shop'::regnamespace
--> relname:19 | relkind:18 | relpersistence:18 | relhasindex:16 | relchecks:21 | relhastriggers:16 | relispopulated:16 | reloptions:1009 | amname:19
--> 'by_key' | 'i' | 'p' | False | 0 | False | True | None | 'btree'
--> 'by_meta' | 'i' | 'p' | False | 0 | False | True | None | 'gin'
--> 'by_name' | 'i' | 'p' | False | 0 | False | True | None | 'btree'
--> 'by_path' | 'i' | 'p' | False | 0 | False | True | None | 'gin'
--> 'by_v' | 'i' | 'p' | False | 0 | False | True | ['m=4', 'ef_construction=16'] | 'hnsw'
--> 'kept' | 'm' | 'p' | False | 0 | False | False | None | 'heap'
--> 'orders' | 'r' | 'p' | True | 1 | True | True | None | 'heap'
--> 'orders_id_seq' | 'S' | 'p' | False | 0 | False | True | None | None
--> 'orders_pkey' | 'i' | 'p' | False | 0 | False | True | None | 'btree'
--> 'ticket' | 'S' | 'p' | False | 0 | False | True | None | None
--> 'totals' | 'v' | 'p' | False | 0 | False | True | None | None

SELECT attname, attnum, format_type(atttypid, atttypmod), atttypmod, attlen, attbyval, attalign, attstorage, attnotnull, attidentity,
  attgenerated, attcollation, pg_get_expr(adbin, adrelid), pg_get_expr(adbin, adrelid, true), col_description(attrelid, attnum)
  FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid IN ('shop.orders'::regclass, '"Owner"'::regclass) AND attnum > 0 AND NOT attisdropped
--> attname:19 | attnum:21 | format_type:25 | atttypmod:23 | attlen:21 | attbyval:16 | attalign:18 | attstorage:18 | attnotnull:16 | attidentity:18 | attgenerated:18 | attcollation:26 | pg_get_expr:25 | pg_get_expr:25 | col_description:25
--> 'at' | 6 | 'timestamp(3) with time zone' | 3 | 8 | True | 'd' | 'p' | False | '' | '' | 0 | None | None | None
--> 'code' | 15 | 'character(2)' | 6 | -1 | False | 'i' | 'x' | False | '' | '' | 100 | None | None | None
--> 'code' | 4 | 'character(2)' | 6 | -1 | False | 'i' | 'x' | False | '' | '' | 100 | None | None | 'Two letters'
--> 'flags' | 9 | 'bit(3)' | 3 | -1 | False | 'i' | 'x' | False | '' | '' | 0 | None | None | None
--> 'id' | 1 | 'bigint' | -1 | 8 | True | 'd' | 'p' | True | 'a' | '' | 0 | None | None | None
--> 'id' | 1 | 'integer' | -1 | 4 | True | 'i' | 'p' | True | '' | '' | 0 | 'nextval(\'"Owner_id_seq"\'::regclass)' | 'nextval(\'"Owner_id_seq"\'::regclass)' | None
--> 'key' | 13 | 'uuid' | -1 | 16 | False | 'c' | 'p' | False | '' | '' | 0 | None | None | None
--> 'meta' | 11 | 'jsonb' | -1 | -1 | False | 'i' | 'x' | False | '' | '' | 0 | None | None | None
--> 'name' | 14 | 'character varying(9)' | 13 | -1 | False | 'i' | 'x' | False | '' | '' | 100 | None | None | None
--> 'name' | 3 | 'character varying(9)' | 13 | -1 | False | 'i' | 'x' | True | '' | '' | 100 | "'x'::character varying" | "'x'::character varying" | None
--> 'owner' | 2 | 'integer' | -1 | 4 | True | 'i' | 'p' | False | '' | '' | 0 | None | None | None
--> 'score' | 10 | 'real' | -1 | 4 | True | 'i' | 'p' | False | '' | '' | 0 | None | None | None
--> 'span' | 7 | 'interval day to second(2)' | 470286338 | 16 | False | 'd' | 'p' | False | '' | '' | 0 | None | None | None
--> 'state' | 3 | 'shop.state' | -1 | 4 | True | 'i' | 'p' | False | '' | '' | 0 | "'new'::shop.state" | "'new'::shop.state" | None
--> 'tags' | 8 | 'character varying(4)[]' | 8 | -1 | False | 'i' | 'x' | False | '' | '' | 100 | None | None | None
--> 'total' | 4 | 'numeric(6,2)' | 393222 | -1 | False | 'i' | 'm' | False | '' | '' | 0 | None | None | None
--> 'twice' | 5 | 'numeric' | -1 | -1 | False | 'i' | 'm' | False | '' | 's' | 0 | '(total * (2)::numeric)' | 'total * 2::numeric' | None
--> 'v' | 12 | 'vector(2)' | 2 | -1 | False | 'i' | 'e' | False | '' | '' | 0 | None | None | None

SELECT indexrelid::regclass, indisunique, indisprimary, indnatts, indkey, indkey[0], indoption, pg_get_indexdef(indexrelid),
  pg_get_indexdef(indexrelid, 0, true), pg_get_indexdef(indexrelid, 2, true), pg_get_expr(indpred, indrelid), opcname, opcdefault
  FROM pg_index JOIN pg_opclass AS o ON o.oid = indclass[0] WHERE indrelid IN ('shop.orders'::regclass, '"Owner"'::regclass)
--> indexrelid:2205 | indisunique:16 | indisprimary:16 | indnatts:21 | indkey:22 | indkey:21 | indoption:22 | pg_get_indexdef:25 | pg_get_indexdef:25 | pg_get_indexdef:25 | pg_get_expr:25 | opcname:19 | opcdefault:16
--> '"Owner_code_name_key"' | True | False | 2 | '4 3' | 4 | '0 0' | 'CREATE UNIQUE INDEX "Owner_code_name_key" ON public."Owner" USING btree (code, name)' | 'CREATE UNIQUE INDEX "Owner_code_name_key" ON "Owner" USING btree (code, name)' | 'name' | None | 'bpchar_ops' | True
--> '"Owner_pkey"' | True | True | 1 | '1' | 1 | '0' | 'CREATE UNIQUE INDEX "Owner_pkey" ON public."Owner" USING btree (id)' | 'CREATE UNIQUE INDEX "Owner_pkey" ON "Owner" USING btree (id)' | '' | None | 'int4_ops' | True
--> 'shop.by_key' | True | False | 1 | '13' | 13 | '0' | 'CREATE UNIQUE INDEX by_key ON shop.orders USING btree (key) NULLS NOT DISTINCT' | 'CREATE UNIQUE INDEX by_key ON shop.orders USING btree (key) NULLS NOT DISTINCT' | '' | None | 'uuid_ops' | True
--> 'shop.by_meta' | False | False | 1 | '11' | 11 | '0' | 'CREATE INDEX by_meta ON shop.orders USING gin (meta)' | 'CREATE INDEX by_meta ON shop.orders USING gin (meta)' | '' | None | 'jsonb_ops' | True
--> 'shop.by_name' | False | False | 3 | '0 0 6' | 0 | '3 2' | 'CREATE INDEX by_name ON shop.orders USING btree (lower((name)::text) text_pattern_ops DESC, ((owner + 1)) NULLS FIRST) INCLUDE (at) WHERE ((owner > 1) AND (NOT (score < (2)::double precision)))' | 'CREATE INDEX by_name ON shop.orders USING btree (lower(name::text) text_pattern_ops DESC, (owner + 1) NULLS FIRST) INCLUDE (at) WHERE owner > 1 AND NOT score < 2::double precision' | '(owner + 1)' | '((owner > 1) AND (NOT (score < (2)::double precision)))' | 'text_pattern_ops' | False
--> 'shop.by_path' | False | False | 1 | '11' | 11 | '0' | 'CREATE INDEX by_path ON shop.orders USING gin (meta jsonb_path_ops)' | 'CREATE INDEX by_path ON shop.orders USING gin (meta jsonb_path_ops)' | '' | None | 'jsonb_path_ops' | False
--> 'shop.by_v' | False | False | 1 | '12' | 12 | '0' | "CREATE INDEX by_v ON shop.orders USING hnsw (v vector_l2_ops) WITH (m='4', ef_construction='16')" | "CREATE INDEX by_v ON shop.orders USING hnsw (v vector_l2_ops) WITH (m='4', ef_construction='16')" | '' | None | 'vector_l2_ops' | False
--> 'shop.orders_pkey' | True | True | 1 | '1' | 1 | '0' | 'CREATE UNIQUE INDEX orders_pkey ON shop.orders USING btree (id)' | 'CREATE UNIQUE INDEX orders_pkey ON shop.orders USING btree (id)' | '' | None | 'int8_ops' | True

SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
  WHERE indrelid = '"Owner"'::regclass AND NOT indisprimary
--> attname:19
--> 'code'
--> 'name'

SELECT conname, contype, conkey, confkey, confrelid::regclass, conindid::regclass, confdeltype, condeferrable, pg_get_constraintdef(oid),
  pg_get_constraintdef(oid, true), obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE connamespace = 'shop'::regnamespace
--> conname:19 | contype:18 | conkey:1005 | confkey:1005 | confrelid:2205 | conindid:2205 | confdeltype:18 | condeferrable:16 | pg_get_constraintdef:25 | pg_get_constraintdef:25 | obj_description:25
--> 'orders_id_not_null' | 'n' | [1] | None | '-' | '-' | ' ' | False | 'NOT NULL id' | 'NOT NULL id' | None
--> 'orders_name_code_fkey' | 'f' | [14, 15] | [3, 4] | '"Owner"' | '"Owner_code_name_key"' | 'a' | False | 'FOREIGN KEY (name, code) REFERENCES "Owner"(name, code) MATCH FULL ON UPDATE SET NULL' | 'FOREIGN KEY (name, code) REFERENCES "Owner"(name, code) MATCH FULL ON UPDATE SET NULL' | None
--> 'orders_owner_fkey' | 'f' | [2] | [1] | '"Owner"' | '"Owner_pkey"' | 'c' | True | 'FOREIGN KEY (owner) REFERENCES "Owner"(id) ON DELETE CASCADE DEFERRABLE' | 'FOREIGN KEY (owner) REFERENCES "Owner"(id) ON DELETE CASCADE DEFERRABLE' | None
--> 'orders_pkey' | 'p' | [1] | None | '-' | 'shop.orders_pkey' | ' ' | False | 'PRIMARY KEY (id)' | 'PRIMARY KEY (id)' | 'The key'
--> 'orders_total_check' | 'c' | [4] | None | '-' | '-' | ' ' | False | 'CHECK ((((total > (0)::numeric) AND (((total * (2)::numeric) + (1)::numeric) < (100)::numeric)) OR (total IS NULL)))' | 'CHECK (total > 0::numeric AND (total * 2::numeric + 1::numeric) < 100::numeric OR total IS NULL)' | None

SELECT typname, typtype, typcategory, typlen, typelem::regtype, typarray::regtype, typnamespace::regnamespace FROM pg_type
  WHERE typname IN ('state', '_state', 'int8', '_text', 'date', 'vector', 'jsonb')
--> typname:19 | typtype:18 | typcategory:18 | typlen:21 | typelem:2206 | typarray:2206 | typnamespace:4089
--> '_state' | 'b' | 'A' | -1 | 'shop.state' | '-' | 'shop'
--> '_text' | 'b' | 'A' | -1 | 'text' | '-' | 'pg_catalog'
--> 'date' | 'b' | 'D' | 4 | '-' | 'date[]' | 'pg_catalog'
--> 'int8' | 'b' | 'N' | 8 | '-' | 'bigint[]' | 'pg_catalog'
--> 'jsonb' | 'b' | 'U' | -1 | '-' | 'jsonb[]' | 'pg_catalog'
--> 'state' | 'e' | 'E' | 4 | '-' | 'shop.state[]' | 'shop'
--> 'vector' | 'b' | 'U' | -1 | '-' | 'vector[]' | 'public'

SELECT enumlabel, enumsortorder FROM pg_enum WHERE enumtypid = 'shop.state'::regtype ORDER BY 2
--> enumlabel:19 | enumsortorder:700
--> 'new' | 1.0
--> 'held' | 1.5
--> 'paid' | 2.0

SELECT proname, provolatile, pronargs, proargtypes, proargnames, prorettype::regtype, pg_get_function_arguments(oid),
  pg_get_function_result(oid), pg_get_functiondef(oid), pg_function_is_visible(oid) FROM pg_proc WHERE proname = 'scaled'
--> proname:19 | provolatile:18 | pronargs:21 | proargtypes:30 | proargnames:1009 | prorettype:2206 | pg_get_function_arguments:25 | pg_get_function_result:25 | pg_get_functiondef:25 | pg_function_is_visible:16
--> 'scaled' | 'i' | 2 | '23 1700' | ['x', 'factor'] | 'numeric' | 'x integer, factor numeric DEFAULT 2' | 'numeric' | 'CREATE OR REPLACE FUNCTION shop.scaled(x integer, factor numeric DEFAULT 2)\n RETURNS numeric\n LANGUAGE sql\n IMMUTABLE\nAS $function$SELECT x * factor$function$\n' | False

SELECT nextval('shop.ticket')
--> nextval:20
--> -1

SELECT sequencename, data_type, start_value, min_value, increment_by, cycle, last_value FROM pg_sequences
--> sequencename:19 | data_type:2206 | start_value:20 | min_value:20 | increment_by:20 | cycle:16 | last_value:20
--> 'Owner_id_seq' | 'integer' | 1 | 1 | 1 | False | None
--> 'orders_id_seq' | 'bigint' | 5 | 1 | 1 | False | None
--> 'ticket' | 'smallint' | -1 | -32768 | -2 | True | -1

SELECT objid::regclass, refobjid::regclass, refobjsubid, deptype FROM pg_depend JOIN pg_sequence ON seqrelid = objid
  WHERE refclassid = 'pg_class'::regclass
--> objid:2205 | refobjid:2205 | refobjsubid:23 | deptype:18
--> '"Owner_id_seq"' | '"Owner"' | 1 | 'a'
--> 'shop.orders_id_seq' | 'shop.orders' | 1 | 'i'

SELECT * FROM pg_tables WHERE schemaname IN ('shop', 'public')
--> schemaname:19 | tablename:19 | tableowner:19 | tablespace:19 | hasindexes:16 | hasrules:16 | hastriggers:16 | rowsecurity:16
--> 'public' | 'Owner' | 'postgres' | None | True | False | True | False
--> 'shop' | 'orders' | 'postgres' | None | True | False | True | False

SELECT viewname FROM pg_views WHERE schemaname = 'shop' UNION ALL SELECT matviewname FROM pg_matviews
--> viewname:19
--> 'kept'
--> 'totals'

SELECT extname, extversion, extnamespace::regnamespace FROM pg_extension WHERE extname <> 'plpgsql'
--> extname:19 | extversion:25 | extnamespace:4089
--> 'pg_trgm' | '1.6' | 'public'
--> 'vector' | '0.8.1' | 'public'

SELECT setting FROM pg_settings WHERE name = 'TimeZone'
--> setting:25
--> 'UTC'

SELECT pg_get_serial_sequence('"Owner"', 'id'), pg_get_serial_sequence('shop.orders', 'id'), pg_get_serial_sequence('shop.orders', 'at'),
  obj_description('shop.orders'::regclass), pg_get_indexdef(1), pg_get_constraintdef(1), pg_table_is_visible(1)
--> pg_get_serial_sequence:25 | pg_get_serial_sequence:25 | pg_get_serial_sequence:25 | obj_description:25 | pg_get_indexdef:25 | pg_get_constraintdef:25 | pg_table_is_visible:16
--> 'public."Owner_id_seq"' | 'shop.orders_id_seq' | None | 'All orders' | None | None | None

SELECT pg_get_serial_sequence('shop.orders', 'none')
--> error 42703

-- information_schema.
SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('shop', 'public')
--> table_schema:19 | table_name:19 | table_type:1043
--> 'public' | 'Owner' | 'BASE TABLE'
--> 'shop' | 'orders' | 'BASE TABLE'
--> 'shop' | 'totals' | 'VIEW'

SELECT column_name, ordinal_position, column_default, is_nullable, data_type, udt_schema, udt_name, character_maximum_length,
  character_octet_length, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, interval_type, is_identity,
  identity_start, generation_expression FROM information_schema.columns WHERE table_name IN ('orders', 'Owner')
--> column_name:19 | ordinal_position:23 | column_default:1043 | is_nullable:1043 | data_type:1043 | udt_schema:19 | udt_name:19 | character_maximum_length:23 | character_octet_length:23 | numeric_precision:23 | numeric_precision_radix:23 | numeric_scale:23 | datetime_precision:23 | interval_type:1043 | is_identity:1043 | identity_start:1043 | generation_expression:1043
--> 'at' | 6 | None | 'YES' | 'timestamp with time zone' | 'pg_catalog' | 'timestamptz' | None | None | None | None | None | 3 | None | 'NO' | None | None
--> 'code' | 15 | None | 'YES' | 'character' | 'pg_catalog' | 'bpchar' | 2 | 8 | None | None | None | None | None | 'NO' | None | None
--> 'code' | 4 | None | 'YES' | 'character' | 'pg_catalog' | 'bpchar' | 2 | 8 | None | None | None | None | None | 'NO' | None | None
--> 'flags' | 9 | None | 'YES' | 'bit' | 'pg_catalog' | 'bit' | 3 | None | None | None | None | None | None | 'NO' | None | None
--> 'id' | 1 | 'nextval(\'"Owner_id_seq"\'::regclass)' | 'NO' | 'integer' | 'pg_catalog' | 'int4' | None | None | 32 | 2 | 0 | None | None | 'NO' | None | None
--> 'id' | 1 | None | 'NO' | 'bigint' | 'pg_catalog' | 'int8' | None | None | 64 | 2 | 0 | None | None | 'YES' | '5' | None
--> 'key' | 13 | None | 'YES' | 'uuid' | 'pg_catalog' | 'uuid' | None | None | None | None | None | None | None | 'NO' | None | None
--> 'meta' | 11 | None | 'YES' | 'jsonb' | 'pg_catalog' | 'jsonb' | None | None | None | None | None | None | None | 'NO' | None | None
--> 'name' | 14 | None | 'YES' | 'character varying' | 'pg_catalog' | 'varchar' | 9 | 36 | None | None | None | None | None | 'NO' | None | None
--> 'name' | 3 | "'x'::character varying" | 'NO' | 'character varying' | 'pg_catalog' | 'varchar' | 9 | 36 | None | None | None | None | None | 'NO' | None | None
--> 'owner' | 2 | None | 'YES' | 'integer' | 'pg_catalog' | 'int4' | None | None | 32 | 2 | 0 | None | None | 'NO' | None | None
--> 'score' | 10 | None | 'YES' | 'real' | 'pg_catalog' | 'float4' | None | None | 24 | 2 | None | None | None | 'NO' | None | None
--> 'span' | 7 | None | 'YES' | 'interval' | 'pg_catalog' | 'interval' | None | None | None | None | None | 2 | 'DAY TO SECOND(2)' | 'NO' | None | None
--> 'state' | 3 | "'new'::shop.state" | 'YES' | 'USER-DEFINED' | 'shop' | 'state' | None | None | None | None | None | None | None | 'NO' | None | None
--> 'tags' | 8 | None | 'YES' | 'ARRAY' | 'pg_catalog' | '_varchar' | None | None | None | None | None | None | None | 'NO' | None | None
--> 'total' | 4 | None | 'YES' | 'numeric' | 'pg_catalog' | 'numeric' | None | None | 6 | 10 | 2 | None | None | 'NO' | None | None
--> 'twice' | 5 | None | 'YES' | 'numeric' | 'pg_catalog' | 'numeric' | None | None | None | 10 | None | None | None | 'NO' | None | '(total * (2)::numeric)'
--> 'v' | 12 | None | 'YES' | 'USER-DEFINED' | 'public' | 'vector' | None | None | None | None | None | None | None | 'NO' | None | None

SELECT constraint_name, constraint_type, is_deferrable, nulls_distinct FROM information_schema.table_constraints
  WHERE table_schema IN ('shop', 'public')
--> constraint_name:19 | constraint_type:1043 | is_deferrable:1043 | nulls_distinct:1043
--> 'Owner_code_name_key' | 'UNIQUE' | 'NO' | 'YES'
--> 'Owner_id_not_null' | 'CHECK' | 'NO' | None
--> 'Owner_name_not_null' | 'CHECK' | 'NO' | None
--> 'Owner_pkey' | 'PRIMARY KEY' | 'NO' | None
--> 'orders_id_not_null' | 'CHECK' | 'NO' | None
--> 'orders_name_code_fkey' | 'FOREIGN KEY' | 'NO' | None
--> 'orders_owner_fkey' | 'FOREIGN KEY' | 'YES' | None
--> 'orders_pkey' | 'PRIMARY KEY' | 'NO' | None
--> 'orders_total_check' | 'CHECK' | 'NO' | None

SELECT constraint_name, column_name, ordinal_position, position_in_unique_constraint FROM information_schema.key_column_usage
  WHERE table_schema IN ('shop', 'public')
--> constraint_name:19 | column_name:19 | ordinal_position:23 | position_in_unique_constraint:23
--> 'Owner_code_name_key' | 'code' | 1 | None
--> 'Owner_code_name_key' | 'name' | 2 | None
--> 'Owner_pkey' | 'id' | 1 | None
--> 'orders_name_code_fkey' | 'code' | 2 | 1
--> 'orders_name_code_fkey' | 'name' | 1 | 2
--> 'orders_owner_fkey' | 'owner' | 1 | 1
--> 'orders_pkey' | 'id' | 1 | None

SELECT constraint_name, table_name, column_name FROM information_schema.constraint_column_usage WHERE constraint_schema = 'shop'
--> constraint_name:19 | table_name:19 | column_name:19
--> 'orders_id_not_null' | 'orders' | 'id'
--> 'orders_name_code_fkey' | 'Owner' | 'code'
--> 'orders_name_code_fkey' | 'Owner' | 'name'
--> 'orders_owner_fkey' | 'Owner' | 'id'
--> 'orders_pkey' | 'orders' | 'id'
--> 'orders_total_check' | 'orders' | 'total'

SELECT constraint_name, unique_constraint_name, match_option, update_rule, delete_rule FROM information_schema.referential_constraints
--> constraint_name:19 | unique_constraint_name:19 | match_option:1043 | update_rule:1043 | delete_rule:1043
--> 'orders_name_code_fkey' | 'Owner_code_name_key' | 'FULL' | 'SET NULL' | 'NO ACTION'
--> 'orders_owner_fkey' | 'Owner_pkey' | 'NONE' | 'NO ACTION' | 'CASCADE'

SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = 'shop'
--> constraint_name:19 | check_clause:1043
--> 'orders_id_not_null' | 'id IS NOT NULL'
--> 'orders_total_check' | '(((total > (0)::numeric) AND (((total * (2)::numeric) + (1)::numeric) < (100)::numeric)) OR (total IS NULL))'

SELECT sequence_name, data_type, numeric_precision, minimum_value, cycle_option FROM information_schema.sequences
--> sequence_name:19 | data_type:1043 | numeric_precision:23 | minimum_value:1043 | cycle_option:1043
--> 'Owner_id_seq' | 'integer' | 32 | '1' | 'NO'
--> 'ticket' | 'smallint' | 16 | '-32768' | 'YES'

-- Names follow the search path.
SET search_path = shop, nowhere
--> ok

SELECT '"Owner"'::regclass
--> error 42P01

SELECT 'public."Owner"'::regclass, 'shop.orders'::regclass, 'shop.state'::regtype, current_schema, current_schemas(true),
  pg_table_is_visible('public."Owner"'::regclass), pg_type_is_visible('state'::regtype)
--> regclass:2205 | regclass:2205 | regtype:2206 | current_schema:19 | current_schemas:1003 | pg_table_is_visible:16 | pg_type_is_visible:16
--> 'public."Owner"' | 'orders' | 'state' | 'shop' | ['pg_catalog', 'shop'] | False | True

SELECT column_default FROM information_schema.columns WHERE column_name IN ('id', 'state') AND table_name IN ('orders', 'Owner')
--> column_default:1043
--> "'new'::state"
--> 'nextval(\'public."Owner_id_seq"\'::regclass)'
--> None
