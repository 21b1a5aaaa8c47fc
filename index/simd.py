"""The few LLVM instructions that kernels need and numba lacks. Addresses are int64s.

`multiply_add_codes` and `_look_up` have a form for each instruction set.
The rest is portable IR on wide vectors, which LLVM splits into whatever registers there are.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from sqlvec.index.targets import INSTRUCTION_SET

CACHE_LINE = 64
LANES = 16
GROUP = 32  # the bytes that one shuffle looks up
HAS_SHUFFLE = INSTRUCTION_SET != "portable"

# Widens an integer.
int64 = cast(Callable[[Any], int], np.int64)

_I8, _I16, _I32 = (ir.IntType(bits) for bits in (8, 16, 32))
_REGISTER = {"avx512-vnni": 64, "avx2": 32}.get(INSTRUCTION_SET, 16)  # in bytes
_NEON = "llvm.aarch64.neon."
_SUMS = ir.VectorType(_I32, 8 if INSTRUCTION_SET == "avx2" else 16)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS, _KEYS = ir.VectorType(_I16, LANES), ir.VectorType(_I32, LANES)
_I64, _LARGEST_KEY = ir.IntType(64), 2**31 - 1


class _Register(types.Type):  # type: ignore[misc]
    """A SIMD value as a numba value, so that loops over registers are plain Python."""


_LAYOUTS = {"sums": _SUMS, "floats": _FLOATS, "words": _WORDS, "keys": _KEYS}
_sums, _floats, _words, _keys = map(_Register, _LAYOUTS)
register_model(_Register)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _LAYOUTS[kind.name])
)


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of a function from an IR builder and arguments to a result."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(*_: Any) -> Any:
            return signature, lambda context, builder, _, arguments: emit(builder, *arguments)

        # numba reads the arity from the typing function's own signature.
        by_arity = (
            lambda context: typed(),
            lambda context, a: typed(),
            lambda context, a, b: typed(),
            lambda context, a, b, c: typed(),
        )
        typing = by_arity[len(signature.args)]
        typing.__name__ = emit.__name__
        return intrinsic(typing)

    return define


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _load(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    address = builder.add(address, address.type(offset))
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def _splat(builder: Any, value: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)(None))


def _lanes(builder: Any, vector: Any, start: int, stop: int, step: int = 1) -> Any:
    chosen = list(range(start, stop, step))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(chosen))(chosen))


def _split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    return [_lanes(builder, vector, at, at + lanes) for at in range(0, vector.type.count, lanes)]


def _join(builder: Any, parts: list[Any]) -> Any:
    """Return one vector of the lanes of these, which are a power of two."""
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        order = ir.VectorType(_I32, count)(list(range(count)))
        parts = [builder.shuffle_vector(*parts[i : i + 2], order) for i in range(0, len(parts), 2)]
    return parts[0]


def _look_up(builder: Any, tables: Any, indexes: Any) -> Any:
    """Replace each byte of `indexes`, which is under 16, by that byte of its table.

    Both vectors have 16 bytes, or that times a power of two. Each 16 indexes have their own table.
    """
    if not HAS_SHUFFLE:
        found = indexes
        for lane in range(indexes.type.count):
            index = builder.zext(builder.extract_element(indexes, _I32(lane)), _I32)
            value = builder.extract_element(tables, builder.add(index, _I32(lane & -16)))
            found = builder.insert_element(found, value, _I32(lane))
        return found
    width = min(indexes.type.count, _REGISTER)
    name = {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}[width]
    name = _NEON + "tbl1.v16i8" if INSTRUCTION_SET.startswith("neon") else f"llvm.x86.{name}"
    pairs = zip(_split(builder, tables, width), _split(builder, indexes, width), strict=True)
    return _join(builder, [_call(builder, name, pair[0].type, *pair) for pair in pairs])


def _pointer_to(element: Any, kind: Any) -> Any:
    def pointer(builder: Any, address: Any) -> Any:
        return builder.inttoptr(address, kind.as_pointer())

    return _instruction(types.CPointer(element)(types.int64))(pointer)


# An address as something to index, with no bounds and no wrapping of negative positions.
int8s = _pointer_to(types.int8, _I8)
uint8s = _pointer_to(types.uint8, _I8)
uint16s = _pointer_to(types.uint16, _I16)
int32s = _pointer_to(types.int32, _I32)
int64s = _pointer_to(types.int64, ir.IntType(64))
float32s = _pointer_to(types.float32, ir.FloatType())
float64s = _pointer_to(types.float64, ir.DoubleType())


@_instruction(types.void(types.int64))
def prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, _I8.as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))


@_instruction(types.void(types.int64, types.int64, types.int64))
def copy_bytes(builder: Any, target: Any, source: Any, size: Any) -> None:
    pointers = (builder.inttoptr(address, _I8.as_pointer()) for address in (target, source))
    cgutils.raw_memmove(builder, *pointers, size, 1)


@_instruction(types.int64(types.boolean, types.int64, types.int64))
def either(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose without a branch, where the processor could not guess the condition."""
    chosen = builder.select(condition, yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_instruction(types.int64(types.int64))
def opaque(builder: Any, number: Any) -> Any:
    """Return a number, but hide it from LLVM, which would unroll the short loop that it counts."""
    return builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [number], False)


