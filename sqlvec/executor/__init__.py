"""Operators over column batches, and the statements that run them.

Importing an operator's module registers it with `operator.build`.
"""

from sqlvec.executor import (  # noqa: F401
    aggregate,
    branches,
    cte,
    join,
    limit,
    project,
    quantified,
    sets,
    sort,
    sources,
    subquery,
    unnest,
    window,
)
