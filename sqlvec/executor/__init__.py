"""Operators over column batches, and the statements that run them.

Importing an operator's module registers it with `operator.build`.
"""

from sqlvec.executor import (  # noqa: F401
    aggregate,
    branches,
    cte,
    index_scan,
    join,
    limit,
    project,
    quantified,
    search,
    sets,
    sort,
    sources,
    subquery,
    unnest,
    window,
)
from sqlvec.executor import type_names  # noqa: F401
from sqlvec.executor import session_functions  # noqa: F401
