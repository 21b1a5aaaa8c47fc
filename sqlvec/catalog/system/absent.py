"""PostgreSQL's system relations that sqlvec lacks, to be refused by name."""

import re

_NAMES = {
    "pg_catalog": r"""pg_(
        aggregate | aios | amop | amproc | authid | available_extension_versions
        | backend_memory_contexts | cast | config | conversion | cursors | db_role_setting
        | default_acl | event_trigger | file_settings | foreign_data_wrapper | foreign_server
        | group | hba_file_rules | ident_file_mappings | init_privs | largeobject\w* | locks
        | operator | opfamily | parameter_acl | prepared_\w+ | publication_tables | replication_\w+
        | rules | seclabels? | shadow | shdepend | shmem_\w+ | shseclabel | stat(s|io|istic)?(_\w+)?
        | subscription\w* | timezone_\w+ | transform | user_mappings? | wait_events
        | ts_(config_map|dict|parser|template)
    )""",
    "information_schema": r"""
        \w+_(authorizations|grants|options|privileges|roles|usage) | attributes | character_sets
        | collation\w+ | domain\w+ | element_types | foreign_\w+ | information_schema_catalog_name
        | parameters | routines | sql_\w+ | transforms | triggered_update_columns
        | user_defined_types | user_mappings
    """,
}


def is_in_postgresql(schema: str, name: str) -> bool:
    return re.fullmatch(_NAMES[schema], name, re.VERBOSE) is not None
