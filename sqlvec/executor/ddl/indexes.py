"""CREATE INDEX. Each expression and predicate becomes a hidden generated column."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.indexes import key_texts, predicate_text
from sqlvec.executor.ddl.columns import check_collation, check_storable
from sqlvec.executor.ddl.concurrent_index import add_concurrently, follow_commits
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.index_methods import check_method, operator_class
from sqlvec.executor.ddl.lookup import column_ids, find_table
from sqlvec.executor.ddl.naming import distinct_names, is_relation_name, new_relation_name
from sqlvec.executor.ddl.options import checked_options
from sqlvec.executor.ddl.rows import save
from sqlvec.executor.ddl.stored_sql import Kept, as_written, keep
from sqlvec.schema import ColumnDef, IndexDef, IndexKey, TableDef
from sqlvec.sql import syntax
from sqlvec.types.index_methods import INDEX_METHODS
from sqlvec.types.operator_classes import OPERATOR_CLASSES


@perform.register
def create_index(statement: syntax.CreateIndex, edit: Edit) -> None:
    if statement.concurrently:
        follow_commits(edit, "CREATE INDEX CONCURRENTLY")
    table = find_table(edit.names, statement.table, materialized=True)
    name = statement.name
    if name is None or edit.is_free(table.schema, name, statement.if_not_exists):
        add = add_concurrently if statement.concurrently else save
        add(edit, with_index(edit, table, statement))


def with_index(
    edit: Edit, table: TableDef, statement: syntax.CreateIndex, label: str = "idx"
) -> TableDef:
    """Return `table` with a new last index. `label` ends its name if the statement gives none."""
    check_method(statement)
    oid = edit.new_oid(table.temporary)
    predicate = keep(edit, statement.where, "predicate", table) if statement.where else None
    expressions = [keep(edit, element.key, "index", table) for element in statement.elements]
    options = checked_options(statement.method, statement.options)
    keys = []
    for element, kept in zip(statement.elements, expressions, strict=True):
        type = kept.expression.type
        check_storable(kept.bound.name, type)
        check_collation(edit, type, element.collation)
        checked_options(f"{statement.method} key", element.options)
        chosen = operator_class(edit.names, statement.method, type, element.operator_class)
        column = next((id for id, ref in kept.bound.row if ref == kept.expression), None)
        if column is None:
            table = _with_hidden_column(table, kept, predicate)
            column = table.last_column_id
        keys.append(IndexKey(column, chosen, element.descending, element.nulls_first))
    if predicate:
        table = _with_hidden_column(table, predicate, None)
    index = IndexDef(
        oid,
        _index_name(edit, table, statement, expressions, label),
        statement.method,
        tuple(keys),
        unique=statement.unique,
        nulls_distinct=statement.nulls_distinct,
        predicate=table.last_column_id if predicate else None,
        options=options,
        included=column_ids(table, statement.include),
    )
    return replace(table, indexes=(*table.indexes, index))


def index_statement(table: TableDef, index: IndexDef) -> syntax.CreateIndex:
    """Return a statement that would make this index again, under a generated name."""

    def chosen(name: str | None) -> syntax.Name | None:
        is_default = name in OPERATOR_CLASSES and OPERATOR_CLASSES[name].default
        is_implied = is_default and INDEX_METHODS[index.method].has_default_classes
        return None if name is None or is_implied else syntax.Name(name)

    elements = tuple(
        syntax.IndexElement(
            as_written(text), chosen(key.operator_class), (), key.descending, key.nulls_first
        )
        for key, text in zip(index.keys, key_texts(table, index), strict=True)
    )
    predicate = predicate_text(table, index)
    return syntax.CreateIndex(
        None,
        syntax.Name(table.name, table.schema),
        elements,
        index.method,
        index.unique,
        index.nulls_distinct,
        tuple(table.column(id).name for id in index.included),
        index.options,
        None if predicate is None else as_written(predicate),
    )


def _with_hidden_column(table: TableDef, kept: Kept, predicate: Kept | None) -> TableDef:
    """Add the hidden column that holds an index's expression.

    A partial index's key is computed only for its own rows, as the others may make it fail.
    """
    id = table.last_column_id + 1
    column = ColumnDef(
        id,
        f"index expression {id}",
        kept.expression.type,
        generated=f"CASE WHEN {predicate.text} THEN {kept.text} END" if predicate else kept.text,
        hidden=True,
        expression=kept.text,
        uses=tuple(sorted({*kept.uses, *(predicate.uses if predicate else ())})),
    )
    return replace(table, columns=(*table.columns, column), last_column_id=id)


def _index_name(
    edit: Edit, table: TableDef, statement: syntax.CreateIndex, keys: list[Kept], label: str
) -> str:
    if statement.name is not None:
        if is_relation_name(edit.names, table, statement.name):
            raise errors.DuplicateTable(f'relation "{statement.name}" already exists')
        return statement.name
    names = ["expr" if key.bound.name == "?column?" else key.bound.name for key in keys]
    parts = [] if label == "pkey" else distinct_names([*names, *statement.include])
    return new_relation_name(edit.names, table, parts, label)
