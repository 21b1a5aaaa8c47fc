"""Names of columns and whole rows, and the stars that stand for many."""

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.builders import all_of, make_row, row_fields
from sqlvec.sql.binder.dispatch import bind_expression, located
from sqlvec.sql.binder.results import column_name
from sqlvec.sql.binder.scope import Field, Relation, Scope
from sqlvec.sql.binder.variables import Variables
from sqlvec.types.boolean import BOOL
from sqlvec.types.records import RecordType

_SYSTEM_COLUMNS = ("ctid", "xmin", "xmax", "cmin", "cmax", "tableoid")


@bind_expression.of(s.ColumnName)
def _column(node: s.ColumnName, scope: Scope) -> e.Expr:
    if not scope.clause.columns:
        raise errors.FeatureNotSupported(f"cannot use column reference in {scope.clause.name}")
    if scope.text.variables and (variable := _variable(node.parts, scope.text.variables, scope)):
        return variable
    *qualifier, name = node.parts
    if not qualifier:
        if field := scope.find_field(name):
            return scope.use(field)
        if relation := scope.find_relation([name]):
            return whole_row(relation, scope)
    elif relation := scope.find_relation(qualifier):
        found = relation.find(name)
        if len(found) > 1:
            raise errors.AmbiguousColumn(f'column reference "{name}" is ambiguous')
        if found:
            return scope.use(found[0])
    if argument := _function_argument(node.parts, scope):
        return argument
    if qualifier and (value := _function_of_row(node, scope)):
        return value
    relations = [scope.relation(qualifier)] if qualifier else scope.relations
    if name in _SYSTEM_COLUMNS and any(relation.system for relation in relations):
        raise errors.unsupported(f'system column "{name}"')
    raise scope.no_such_column(node.parts)


def _variable(parts: tuple[str, ...], variables: Variables, scope: Scope) -> e.Expr | None:
    """Return the variable of a program that a name means, unless it means a column."""
    if parts not in variables.slots and parts[:-1] not in variables.slots:
        return None
    *qualifier, name = parts
    if qualifier:
        is_column = bool((relation := scope.find_relation(qualifier)) and relation.find(name))
    else:
        is_column = bool(scope.find_field(name) or scope.find_relation([name]))
    variable = variables.find(parts, must_have_field=not is_column)
    if variable and is_column and variables.conflict == "error":
        raise errors.AmbiguousColumn(
            f'column reference "{".".join(parts)}" is ambiguous',
            detail="It could refer to either a PL/pgSQL variable or a table column.",
        )
    return None if is_column and variables.conflict == "use_column" else variable


def _starred_record(node: s.Star, scope: Scope) -> e.Expr | None:
    variables = scope.text.variables
    if variables and node.qualifier in variables.slots and not scope.find_relation(node.qualifier):
        return variables.find(node.qualifier)
    return None


def _function_of_row(node: s.ColumnName, scope: Scope) -> e.Expr | None:
    """Bind `t.f` as `f(t)`, if there is such a function."""
    *qualifier, name = node.parts
    scope.relation(qualifier)
    try:
        return bind_expression(s.FunctionCall(s.Name(name), (s.Star(tuple(qualifier)),)), scope)
    except (errors.UndefinedFunction, errors.FeatureNotSupported, errors.SqlSyntaxError):
        return None


def _function_argument(parts: tuple[str, ...], scope: Scope) -> e.Expr | None:
    """Resolve `argument`, `function.argument` or `argument.field` in a function's body."""
    function = scope.text.function
    if function is None:
        return None
    pairs = zip(function.parameters, scope.text.arguments, strict=True)
    arguments = {parameter.name: argument for parameter, argument in pairs}
    name, *fields = parts[1:] if parts[0] == function.name and len(parts) > 1 else parts
    value = arguments.get(name)
    return _select_field(value, fields[0]) if value and fields else value


def whole_row(relation: Relation, scope: Scope) -> e.Expr:
    fields = relation.row or relation.fields
    # A table's row is whatever columns it has, so a view of it depends on none of them.
    values = [field.value if relation.row else scope.use(field) for field in fields]
    if relation.scalar:
        return values[0]
    row = make_row(fields, relation.definition)
    if not relation.nullable:
        return row
    # A table's slot tells a missing row from one of NULLs. Other relations need a mark for that.
    scope.text.statement.wants_marks |= not (relation.scan or relation.missing)
    witnesses = relation.scan.outputs[-1:] if relation.scan else values
    missing = relation.missing or all_of([e.IsNull(BOOL, witness) for witness in witnesses])
    return e.Case(row.type, (missing,), (e.Const(row.type, None),), row)


@bind_expression.of(s.Star)
def _star(node: s.Star, scope: Scope) -> e.Expr:
    if not node.qualifier:
        raise errors.SqlSyntaxError('syntax error at or near "*"')
    return _starred_record(node, scope) or whole_row(scope.relation(node.qualifier), scope)


@bind_expression.of(s.Field)
def _field(node: s.Field, scope: Scope) -> e.Expr:
    if node.name is None:
        raise errors.FeatureNotSupported('row expansion via "*" is not supported here')
    return _select_field(bind_expression(node.operand, scope), node.name)


def _select_field(row: e.Expr, name: str) -> e.Expr:
    for field in _fields_of(row, f"column notation .{name}"):
        if field.name == name:
            return field.value
    raise errors.UndefinedColumn(f'could not identify column "{name}" in record data type')


def _fields_of(row: e.Expr, notation: str) -> list[Field]:
    if not isinstance(row.type, RecordType):
        raise errors.WrongObjectType(
            f"{notation} applied to type {row.type.base}, which is not a composite type"
        )
    return row_fields(row)


def is_star(node: s.Expr) -> bool:
    return isinstance(node, s.Star) or (isinstance(node, s.Field) and node.name is None)


def bind_item(node: s.Expr, scope: Scope, alias: str | None = None) -> list[Field]:
    """Bind an item of a select list or a row, which is several columns if it ends in a star."""
    if not is_star(node):
        value = bind_expression(node, scope)
        return [Field(alias or column_name(node, scope), value)]
    with located(node):
        if isinstance(node, s.Field):
            return _fields_of(bind_expression(node.operand, scope), "row expansion .*")
        assert isinstance(node, s.Star)
        if record := _starred_record(node, scope):
            return _fields_of(record, "row expansion .*")
        if node.qualifier:
            relations = [scope.relation(node.qualifier)]
        elif not (relations := [r for r in scope.relations if not r.qualified_only]):
            raise errors.SqlSyntaxError("SELECT * with no tables specified is not valid")
    scope.noted(node, relations)
    return [Field(f.name, scope.use(f)) for relation in relations for f in relation.fields]


def bind_items(nodes: tuple[s.Expr, ...], scope: Scope) -> list[e.Expr]:
    """Bind the values of a row, some of which may stay untyped."""
    if any(map(is_star, nodes)):
        return [field.value for node in nodes for field in bind_item(node, scope)]
    return [bind_expression(node, scope) for node in nodes]
