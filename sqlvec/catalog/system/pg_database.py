"""The catalogs of the database as a whole, and those of features that sqlvec lacks."""

from sqlvec.catalog.extensions import EXTENSIONS
from sqlvec.catalog.names import Names
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.session import DATABASE, DATABASE_OID, USER, USER_OID, UTF8, session
from sqlvec.schema import ExtensionDef


@relation(
    "pg_namespace",
    objects.CLASSES["pg_namespace"],
    "oid:oid nspname nspowner:oid=10 nspacl:aclitem[]",
)
def _schemas(names: Names) -> Rows:
    return ({"oid": oid, "nspname": name} for name, oid in objects.schema_oids(names).items())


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
    for found in names.all(ExtensionDef):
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
    installed = {found.name: found.version for found in names.all(ExtensionDef)}
    for name, (version, comment) in EXTENSIONS.items():
        yield {
            "name": name,
            "default_version": version,
            "installed_version": installed.get(name),
            "comment": comment,
        }


@relation(
    "pg_settings",
    12104,
    """name:text setting:text unit:text category:text short_desc:text extra_desc:text context:text
    vartype:text source:text min_val:text max_val:text enumvals:text[] boot_val:text reset_val:text
    sourcefile:text sourceline:int4=NULL pending_restart:bool""",
    live=True,
)
def _settings(names: Names) -> Rows:
    return ({"name": name, "setting": text} for name, text in session().settings.all())


relation(
    "pg_database",
    1262,
    """oid:oid datname datdba:oid=10 encoding:int4 datlocprovider:char=b datistemplate:bool
    datallowconn:bool=t dathasloginevt:bool datconnlimit:int4=-1 datfrozenxid:xid=0
    datminmxid:xid=0 dattablespace:oid=1663 datcollate:text=C.UTF-8 datctype:text=C.UTF-8
    datlocale:text=C.UTF-8 daticurules:text datcollversion:text datacl:aclitem[]""",
)(lambda _: [{"oid": DATABASE_OID, "datname": DATABASE, "encoding": UTF8}])
relation(
    "pg_roles",
    12000,
    """rolname rolsuper:bool=t rolinherit:bool=t rolcreaterole:bool=t rolcreatedb:bool=t
    rolcanlogin:bool=t rolreplication:bool=t rolconnlimit:int4=-1 rolpassword:text=********
    rolvaliduntil:timestamptz rolbypassrls:bool=t rolconfig:text[] oid:oid""",
)(lambda _: [{"rolname": USER, "oid": USER_OID}])
relation(
    "pg_user",
    12014,
    """usename usesysid:oid usecreatedb:bool=t usesuper:bool=t userepl:bool=t usebypassrls:bool=t
    passwd:text=******** valuntil:timestamptz useconfig:text[]""",
)(lambda _: [{"usename": USER, "usesysid": USER_OID}])
relation(
    "pg_tablespace", 1213, "oid:oid spcname spcowner:oid=10 spcacl:aclitem[] spcoptions:text[]"
)(lambda _: [{"oid": 1663, "spcname": "pg_default"}])

# Nothing that these would list can be created.
_EMPTY = {
    ("pg_auth_members", 1261): """oid:oid roleid:oid member:oid grantor:oid admin_option:bool
        inherit_option:bool set_option:bool""",
    ("pg_foreign_table", 3118): "ftrelid:oid ftserver:oid ftoptions:text[]",
    ("pg_inherits", 2611): "inhrelid:oid inhparent:oid inhseqno:int4 inhdetachpending:bool",
    ("pg_partitioned_table", 3350): """partrelid:oid partstrat:char partnatts:int2 partdefid:oid
        partattrs:int2vector partclass:oidvector partcollation:oidvector partexprs:pg_node_tree""",
    ("pg_policies", 12018): """schemaname tablename policyname permissive:text roles:name[]
        cmd:text qual:text with_check:text""",
    ("pg_policy", 3256): """oid:oid polname polrelid:oid polcmd:char polpermissive:bool
        polroles:oid[] polqual:pg_node_tree polwithcheck:pg_node_tree""",
    ("pg_publication", 6104): """oid:oid pubname pubowner:oid puballtables:bool pubinsert:bool
        pubupdate:bool pubdelete:bool pubtruncate:bool pubviaroot:bool pubgencols:char""",
    ("pg_publication_namespace", 6237): "oid:oid pnpubid:oid pnnspid:oid",
    ("pg_publication_rel", 6106): """oid:oid prpubid:oid prrelid:oid prqual:pg_node_tree
        prattrs:int2vector""",
    ("pg_range", 3541): """rngtypid:oid rngsubtype:oid rngmultitypid:oid rngcollation:oid
        rngsubopc:oid rngcanonical:regproc rngsubdiff:regproc""",
    ("pg_rewrite", 2618): """oid:oid rulename ev_class:oid ev_type:char ev_enabled:char
        is_instead:bool ev_qual:pg_node_tree ev_action:pg_node_tree""",
    ("pg_shdescription", 2396): "objoid:oid classoid:oid description:text",
    ("pg_statistic_ext", 3381): """oid:oid stxrelid:oid stxname stxnamespace:oid stxowner:oid
        stxkeys:int2vector stxstattarget:int2 stxkind:char[] stxexprs:pg_node_tree""",
    ("pg_trigger", 2620): """oid:oid tgrelid:oid tgparentid:oid tgname tgfoid:oid tgtype:int2
        tgenabled:char tgisinternal:bool tgconstrrelid:oid tgconstrindid:oid tgconstraint:oid
        tgdeferrable:bool tginitdeferred:bool tgnargs:int2 tgattr:int2vector tgargs:bytea
        tgqual:pg_node_tree tgoldtable tgnewtable""",
}
for (_name, _oid), _columns in _EMPTY.items():
    relation(_name, _oid, _columns)(lambda _: ())
