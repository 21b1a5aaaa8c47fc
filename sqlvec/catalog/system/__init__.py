"""pg_catalog and information_schema: ordinary relations whose rows are made from the catalog."""

from sqlvec.catalog.system_relation import Relations, register_system_relations


def _declare() -> Relations:
    """Import the modules that declare relations, which most programs never need."""
    from sqlvec.catalog.system import (  # noqa: F401
        declaration,
        empty_relations,
        information_schema,
        information_schema_routines,
        pg_activity,
        pg_database,
        pg_depend,
        pg_functions,
        pg_operators,
        pg_relations,
        pg_statistics,
        pg_text_search,
        pg_triggers,
        pg_types,
    )

    return declaration.RELATIONS


register_system_relations(_declare)
