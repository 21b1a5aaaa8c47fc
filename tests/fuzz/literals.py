"""Literals of every type: read, printed, stored, indexed, cast, and passed to every function."""

import re
from functools import cache

from sqlvec.types.registry import CASTS, FUNCTIONS, TYPES, Form
from tests.fuzz.harness import connect, corpus
from tests.fuzz.mutations import NUMBERS, mutate_text, quote

# fmt: off
_WHOLE = [*NUMBERS[:21], "0x1F", "1_000", "3", "4", "5"]
_REAL = [*NUMBERS[:-2], "NaN", "Infinity", "-Infinity"]
_MOMENTS = [
    "2024-02-29 12:34:56.789+05:30", "4714-11-24 00:00 BC", "294276-12-31 23:59:59.999999",
    "infinity", "-infinity", "epoch", "Jan 8 1999 4:05 PM EST", "0001-01-01", "J2451187",
    "20240310T023000 America/New_York", "9999-12-31 24:00",
]
_JSON = [
    '{"a": [1, 2.50, {"b": null}], "c": "\\u00e9\\n"}', '[1e3, -0, "x", [true]]', '"2024-01-01"',
    "{}", "[]", "null", "1e400", '{"": {"": 1}}', '[{"a": 1}, {"a": "b"}]',
]
SAMPLES = {
    "bool": ["true", "off", "y"],
    **dict.fromkeys(("int2", "int4", "int8", "oid", "xid"), _WHOLE),
    **dict.fromkeys(("float4", "float8", "numeric"), _REAL),
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "char"), ("", "a", "The fat rats")),
    "bytea": ["\\x00ff10", "a\\000\\\\b", ""],
    "interval": [
        "1 year 2 mons -3 days 04:05:06.7", "P1Y2M3DT4H5M6.5S", "@ 1.5 weeks ago", "1-2 3", "0",
        "178956970 years", "-2147483648 days", "2562047788 hours", "infinity", "-infinity",
        "P0001-02-03T04:05:06", "1 us",
    ],
    "date": [*_MOMENTS, "5874897-12-31", "1/8/99", "1999.008"],
    "time": ["04:05:06.789", "24:00", "allballs", "040506", "4:05 PM", "23:59:60"],
    "timestamp": _MOMENTS,
    "timestamptz": _MOMENTS,
    "tid": ["(0,1)", "(4294967295,65535)"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "{017f22e279b07cc398c4dc0c0c07398f}"],
    **dict.fromkeys(("bit", "varbit"), ("1", "10110", "x1F", "")),
    **dict.fromkeys(("vector", "halfvec"), ("[1,2,3]", "[0,0,0]", "[-1.5e3]", "[3e38,65504,1]")),
    "sparsevec": ["{1:1.5,3:-2}/3", "{}/3", "{1000000000:3e38}/1000000000"],
    "json": _JSON,
    "jsonb": _JSON,
    "jsonpath": [
        '$.a[*] ? (@ > 1 && @.b like_regex "^x" flag "i")', "strict $.**{1 to last}.size()",
        "$[0 to 2, last].double() * -2 % 3", '$.datetime("YYYY-MM-DD")', "$.decimal(5, 2)",
        'exists($."a".keyvalue()) || $x starts with "a"', "$[*].bigint() / 0.5e1",
    ],
    "regconfig": ["english", "pg_catalog.simple"],
    "tsvector": ["a:1A fat:2B,4C 'the cat':16383", "", "rat fat"],
    "tsquery": ["fat & (rat | !cat:*AB)", "a <2> 'b c' <-> !d", ""],
    "regclass": ["pg_class", 'pg_catalog."pg_type"', "1259"],
    "regtype": ["int[]", "numeric(5,2)", "timestamp(3) with time zone"],
    "record": ['(1,"a b",)'],
}
_OTHER = ["1 2", "public", "now", "-"]  # for the catalogs' types
_MODIFIED = [
    "numeric(5,2)", "numeric(3,-2)", "varchar(3)", "bpchar(3)", "bit(5)", "varbit(3)", "vector(3)",
    "halfvec(3)", "sparsevec(3)", "time(1)", "timestamp(0)", "timestamptz(2)", "interval(1)",
]
# fmt: on
_ARRAYS = "{{{0},NULL,{1}}}", "{{{{{0}}},{{{1}}}}}", "[-1:0]={{{0},{1}}}", "{{}}", "{{{0}}}"
_WAITS_OR_FETCHES = re.compile(r"\$|pg_sleep|embed|set_config")


