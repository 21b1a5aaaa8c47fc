-- ROLLBACK TO undoes SET CONSTRAINTS.
CREATE TABLE parents (id int PRIMARY KEY)
--> ok

CREATE TABLE children (parent int CONSTRAINT link REFERENCES parents DEFERRABLE)
--> ok

BEGIN
--> ok

SAVEPOINT before
--> ok

SET CONSTRAINTS ALL DEFERRED
--> ok

INSERT INTO children VALUES (1)
--> ok 1

ROLLBACK TO before
--> ok

INSERT INTO children VALUES (1)
--> error 23503

ROLLBACK TO before
--> ok

SET CONSTRAINTS link DEFERRED
--> ok

SAVEPOINT deferred
--> ok

SET CONSTRAINTS link IMMEDIATE
--> ok

ROLLBACK TO deferred
--> ok

INSERT INTO children VALUES (2)
--> ok 1

SAVEPOINT doubtful
--> ok

SET CONSTRAINTS ALL IMMEDIATE
--> error 23503

ROLLBACK TO doubtful
--> ok

INSERT INTO children VALUES (3)
--> ok 1

INSERT INTO parents VALUES (2), (3)
--> ok 2

COMMIT
--> ok

SELECT parent FROM children ORDER BY 1
--> parent:23
--> 2
--> 3
