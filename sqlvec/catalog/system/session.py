"""The session that reads the system catalogs. There is one database, and one role."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, cast

from sqlvec.types.environment import environment

if TYPE_CHECKING:
    from sqlvec.catalog.names import Names
    from sqlvec.settings import Settings
    from sqlvec.tables.workspace import Workspace

_FIRST_DATABASE_OID = 5
USER, USER_OID = "postgres", 10
OWNER, OWNER_OID = "pg_database_owner", 6171  # its other name, as the owner of schema public
ROLES = {USER_OID: USER, OWNER_OID: OWNER}
TABLESPACE, TABLESPACE_OID = "pg_default", 1663
UTF8 = 6  # the number of the encoding


class CatalogReader(Protocol):
    settings: Settings
    workspace: Workspace
    statement_time: int

    @property
    def transaction_time(self) -> int: ...

    def names(self) -> Names:
        """Return the catalog as it now stands, seen through `search_path`."""

    def show_state(self) -> None:
        """Bring its row of pg_stat_activity up to date."""


def session() -> CatalogReader:
    return cast(CatalogReader, environment.get())


def database() -> str:
    """Return the database's name, which is whatever the client called it."""
    return session().settings.database


def database_oids() -> dict[str, int]:
    """Return each name that the one database goes by, with an oid of its own."""
    return {name: oid for oid, name in enumerate(session().settings.databases, _FIRST_DATABASE_OID)}
