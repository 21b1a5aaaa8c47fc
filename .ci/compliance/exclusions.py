"""Every optional part of the suite runs, but for those that are named here."""

from sqlalchemy.testing import exclusions
from sqlalchemy.testing.requirements import SuiteRequirements

# The suite asks whether a database has these traits, and PostgreSQL does not.
UNLIKE_POSTGRESQL = {
    "dbapi_lastrowid": "keys come from RETURNING",
    "fetch_percent": "PostgreSQL has no FETCH ... PERCENT",
    "foreign_keys_reflect_as_index": "a foreign key makes no index",
    "unique_index_reflect_as_unique_constraints": "a unique index is not a constraint",
    "nvarchar_types": "PostgreSQL has no NVARCHAR",
    "materialized_views_reflect_pk": "a materialized view has no primary key",
    "reflect_indexes_with_ascdesc_as_expression": "DESC is reflected as a column's sorting",
    "computed_columns_default_persisted": "a generated column is virtual by default",
    "repeated_remote_col_foreign_keys": "a foreign key may not name a referenced column twice",
    "json_deserializer_binary": "a deserializer is given text, as it is by asyncpg and psycopg2",
}

# PostgreSQL has these, and sqlvec refuses them by name.
NOT_BUILT = {"time_timezone": "there is no timetz"}


class Requirements(SuiteRequirements):
    def __getattribute__(self, name):
        if reason := UNLIKE_POSTGRESQL.get(name) or NOT_BUILT.get(name):
            return exclusions.closed(reason)
        value = super().__getattribute__(name)
        return exclusions.open() if _is_off_by_default(value) else value

    def get_order_by_collation(self, config):
        return "POSIX"


def _is_off_by_default(requirement):
    return isinstance(requirement, exclusions.compound) and any(
        isinstance(skip, exclusions.BooleanPredicate) and skip.value for skip in requirement.skips
    )
