"""Seeded schemas, data and queries, for comparing sqlvec with PostgreSQL.

    python -m tests.generated postgresql://postgres@localhost/postgres --seeds 0:200

Each seed makes a few tables and then alternates queries with writes. Values, column names, type
oids and SQLSTATEs must all agree, and no difference is excused. So the grammar writes only what
SQL determines, whatever the plan:

- An ORDER BY is total, and so is that of a window or an aggregate that depends on it.
- Where either of two equal values may be kept (1.0 or 1.00), the result is normalised.
- Floats are summed only when every partial sum is exact.
- A plan decides which rows reach an expression and which of two errors comes first, so ordinary
  expressions cannot fail. A query may have one call that can: in its outermost select list,
  over a stored column, with no LIMIT above it, where it must run for exactly the rows returned.
"""