@_instruction(types.int64(types.int64))
def lowest_bit(builder: Any, word: Any) -> Any:
    """Return the number of the lowest bit that is set. There must be one."""
    return builder.cttz(word, ir.IntType(1)(1))


@_instruction(types.uint8(types.int64, types.uint8))
def exchange_byte(builder: Any, address: Any, value: Any) -> Any:
    """Exchange a byte atomically, ordering the reads and writes around it."""
    return builder.atomic_rmw("xchg", builder.inttoptr(address, _I8.as_pointer()), value, "acq_rel")


@_instruction(types.int64(types.int64))
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64(types.int64, types.uint8))
def gather_bits(builder: Any, address: Any, mask: Any) -> Any:
    """Return 64 bits: bit i says whether byte i at `address` has a bit of the `mask`."""
    octets = ir.VectorType(_I8, CACHE_LINE)
    masked = builder.and_(_load(builder, address, octets), _splat(builder, mask, CACHE_LINE))
    return builder.bitcast(builder.icmp_unsigned("!=", masked, octets(None)), ir.IntType(64))


@_instruction(types.int64(types.float32))
def float_bits(builder: Any, number: Any) -> Any:
    return builder.zext(builder.bitcast(number, _I32), _I64)


def _flip_negative(builder: Any, bits: Any) -> Any:
    return builder.xor(bits, builder.lshr(builder.ashr(bits, bits.type(31)), bits.type(1)))


@_instruction(types.int32(types.float32))
def ordered_bits(builder: Any, number: Any) -> Any:
    """Return an integer that orders as the float does."""
    return _flip_negative(builder, builder.bitcast(number, _I32))


@_instruction(types.float32(types.int32))
def from_ordered_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(_flip_negative(builder, bits), ir.FloatType())


@_instruction(_sums())
def zero_sums(builder: Any) -> Any:
    return _SUMS(None)


@_instruction(_sums(_sums, types.int64, types.int64))
def multiply_add_codes(builder: Any, sums: Any, codes: Any, query: Any) -> Any:
    """Add the products of 128 4-bit codes and 128 int8s.

    Byte i of the codes holds code i in its low half and code 64 + i in its high half.
    """
    octets, pairs = ir.VectorType(_I8, _REGISTER), []
    for start in range(0, CACHE_LINE, _REGISTER):
        packed = _load(builder, codes, octets, start)
        low, high = builder.and_(packed, octets(15)), builder.lshr(packed, octets(4))
        pairs.append((low, _load(builder, query, octets, start)))
        pairs.append((high, _load(builder, query, octets, CACHE_LINE + start)))
    if INSTRUCTION_SET == "avx512-vnni":
        for pair in pairs:
            sums = _call(builder, "llvm.x86.avx512.vpdpbusd.512", _SUMS, sums, *pair)
        return sums
    if INSTRUCTION_SET == "neon-dotprod":  # in four registers, so that few wait for another
        parts = _split(builder, sums, 4)
        for number, pair in enumerate(pairs):
            part = parts[number % 4]
            parts[number % 4] = _call(builder, _NEON + "sdot.v4i32.v16i8", part.type, part, *pair)
        return _join(builder, parts)
    # Eight products of at most 15 * 127 fit in 16 bits.
    words = ir.VectorType(_I16, 16)
    total = words(None)
    for unsigned, signed in pairs:
        if INSTRUCTION_SET == "avx2":
            product = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, unsigned, signed)
        else:
            product = builder.mul(builder.zext(unsigned, words), builder.sext(signed, words))
        total = builder.add(total, product)
    if INSTRUCTION_SET == "avx2":
        return builder.add(sums, _call(builder, "llvm.x86.avx2.pmadd.wd", _SUMS, total, words(1)))
    return builder.add(sums, builder.sext(total, _SUMS))


