CREATE TABLE stock (item text PRIMARY KEY, n int DEFAULT 0 CHECK (n >= 0), id int GENERATED ALWAYS AS IDENTITY)
--> ok

CREATE TABLE moves (item text, n int)
--> ok

INSERT INTO stock VALUES ('axe', 1), ('bow', 2), ('cap', 3), ('dye', 4)
--> ok 4

INSERT INTO moves VALUES ('axe', 5), ('bow', -2), ('egg', 6), ('fig', NULL), ('dye', 0)
--> ok 5

MERGE INTO stock s USING moves m ON s.item = m.item WHEN MATCHED AND m.n = 0 THEN DO NOTHING WHEN MATCHED AND s.n + m.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = s.n + m.n WHEN NOT MATCHED AND n IS NULL THEN INSERT VALUES (item, DEFAULT) WHEN NOT MATCHED THEN INSERT (n, item) VALUES (n, item)
--> ok

SELECT item, n FROM stock
--> item:25 | n:23
--> 'axe' | 6
--> 'cap' | 3
--> 'dye' | 4
--> 'egg' | 6
--> 'fig' | 0

MERGE INTO stock s USING (VALUES ('axe'), ('gum')) v (item) ON s.item = v.item WHEN NOT MATCHED BY SOURCE AND n > 3 THEN DELETE WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = n + 10 WHEN NOT MATCHED THEN INSERT (item) VALUES (v.item) RETURNING merge_action(), v.item, s.item, old.n, new.n
--> merge_action:25 | item:25 | item:25 | n:23 | n:23
--> 'DELETE' | None | 'dye' | 4 | None
--> 'DELETE' | None | 'egg' | 6 | None
--> 'INSERT' | 'gum' | 'gum' | None | 0
--> 'UPDATE' | None | 'cap' | 3 | 13
--> 'UPDATE' | None | 'fig' | 0 | 10

MERGE INTO stock s USING (VALUES ('axe'), ('axe')) v (item) ON s.item = v.item WHEN MATCHED THEN UPDATE SET n = 1
--> error 21000

MERGE INTO stock s USING (VALUES ('axe', 1), ('axe', 2)) v (item, n) ON s.item = v.item WHEN MATCHED AND v.n = 2 THEN UPDATE SET (n) = (SELECT v.n) RETURNING v.*, s.n
--> item:25 | n:23 | n:23
--> 'axe' | 2 | 2

MERGE INTO stock s USING (VALUES ('hat'), ('hat')) v (item) ON s.item = v.item WHEN NOT MATCHED THEN INSERT VALUES (v.item)
--> error 23505

MERGE INTO stock s USING moves m ON s.item = m.item WHEN MATCHED THEN UPDATE SET n = -1 WHEN NOT MATCHED THEN INSERT VALUES (m.item)
--> error 23514

MERGE INTO stock s USING moves m ON s.item = m.item WHEN MATCHED THEN DO NOTHING
--> ok

MERGE INTO stock s USING moves m ON s.item = m.item WHEN MATCHED THEN DELETE WHEN MATCHED THEN DO NOTHING
--> error 42601

MERGE INTO stock s USING moves m ON s.item = m.item WHEN NOT MATCHED THEN INSERT VALUES (s.item)
--> error 42P01

MERGE INTO stock s USING moves m ON s.item = m.item WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = m.n
--> error 42P01

MERGE INTO stock USING stock ON true WHEN MATCHED THEN DELETE
--> error 42712

WITH wanted AS (SELECT 'cap' AS item), done AS (MERGE INTO stock USING wanted w ON w.item = stock.item WHEN MATCHED THEN DELETE RETURNING stock.n) SELECT * FROM done
--> n:23
--> 13

SELECT item, n FROM stock
--> item:25 | n:23
--> 'axe' | 2
--> 'fig' | 10
--> 'gum' | 0

SELECT merge_action()
--> error 42601
