"""INSTEAD OF triggers. A write to their view is planned as a call of this for each row."""

from sqlvec.executor.routines import Firing, Row
from sqlvec.executor.run import current_host
from sqlvec.executor.triggers.firing import triggers_for
from sqlvec.schema import ViewDef
from sqlvec.sql.expressions import INSTEAD_OF
from sqlvec.types.integers import OID
from sqlvec.types.records import RECORD
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT


@function(
    INSTEAD_OF, [OID, TEXT, RECORD, RECORD], RECORD, strict=False, volatility=Volatility.WRITES
)
def _instead_of(oid: int, event: str, old: Row | None, new: Row | None) -> Row | None:
    """Fire the triggers for one row, and return it as the last left it. NULL skips the rest."""
    host = current_host()
    host.check_for_interrupt()
    view, row = host.names().by_oid(oid), None
    for trigger in (
        triggers_for(view, event, "instead of", True) if isinstance(view, ViewDef) else ()
    ):
        assert isinstance(view, ViewDef)
        if (row := host.fire_trigger(Firing(view, trigger, event, old, new))) is None:
            break
        new = None if event == "delete" else row
    return row
