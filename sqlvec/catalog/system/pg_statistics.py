"""The statistics views. sqlvec knows how many rows a table has; what it does not count is NULL."""

from sqlvec.catalog.names import Names
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.session import session
from sqlvec.schema import TableDef

_OF_TABLES = """relid:oid schemaname relname seq_scan:int8=NULL last_seq_scan:timestamptz
    seq_tup_read:int8=NULL idx_scan:int8=NULL last_idx_scan:timestamptz idx_tup_fetch:int8=NULL
    n_tup_ins:int8=NULL n_tup_upd:int8=NULL n_tup_del:int8=NULL n_tup_hot_upd:int8=NULL
    n_tup_newpage_upd:int8=NULL n_live_tup:int8=NULL n_dead_tup:int8=NULL
    n_mod_since_analyze:int8=NULL n_ins_since_vacuum:int8=NULL last_vacuum:timestamptz
    last_autovacuum:timestamptz last_analyze:timestamptz last_autoanalyze:timestamptz
    vacuum_count:int8=NULL autovacuum_count:int8=NULL analyze_count:int8=NULL
    autoanalyze_count:int8=NULL total_vacuum_time:float8=NULL total_autovacuum_time:float8=NULL
    total_analyze_time:float8=NULL total_autoanalyze_time:float8=NULL"""
_OF_INDEXES = """relid:oid indexrelid:oid schemaname relname indexrelname idx_scan:int8=NULL
    last_idx_scan:timestamptz idx_tup_read:int8=NULL idx_tup_fetch:int8=NULL"""


@relation("pg_stat_all_tables", 12146, _OF_TABLES, live=True)
@relation("pg_stat_user_tables", 12165, _OF_TABLES, live=True)
def _tables(names: Names) -> Rows:
    for table in names.all(TableDef):
        yield {
            "relid": table.oid,
            "schemaname": table.schema,
            "relname": table.name,
            "n_live_tup": session().workspace.table(table).count,
        }


@relation("pg_stat_all_indexes", 12187, _OF_INDEXES)
@relation("pg_stat_user_indexes", 12196, _OF_INDEXES)
def _indexes(names: Names) -> Rows:
    for found in objects.indexes(names):
        yield {
            "relid": found.table.oid,
            "indexrelid": found.oid,
            "schemaname": found.schema,
            "relname": found.table.name,
            "indexrelname": found.name,
        }
