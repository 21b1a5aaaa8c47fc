"""Objects as the SQL that would create them, worded as the pg_get_*def functions word it."""

import re
from collections.abc import Iterable

from sqlvec.catalog.builtin_types import element_of
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.names import Names, Relation, qualified
from sqlvec.catalog.sql_printer import sql_printer
from sqlvec.catalog.system.installed_extensions import installed_extensions, may_need
from sqlvec.catalog.system.objects import Constraint, has_default
from sqlvec.catalog.system.operator_classes import class_of_key
from sqlvec.catalog.system.parentheses import without_idle_parentheses
from sqlvec.schema import (
    NO_TABLE,
    CheckDef,
    ColumnDef,
    ForeignKeyDef,
    FunctionDef,
    IndexDef,
    IndexKey,
    ParameterDef,
    Reference,
    TableDef,
    TriggerDef,
    ViewDef,
)
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.text import quote_identifier, quote_literal


def type_text(type: Type, typmod: int | None) -> str:
    """Print a type with the modifier that `typmod` encodes, as the inverse of `Type.typmod`."""
    element = element_of(type)
    if typmod is None:
        return str(type)
    if typmod < 0:
        # Written as keywords, these two would mean a length of 1.
        bare = {"bpchar": "bpchar", "bit": '"bit"'}.get(element.name)
        return bare + "[]" * isinstance(type, ArrayType) if bare else str(type)
    if element.name == "numeric":
        scale = ((typmod - 4) & 0x7FF ^ 0x400) - 0x400
        return str(type.modified(((typmod - 4) >> 16, scale)))
    if element.name == "interval":
        return str(type.modified((typmod >> 16, typmod & 0xFFFF)))
    if element.__class__.modified is Type.modified:
        return str(type)
    return str(type.modified((typmod - 4 if element.category == "S" else typmod,)))


def stored_text(
    names: Names, table: TableDef, text: str, uses: Iterable[Reference], pretty: bool = False
) -> str:
    """Return an expression that `table` keeps, as the search path is to read it."""
    hidden = filter(names.extension_prefix, installed_extensions(names))
    if "cosine(" in text or any(may_need(extension, table, text) for extension in hidden):
        text = sql_printer().expression(names, table, text).text
    else:
        text = names.as_seen(text, uses)
    return without_idle_parentheses(text) if pretty else text


def default_text(names: Names, table: Relation, column: ColumnDef) -> str | None:
    """Return a default or a generation expression."""
    if not (isinstance(table, TableDef) and has_default(column)):
        return None
    return stored_text(names, table, column.default or column.generated or "", column.uses)


def expression_text(names: Names, table: TableDef, column: ColumnDef, pretty: bool = False) -> str:
    """Return what a hidden column stands for."""
    return stored_text(names, table, column.expression or "", column.uses, pretty)


def index_column_text(names: Names, table: TableDef, column: ColumnDef, pretty: bool) -> str:
    if column.expression is None:
        return quote_identifier(column.name)
    text = expression_text(names, table, column, pretty)
    is_call = re.match(r'(?:[\w.]|"[^"]*")+\(', column.expression) and text.endswith(")")
    return text if is_call else f"({text})"


def _key_text(names: Names, found: IndexOf, key: IndexKey, pretty: bool) -> str:
    words = [index_column_text(names, found.table, found.table.column(key.column), pretty)]
    if key.operator_class and not (listed := class_of_key(found, key)).default:
        words.append(names.extension_prefix(listed.extension) + key.operator_class)
    if key.descending:
        words.append("DESC")
    if key.nulls_first != key.descending:
        words.append("NULLS FIRST" if key.nulls_first else "NULLS LAST")
    return " ".join(words)


def _column_list(table: TableDef, ids: Iterable[int]) -> str:
    return f"({', '.join(quote_identifier(table.column(id).name) for id in ids)})"


def _included(table: TableDef, index: IndexDef) -> str:
    return f" INCLUDE {_column_list(table, index.included)}" if index.included else ""


def _nulls(index: IndexDef) -> str:
    return "" if index.nulls_distinct else " NULLS NOT DISTINCT"


