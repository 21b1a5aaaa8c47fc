"""What SQL cannot show of the core types: stored forms, keys, ranks and Python's own values."""

import decimal
import itertools
import math
import random
import uuid
from decimal import Decimal

import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.types import numeric
from sqlvec.types.apply import on_columns, on_values
from sqlvec.types.arrays import array_of
from sqlvec.types.bytea import BYTEA
from sqlvec.types.column import Coded, Column, Repeated, concatenate
from sqlvec.types.enums import enum_type
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT2, INT4, INT8, INTEGERS
from sqlvec.types.keys import column_keys, value_key
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.ordering import identities, ranks
from sqlvec.types.records import RecordType
from sqlvec.types.registry import FUNCTIONS
from sqlvec.types.text import BPCHAR, CHAR, TEXT
from sqlvec.types.uuid import UUID

PAIR = RecordType("pair", 20000, 20001, "C", fields=(("n", NUMERIC), ("t", TEXT)))

# Ascending. The texts in a tuple are equal.
ASCENDING = [
    (INT8, ["-9223372036854775808", "-1", "0", "9223372036854775807"]),
    (FLOAT8, ["-Infinity", "-1.5", ("-0", "0"), "5e-324", "Infinity", ("NaN", "-nan")]),
    (NUMERIC, ["-inf", "-10", "-1.01", "-1", ("0", "-0.00"), "1e-99", ("1", "1.0"), "inf", "nan"]),
    (TEXT, ["", " ", "B", "a", "a ", "ab", "é", "😀"]),
    (BPCHAR, [("", " "), ("a", "a  "), "a b"]),
    (CHAR, ["", "A", "z", "\\377"]),
    (BYTEA, ["", "\\x00", "\\x0000", "\\x00ff", "\\x01"]),
    (enum_type("size", 20002, ["s", "m", "l"], [1, 1.5, 2]), ["s", "m", "l"]),
    (array_of(INT4), ["{}", "{1}", "[0:1]={1,2}", "{1,2}", "{{1},{2}}", "{1,NULL}", "{2}"]),
    (array_of(NUMERIC), [("{1}", "{1.0}"), "{1,-1}", "{NaN}", "{NULL}"]),
    (array_of(array_of(PAIR)), ['{"(1,a)"}', '{"(1,b)",NULL}']),
    (PAIR, ['(1,"")', ("(1,a)", '(1.0,"a")'), '(1,"q""\\\\")', "(1,)", "(2,a)", "(,a)"]),
]
each_type = pytest.mark.parametrize(
    ("type", "texts"), ASCENDING, ids=[t.name for t, _ in ASCENDING]
)


def ranked_values(type, texts):
    groups = [(text,) if isinstance(text, str) else text for text in texts]
    pairs = [(rank, type.parse(text)) for rank, group in enumerate(groups) for text in group]
    random.Random(0).shuffle(pairs)
    return [rank for rank, _ in pairs], [value for _, value in pairs]


def dense(items):
    return [sorted(set(items)).index(item) for item in items]


def overload(name, *parameters):
    return next(function for function in FUNCTIONS[name] if function.parameters == parameters)


@each_type
def test_keys_order_as_values_do(type, texts):
    expected, values = ranked_values(type, texts)
    keys = [value_key(type, value) for value in values]
    assert dense(keys) == expected
    assert column_keys(type, Column.of(type, values)) == keys
    assert not any(a.startswith(b) for a, b in itertools.permutations(set(keys), 2))


@each_type
def test_ranks_and_identities(type, texts):
    expected, values = ranked_values(type, texts)
    with_null = Column.of(type, [*values, None])
    coded = Coded(np.arange(len(values)), Column.of(type, values * 2).values)
    for column in (with_null, coded):
        assert dense(ranks(type, column).tolist()[: len(values)]) == expected
        pairs = set(zip(expected, identities(type, column).tolist(), strict=False))
        assert len(pairs) == len(texts) == len({identity for _, identity in pairs})


@each_type
def test_text_and_stored_forms_round_trip(type, texts):
    for value in ranked_values(type, texts)[1]:
        text = type.format(value)
        assert type.format(type.parse(text)) == text
        assert type.format(type.decode(type.encode(value))) == text


@pytest.mark.parametrize("type", INTEGERS, ids=repr)
@pytest.mark.parametrize("symbol", "+-*/%")
def test_integer_arrays_agree_with_python(type, symbol):
    low, high = type.range[0], type.range[-1]
    numbers = [low, low + 1, -7, -1, 0, 1, 2, math.isqrt(high), math.isqrt(high) + 1, high]
    function = overload(symbol, type, type)
    one, many = on_values(function, [type] * 2, type), on_columns(function, [type] * 2, type)

    def outcome(run, *arguments):
        try:
            return run(*arguments)
        except errors.Error as error:
            return error.sqlstate

    def as_columns(left, right):
        return many([Column.of(type, [left, 1]), Column.of(type, [right, 1])], 2).tolist()[0]

    for pair in itertools.product(numbers, repeat=2):
        assert outcome(as_columns, *pair) == outcome(one, *pair), pair


