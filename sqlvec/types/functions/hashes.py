"""Digests and checksums."""

import hashlib
import struct
import zlib
from functools import partial

from sqlvec.types.bytea import BYTEA
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.registry import function
from sqlvec.types.text import TEXT


@function("md5", [BYTEA], TEXT)
def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def _digest(algorithm: str, data: bytes) -> bytes:
    return hashlib.new(algorithm, data).digest()


function("md5", [TEXT], TEXT)(lambda text: _md5(text.encode()))
function("crc32", [BYTEA], INT8)(zlib.crc32)
for _name in ("sha224", "sha256", "sha384", "sha512"):
    function(_name, [BYTEA], BYTEA)(partial(_digest, _name))

_WORD = 0xFFFFFFFF


@function("crc32c", [BYTEA], INT8)
def _castagnoli(data: bytes) -> int:
    remainder = _WORD
    for byte in data:
        remainder ^= byte
        for _ in range(8):
            remainder = remainder >> 1 ^ 0x82F63B78 * (remainder & 1)
    return remainder ^ _WORD


# Bob Jenkins's lookup3, as PostgreSQL seeds it. Applications make advisory lock keys with it.
def _rotated(word: int, places: int) -> int:
    return (word << places | word >> 32 - places) & _WORD


def _mix(a: int, b: int, c: int) -> tuple[int, int, int]:
    a, b, c = a & _WORD, b & _WORD, c & _WORD
    for places in (4, 6, 8, 16, 19, 4):
        a, b, c = b, (c + b) & _WORD, ((a - c) & _WORD) ^ _rotated(c, places)
    return a, b, c


def _lookup3(data: bytes, seed: int) -> bytes:
    a = b = c = 0x9E3779B9 + len(data) + 3923095
    if seed:
        a, b, c = _mix(a + (seed >> 32), b + seed, c)
    whole = len(data) - len(data) % 12
    for x, y, z in struct.iter_unpack("<3I", data[:whole]):
        a, b, c = _mix(a + x, b + y, c + z)
    x, y, z = struct.unpack("<3I", data[whole:].ljust(12, b"\0"))
    target, spare, source = (c + (z << 8)) & _WORD, (a + x) & _WORD, (b + y) & _WORD
    for places in (14, 11, 25, 16, 4, 14, 24):
        mixed = ((target ^ source) - _rotated(source, places)) & _WORD
        target, spare, source = spare, source, mixed
    return struct.pack(">2I", spare, source)


@function("hashtext", [TEXT], INT4)
def _hash_text(text: str) -> int:
    return int.from_bytes(_lookup3(text.encode(), 0)[4:], signed=True)


@function("hashtextextended", [TEXT, INT8], INT8)
def _hash_text_with_seed(text: str, seed: int) -> int:
    return int.from_bytes(_lookup3(text.encode(), seed), signed=True)
