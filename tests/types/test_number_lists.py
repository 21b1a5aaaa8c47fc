"""Long lists of numbers are read and written in bulk, and come out as they would one by one."""

import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import sqlvec
from sqlvec.sql import syntax
from sqlvec.sql.parser import parse_expression
from sqlvec.types.arrays import array_of
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT2, INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.vector import VECTOR
from sqlvec.types.wire.forms import binary_form, field, receiver
from tests.oracle import answer

ODD = (
    *("-0", "-0.0", "0e-50", "1e39", "1e-46", "1e-400", "1e400", "1E+5", "1e-05", "+1", ".5"),
    *("32768", "2147483648", "-2147483648", "9" * 23, "01", "1 2", "1e", "", "NULL"),
)


def outcome(compute):
    try:
        return compute()
    except sqlvec.Error as error:
        return error.sqlstate


@pytest.mark.parametrize("type", [INT2, INT4, INT8, FLOAT4, FLOAT8, NUMERIC], ids=str)
def test_an_array_reads_as_it_would_with_its_numbers_in_quotes(type):
    array = array_of(type)
    for odd in ODD:
        listed = ", ".join([*map(str, range(-20, 20)), odd])
        found = outcome(lambda: repr(array.parse(f"{{{listed}}}")))  # noqa: B023
        quoted = listed.replace("-20", '"-20"')
        assert found == outcome(lambda: repr(array.parse(f"{{{quoted}}}"))), odd  # noqa: B023


@pytest.mark.parametrize(
    "cast", ["", "::vector", "::sparsevec", "::real[]", "::float8[]", "::int[]"]
)
def test_a_long_array_of_literals_is_what_its_elements_make(db, cast):
    listed = ",\n".join(map(str, range(-40, 40)))
    assert isinstance(parse_expression(f"ARRAY[{listed}]").elements[0], syntax.Numbers)
    for odd in ODD:
        plain, bracketed = (f"ARRAY[{first}, {listed}, {odd}]{cast}" for first in ("7", "(7)"))
        sql = "SELECT ({0})::text, pg_typeof({0})::text"
        expected = answer(db, sql.format(bracketed), sqlvec.Error)
        assert answer(db, sql.format(plain), sqlvec.Error) == expected, odd


def test_a_long_array_keeps_its_meaning_wherever_it_stands(db):
    numbers = list(range(70))
    db.execute(
        f"CREATE VIEW v AS SELECT ARRAY[{numbers}, {numbers}] AS a, ARRAY{numbers} -- {numbers}"
    )
    (shown,) = db.execute("SELECT pg_get_viewdef('v')").fetchone()
    cursor = db.execute(shown)
    assert cursor.fetchall() == [([numbers, numbers], numbers)]
    assert cursor.description[1][0] == "array"
    cut = str(numbers).replace(", ", ",\n", 1)
    assert db.execute(f"SELECT ARRAY[-1, -- {cut}").fetchone() == ([-1, *numbers[1:]],)
    assert db.execute(f"SELECT $${numbers}$$, E'\\'{numbers}'").fetchone() == (
        str(numbers),
        f"'{numbers}",
    )


def test_a_decimal_is_rounded_to_a_real_only_once():
    rng = random.Random(1)
    for _ in range(200):
        below = np.float32(rng.gauss(0, 1) * rng.choice([1, 1e-40, 1e20]))
        above = np.nextafter(below, np.float32(np.inf))
        halfway = (float(below) + float(above)) / 2
        excess = Fraction(Decimal(text := repr(halfway))) - Fraction(halfway)
        nearest = above if excess > 0 else below if excess else np.float32(halfway)
        assert VECTOR.parse(f"[{text}]")[0] == VECTOR.parse(f"[+1, {text}]")[1] == nearest
        assert (
            array_of(FLOAT4).parse("{" + "0," * 40 + text + "}")[-1]
            == FLOAT4.parse(text)
            == nearest
        )


@pytest.mark.parametrize("type", [FLOAT4, FLOAT8], ids=str)
def test_floats_print_as_each_does_alone(type):
    rng = np.random.default_rng(1)
    spread = rng.normal(size=4000) * 10.0 ** rng.integers(-7, 18, 4000)
    edges = [
        0,
        -0.0,
        np.nan,
        np.inf,
        -np.inf,
        *10.0 ** np.arange(-6, 17),
        *2.0 ** np.arange(-30, 60),
    ]
    numbers = np.concatenate([spread, spread.round(2), edges]).astype(type.dtype).tolist()
    assert array_of(type).format(numbers)[1:-1].split(",") == list(map(type.format, numbers))


@pytest.mark.parametrize("type", [INT2, INT8, FLOAT4, FLOAT8], ids=str)
def test_the_binary_form_of_an_array_is_that_of_its_elements(type):
    array, numbers = array_of(type), np.arange(-20, 20).astype(type.dtype).tolist()
    for values in (numbers, [*numbers, None]):
        data = binary_form(array).send(values)
        fields = (field(v if v is None else binary_form(type).send(v)) for v in values)
        assert data[20:] == b"".join(fields)
        assert receiver(array)(data) == values
        assert outcome(lambda: receiver(array)(data[:23] + b"\1" + data[24:])) == "22P03"  # noqa: B023
