"""The catalogs of the database as a whole: its schemas, extensions, settings and roles."""

from sqlvec.catalog.catalog import PUBLIC
from sqlvec.catalog.extensions import EXTENSIONS
from sqlvec.catalog.names import Names
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.installed_extensions import installed_extensions
from sqlvec.catalog.system.session import (
    OWNER,
    OWNER_OID,
    TABLESPACE,
    TABLESPACE_OID,
    USER,
    USER_OID,
    UTF8,
    database_oids,
    session,
)


@relation(
    "pg_namespace",
    objects.CLASSES["pg_namespace"],
    "oid:oid nspname nspowner:oid=10 nspacl:aclitem[]",
)
def _schemas(names: Names) -> Rows:
    # As in a new database of PostgreSQL, so that a dump has nothing to say about it.
    public = {"nspowner": OWNER_OID, "nspacl": [f"{OWNER}=UC/{OWNER}", f"=U/{OWNER}"]}
    for name, oid in objects.schema_oids(names).items():
        yield {"oid": oid, "nspname": name, **(public if oid == PUBLIC.oid else {})}


@relation("pg_description", 2609, "objoid:oid classoid:oid objsubid:int4 description:text")
def _descriptions(names: Names) -> Rows:
    for (oid, catalog, number), text in objects.comments(names).items():
        yield {
            "objoid": oid,
            "classoid": objects.CLASSES[catalog],
            "objsubid": number,
            "description": text,
        }


@relation(
    "pg_extension",
    objects.CLASSES["pg_extension"],
    """oid:oid extname extowner:oid=10 extnamespace:oid extrelocatable:bool=t extversion:text
    extconfig:oid[] extcondition:text[]""",
)
def _extensions(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    for found in installed_extensions(names).values():
        schema = schemas[found.schema]
        yield {
            "oid": found.oid,
            "extname": found.name,
            "extnamespace": schema,
            "extversion": found.version,
        }


@relation(
    "pg_available_extensions",
    12081,
    "name default_version:text installed_version:text comment:text",
)
def _available_extensions(names: Names) -> Rows:
    installed = {name: found.version for name, found in installed_extensions(names).items()}
    for name, (version, comment) in EXTENSIONS.items():
        yield {
            "name": name,
            "default_version": version,
            "installed_version": installed.get(name),
            "comment": comment,
        }


@relation(
    "pg_available_extension_versions",
    12085,
    """name version:text installed:bool superuser:bool=t trusted:bool relocatable:bool=t schema
    requires:name[] comment:text""",
)
def _extension_versions(names: Names) -> Rows:
    for name, (version, comment) in EXTENSIONS.items():
        installed = name in installed_extensions(names)
        yield {"name": name, "version": version, "installed": installed, "comment": comment}


@relation(
    "pg_settings",
    12104,
    """name:text setting:text unit:text category:text short_desc:text extra_desc:text context:text
    vartype:text source:text min_val:text max_val:text enumvals:text[] boot_val:text reset_val:text
    sourcefile:text sourceline:int4=NULL pending_restart:bool""",
    live=True,
)
def _settings(names: Names) -> Rows:
    return session().settings.describe()


relation(
    "pg_database",
    1262,
    """oid:oid datname datdba:oid=10 encoding:int4 datlocprovider:char=b datistemplate:bool
    datallowconn:bool=t dathasloginevt:bool datconnlimit:int4=-1 datfrozenxid:xid=0
    datminmxid:xid=0 dattablespace:oid=1663 datcollate:text=C.UTF-8 datctype:text=C.UTF-8
    datlocale:text=C.UTF-8 daticurules:text datcollversion:text datacl:aclitem[]""",
    retired="daticulocale",
)(lambda _: [{"oid": oid, "datname": n, "encoding": UTF8} for n, oid in database_oids().items()])


@relation(
    "pg_roles",
    12000,
    """rolname rolsuper:bool rolinherit:bool=t rolcreaterole:bool rolcreatedb:bool rolcanlogin:bool
    rolreplication:bool rolconnlimit:int4=-1 rolpassword:text=******** rolvaliduntil:timestamptz
    rolbypassrls:bool rolconfig:text[] oid:oid""",
)
@relation(
    "pg_authid",
    1260,
    """oid:oid rolname rolsuper:bool rolinherit:bool=t rolcreaterole:bool rolcreatedb:bool
    rolcanlogin:bool rolreplication:bool rolbypassrls:bool rolconnlimit:int4=-1 rolpassword:text
    rolvaliduntil:timestamptz""",
)
def _roles(names: Names) -> Rows:
    powers = ("super", "createrole", "createdb", "canlogin", "replication", "bypassrls")
    yield {"oid": USER_OID, "rolname": USER, **{f"rol{power}": True for power in powers}}
    yield {"oid": OWNER_OID, "rolname": OWNER}


relation(
    "pg_user",
    12014,
    """usename usesysid:oid usecreatedb:bool=t usesuper:bool=t userepl:bool=t usebypassrls:bool=t
    passwd:text=******** valuntil:timestamptz useconfig:text[]""",
)(lambda _: [{"usename": USER, "usesysid": USER_OID}])
relation(
    "pg_tablespace", 1213, "oid:oid spcname spcowner:oid=10 spcacl:aclitem[] spcoptions:text[]"
)(lambda _: [{"oid": TABLESPACE_OID, "spcname": TABLESPACE}])
