CREATE TABLE perches (id int)
--> ok

LOCK perches
--> error 25P01

LOCK perches; INSERT INTO perches VALUES (1)
--> ok

BEGIN READ ONLY
--> ok

CREATE TEMP TABLE scratch (id int)
--> error 25006

ROLLBACK
--> ok

BEGIN
--> ok

SAVEPOINT early
--> ok

SET TRANSACTION ISOLATION LEVEL SERIALIZABLE
--> error 25001

ROLLBACK
--> ok

SELECT count(*), has_table_privilege(10, 'perches', 'SELECT') FROM perches
--> count:20 | has_table_privilege:16
--> 1 | True

-- READ ONLY ends with its savepoint.
BEGIN
--> ok

SAVEPOINT s
--> ok

SET TRANSACTION READ ONLY
--> ok

SAVEPOINT inner_one
--> ok

RELEASE inner_one
--> ok

SHOW transaction_read_only
--> transaction_read_only:25
--> 'on'

RELEASE s
--> ok

SHOW transaction_read_only
--> transaction_read_only:25
--> 'off'

ROLLBACK
--> ok

BEGIN DEFERRABLE
--> ok

SHOW transaction_deferrable
--> transaction_deferrable:25
--> 'on'

COMMIT AND CHAIN
--> ok

SHOW transaction_deferrable
--> transaction_deferrable:25
--> 'on'

SELECT 1
--> ?column?:23
--> 1

SET TRANSACTION NOT DEFERRABLE
--> error 25001

ROLLBACK
--> ok

SET SESSION CHARACTERISTICS AS TRANSACTION DEFERRABLE
--> ok

SHOW transaction_deferrable
--> transaction_deferrable:25
--> 'on'

SET SESSION CHARACTERISTICS AS TRANSACTION NOT DEFERRABLE
--> ok

RESET transaction_read_only
--> error 0A000

SET transaction_isolation TO DEFAULT
--> error 0A000

RESET SESSION AUTHORIZATION
--> ok

SET SESSION AUTHORIZATION DEFAULT
--> ok

SET SESSION SESSION AUTHORIZATION postgres
--> ok

SET ROLE postgres
--> ok

SHOW role
--> role:25
--> 'postgres'

RESET ROLE
--> ok

-- A read-only transaction may change what is temporary.
CREATE TEMP TABLE scratch (id serial)
--> ok

CREATE SEQUENCE lasting
--> ok

PREPARE echo AS SELECT $1::int
--> ok

BEGIN READ ONLY
--> ok

SELECT nextval('scratch_id_seq'), setval('scratch_id_seq', 7)
--> nextval:20 | setval:20
--> 1 | 7

SELECT nextval(name::regclass) FROM (VALUES ('scratch_id_seq')) AS v (name)
--> nextval:20
--> 8

INSERT INTO scratch DEFAULT VALUES RETURNING id
--> id:23
--> 9

EXECUTE echo(nextval('scratch_id_seq'))
--> int4:23
--> 10

SELECT nextval('lasting') WHERE false
--> nextval:20

SAVEPOINT s
--> ok

SELECT nextval('lasting')
--> error 25006

ROLLBACK TO s
--> ok

SELECT setval('lasting', 3)
--> error 25006

ROLLBACK
--> ok
