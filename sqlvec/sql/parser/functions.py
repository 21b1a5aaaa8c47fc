"""CREATE FUNCTION and PROCEDURE, the signatures that name them elsewhere, CALL and DO."""

from dataclasses import replace
from typing import Any, Literal

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.calls import ordinary_call
from sqlvec.sql.parser.commands import set_clause
from sqlvec.sql.parser.reader import Reader, qualify
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.parser.type_names import type_name
from sqlvec.types.keywords import NOT_FUNCTION_NAMES

_MODES: tuple[Literal["in", "out", "inout", "variadic"], ...] = ("in", "out", "inout", "variadic")
_FLAGS: dict[str, tuple[str, Any]] = {
    **{word: ("volatility", word) for word in ("immutable", "stable", "volatile")},
    "strict": ("strict", True),
    "returns null on null input": ("strict", True),
    "called on null input": ("strict", False),
    # There is one user and no parallel query, so these are only recorded.
    **{
        f"{external}security {who}": ("security", who)
        for external in ("", "external ")
        for who in ("definer", "invoker")
    },
    **{f"parallel {level}": ("parallel", level) for level in ("safe", "restricted", "unsafe")},
    "leakproof": ("leakproof", True),
    "not leakproof": ("leakproof", False),
}


def function_name(reader: Reader) -> s.Name:
    if reader.peek().key != "(":
        return reader.qualified_name()
    position = reader.token.position
    return s.Name(reader.name(NOT_FUNCTION_NAMES), position=position)


def signature(reader: Reader) -> s.ObjectName:
    name = function_name(reader)
    if not reader.at("("):
        return s.ObjectName(name, position=name.position)
    parameters = reader.enclosed_list(_parameter, empty=True)
    types = tuple(parameter.type for parameter in parameters if parameter.mode != "out")
    return s.ObjectName(name, arguments=types, position=name.position)


def _type(reader: Reader) -> s.TypeName:
    if not reader.at_copied_type():
        return type_name(reader)
    position, (*table, column) = reader.token.position, reader.dotted_name()
    if not table:
        raise reader.error()
    reader.expect("% type")
    return s.ColumnType(column, table=qualify(tuple(table), position), position=position)


def _at_parameter_name(reader: Reader) -> bool:
    """Return whether a parameter's name is here.

    A word is a name and not a type if a type follows it.
    """
    if reader.at("double precision") or not reader.at_name(NOT_FUNCTION_NAMES):
        return False
    return reader.peek().key not in (",", ")", "(", "[", ".", "=", "%", "default", "array")


def _parameter(reader: Reader) -> s.FunctionParameter:
    position = reader.token.position
    mode = "inout" if reader.accept("in out") else reader.choose(*_MODES)
    name = reader.advance().text if _at_parameter_name(reader) else None
    mode = mode or reader.choose(*_MODES)
    return s.FunctionParameter(name, _type(reader), mode or "in", position=position)


def _parameter_with_default(reader: Reader) -> s.FunctionParameter:
    parameter = _parameter(reader)
    return replace(parameter, default=reader.stored() if reader.choose("default", "=") else None)


def _table_column(reader: Reader) -> s.FunctionParameter:
    position = reader.token.position
    name = reader.name(NOT_FUNCTION_NAMES)
    return s.FunctionParameter(name, _type(reader), "table", position=position)


def call(reader: Reader) -> s.Call:
    name = function_name(reader)
    if not reader.at("("):
        raise reader.error()
    return s.Call(ordinary_call(reader, name))


def do(reader: Reader) -> s.Do:
    language = reader.word_or_string() if reader.accept("language") else None
    if reader.token.kind is not Kind.STRING and language:
        raise errors.SqlSyntaxError("no inline code specified")
    body = reader.string()
    if language is None:
        language = reader.word_or_string() if reader.accept("language") else "plpgsql"
    if language != "plpgsql":
        raise errors.unsupported(f"DO in LANGUAGE {language}")
    return s.Do(body)