def index_text(names: Names, found: IndexOf, pretty: bool = False) -> str:
    table, index = found.table, found.index
    on = names.relation_name(table) if pretty else qualified(table.schema, table.name)
    keys = ", ".join(_key_text(names, found, key, pretty) for key in index.keys)
    text = (
        f"CREATE {'UNIQUE ' * index.unique}INDEX {quote_identifier(index.name)} ON {on} "
        f"USING {index.method} ({keys}){_included(table, index)}{_nulls(index)}"
    )
    if index.options:
        options = (
            f"{name}={value if quote_identifier(value) == value else quote_literal(value)}"
            for name, value in index.options
        )
        text += f" WITH ({', '.join(options)})"
    if index.predicate is not None:
        text += f" WHERE {expression_text(names, table, table.column(index.predicate), pretty)}"
    return text


def _references(names: Names, table: TableDef, key: ForeignKeyDef) -> str:
    parent = names.table(key.parent)
    clauses = {
        f"REFERENCES {names.relation_name(parent)}{_column_list(parent, key.parent_columns)}": True,
        "MATCH FULL": key.match_full,
        f"ON UPDATE {key.on_update.upper()}": key.on_update != "no action",
        f"ON DELETE {key.on_delete.upper()}": key.on_delete != "no action",
        _column_list(table, key.on_delete_columns): bool(key.on_delete_columns),
        "DEFERRABLE": key.deferrable,
        "INITIALLY DEFERRED": key.initially_deferred,
        "NOT VALID": not key.validated,
    }
    return " ".join(clause for clause, present in clauses.items() if present)


def constraint_text(names: Names, constraint: Constraint, pretty: bool = False) -> str:
    table, definition = constraint
    if isinstance(definition, CheckDef):
        condition = stored_text(names, table, definition.condition, definition.uses, pretty)
        return f"CHECK ({condition})" + " NOT VALID" * (not definition.validated)
    columns = _column_list(table, (column.id for column in constraint.columns))
    if isinstance(definition, IndexDef):
        return f"{constraint.kind}{_nulls(definition)} {columns}{_included(table, definition)}"
    if isinstance(definition, ForeignKeyDef):
        return f"FOREIGN KEY {columns} {_references(names, table, definition)}"
    return f"NOT NULL {columns[1:-1]}"


def view_text(names: Names, view: TableDef | ViewDef, pretty: bool = False) -> str:
    return sql_printer().view(names, view, pretty).text


def parameter_default(names: Names, parameter: ParameterDef) -> str | None:
    return parameter.default and sql_printer().expression(names, NO_TABLE, parameter.default).text


def _parameter_text(names: Names, parameter: ParameterDef) -> str:
    name = f"{quote_identifier(parameter.name)} " if parameter.name else ""
    return name + str(names.spelled(parameter.type.base))


def parameter_modes(function: FunctionDef) -> list[tuple[str, ParameterDef]]:
    """List the parameters as they were declared, each with its letter in pg_proc.proargmodes."""
    inputs, outputs = iter(function.parameters), iter(function.columns)
    listed = []
    for mode in function.modes or _likely_modes(function):
        if mode == "b":
            next(outputs)
        listed.append((mode, next(inputs if mode in "ib" else outputs)))
    return listed


def _likely_modes(function: FunctionDef) -> str:
    """Infer the modes of a function that was stored without them, with inputs before outputs."""
    inputs, modes = list(function.parameters), ""
    for output in () if function.row_of else function.columns:
        same = (at for at, p in enumerate(inputs) if (p.name, p.type) == (output.name, output.type))
        at = next(same, None) if output.name else None
        modes += "o" if at is None else "i" * at + "b"
        inputs = inputs if at is None else inputs[at + 1 :]
    leading = modes.rstrip("o")
    trailing = "t" if function.returns_set and not leading else "o"
    return leading + "i" * len(inputs) + trailing * (len(modes) - len(leading))


