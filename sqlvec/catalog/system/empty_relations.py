"""The catalogs of what sqlvec has none of. Tools read them all the same."""

from sqlvec.catalog.system.declaration import relation

_EMPTY = {
    ("information_schema.domains", 13440): """domain_catalog domain_schema domain_name
        data_type:varchar character_maximum_length:int4=NULL character_octet_length:int4=NULL
        character_set_catalog character_set_schema character_set_name collation_catalog
        collation_schema collation_name numeric_precision:int4=NULL
        numeric_precision_radix:int4=NULL numeric_scale:int4=NULL datetime_precision:int4=NULL
        interval_type:varchar interval_precision:int4=NULL domain_default:varchar udt_catalog
        udt_schema udt_name scope_catalog scope_schema scope_name maximum_cardinality:int4=NULL
        dtd_identifier""",
    ("pg_amproc", 2603): """oid:oid amprocfamily:oid amproclefttype:oid amprocrighttype:oid
        amprocnum:int2 amproc:regproc""",
    ("pg_auth_members", 1261): """oid:oid roleid:oid member:oid grantor:oid admin_option:bool
        inherit_option:bool set_option:bool""",
    ("pg_conversion", 2607): """oid:oid conname connamespace:oid conowner:oid conforencoding:int4
        contoencoding:int4 conproc:regproc condefault:bool""",
    ("pg_db_role_setting", 2964): "setdatabase:oid setrole:oid setconfig:text[]",
    ("pg_default_acl", 826): """oid:oid defaclrole:oid defaclnamespace:oid defaclobjtype:char
        defaclacl:aclitem[]""",
    ("pg_event_trigger", 3466): """oid:oid evtname evtevent evtowner:oid evtfoid:oid
        evtenabled:char evttags:text[]""",
    ("pg_foreign_data_wrapper", 2328): """oid:oid fdwname fdwowner:oid fdwhandler:oid
        fdwvalidator:oid fdwacl:aclitem[] fdwoptions:text[]""",
    ("pg_foreign_server", 1417): """oid:oid srvname srvowner:oid srvfdw:oid srvtype:text
        srvversion:text srvacl:aclitem[] srvoptions:text[]""",
    ("pg_foreign_table", 3118): "ftrelid:oid ftserver:oid ftoptions:text[]",
    ("pg_inherits", 2611): "inhrelid:oid inhparent:oid inhseqno:int4 inhdetachpending:bool",
    ("pg_init_privs", 3394): """objoid:oid classoid:oid objsubid:int4 privtype:char
        initprivs:aclitem[]""",
    ("pg_largeobject", 2613): "loid:oid pageno:int4 data:bytea",
    ("pg_largeobject_metadata", 2995): "oid:oid lomowner:oid lomacl:aclitem[]",
    ("pg_parameter_acl", 6243): "oid:oid parname:text paracl:aclitem[]",
    ("pg_partitioned_table", 3350): """partrelid:oid partstrat:char partnatts:int2 partdefid:oid
        partattrs:int2vector partclass:oidvector partcollation:oidvector partexprs:pg_node_tree""",
    ("pg_policies", 12018): """schemaname tablename policyname permissive:text roles:name[]
        cmd:text qual:text with_check:text""",
    ("pg_policy", 3256): """oid:oid polname polrelid:oid polcmd:char polpermissive:bool
        polroles:oid[] polqual:pg_node_tree polwithcheck:pg_node_tree""",
    ("pg_prepared_xacts", 12090): "transaction:xid gid:text prepared:timestamptz owner database",
    ("pg_publication", 6104): """oid:oid pubname pubowner:oid puballtables:bool pubinsert:bool
        pubupdate:bool pubdelete:bool pubtruncate:bool pubviaroot:bool pubgencols:char""",
    ("pg_publication_namespace", 6237): "oid:oid pnpubid:oid pnnspid:oid",
    ("pg_publication_rel", 6106): """oid:oid prpubid:oid prrelid:oid prqual:pg_node_tree
        prattrs:int2vector""",
    ("pg_publication_tables", 12068): "pubname schemaname tablename attnames:name[] rowfilter:text",
    ("pg_range", 3541): """rngtypid:oid rngsubtype:oid rngmultitypid:oid rngcollation:oid
        rngsubopc:oid rngcanonical:regproc rngsubdiff:regproc""",
    ("pg_rules", 12023): "schemaname tablename rulename definition:text",
    ("pg_seclabel", 3596): "objoid:oid classoid:oid objsubid:int4 provider:text label:text",
    ("pg_seclabels", 12099): """objoid:oid classoid:oid objsubid:int4 objtype:text objnamespace:oid
        objname:text provider:text label:text""",
    ("pg_shdepend", 1214): """dbid:oid classid:oid objid:oid objsubid:int4 refclassid:oid
        refobjid:oid deptype:char""",
    ("pg_shdescription", 2396): "objoid:oid classoid:oid description:text",
    ("pg_shseclabel", 3592): "objoid:oid classoid:oid provider:text label:text",
    ("pg_statistic_ext", 3381): """oid:oid stxrelid:oid stxname stxnamespace:oid stxowner:oid
        stxkeys:int2vector stxstattarget:int2 stxkind:char[] stxexprs:pg_node_tree""",
    ("pg_subscription", 6100): """oid:oid subdbid:oid subskiplsn:text subname subowner:oid
        subenabled:bool subbinary:bool substream:char subtwophasestate:char subdisableonerr:bool
        subpasswordrequired:bool subrunasowner:bool subfailover:bool subconninfo:text subslotname
        subsynccommit:text subpublications:text[] suborigin:text""",
    ("pg_subscription_rel", 6102): "srsubid:oid srrelid:oid srsubstate:char srsublsn:text",
    ("pg_transform", 3576): "oid:oid trftype:oid trflang:oid trffromsql:regproc trftosql:regproc",
    ("pg_user_mapping", 1418): "oid:oid umuser:oid umserver:oid umoptions:text[]",
    ("pg_user_mappings", 12338): "umid:oid srvid:oid srvname umuser:oid usename umoptions:text[]",
}
for (_name, _oid), _columns in _EMPTY.items():
    relation(_name, _oid, _columns)(lambda _: ())
