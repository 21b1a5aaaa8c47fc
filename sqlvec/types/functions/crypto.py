"""The digests of pgcrypto, and the name-based identifiers of uuid-ossp."""

import hashlib
import hmac
import os
import uuid
from functools import partial

from sqlvec import errors
from sqlvec.types.bytea import BYTEA
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT
from sqlvec.types.uuid import UUID

_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_MOST_RANDOM_BYTES = 1024


def _algorithm(name: str) -> str:
    if name.lower() in _ALGORITHMS:
        return name.lower()
    if name.lower().replace("-", "_") in hashlib.algorithms_available:
        raise errors.unsupported(f"the digest {name}")
    raise errors.InvalidParameterValue(f'Cannot use "{name}": No such hash algorithm')


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


@function("digest", [TEXT, TEXT], BYTEA)
@function("digest", [BYTEA, TEXT], BYTEA)
def _digest(data: str | bytes, algorithm: str) -> bytes:
    return hashlib.new(_algorithm(algorithm), _bytes(data)).digest()


@function("hmac", [TEXT, TEXT, TEXT], BYTEA)
@function("hmac", [BYTEA, BYTEA, TEXT], BYTEA)
def _keyed_digest(data: str | bytes, key: str | bytes, algorithm: str) -> bytes:
    return hmac.digest(_bytes(key), _bytes(data), _algorithm(algorithm))


@function("gen_random_bytes", [INT4], BYTEA, volatility=Volatility.VOLATILE)
def _random_bytes(count: int) -> bytes:
    if not 0 < count <= _MOST_RANDOM_BYTES:
        raise errors.ExternalRoutineInvocationException("Length not in range")
    return os.urandom(count)


for _name, _make in (("uuid_generate_v3", uuid.uuid3), ("uuid_generate_v5", uuid.uuid5)):
    function(_name, [UUID, TEXT], UUID)(
        partial(lambda make, space, name: make(uuid.UUID(bytes=space), name).bytes, _make)
    )
for _name, _constant in {
    "uuid_nil": uuid.UUID(int=0),
    "uuid_ns_dns": uuid.NAMESPACE_DNS,
    "uuid_ns_oid": uuid.NAMESPACE_OID,
    "uuid_ns_url": uuid.NAMESPACE_URL,
    "uuid_ns_x500": uuid.NAMESPACE_X500,
}.items():
    function(_name, [], UUID)(partial(bytes, _constant.bytes))
