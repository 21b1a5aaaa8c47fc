"""Fires triggers. The session runs their functions.

BEFORE triggers run as rows are about to be written (`before.py`). AFTER triggers wait in the run
until its statement ends (`statement.py`). A table without triggers costs a write one test.
"""

from sqlvec.executor.triggers import instead as instead
from sqlvec.executor.triggers.before import (
    before_rows,
    check_unchanged,
    needs_single_rows,
    sees_earlier_rows,
)
from sqlvec.executor.triggers.firing import rows_of, stored_rows
from sqlvec.executor.triggers.statement import (
    Written,
    after_statement,
    begin_statement,
    note_rows,
    triggered_writes,
    wants_rows,
    writes_of,
)

__all__ = [
    "Written",
    "after_statement",
    "before_rows",
    "begin_statement",
    "check_unchanged",
    "needs_single_rows",
    "note_rows",
    "rows_of",
    "sees_earlier_rows",
    "stored_rows",
    "triggered_writes",
    "wants_rows",
    "writes_of",
]
