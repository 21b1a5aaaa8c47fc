"""Expressions, printed from their syntax and from what the binder noted of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlvec.catalog.extensions import extension_of_function, extension_of_type
from sqlvec.catalog.names import Names, qualified
from sqlvec.catalog.system.object_ids import ObjectIdType
from sqlvec.catalog.system.parentheses import LIST, needs_parentheses
from sqlvec.schema import FunctionDef
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.scope import Note, Relation, Text
from sqlvec.sql.deparse import deparse, direction, keyword_call, quote, type_name
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.registry import Function
from sqlvec.types.text import quote_identifier

# Calls that have a syntax of their own, by name and number of arguments.
_FORMS = {
    ("btrim", 1): "TRIM(BOTH FROM {0})",
    ("btrim", 2): "TRIM(BOTH {1} FROM {0})",
    ("ltrim", 1): "TRIM(LEADING FROM {0})",
    ("ltrim", 2): "TRIM(LEADING {1} FROM {0})",
    ("rtrim", 1): "TRIM(TRAILING FROM {0})",
    ("rtrim", 2): "TRIM(TRAILING {1} FROM {0})",
    ("overlay", 3): "OVERLAY({0} PLACING {1} FROM {2})",
    ("overlay", 4): "OVERLAY({0} PLACING {1} FROM {2} FOR {3})",
    ("position", 2): "POSITION(({1}) IN ({0}))",
    ("substring", 2): "SUBSTRING({0} FROM {1})",
    ("substring", 3): "SUBSTRING({0} FROM {1} FOR {2})",
    ("timezone", 2): "({1} AT TIME ZONE {0})",
}
_CONSTRUCTS = ("coalesce", "greatest", "least", "nullif", "grouping")
# PostgreSQL has operators across the types of each family, where sqlvec casts one side.
_FAMILIES = (
    {"int2", "int4", "int8"},
    {"float4", "float8"},
    {"date", "timestamp", "timestamptz"},
    {"name", "text"},
)


def _written_type(call: Function, argument: e.Expr, position: int) -> Type | None:
    """Return the type to show an argument as, unless its parameter takes any."""
    parameter = call.parameters[min(position, len(call.parameters) - 1)]
    return None if parameter.name == "any" else argument.type


class ExpressionPrinter(ABC):
    def __init__(self, names: Names, text: Text, source: str, pretty: bool) -> None:
        self.names = names  # the reader's; `text.names` are those that the text was written under
        self.text = text
        self.source = source
        self.pretty = pretty
        self.indent = 0
        self.extensions: set[str] = set()  # those that what has been printed needs

    @abstractmethod
    def subquery(self, node: s.Query) -> str: ...

    @abstractmethod
    def column(self, node: s.ColumnName | s.Star) -> str: ...

    @abstractmethod
    def star(self, relations: Sequence[Relation]) -> list[tuple[str, str]]:
        """Return the text and the name of each column that a star stood for."""

    def note(self, node: s.Node) -> Note | None:
        return (self.text.notes or {}).get(id(node))

    def meaning(self, node: s.Node) -> Any:
        return note.meaning if (note := self.note(node)) else None

    def line(self, extra: int = 0) -> str:
        return "\n" + " " * (self.indent + extra)

    # Names

    def _prefix(self, extension: str | None) -> str:
        if extension is None:
            return ""
        self.extensions.add(extension)
        return self.names.extension_prefix(extension)

    def spelled(self, type: Type) -> Type:
        self._prefix(extension_of_type(type))
        return self.names.spelled(type)

    def type(self, node: s.TypeName) -> str:
        return type_name(self.spelled(self.text.names.type(node)))

    def _operator(self, name: str, function: Function | None) -> str:
        prefix = self._prefix(extension_of_function(function) if function else None)
        return f"OPERATOR({prefix}{name})" if prefix else name

    def _function(self, node: s.Name) -> str:
        found = self.meaning(node)
        if isinstance(found, FunctionDef):
            return self.names.function_name(found)
        if not isinstance(found, e.Call):
            return qualified(node.schema, node.name)
        name = "cosine_distance" if node.name == "cosine" else node.name
        return self._prefix(extension_of_function(found.function)) + quote_identifier(name)

    # Operands

    def expression(self, node: s.Expr, outer: str = LIST, first: bool = False) -> str:
        """Print `node` as an operand of `outer`.

        It gets parentheses if it needs them or is not `pretty`.
        """
        text, inner = self._bare(node)
        needed = inner and (not self.pretty or needs_parentheses(inner, outer, first))
        return f"({text})" if needed else text

    def listed(self, nodes: Iterable[s.Expr], type: Type | None = None) -> str:
        return ", ".join(self.typed(node, type) for node in nodes)

    def typed(self, node: s.Expr, type: Type | None, outer: str = LIST, first: bool = False) -> str:
        """Print an expression with the type that its context gives it written out."""
        own = self.meaning(node)
        if type is None or type.category in "PXC" or not isinstance(own, e.Expr):
            return self.expression(node, outer, first)
        if isinstance(node, s.Literal) and node.kind in ("string", "null"):
            return self._constant(node, type.base)
        pair = {own.type.name, type.name}
        if len(pair) == 1 or own.type.category == "X" or any(pair <= f for f in _FAMILIES):
            return self.expression(node, outer, first)
        return self._cast(node, type_name(self.spelled(type.base)))

    def _constant(self, node: s.Literal, type: Type) -> str:
        type = self.spelled(type)
        element = type.element if isinstance(type, ArrayType) else type
        if node.kind == "null":
            return f"NULL::{type_name(type)}"
        if isinstance(type, ObjectIdType) and not node.text.isdigit() and node.text != "-":
            text = type.spell(self.names, type.find(self.text.names, node.text)) or node.text
        elif element.category in "DCP" or type.modifier:  # 'now' must not become an instant
            text = node.text
        else:
            return deparse(e.Const(type, type.parse(node.text)))
        return f"{quote(text)}::{type_name(type)}"

    def _cast(self, operand: s.Expr, type: str) -> str:
        text = self.expression(operand, "::")
        return f"{text}::{type}" if self.pretty else f"({text})::{type}"

    def _enclosed(self, node: s.Expr) -> str:
        """Print an operand of a subscript or of a selection of a field."""
        text = self.expression(node)
        return text if isinstance(node, s.Field) else f"({text})"

    def _bare(self, node: s.Expr) -> tuple[str, str | None]:
        """Return the text, and the operator that holds it together if it is not one term."""
        match node:
            case s.Operator():
                return self._operation(node), node.name if node.left else "prefix"
            case s.And() | s.Or():
                word = "AND" if isinstance(node, s.And) else "OR"
                return f" {word} ".join(self.expression(part, word) for part in node.operands), word
            case s.Not():
                return f"NOT {self.expression(node.operand, 'NOT')}", "NOT"
            case s.Is():
                test = "NOT " * node.negated + node.test.upper()
                return f"{self.expression(node.operand, 'IS')} IS {test}", "IS"
            case s.IsDistinct(negated=True):
                return self._bare(s.Not(replace(node, negated=False)))
            case s.IsDistinct():
                left, right = (self.expression(side, "IS") for side in (node.left, node.right))
                return f"{left} IS DISTINCT FROM {right}", "IS"
            case s.InList():
                return self._in_list(node), "ANY"
            case s.Quantified(right=s.Query()):
                return f"({self._quantified(node)})", None
            case s.Quantified():
                return self._quantified(node), "ANY"
            case s.Collate():
                collation = quote_identifier(node.collation.name)
                return f"{self.expression(node.operand, 'COLLATE')} COLLATE {collation}", "COLLATE"
            case s.Subquery(kind="exists"):
                return f"(EXISTS {self.subquery(node.query)})", None
        return self._term(node), None

    def _operation(self, node: s.Operator) -> str:
        operands = [node.right] if node.left is None else [node.left, node.right]
        call = self.meaning(node)
        known = isinstance(call, e.Call) and call.function.name == node.name
        types = [argument.type for argument in call.arguments] if known else [None, None]
        outer = node.name if node.left else "prefix"
        *left, right = (
            self.typed(operand, type, outer, first=operand is node.left)
            for operand, type in zip(operands, types, strict=False)
        )
        return " ".join([*left, self._operator(node.name, call.function if known else None), right])

    def _in_list(self, node: s.InList) -> str:
        test = self.meaning(node)
        if not (isinstance(test, e.Quantified) and isinstance(test.array.type, ArrayType)):
            operand = self.expression(node.operand, "ANY")
            return f"{operand} {'NOT ' * node.negated}IN ({self.listed(node.items)})"
        operand = self.typed(node.operand, test.operand.type, "ANY")
        operator = self._operator(test.operator.name, test.operator)
        items = self.listed(node.items, test.array.type.element)
        return f"{operand} {operator} {'ALL' if test.every else 'ANY'} (ARRAY[{items}])"

    def _quantified(self, node: s.Quantified) -> str:
        test, word = self.meaning(node), "ALL" if node.every else "ANY"
        if isinstance(node.right, s.Query):
            test = test.operand if isinstance(test, e.Not) else test
            test = test.test if isinstance(test, e.Subquery) else None
            test = test.operand if isinstance(test, e.Not) else test
            function = test.function if isinstance(test, e.Call) else None
            joint = f"{self._operator(node.operator, function)} {word}"
            joint = "IN" if joint == "= ANY" else joint
            left = self.expression(node.left, "ANY")
            if isinstance(node.left, s.Row) and node.left.fields[1:]:
                left = left.removeprefix("ROW")
            return f"{left} {joint} {self.subquery(node.right)}"
        known = isinstance(test, e.Quantified)
        left = self.typed(node.left, test.operand.type if known else None, "ANY")
        array = self.typed(node.right, test.array.type if known else None)
        if isinstance(node.right, s.Subquery) and known:  # or it would be read as ANY (query)
            array += f"::{type_name(self.spelled(test.array.type))}"
        operator = self._operator(node.operator, test.operator if known else None)
        return f"{left} {operator} {word} ({array})"

    def _term(self, node: s.Expr) -> str:
        value = self.meaning(node)
        match node:
            case s.Literal(kind="string"):
                return quote(node.text)
            case s.Literal(kind="null"):
                return "NULL"
            case s.Literal():
                return deparse(value) if isinstance(value, e.Const) else node.text
            case s.Star() if isinstance(value, list):
                return ", ".join(text for text, _ in self.star(value))
            case s.ColumnName() | s.Star():
                return self.column(node)
            case s.Cast(operand=s.Literal(kind="string" | "null") as literal):
                return self._constant(literal, self.text.names.type(node.type))
            case s.Cast(operand=s.Array(elements=())):
                return f"ARRAY[]::{self.type(node.type)}"
            case s.Cast():
                return self._cast(node.operand, self.type(node.type))
            case s.Case():
                return self._case(node, value and value.type)
            case s.Array(elements=(s.Numbers(text=listed),)):
                return f"ARRAY[{', '.join(map(str.strip, listed.split(',')))}]"
            case s.Array():
                flat = value and not any(isinstance(item, s.Array) for item in node.elements)
                own = (getattr(self.meaning(item), "type", None) for item in node.elements)
                flat = flat and not any(isinstance(type, ArrayType) for type in own)
                return f"ARRAY[{self.listed(node.elements, value.type.element if flat else None)}]"
            case s.Row():
                return f"ROW({self.listed(node.fields)})"
            case s.Subscript():
                plain = isinstance(node.operand, s.ColumnName)
                operand = self.expression(node.operand) if plain else self._enclosed(node.operand)
                return operand + "".join(f"[{self._subscript(part)}]" for part in node.subscripts)
            case s.Field():
                field = "*" if node.name is None else quote_identifier(node.name)
                return f"{self._enclosed(node.operand)}.{field}"
            case s.Subquery():
                return "ARRAY" * (node.kind == "array") + self.subquery(node.query)
        assert isinstance(node, s.FunctionCall)
        return self.call(node)

    def _subscript(self, node: s.Expr | s.Slice) -> str:
        parts = (node.lower, node.upper) if isinstance(node, s.Slice) else (node,)
        return ":".join(self.expression(part) if part else "" for part in parts)

    def _case(self, node: s.Case, type: Type | None) -> str:
        lines = [self.line(), "CASE", f" {self.expression(node.operand)}" if node.operand else ""]
        self.indent += 4
        compared = getattr(self.meaning(node.operand), "type", None) if node.operand else None
        for condition, result in zip(node.conditions, node.results, strict=True):
            test = self.typed(condition, compared if isinstance(condition, s.Literal) else None)
            lines += self.line(), f"WHEN {test} THEN {self.typed(result, type)}"
        null = s.Literal("null", "")
        if node.default:
            otherwise = self.typed(node.default, type)
        else:
            otherwise = self._constant(null, type.base) if type and type.category != "P" else "NULL"
        lines += self.line(), f"ELSE {otherwise}"
        self.indent -= 4
        return "".join([*lines, self.line(), "END"])

    # Calls

    def call(self, node: s.FunctionCall) -> str:
        name, found = node.name.name, self.meaning(node.name)
        if name in _CONSTRUCTS and found is None:
            value = self.meaning(node) if name not in ("grouping", "nullif") else None
            return f"{name.upper()}({self.listed(node.arguments, value and value.type)})"
        arguments = self._arguments(node)
        if isinstance(found, e.Call) and (special := self._special_call(node, arguments)):
            return special
        for i, label in enumerate(node.names, len(arguments) - len(node.names)):
            arguments[i] = f"{quote_identifier(label)} => {arguments[i]}"
        if node.variadic:
            arguments[-1] = f"VARIADIC {arguments[-1]}"
        inside = "*" if node.star else "DISTINCT " * node.distinct + ", ".join(arguments)
        order = f"ORDER BY {self.sort_items(node.order)}" if node.order else ""
        if order:
            inside += f") WITHIN GROUP ({order}" if node.within_group else f" {order}"
        text = f"{self._function(node.name)}({inside})"
        if node.filter:
            text += f" FILTER (WHERE {self.expression(node.filter)})"
        return f"{text} OVER {self.window(node.over)}" if node.over else text

    def _arguments(self, node: s.FunctionCall) -> list[str]:
        found = self.meaning(node.name)
        types: list[Type | None] = []
        if isinstance(found, FunctionDef):
            types = [parameter.type for parameter in found.parameters]
        elif isinstance(found, e.Call) and not node.within_group:
            types = [_written_type(found.function, a, i) for i, a in enumerate(found.arguments)]
        if node.names or len(types) < len(node.arguments):
            types = [None] * len(node.arguments)
        return [self.typed(*pair) for pair in zip(node.arguments, types, strict=False)]

    def _special_call(self, node: s.FunctionCall, arguments: list[str]) -> str | None:
        name = node.name.name
        first = node.arguments[0] if node.arguments else None
        literal = first.text if isinstance(first, s.Literal) else None
        if text := keyword_call(name, arguments, literal):
            return text
        # The parser gives both spellings one node, so only the source tells them apart.
        form, start = _FORMS.get((name, len(arguments))), (node.position or 1) - 1
        keyword = "AT" if name == "timezone" else (form or "").partition("(")[0]
        if form and self.source[start : start + len(keyword)].upper() == keyword:
            if name == "timezone":
                arguments = [self.typed(*pair, "::") for pair in self._typed_arguments(node)]
            return form.format(*arguments)
        return None

    def _typed_arguments(self, node: s.FunctionCall) -> Iterable[tuple[s.Expr, Type]]:
        types = (argument.type for argument in self.meaning(node.name).arguments)
        return zip(node.arguments, types, strict=True)

    def sort_items(self, items: Iterable[s.SortItem]) -> str:
        return ", ".join(self.sort_key(item.expression) + direction(item) for item in items)

    def sort_key(self, node: s.Expr) -> str:
        text = self.expression(node)
        is_term = isinstance(node, s.ColumnName | s.Literal) or (
            not self.pretty and not isinstance(node, s.FunctionCall | s.Cast)
        )
        return text if is_term else f"({text})"

    def window(self, node: s.Window) -> str:
        parts = [quote_identifier(node.base)] if node.base else []
        if node.bare:
            return parts[0]
        if node.partition:
            parts.append(f"PARTITION BY {', '.join(map(self.sort_key, node.partition))}")
        if node.order:
            parts.append(f"ORDER BY {self.sort_items(node.order)}")
        if frame := node.frame:
            start, end = self._frame_bound(frame.start), self._frame_bound(frame.end)
            extent = start if frame.end.position is None else f"BETWEEN {start} AND {end}"
            parts.append(f"{frame.mode.upper()} {extent}")
            parts += [f"EXCLUDE {frame.exclude.upper()}"] if frame.exclude else []
        return f"({' '.join(parts)})"

    def _frame_bound(self, node: s.FrameBound) -> str:
        if node.kind == "current row":
            return "CURRENT ROW"
        return f"{self.expression(node.offset) if node.offset else 'UNBOUNDED'} {node.kind.upper()}"