@pytest.mark.parametrize("size", [2, 1000])
def test_an_unused_dictionary_entry_raises_nothing(size):
    divide = on_columns(overload("/", NUMERIC, NUMERIC), [NUMERIC] * 2, NUMERIC)
    one, dictionary = Repeated(NUMERIC, Decimal(1), size), np.array([Decimal(0), Decimal(4)])
    quotients = divide([one, Coded(np.ones(size, int), dictionary)], size)
    assert quotients.tolist() == [Decimal("0.25")] * size
    with pytest.raises(errors.DivisionByZero):
        divide([one, Coded(np.arange(size) % 2, dictionary)], size)


def test_coded_columns_stay_coded_end_to_end():
    def coded(*entries):
        codes = np.arange(600).astype(np.uint8) % len(entries)
        return Coded(codes, np.array(entries, object), codes == 1)

    many = coded(*map(str, range(255)))
    others = [Column.of(TEXT, [None, "x"]), Repeated(TEXT, None, 2), Repeated(TEXT, "y", 2)]
    for parts in ([many, coded("a", "b", "c"), many, *others], [others[1], many]):
        whole = concatenate(parts)
        assert isinstance(whole, Coded)
        assert None not in whole.dictionary
        assert whole.tolist() == [value for part in parts for value in part.tolist()]


def test_numeric_ignores_the_decimal_context():
    def results():
        number = NUMERIC.parse("12345.6789")
        for name in ("+", "*", "/", "%", "^", "log"):
            yield NUMERIC.format(overload(name, NUMERIC, NUMERIC).run(number, Decimal("3.25")))
        for name in ("-", "abs", "sqrt", "ln", "round", "trim_scale"):
            yield NUMERIC.format(overload(name, NUMERIC).run(number))
        yield numeric.scale(number), INT4.from_python(number), FLOAT8.format(1.234567e20)

    expected = list(results())
    hostile = decimal.Context(2, decimal.ROUND_UP, -3, 3, traps=list(decimal.Context().flags))
    with decimal.localcontext(hostile):
        assert list(results()) == expected


def test_an_array_type_follows_the_labels_of_its_enum():
    before, after = (enum_type("e", 20002, [label], [1]) for label in ("old", "new"))
    stored = array_of(before).encode(array_of(before).parse("{old}"))
    assert array_of(after).format(array_of(after).decode(stored)) == "{new}"


@pytest.mark.parametrize(
    ("type", "given", "returned"),
    [
        (INT2, np.uint8(200), 200),
        (FLOAT4, 0.1, 0.1),
        (NUMERIC, Decimal("1E+3"), Decimal(1000)),
        (NUMERIC, np.float32(0.1), Decimal("0.1")),
        (UUID, uuid.UUID(int=7), uuid.UUID(int=7)),
        (BYTEA, memoryview(b"ab"), b"ab"),
        (array_of(INT4), (1, "2", None), [1, 2, None]),
        (array_of(INT4), np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (array_of(INT8), list(range(2**62, 2**62 + 50)), list(range(2**62, 2**62 + 50))),
        (array_of(FLOAT8), np.arange(2), [0.0, 1.0]),
        (array_of(TEXT), np.array(["a", "b"]), ["a", "b"]),
        (array_of(TEXT), [1, Decimal("1.50")], ["1", "1.50"]),
    ],
)
def test_python_values(type, given, returned):
    assert repr(type.to_python(type.from_python(given))) == repr(returned)


@pytest.mark.parametrize(
    ("type", "given", "sqlstate"),
    [
        (INT2, 40_000, "22003"),
        (INT4, True, "42804"),
        (INT8, math.inf, "22003"),
        (FLOAT4, 1e39, "22003"),
        (FLOAT8, 10**400, "22003"),
        (array_of(INT8), [-1, 2**63] * 20, "22003"),
        (array_of(INT8), [2**70] * 20, "22003"),
        (array_of(INT8), np.array([2**63], np.uint64), "22003"),
        (array_of(INT4), [[1], [2, 3]], "2202E"),
        (array_of(INT4), [1, [2]], "42804"),
        (array_of(TEXT), ["a\0"], "22021"),
        (array_of(TEXT), ["\ud800"], "22021"),
    ],
    ids=lambda parameter: ascii(parameter)[:20],
)
def test_refused_python_values(type, given, sqlstate):
    with pytest.raises(errors.Error) as refusal:
        type.from_python(given)
    assert refusal.value.sqlstate == sqlstate


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "-3.5"])
@pytest.mark.parametrize("gap", ["", "NULL"])
def test_a_column_of_values_comes_to_python_as_each_alone_does(zone, gap):
    moment = "timestamptz '2026-10-25 00:00+00' + n * interval '20 min 0.000001 s'"
    values = (
        f"{moment}, ({moment})::timestamp, md5(n::text)::uuid, jsonb_build_array(n, 1.5, 1e400)"
    )
    sql = f"SELECT {values} FROM unnest('{{0,1,2,3,4,5,{gap or 6}}}'::int[]) n"
    with sqlvec.connect(":memory:") as db:
        db.execute(f"SET TIME ZONE '{zone}'")
        singly = [db.execute(f"{sql} LIMIT 1 OFFSET {n}").fetchone() for n in range(7)]
        assert repr(db.execute(sql).fetchall()) == repr(singly)
