"""Operators over column batches, and the statements that run them.

Importing a module registers its operators with `operator.build`, or its SQL functions with
`types.registry`.
"""

from sqlvec.executor import (  # noqa: F401
    advisory_locks,
    aggregate,
    backend_functions,
    branches,
    chunk_index,
    cte,
    embedding,
    index_scan,
    join,
    limit,
    lock_rows,
    ordered_scan,
    project,
    quantified,
    search,
    session_functions,
    sets,
    sort,
    sources,
    subquery,
    switch,
    ts_stat,
    type_names,
    unnest,
    window,
)
