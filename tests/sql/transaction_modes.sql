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
