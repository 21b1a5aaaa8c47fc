"""INSERT, UPDATE and DELETE, with the constraints that the workspace does not keep itself."""

from sqlvec.executor.writes import statements as statements
from sqlvec.executor.writes.foreign_keys import (
    ConstraintModes,
    check_deferred,
    finish_statement,
    set_constraints,
    validate_foreign_key,
)

__all__ = [
    "ConstraintModes",
    "check_deferred",
    "finish_statement",
    "set_constraints",
    "validate_foreign_key",
]
