"""Vectors on their way in from Python, and in their stored and sorted forms."""

from decimal import Decimal

import numpy as np
import pytest

from sqlvec import errors
from sqlvec.types.bits import VARBIT
from sqlvec.types.floats import FLOAT4
from sqlvec.types.sparsevec import SPARSEVEC
from sqlvec.types.vector import HALFVEC, VECTOR


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return np.array([1.0, 2.0])


class Series:
    def to_numpy(self):
        return np.array([1, 2], np.uint8)


@pytest.mark.parametrize("type", [VECTOR, HALFVEC])
@pytest.mark.parametrize(
    "value",
    [
        [1, 2.0],
        (Decimal(1), 2),
        np.array([1, 2], np.float32),
        np.array([1, 0, 2], np.float32)[::2],
        np.array([1, 2], ">f4"),
        np.array([1, 2], np.float16),
        Tensor(),
        Series(),
    ],
)
def test_any_sequence_of_numbers_is_a_vector_of_its_own(type, value):
    vector = type.from_python(value)
    assert (vector.tolist(), vector.dtype, vector.flags.owndata) == ([1, 2], type.element, True)
    assert vector is not value
    returned = type.to_python(vector)
    assert (returned.dtype, returned.flags.owndata) == (np.float32, True)
    assert returned is not vector


@pytest.mark.parametrize(
    ("value", "sqlstate"),
    [
        (np.array([1, np.nan], np.float32), "22000"),
        (np.array([-np.inf], np.float32), "22000"),
        (np.empty(0, np.float32), "22000"),
        (np.ones((1, 2), np.float32), "22000"),
        (np.ones(16001, np.float32), "54000"),
        ([1e39], "22003"),
        ([10**400], "22000"),
        ([1, None], "22004"),
        ([[1], [2, 3]], "22000"),
        (["1"], "42804"),
        ([1j], "42804"),
        ({1, 2}, "42804"),
        (3.0, "42804"),
    ],
)
def test_what_is_not_a_vector_is_refused(value, sqlstate):
    with pytest.raises(errors.Error) as failure:
        VECTOR.from_python(value)
    assert failure.value.sqlstate == sqlstate


def test_large_elements_are_accepted_without_a_warning():
    assert np.isfinite(VECTOR.from_python(np.full(100, 3e38, np.float32))).all()


def test_a_matrix_of_the_right_kind_is_not_copied():
    matrix, type = np.ones((5, 3), np.float32), VECTOR.modified((3,))
    column = type.from_matrix(matrix)
    assert column.addresses[0] == matrix.ctypes.data
    assert type.fit_column(column) is column
    with pytest.raises(errors.DataException, match="expected 2 dimensions, not 3"):
        VECTOR.modified((2,)).from_matrix(matrix)


def test_only_the_null_rows_of_a_matrix_may_hold_nan():
    matrix = np.array([[1, 2], [np.nan, np.nan]])
    first, second = HALFVEC.from_matrix(matrix, np.array([False, True])).tolist()
    assert (first.tolist(), second) == ([1, 2], None)
    with pytest.raises(errors.DataException, match="NaN"):
        HALFVEC.from_matrix(matrix, np.array([True, False]))


def test_elements_print_as_reals_and_read_back_exactly():
    numbers = np.random.default_rng(1).integers(0, 2**32, 3000, np.uint32).view(np.float32)
    numbers = numbers[np.isfinite(numbers)]
    text = VECTOR.format(numbers)
    assert text[1:-1].split(",") == [FLOAT4.format(number) for number in numbers.tolist()]
    assert VECTOR.parse(text).tobytes() == numbers.tobytes()


def test_keys_sort_as_the_elements_do_and_values_survive_storage():
    random = np.random.default_rng(2)
    rows = [random.integers(-2, 3, random.integers(1, 5)).tolist() for _ in range(300)]
    cases = (
        (VECTOR, rows, lambda row: row),
        (SPARSEVEC, rows, lambda row: (row + [0] * (4 - len(row)), len(row))),
        (VARBIT, [[n > 0 for n in row] * 3 for row in rows], lambda row: row),
    )
    for type, values, order in cases:
        keys = [type.key(type.decode(type.encode(type.from_python(row)))) for row in values]
        assert [row for _, row in sorted(zip(keys, values, strict=True))] == sorted(
            values, key=order
        )


def test_one_use_of_a_list_as_halfvec_does_not_round_its_other_uses(db):
    sql = "SELECT %(v)s::halfvec::text, %(v)s::vector::text"
    assert db.execute(sql, {"v": [0.1, 2049.0]}).fetchall() == [
        ("[0.099975586,2048]", "[0.1,2049]")
    ]
    sql = "SELECT (%(v)s::halfvec[])[1]::text, (%(v)s::vector[])[1]::text"
    assert db.execute(sql, {"v": [[2049.0]]}).fetchall() == [("[2048]", "[2049]")]