@_instruction(types.void(types.int64, types.int64, types.int64))
def add_looked_up(builder: Any, sums: Any, indexes: Any, tables: Any) -> None:
    """Add to `GROUP` int32s, 16 times over: a byte's halves pick from the next two tables.

    A table is 16 values under 64. It is slow unless `HAS_SHUFFLE`.
    """
    octets, words, wide = (ir.VectorType(kind, GROUP) for kind in (_I8, _I16, _I32))
    twice, total = ir.VectorType(_I32, GROUP)([*range(16)] * 2), words(None)
    for pair in range(0, 16 * GROUP, 2 * GROUP):
        four = octets(None)
        for at in (pair, pair + GROUP):
            packed = _load(builder, indexes, octets, at)
            halves = builder.and_(packed, octets(15)), builder.lshr(packed, octets(4))
            for half, offset in zip(halves, (at, at + 16), strict=True):
                table = _load(builder, tables, ir.VectorType(_I8, 16), offset)
                table = builder.shuffle_vector(table, table, twice)
                four = builder.add(four, _look_up(builder, table, half))
        total = builder.add(total, builder.zext(four, words))
    _store(builder, sums, builder.add(_load(builder, sums, wide), builder.zext(total, wide)))


@_instruction(_words())
def zero_words(builder: Any) -> Any:
    return _WORDS(None)


@_instruction(_words(_words, types.int64, types.int64))
def add_signs(builder: Any, sums: Any, signs: Any, tables: Any) -> Any:
    """Add what 64 dimensions of 16 rows pick from 16 tables of values under 64.

    Each 32 bytes of signs use four tables. Their low halves pick from the first two, and their high
    halves from the others.
    """
    octets = ir.VectorType(_I8, 2 * LANES)
    for pair in (0, 64):
        four = octets(None)
        for at in (pair, pair + 32):
            packed = _load(builder, signs, octets, at)
            halves = builder.and_(packed, octets(15)), builder.lshr(packed, octets(4))
            for half, offset in zip(halves, (2 * at, 2 * at + 32), strict=True):
                table = _load(builder, tables, octets, offset)
                four = builder.add(four, _look_up(builder, table, half))
        for part in _split(builder, four, LANES):
            sums = builder.add(sums, builder.zext(part, _WORDS))
    return sums


@_instruction(types.void(types.int64, types.int64, types.int64))
def store_table(builder: Any, table: Any, levels: Any, scale: Any) -> None:
    """Store the 16 signed sums of four int8s, times `scale` / 1024, rounded, plus 31."""
    total, factor = _WORDS(31 * 1024 + 512), _splat(builder, builder.trunc(scale, _I16))
    for i in range(4):
        level = _splat(builder, builder.sext(_load(builder, levels, _I8, i), _I16))
        signs = _WORDS([1 if bits >> i & 1 else -1 for bits in range(16)])
        total = builder.add(total, builder.mul(level, builder.mul(signs, factor)))
    octets = ir.VectorType(_I8, LANES)
    _store(builder, table, builder.trunc(builder.lshr(total, _WORDS(10)), octets))