@cache
def strings():
    """Every string in the recorded statements: patterns, templates, units, zones and the like."""
    return [re.findall(r"'([^']*)'", sql) for file in corpus() for sql in file if "'" in sql]


@cache
def _strings_near(name):
    found = [sql for file in corpus() for sql in file if name in sql.lower()]
    return re.findall(r"'([^']*)'", " ".join(found)) or [""]


def sample(random, type, near=""):
    """Text that is likely to be a value of the type of this name."""
    if type.endswith("[]"):
        elements = (sample(random, type[:-2], near) for _ in range(2))
        quoted = ('"' + re.sub(r'(["\\])', r"\\\1", text) + '"' for text in elements)
        return random.choice(_ARRAYS).format(*quoted)
    name = type.partition("(")[0].strip('"')
    if random.random() < (0.8 if name == "text" else 0.1):
        return random.choice(_strings_near(near or name))
    return random.choice(SAMPLES.get(name, _OTHER))


def any_type(random):
    name = random.choice([*(f'"{name}"' for name in TYPES), *_MODIFIED])
    return name + "[]" * (random.random() < 0.15)


def _literal(random, type, odds, near=""):
    text = sample(random, type, near)
    if random.random() < odds:
        text = mutate_text(random, text, "".join(random.choice(strings())))
    return f"{quote(text)}::{type}"


def _spell(parameter, element):
    if parameter.name.startswith("any"):
        is_array = parameter.name.endswith("array") and parameter.name != "anynonarray"
        return element.removesuffix("[]") + "[]" if is_array else element
    return f'"{parameter.name[1:]}"[]' if parameter.name[0] == "_" else f'"{parameter.name}"'


def _call(random):
    """A query that passes constants or columns to some function, operator or cast."""
    if random.random() < 0.1:
        by_oid = {type.oid: type for type in TYPES.values()}
        source, target = (by_oid.get(oid, TYPES["text"]) for oid in random.choice(list(CASTS)))
        parameters, name, shape = [source], "", f'{{}}::"{target.name}"'
    else:
        name = random.choice([name for name in FUNCTIONS if not _WAITS_OR_FETCHES.match(name)])
        function = random.choice(FUNCTIONS[name] or FUNCTIONS["+"])
        parameters = [*function.parameters, *function.parameters[-1:] * function.variadic]
        shape = f'"{name}"({", ".join(["{}"] * len(parameters))})'
        if not name[0].isalpha():
            shape = f"{'{}' * (len(parameters) - 1)} {name} {{}}"
        elif function.form is Form.WINDOW or (
            function.form is Form.AGGREGATE and random.random() < 0.3
        ):
            shape += " OVER (ROWS 1 PRECEDING)"
    element = any_type(random)
    types = [_spell(parameter, element) for parameter in parameters]
    first, second = ([_literal(random, type, 0.15, name) for type in types] for _ in range(2))
    if not types or random.random() < 0.5:
        return "SELECT " + shape.format(*first)
    names = [f"column{n + 1}" for n in range(len(types))]
    arguments = map(random.choice, zip(names, names, first, strict=True))
    rows = ", ".join(f"({', '.join(row)})" for row in (first, second, ["NULL"] * len(types)))
    return f"SELECT {shape.format(*arguments)} FROM (VALUES {rows}) v"


def _store(trial, db, type, literal):
    db.execute("BEGIN")
    for sql in (
        f"CREATE TEMP TABLE t AS SELECT {literal} AS v FROM generate_series(1, 2)",
        f"SELECT v, v::text::{type}, to_jsonb(v), ARRAY[v], ROW(v) FROM t",
        "CREATE INDEX ON t (v)",
        f"SELECT DISTINCT v FROM t WHERE v >= {literal} ORDER BY v",
    ):
        trial.execute(db, sql)
    db.rollback()


def fuzz(random, trial):
    """Yields after each input."""
    with connect() as db:
        while True:
            type = any_type(random)
            literal = _literal(random, type, 0.9)
            if trial.execute(db, f"SELECT {literal}") and random.random() < 0.2:
                _store(trial, db, type, literal)
            trial.execute(db, _call(random))
            yield
