"""The places where an expression can stand, and what is legal in each."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Clause:
    name: str  # as messages call it
    aggregates: bool = False
    windows: bool = False
    sets: bool = False  # set-returning functions
    subqueries: bool = True
    columns: bool = True


SELECT = Clause("SELECT", aggregates=True, windows=True, sets=True)
ORDER_BY = Clause("ORDER BY", aggregates=True, windows=True, sets=True)
GROUP_BY = Clause("GROUP BY", sets=True)
HAVING = Clause("HAVING", aggregates=True)
WINDOW = Clause("window definitions", aggregates=True, sets=True)
WHERE = Clause("WHERE")
JOIN = Clause("JOIN conditions")
FILTER = Clause("FILTER")
FROM_FUNCTION = Clause("functions in FROM")
LIMIT = Clause("LIMIT")
OFFSET = Clause("OFFSET")
FRAME = Clause("window frames")
VALUES = Clause("VALUES")
INSERTED_ROW = Clause("VALUES", sets=True)
UPDATE = Clause("UPDATE")
MERGE = Clause("MERGE WHEN conditions")
RETURNING = Clause("RETURNING")
CALL = Clause("CALL argument", subqueries=False)
VALUE = Clause("a constant expression", subqueries=False)

DEFAULT = Clause("DEFAULT expression", subqueries=False, columns=False)
CHECK = Clause("check constraint", subqueries=False)
GENERATED = Clause("column generation expression", subqueries=False)
INDEX_KEY = Clause("index expression", subqueries=False)
INDEX_PREDICATE = Clause("index predicate", subqueries=False)
TRANSFORM = Clause("transform expression", subqueries=False)
