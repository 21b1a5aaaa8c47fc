"""PostgreSQL's system relations that sqlvec lacks, to be refused by name."""

import re

_NAMES = {
    "pg_catalog": r"""pg_(
        aios | backend_memory_contexts | config | cursors | file_settings | group | hba_file_rules
        | ident_file_mappings | prepared_statements | replication_\w+ | shadow | shmem_\w+
        | stat(s|io|istic)?(_\w+)? | timezone_\w+ | wait_events
    )""",
    "information_schema": r"""
        \w+_(authorizations|grants|options|privileges|roles|usage) | attributes | character_sets
        | collation\w+ | domain\w+ | element_types | foreign_\w+ | information_schema_catalog_name
        | sql_\w+ | transforms | triggered_update_columns | user_defined_types | user_mappings
    """,
}


def is_in_postgresql(schema: str, name: str) -> bool:
    return re.fullmatch(_NAMES[schema], name, re.VERBOSE) is not None
