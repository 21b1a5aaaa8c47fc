"""The slow part of CREATE INDEX CONCURRENTLY, done from a snapshot before the write lock is taken.

The statement then runs as any CREATE INDEX does, and has only to catch up with later writes.
"""

from sqlvec.executor.batch import gather
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.index_methods import check_method, operator_class
from sqlvec.executor.ddl.lookup import find_table
from sqlvec.executor.ddl.options import checked_options
from sqlvec.executor.ddl.stored_sql import keep
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.schema import SLOT, IndexDef, IndexKey
from sqlvec.sql import syntax
from sqlvec.sql.binder import scan_table
from sqlvec.sql.expressions import ColumnRef, Expr
from sqlvec.sql.plan import Filter, Project
from sqlvec.sql.tree import substitute
from sqlvec.types.index_methods import VECTOR_METHODS


def prebuild_index(statement: syntax.CreateIndex, run: Run) -> None:
    edit = Edit(run.host)
    edit.outside_transaction_block("CREATE INDEX CONCURRENTLY")
    table = find_table(edit.names, statement.table, materialized=True)
    is_taken = statement.name and edit.names.find_relation(table.schema, statement.name)
    if statement.method not in VECTOR_METHODS or is_taken:
        return
    check_method(statement)
    scan, element = scan_table(table), statement.elements[0]
    outputs = dict(zip(scan.column_ids, scan.outputs, strict=True))

    def over_scan(written: syntax.Stored, kind: str) -> Expr:
        kept = keep(edit, written, kind, table)  # type: ignore[arg-type]
        return substitute(kept.expression, {ref.id: outputs[id] for id, ref in kept.bound.row})

    key = over_scan(element.key, "index")
    chosen = operator_class(edit.names, statement.method, key.type, element.operator_class)
    options = checked_options(statement.method, statement.options)
    index = IndexDef(0, "", statement.method, (IndexKey(0, chosen),), options=options)
    rows = Filter(scan, over_scan(statement.where, "predicate")) if statement.where else scan
    plan = Project(rows, (outputs[SLOT], ColumnRef.new(key.type, "key")), (outputs[SLOT], key))
    batch = gather(Compiler().compile(plan)(run), plan.columns)
    slots, vectors = (batch.column(column.id) for column in plan.columns)
    edit.workspace.prebuild(key.type, index, slots.values, vectors)