def create_function(reader: Reader, or_replace: bool, is_procedure: bool) -> s.CreateFunction:
    name = function_name(reader)
    parameters = reader.enclosed_list(_parameter_with_default, empty=True)
    returns, returns_set = None, False
    if is_procedure:
        returns = (
            None if any(p.mode in ("out", "inout") for p in parameters) else s.TypeName("void")
        )
    elif reader.accept("returns table"):
        parameters += reader.enclosed_list(_table_column)
        returns_set = True
    elif not reader.at("returns null") and reader.accept("returns"):
        returns_set = reader.accept("setof")
        returns = _type(reader)
    options, settings = _options(reader)
    outside = reader.style, reader.parameter_count
    inline = _inline_body(reader)
    if reader.style == "numeric":  # in a body, `$1` is the function's own parameter
        reader.style, reader.parameter_count = outside
    if not reader.at_end():
        raise reader.error()
    language = options.get("language", "sql" if inline else None)
    if language is None:
        raise errors.InvalidFunctionDefinition("no language specified")
    if language not in ("sql", "plpgsql"):
        raise errors.unsupported(f"LANGUAGE {language}")
    if inline and language != "sql":
        raise errors.InvalidFunctionDefinition(
            "inline SQL function body only valid for language SQL"
        )
    if is_procedure and options.keys() - {"language", "body", "security"}:
        raise errors.InvalidFunctionDefinition("invalid attribute in procedure definition")
    if ("body" in options) == bool(inline):
        problem = "duplicate function body" if inline else "no function body"
        raise errors.InvalidFunctionDefinition(f"{problem} specified")
    return s.CreateFunction(
        name,
        parameters,
        returns,
        returns_set,
        inline or options["body"],
        volatility=options.get("volatility", "volatile"),
        strict=options.get("strict", False),
        replace=or_replace,
        settings=settings,
        security_definer=options.get("security") == "definer",
        leakproof=options.get("leakproof", False),
        parallel=options.get("parallel", "unsafe"),
        cost=options.get("cost"),
        rows=options.get("rows"),
        language=language,
        is_procedure=is_procedure,
    )


def alter_routine(reader: Reader, kind: s.ObjectKind, subject: s.ObjectName) -> s.AlterRoutine:
    first, (options, settings) = reader.token, _options(reader, may_reset=True)
    if reader.token is first or options.keys() & {"language", "body"}:
        reader.refuse(dict.fromkeys(("depends", "no depends"), "DEPENDS ON EXTENSION"))
        raise reader.error(first)
    reader.accept("restrict")
    return s.AlterRoutine(kind, subject, tuple(options.items()), settings)


def _options(reader: Reader, may_reset: bool = False) -> tuple[dict[str, Any], tuple[s.Set, ...]]:
    options: dict[str, Any] = {}
    settings = []
    while True:
        position = reader.token.position
        reader.refuse({"window": "a user-defined window function", "support": "SUPPORT"})
        if reader.accept("set"):
            settings.append(set_clause(reader))
            continue
        if may_reset and reader.accept("reset"):
            name = "" if reader.accept("all") else ".".join(reader.dotted_name())
            settings.append(s.Set(name, None))
            continue
        if flag := reader.choose(*_FLAGS):
            key, value = _FLAGS[flag]
        elif reader.accept("language"):
            key, value = "language", reader.word_or_string()
        elif reader.accept("as"):
            key, value = "body", reader.listed(Reader.string)[0]
        elif estimate := reader.choose("cost", "rows"):
            key, value = estimate, reader.number()
        else:
            return options, tuple(settings)
        if key in options:
            raise errors.SqlSyntaxError("conflicting or redundant options", position=position)
        options[key] = value


def _inline_body(reader: Reader) -> str | None:
    if reader.accept("return"):
        return f"SELECT {reader.stored().text}"
    if not reader.accept("begin atomic"):
        return None
    statements = []
    while not reader.accept("end"):
        first = reader.token
        if reader.accept("return"):
            statements.append(f"SELECT {reader.stored().text}")
        elif not reader.at(";"):
            reader.query_or_write()
            statements.append(reader.text_since(first))
        reader.expect(";")
    return "; ".join(statements) + ";"
