"""What the suite needs a dialect to set up."""

import tempfile

from sqlalchemy.testing import provision

_FOLDER = tempfile.TemporaryDirectory()


@provision.generate_driver_url.for_db("sqlvec")
def _in_one_file(url, driver, query):
    """The suite makes several engines, and expects them to share a database."""
    return url.set(database=f"{_FOLDER.name}/{driver}.db")


@provision.post_configure_engine.for_db("sqlvec")
def _create_schemas(url, engine, follower):
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA test_schema; CREATE SCHEMA test_schema_2")


@provision.temp_table_keyword_args.for_db("sqlvec")
def _temporary(config, engine):
    return {"prefixes": ["TEMPORARY"]}


@provision.set_default_schema_on_connection.for_db("sqlvec")
def _set_search_path(config, connection, schema):
    connection.cursor().execute("SELECT set_config('search_path', $1, false)", (schema,))
    connection.commit()
