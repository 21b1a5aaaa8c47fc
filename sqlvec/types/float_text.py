"""Reads and writes many floats at once, with the results that `floats.py` gives for each.

Numbers as people send them are nearly always JSON too, which msgspec reads and writes in C.
"""

import re
import struct
from collections.abc import Sequence
from contextlib import nullcontext

import msgspec
import numpy as np

from sqlvec.types.base import Array
from sqlvec.types.floats import FLOAT4, FLOAT8, FloatType

_read_json = msgspec.json.Decoder(list[float]).decode
_NEGATIVE_ZERO = re.compile(r"-0\s*[,\]]")  # an integer to JSON, and so without a sign
_UNDERFLOW = re.compile(r"[eE]-0*[1-9]\d|0{20}")  # what any number too small for a real has
_BELOW_A_TIE = np.uint64(2**28 - 1)  # the bits that are clear in a double halfway between two reals
# The last byte of a double between 2^-111 and 2^113, of either sign, which no real rounds away.
_MODERATE = bytes([*range(0x39, 0x47), *range(0xB9, 0xC7)])

# By a real's exponent: the power of ten whose inverse is the largest step that tells reals apart.
_SCALES = 10.0 ** np.ceil((150 - np.arange(256)) * np.log10(2))


def doubles(numbers: Sequence[float]) -> Array:
    """Return Python's numbers as an array, sooner than numpy would."""
    return np.frombuffer(struct.pack(f"={len(numbers)}d", *numbers))


def read_floats(type: FloatType, text: str, may_underflow: bool = False) -> Array | None:
    """Read `[1, 2.5]`, or return None if its numbers must be read, or refused, one by one."""
    try:
        numbers = doubles(_read_json(text))
    except (msgspec.DecodeError, UnicodeError):
        return None
    narrowed, packed = numbers, numbers.tobytes()
    # Every search for a vector sent as text comes this way, and bytes are the quickest to test.
    are_moderate = not packed[7::8].translate(None, _MODERATE)
    if type.dtype != numbers.dtype:
        with nullcontext() if are_moderate else np.errstate(over="ignore"):
            narrowed = numbers.astype(type.dtype)
        if b"\0\0\0" in packed:  # as it is in a tie
            is_tie = (numbers.view(np.uint64) & _BELOW_A_TIE == 0) & (narrowed != numbers)
            if len(ties := is_tie.nonzero()[0]):
                parts = text.strip()[1:-1].split(",")
                narrowed[ties] = [type.rounded(numbers.item(at), parts[at]) for at in ties.tolist()]
        if not (are_moderate or np.isfinite(narrowed).all()):
            return None
    if are_moderate:
        return narrowed
    if not narrowed.all() and (
        _NEGATIVE_ZERO.search(text) or (not may_underflow and _UNDERFLOW.search(text))
    ):
        return None
    return narrowed


def _fewest_digits(reals: Array) -> Array:
    """Return the doubles that print with the digits of these reals, or NaN where unsure."""
    # The fine step always has a multiple near enough, and the coarse one has at most one.
    fine = _SCALES.take((reals.view(np.uint32) >> 23).astype(np.uint8))
    wide, coarse = reals.astype(float), fine / 10
    shorter, longer = np.rint(wide * coarse) / coarse, np.rint(wide * fine) / fine
    chosen: Array = np.where(shorter.astype(np.float32) == reals, shorter, longer)
    chosen[chosen.astype(np.float32) != reals] = np.nan  # a power of two has less room below it
    return chosen


def _write_real(number: np.float32) -> str:
    if 0 < abs(number) < 9e-5:  # most embeddings have a few of these
        return np.format_float_scientific(number, trim="-")
    return FLOAT4.format(float(number))


def write_floats(numbers: Array) -> str:
    """Return reals or doubles as they print, with commas between them.

    Each row of a matrix is in square brackets.
    """
    is_real = numbers.itemsize < 8
    type = FLOAT4 if is_real else FLOAT8
    with np.errstate(all="ignore"):
        numbers = numbers.astype(type.dtype, copy=False)
        shown, sizes = _fewest_digits(numbers) if is_real else numbers.copy(), np.abs(numbers)
        # Outside this range there is an exponent, which JSON spells otherwise. NaN becomes null.
        shown[((sizes < 11e-5) & (sizes != 0)) | (sizes >= 10**type.digits)] = np.nan
        text = msgspec.json.encode(shown.tolist()).decode()
        if (shown == np.rint(shown)).any():
            text = text.replace(".0,", ",").replace(".0]", "]")
    if len(others := numbers[np.isnan(shown)]):
        texts = map(_write_real, others) if is_real else map(FLOAT8.format, others.tolist())
        first, *rest = text.split("n")  # one letter is found far sooner than a word
        text = first + "".join(
            [new + part[len("ull") :] for new, part in zip(texts, rest, strict=True)]
        )
    return text[1:-1]