def arguments_text(names: Names, function: FunctionDef, defaults: bool = False) -> str:
    return ", ".join(
        {"i": "IN " * function.is_procedure, "o": "OUT ", "b": "INOUT "}[mode]
        + _parameter_text(names, parameter)
        + (
            f" DEFAULT {parameter_default(names, parameter)}"
            if defaults and parameter.default
            else ""
        )
        for mode, parameter in parameter_modes(function)
        if mode != "t"
    )


def function_settings(function: FunctionDef) -> list[tuple[str, str]]:
    """Return a function's SET clauses, with each value as SET would take it in one string."""
    if function.search_path is None:
        return list(function.tuning)
    path = ", ".join(map(quote_identifier, function.search_path)) or '""'
    return [("search_path", path), *function.tuning]


def result_text(names: Names, function: FunctionDef) -> str | None:
    if function.is_procedure:
        return None
    row_of = None if function.row_of is None else names.by_oid(function.row_of)
    if columns := [p for mode, p in parameter_modes(function) if mode == "t"]:
        return f"TABLE({', '.join(_parameter_text(names, column) for column in columns)})"
    result = (
        names.relation_name(row_of)
        if isinstance(row_of, Relation)
        else names.spelled(function.result.base)
    )
    return "SETOF " * function.returns_set + str(result)


def function_text(names: Names, function: FunctionDef) -> str:
    traits = {
        function.volatility.upper(): function.volatility != "volatile",
        f"PARALLEL {function.parallel.upper()}": function.parallel != "unsafe",
        "STRICT": function.strict,
        "SECURITY DEFINER": function.security_definer,
        "LEAKPROOF": function.leakproof,
        f"COST {function.cost:g}": function.cost != FunctionDef.cost,
        f"ROWS {function.rows:g}": function.returns_set and function.rows != FunctionDef.rows,
    }
    kind, result = (
        "procedure" if function.is_procedure else "function",
        result_text(names, function),
    )
    lines = [
        f"CREATE OR REPLACE {kind.upper()} {qualified(function.schema, function.name)}"
        f"({arguments_text(names, function, defaults=True)})",
        *([f"RETURNS {result}"] if result else []),
        f"LANGUAGE {function.language}",
        *filter(None, [" ".join(trait for trait, present in traits.items() if present)]),
    ]
    if function.search_path is not None:
        path = ", ".join(map(quote_literal, function.search_path or [""]))
        lines.append(f"SET search_path TO {path}")
    lines += (
        f"SET {quote_identifier(name)} TO {quote_literal(text)}" for name, text in function.tuning
    )
    tag = f"${kind}"
    while tag in function.body:
        tag += "x"
    return "\n ".join(lines) + f"\nAS {tag}${function.body}{tag}$\n"


def trigger_action(names: Names, trigger: TriggerDef) -> str:
    arguments = ", ".join("'" + text.replace("'", "''") + "'" for text in trigger.arguments)
    return f"EXECUTE FUNCTION {names.function_name(names.function(trigger.function))}({arguments})"


def trigger_text(names: Names, owner: TableDef | ViewDef, trigger: TriggerDef, pretty: bool) -> str:
    columns = ", ".join(quote_identifier(owner.column(id).name) for id in trigger.columns)
    events = (
        event.upper() + (f" OF {columns}" if columns and event == "update" else "")
        for event in ("insert", "delete", "update", "truncate")
        if event in trigger.events
    )
    tables = {"OLD": trigger.old_table, "NEW": trigger.new_table}
    named = [f"{age} TABLE AS {quote_identifier(name)}" for age, name in tables.items() if name]
    condition = trigger.condition and sql_printer().condition(names, trigger.condition, pretty)
    parts = (
        f"CREATE TRIGGER {quote_identifier(trigger.name)} {trigger.timing.upper()}",
        " OR ".join(events),
        f"ON {names.relation_name(owner) if pretty else qualified(owner.schema, owner.name)}",
        *(["REFERENCING", *named] if named else []),
        "FOR EACH ROW" if trigger.for_each_row else "FOR EACH STATEMENT",
        *([f"WHEN ({condition})"] if condition else []),
        trigger_action(names, trigger),
    )
    return " ".join(parts)