@_instruction(_keys(types.int64, types.int64))
def least_in_lanes(builder: Any, address: Any, count: Any) -> Any:
    """Return for each of 16 lanes the least of `count` int32s. Up to 15 more are read."""
    entry, whole = builder.block, builder.and_(count, _I64(-LANES))
    rest = _splat(builder, builder.trunc(builder.sub(count, whole), _I32))
    end = builder.add(address, builder.shl(whole, _I64(2)))
    is_used = builder.icmp_signed("<", _KEYS(list(range(LANES))), rest)
    first = builder.select(is_used, _load(builder, end, _KEYS), _KEYS(_LARGEST_KEY))
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    least, at = builder.phi(_KEYS), builder.phi(_I64)
    builder.cbranch(builder.icmp_signed("<", at, end), body, after)
    builder.position_at_end(body)
    lesser = _call(builder, "llvm.smin.v16i32", _KEYS, least, _load(builder, at, _KEYS))
    step = builder.add(at, _I64(4 * LANES))
    step = builder.asm(ir.FunctionType(_I64, [_I64]), "", "=r,0", [step], False)  # as `opaque`
    builder.branch(test)
    for phi, start, then in ((least, first, lesser), (at, address, step)):
        phi.add_incoming(start, entry)
        phi.add_incoming(then, body)
    builder.position_at_end(after)
    return least


@_instruction(types.int64(_keys))
def least_lane(builder: Any, keys: Any) -> Any:
    return builder.sext(_call(builder, "llvm.vector.reduce.smin.v16i32", _I32, keys), _I64)


@_instruction(_keys(_keys, types.int64))
def without_lane(builder: Any, keys: Any, key: Any) -> Any:
    """Replace a key by the largest int32."""
    is_it = builder.icmp_signed("==", keys, _splat(builder, builder.trunc(key, _I32)))
    return builder.select(is_it, _KEYS(_LARGEST_KEY), keys)


@_instruction(types.int32(_sums))
def add_sums(builder: Any, sums: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.add.v{_SUMS.count}i32", _I32, sums)


@_instruction(_floats())
def zero_floats(builder: Any) -> Any:
    return _FLOATS(None)


@_instruction(_floats(types.int64))
def load_floats(builder: Any, address: Any) -> Any:
    return _load(builder, address, _FLOATS)


@_instruction(_floats(types.int64))
def load_brief(builder: Any, address: Any) -> Any:
    """Load bfloat16s, which are the upper halves of float32s."""
    wide = builder.zext(_load(builder, address, _WORDS), _KEYS)
    return builder.bitcast(builder.shl(wide, _KEYS(16)), _FLOATS)


@_instruction(types.void(types.int64, _floats))
def store_ordered(builder: Any, address: Any, values: Any) -> None:
    """Store the `ordered_bits` of each lane."""
    _store(builder, address, _flip_negative(builder, builder.bitcast(values, _KEYS)))


@_instruction(_floats(types.float32))
def splat(builder: Any, number: Any) -> Any:
    return _splat(builder, number)


@_instruction(_floats(_words))
def floats_of(builder: Any, words: Any) -> Any:
    return builder.uitofp(words, _FLOATS)


@_instruction(types.int64(_floats, _floats))
def lanes_below(builder: Any, a: Any, b: Any) -> Any:
    """Return a bit for each lane in which `a` is the less."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), _I16), _I64)


@_instruction(_floats(_floats, _floats))
def subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b)


@_instruction(_floats(_floats, _floats, _floats))
def add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, total)


@_instruction(_floats(_floats, _floats))
def add_magnitude(builder: Any, total: Any, a: Any) -> Any:
    return builder.fadd(total, _call(builder, f"llvm.fabs.v{LANES}f32", _FLOATS, a))


@_instruction(types.float32(_floats))
def add_floats(builder: Any, vector: Any) -> Any:
    """Sum the lanes in a fixed order, so that a distance is the same wherever it is computed."""
    while (size := vector.type.count) > 1:
        halves = _lanes(builder, vector, 0, size // 2), _lanes(builder, vector, size // 2, size)
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, _I32(0))


@_instruction(types.void(types.int64, _floats, _floats))
def store_butterflies(builder: Any, address: Any, a: Any, b: Any) -> None:
    """Store a[0] + b[0], a[0] - b[0], a[1] + b[1] and so on."""
    order = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    mask = ir.VectorType(_I32, len(order))(order)
    _store(builder, address, builder.shuffle_vector(builder.fadd(a, b), builder.fsub(a, b), mask))
