CREATE TABLE birds (id int PRIMARY KEY, name text, song vector(2))
--> ok

INSERT INTO birds SELECT g, 'bird ' || g, ARRAY[g, 1] FROM generate_series(1, 5) g
--> ok 5

PREPARE nearest(vector) AS SELECT name FROM birds ORDER BY song <-> $1 LIMIT $2
--> ok

EXECUTE nearest('[5,1]', 1)
--> name:25
--> 'bird 5'

EXECUTE nearest(ARRAY[2, 1], 0.6 + 0.1)
--> name:25
--> 'bird 2'

EXECUTE nearest('[5,1]')
--> error 42601

EXECUTE nearest('[5,1]', true)
--> error 42804

EXECUTE nearest('[5,1]', (SELECT 1))
--> error 0A000

PREPARE nearest AS SELECT 1
--> error 42P05

PREPARE broken AS SELECT wings FROM birds
--> error 42703

PREPARE hatch AS INSERT INTO birds VALUES ($1, $2) RETURNING id, name
--> ok

BEGIN
--> ok

EXECUTE hatch(6, 7)
--> id:23 | name:25
--> 6 | '7'

PREPARE survivor AS SELECT count(*) FROM birds
--> ok

ROLLBACK
--> ok

EXECUTE survivor
--> count:20
--> 5

DEALLOCATE PREPARE survivor
--> ok

EXECUTE survivor
--> error 26000

DEALLOCATE survivor
--> error 26000

DEALLOCATE ALL
--> ok

EXECUTE hatch(6, 'x')
--> error 26000

DECLARE flock CURSOR FOR SELECT 1
--> error 25P01

BEGIN
--> ok

DECLARE flock SCROLL CURSOR FOR SELECT id, song FROM birds ORDER BY id
--> ok

FETCH 0 flock
--> id:23 | song:extension

FETCH FORWARD 2 FROM flock
--> id:23 | song:extension
--> 1 | float32[1.0, 1.0]
--> 2 | float32[2.0, 1.0]

FETCH 0 flock
--> id:23 | song:extension
--> 2 | float32[2.0, 1.0]

MOVE 1 IN flock
--> ok

FETCH PRIOR flock
--> id:23 | song:extension
--> 2 | float32[2.0, 1.0]

FETCH ALL flock
--> id:23 | song:extension
--> 3 | float32[3.0, 1.0]
--> 4 | float32[4.0, 1.0]
--> 5 | float32[5.0, 1.0]

FETCH flock
--> id:23 | song:extension

FETCH BACKWARD 2 flock
--> id:23 | song:extension
--> 4 | float32[4.0, 1.0]
--> 5 | float32[5.0, 1.0]

FETCH ABSOLUTE -5 flock
--> id:23 | song:extension
--> 1 | float32[1.0, 1.0]

FETCH RELATIVE 2 flock
--> id:23 | song:extension
--> 3 | float32[3.0, 1.0]

FETCH LAST flock
--> id:23 | song:extension
--> 5 | float32[5.0, 1.0]

FETCH ABSOLUTE 9 flock
--> id:23 | song:extension

FETCH -1 flock
--> id:23 | song:extension
--> 5 | float32[5.0, 1.0]

FETCH BACKWARD ALL flock
--> id:23 | song:extension
--> 1 | float32[1.0, 1.0]
--> 2 | float32[2.0, 1.0]
--> 3 | float32[3.0, 1.0]
--> 4 | float32[4.0, 1.0]

FETCH NEXT flock
--> id:23 | song:extension
--> 1 | float32[1.0, 1.0]

DECLARE kept NO SCROLL CURSOR WITH HOLD FOR SELECT id FROM birds ORDER BY id
--> ok

DELETE FROM birds
--> ok 5

SAVEPOINT before
--> ok

DECLARE brief CURSOR FOR SELECT 1
--> ok

ROLLBACK TO before
--> ok

FETCH brief
--> error 34000

ROLLBACK TO before
--> ok

DECLARE flock CURSOR FOR SELECT 1
--> error 42P03

ROLLBACK TO before
--> ok

COMMIT
--> ok

FETCH flock
--> error 34000

FETCH 2 kept
--> id:23
--> 1
--> 2

CLOSE kept
--> ok

CLOSE kept
--> error 34000

BEGIN
--> ok

DECLARE undone CURSOR WITH HOLD FOR SELECT 1
--> ok

ROLLBACK
--> ok

FETCH undone
--> error 34000

DECLARE onward NO SCROLL CURSOR WITH HOLD FOR SELECT generate_series(1, 3)
--> ok

FETCH onward
--> generate_series:23
--> 1

FETCH PRIOR onward
--> error 55000

CLOSE ALL
--> ok

UNLISTEN *
--> ok
