"""A scratch database on a PostgreSQL server that has pgvector."""

import secrets
from contextlib import contextmanager


def connect(url, **options):
    """A connection that knows vectors, takes $1 for a parameter and prepares every statement."""
    import psycopg
    from pgvector.psycopg import register_vector

    options |= {"autocommit": True, "cursor_factory": psycopg.RawCursor, "prepare_threshold": 0}
    db = psycopg.connect(url, **options)
    db.execute("CREATE EXTENSION IF NOT EXISTS vector")
    register_vector(db)
    return db


@contextmanager
def scratch_database(url):
    """Yields a connection."""
    import psycopg

    name = f"sqlvec_benchmarks_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            with connect(url, dbname=name) as db:
                for setting in (
                    "maintenance_work_mem = '256MB'",
                    "work_mem = '256MB'",
                    "max_parallel_maintenance_workers = 1",  # beside the leader
                    "min_parallel_table_scan_size = 0",
                    "max_parallel_workers_per_gather = 0",
                    "random_page_cost = 1.1",
                    "jit = off",
                    "hnsw.max_scan_tuples = 1000000",
                ):
                    db.execute(f"SET {setting}")
                yield db
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def describe(db):
    return db.execute(
        "SELECT format('PostgreSQL %s with pgvector %s, shared_buffers = %s, fsync = %s.',"
        " current_setting('server_version'), extversion, current_setting('shared_buffers'),"
        " current_setting('fsync')) FROM pg_extension WHERE extname = 'vector'"
    ).fetchone()[0]


def copy_into(db, table, types, columns):
    """Binary COPY of `columns`, which like `types` is keyed by column name."""
    with db.cursor().copy(
        f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    ) as copy:
        copy.set_types([types[name] for name in columns])
        for row in zip(*columns.values(), strict=True):
            copy.write_row(row)
