"""Real tools against PostgreSQL and against `sqlvec serve`, which must tell them the same.

    python -m tests.tools postgresql://postgres@localhost/postgres [CHECK ...]

It makes and drops scratch databases there. It needs psql, pg_dump and pg_restore 18 on the PATH.
"""
