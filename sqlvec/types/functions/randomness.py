"""Random numbers, from a generator of each session's own, and new UUIDs."""

import os
import random
import time
from decimal import Decimal
from functools import partial
from typing import NoReturn

import numpy as np

from sqlvec import errors
from sqlvec.types.arrays import Items, lower_bounds, starting_at
from sqlvec.types.base import ANYARRAY, VOID, Array
from sqlvec.types.environment import environment
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT2, INT4, INT8
from sqlvec.types.numeric import EXACT, NUMERIC, scale
from sqlvec.types.registry import Form, Volatility, function
from sqlvec.types.temporal import INTERVAL, TIMESTAMPTZ
from sqlvec.types.uuid import UUID

_volatile = partial(function, volatility=Volatility.VOLATILE)


def _generator() -> random.Random:
    return environment.get().state[random.Random]


@function("setseed", [FLOAT8], VOID, volatility=Volatility.EFFECTS)
def _set_seed(seed: float) -> str:
    if not -1 <= seed <= 1:
        message = f"setseed parameter {seed:g} is out of allowed range [-1,1]"
        raise errors.InvalidParameterValue(message)
    _generator().seed(seed)
    return ""


@_volatile("random", [], FLOAT8, form=Form.ARRAYS, single=lambda: _generator().random())
def _uniform(count: int) -> Array:
    bits = np.frombuffer(_generator().randbytes(8 * count), "<u8")
    return (bits >> 11) * 2.0**-53  # type: ignore[no-any-return]


@_volatile("random", [INT4, INT4], INT4, names=("min", "max"))
@_volatile("random", [INT8, INT8], INT8, names=("min", "max"))
def _integer_between(low: int, high: int) -> int:
    if low > high:
        raise errors.InvalidParameterValue("lower bound must be less than or equal to upper bound")
    return _generator().randint(low, high)


@_volatile("random", [NUMERIC, NUMERIC], NUMERIC, names=("min", "max"))
def _numeric_between(low: Decimal, high: Decimal) -> Decimal:
    if not (low.is_finite() and high.is_finite()):
        raise errors.InvalidParameterValue("bounds cannot be NaN or infinity")
    places = max(scale(low), scale(high))
    units = _integer_between(int(EXACT.scaleb(low, places)), int(EXACT.scaleb(high, places)))
    return EXACT.scaleb(units, -places)


@_volatile("random_normal", [FLOAT8] * 2, FLOAT8, names=("mean", "stddev"), defaults=(0.0, 1.0))
def _normal(mean: float, deviation: float) -> float:
    return _generator().gauss(mean, deviation)


@_volatile("array_sample", [ANYARRAY, INT4], ANYARRAY)
def _sample(array: Items, count: int) -> Items:
    if not 0 <= count <= len(array):
        raise errors.InvalidParameterValue(f"sample size must be between 0 and {len(array)}")
    return starting_at(_generator().sample(array, count), (1, *lower_bounds(array)[1:]))


@_volatile("array_shuffle", [ANYARRAY], ANYARRAY)
def _shuffle(array: Items) -> Items:
    return starting_at(_sample(array, len(array)), lower_bounds(array))


def _with_version(version: int, data: bytes) -> bytes:
    marked = bytearray(data)
    marked[6] = marked[6] & 0x0F | version << 4
    marked[8] = marked[8] & 0x3F | 0x80
    return bytes(marked)


@_volatile("gen_random_uuid uuidv4 uuid_generate_v4", [], UUID)
def _random_uuid() -> bytes:
    return _with_version(4, os.urandom(16))


class _LatestUuid:
    time = 0  # in 4096ths of a millisecond


@_volatile("uuidv7", [], UUID)
def _ascending_uuid() -> bytes:
    """Return a version 7 UUID that is later than any that the session made before.

    It has milliseconds and 12 bits of their fraction.
    """
    latest = environment.get().state[_LatestUuid]
    latest.time = max(latest.time + 1, time.time_ns() * 4096 // 1_000_000)
    milliseconds, fraction = divmod(latest.time, 4096)
    return _with_version(7, milliseconds.to_bytes(6) + fraction.to_bytes(2) + os.urandom(8))


@_volatile("uuidv7", [INTERVAL], UUID, names=("shift",))
def _shifted_uuid(shift: object) -> NoReturn:
    raise errors.unsupported("uuidv7 with a shift")


@function("uuid_extract_version", [UUID], INT2)
def _version(uuid: bytes) -> int | None:
    return uuid[6] >> 4 if uuid[8] & 0xC0 == 0x80 else None


_GREGORIAN_TO_UNIX = 12_219_292_800_000_000  # microseconds


@function("uuid_extract_timestamp", [UUID], TIMESTAMPTZ)
def _timestamp(uuid: bytes) -> int | None:
    if _version(uuid) == 1:
        ticks = int.from_bytes(uuid[6:8] + uuid[4:6] + uuid[:4]) % 2**60
        return ticks // 10 - _GREGORIAN_TO_UNIX
    return int.from_bytes(uuid[:6]) * 1000 if _version(uuid) == 7 else None
