-- Tuning cannot change what a function returns.
CREATE FUNCTION tuned() RETURNS int LANGUAGE sql SET hnsw.ef_search = 100 SET enable_seqscan = off RETURN 1
--> ok

SELECT tuned()
--> tuned:23
--> 1

CREATE FUNCTION bad() RETURNS int LANGUAGE sql SET enable_seqscan = sometimes RETURN 1
--> error 22023

CREATE FUNCTION bad() RETURNS int LANGUAGE sql SET enable_nothing = off RETURN 1
--> error 42704

CREATE FUNCTION bad() RETURNS int LANGUAGE sql SET work_mem = '1 furlong' RETURN 1
--> error 22023
