"""The untyped syntax tree: what a statement says, before any name is looked up.

Unquoted identifiers are folded to lower case, and sugar is gone as in PostgreSQL's grammar:

    a BETWEEN b AND c       a >= b AND a <= c           a LIKE b ESCAPE c    a ~~ like_escape(b, c)
    a SIMILAR TO b          a ~ similar_to_escape(b)    a AT TIME ZONE z     timezone(z, a)
    EXTRACT(f FROM a)       extract('f', a)             POSITION(a IN b)     position(b, a)
    SUBSTRING(a FROM b)     substring(a, b)             TRIM(LEADING FROM a) ltrim(a)
    date '2020-01-01'       '2020-01-01'::date          double precision     float8
    current_timestamp       current_timestamp()         (a, b) OVERLAPS (..) overlaps(a, b, ..)
    a != b                  a <> b                      TABLE t              SELECT * FROM t
    a NOT IN (query)        NOT (a = ANY (query))       -1                   one Literal

Nodes compare by structure. Positions and source texts take no part in that.
"""

# ruff: noqa: F403
from sqlvec.sql.syntax.alterations import *
from sqlvec.sql.syntax.base import *
from sqlvec.sql.syntax.commands import *
from sqlvec.sql.syntax.definitions import *
from sqlvec.sql.syntax.expressions import *
from sqlvec.sql.syntax.queries import *
from sqlvec.sql.syntax.writes import *
