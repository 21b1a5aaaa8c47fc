"""The jsonpath type, with its operators and functions."""

from collections.abc import Callable
from functools import lru_cache, partial

from sqlvec import errors
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.json.documents import JSONB, Jsonb
from sqlvec.types.json.path_evaluation import Evaluation
from sqlvec.types.json.path_methods import Moment
from sqlvec.types.json.path_parser import parse_path
from sqlvec.types.json.path_syntax import JsonPath, Node
from sqlvec.types.json.tree import Tree
from sqlvec.types.registry import Form, Volatility, function, register_type

_FEW_BRACKETS = 50
_parse_once = lru_cache(maxsize=256)(parse_path)


class JsonPathType(Type):
    """The type jsonpath. A value is stored as its text."""

    def parse(self, text: str) -> JsonPath:
        return _parse_once(text)

    def encode(self, value: JsonPath) -> bytes:
        # Printed, two spellings of one path are equal, but a long chain is too deep to read back.
        text = str(value)
        return (text if text.count("(") <= _FEW_BRACKETS else value.source).encode()

    def to_python(self, value: JsonPath) -> str:
        return str(value)


JSONPATH = register_type(JsonPathType("jsonpath", 4072, 4073, "U", comparable=False))
_NO_VARIABLES = Jsonb({})


def _query(evaluation: Evaluation, root: Node, silent: bool) -> list[Tree]:
    found: list[Tree] = []
    try:
        for item in evaluation.items(root, None):
            found.append(str(item) if type(item) is Moment else item)
    except errors.DataError:
        if not silent:
            raise
    return found


def _exists(evaluation: Evaluation, root: Node, silent: bool) -> bool | None:
    try:
        return evaluation.exists(root, None)
    except errors.DataError:
        if not silent:
            raise
    return None


def _match(evaluation: Evaluation, root: Node, silent: bool) -> bool | None:
    match _query(evaluation, root, silent):
        case [bool() | None as outcome]:
            return outcome
    if not silent:
        raise errors.SingletonSqlJsonItemRequired("single boolean result is expected")
    return None


def _call(
    run: Callable[[Evaluation, Node, bool], Value],
    zoned: bool,
    document: Jsonb,
    path: JsonPath,
    variables: Jsonb = _NO_VARIABLES,
    silent: bool = True,
) -> Value:
    if type(variables.root) is not dict:
        raise errors.InvalidParameterValue('"vars" argument is not an object')
    evaluation = Evaluation(document.root, variables.root, path.strict, zoned, not path.strict)
    return run(evaluation, path.root, silent)


def _register(name: str, result: Type, run: Callable[..., Value], form: Form = Form.VALUES) -> None:
    for suffix, volatility in (("", Volatility.IMMUTABLE), ("_tz", Volatility.STABLE)):
        function(
            f"jsonb_path_{name}{suffix}",
            [JSONB, JSONPATH, JSONB, BOOL],
            result,
            names=("target", "path", "vars", "silent"),
            defaults=(_NO_VARIABLES, False),
            form=form,
            volatility=volatility,
        )(partial(_call, run, bool(suffix)))


_register("exists", BOOL, _exists)
_register("match", BOOL, _match)
_register("query", JSONB, lambda *query: map(Jsonb, _query(*query)), Form.SET)
_register("query_array", JSONB, lambda *query: Jsonb(_query(*query)))
_register("query_first", JSONB, lambda *query: next(map(Jsonb, _query(*query)), None))
function("@? jsonb_path_exists_opr", [JSONB, JSONPATH], BOOL)(partial(_call, _exists, False))
function("@@ jsonb_path_match_opr", [JSONB, JSONPATH], BOOL)(partial(_call, _match, False))
