"""SQLAlchemy in process: `create_engine("sqlvec:///app.db")`, and `create_async_engine` too."""

from sqlvec.integrations.sqlalchemy.vectors import HALFVEC, SPARSEVEC, VECTOR

__all__ = ["HALFVEC", "SPARSEVEC", "VECTOR"]
