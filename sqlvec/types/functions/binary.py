"""Functions of bytea: its bits and bytes, and the ways to write it as text."""

import base64
import codecs
import re
from functools import partial

from sqlvec import errors
from sqlvec.types.bytea import BYTEA, from_escapes, from_hex
from sqlvec.types.integers import INT4, INT8, INTEGERS, IntegerType
from sqlvec.types.registry import CastContext, Volatility, cast, function
from sqlvec.types.text import NAME, TEXT, checked_text

_ESCAPED = {byte: f"\\{byte:03o}" for byte in (0, *range(128, 256))} | {ord("\\"): "\\\\"}


def _to_base64(data: bytes) -> str:
    """Encode as base64, with a newline after each full line."""
    return re.sub(r"([^=]{76})", "\\1\n", base64.b64encode(data).decode())


def _from_base64(text: str) -> bytes:
    symbols = re.sub("[ \t\r\n]", "", text)
    if len(symbols) % 4 or not re.fullmatch("[A-Za-z0-9+/]*={0,2}", symbols):
        raise errors.InvalidParameterValue("invalid base64 sequence")
    return base64.b64decode(symbols)


_FORMATS = {
    "base64": (_to_base64, _from_base64),
    "escape": (lambda data: data.decode("latin-1").translate(_ESCAPED), from_escapes),
    "hex": (bytes.hex, from_hex),
}


def _recode(direction: int, value: str | bytes, format: str) -> object:
    if format.lower() not in _FORMATS:
        raise errors.InvalidParameterValue(f'unrecognized encoding: "{format}"')
    return _FORMATS[format.lower()][direction](value)  # type: ignore[operator]


function("encode", [BYTEA, TEXT], TEXT)(partial(_recode, 0))
function("decode", [TEXT, TEXT], BYTEA)(partial(_recode, 1))

_CODECS = {"utf8": "utf-8", "unicode": "utf-8", "sqlascii": "utf-8", "sjis": "cp932"}
_OTHER_ENCODINGS = re.compile(
    r"(latin)(\d+)|(iso8859)(\d+)|win(?:dows)?(\d+)|(koi8|euc)(\w+)|(gbk|gb18030|big5|uhc|johab)"
)


def _codec(encoding: str) -> str:
    """Return Python's name for one of PostgreSQL's encodings."""
    name = re.sub("[^a-z0-9]", "", encoding.lower())
    try:
        if match := _OTHER_ENCODINGS.fullmatch(name):
            spelling = "-".join(filter(None, match.groups()))
            return codecs.lookup(
                name if match[1] else f"cp{spelling}" if match[5] else spelling
            ).name
        return _CODECS[name]
    except LookupError:
        raise errors.InvalidParameterValue(f'invalid encoding name "{encoding}"') from None


@function("convert_from", [BYTEA, NAME], TEXT, volatility=Volatility.STABLE)
def _convert_from(data: bytes, encoding: str) -> str:
    try:
        return checked_text(data.decode(_codec(encoding)))
    except UnicodeDecodeError as error:
        message = f'invalid byte sequence for encoding "{encoding}": 0x{data[error.start]:02x}'
        raise errors.CharacterNotInRepertoire(message) from None


@function("convert_to", [TEXT, NAME], BYTEA, volatility=Volatility.STABLE)
def _convert_to(text: str, encoding: str) -> bytes:
    try:
        return text.encode(_codec(encoding))
    except UnicodeEncodeError as error:
        message = f'character "{text[error.start]}" has no equivalent in encoding "{encoding}"'
        raise errors.UntranslatableCharacter(message) from None


@function("convert", [BYTEA, NAME, NAME], BYTEA, volatility=Volatility.STABLE)
def _convert(data: bytes, source: str, target: str) -> bytes:
    return _convert_to(_convert_from(data, source), target)


function("length", [BYTEA, NAME], INT4, volatility=Volatility.STABLE)(
    lambda data, encoding: len(_convert_from(data, encoding))
)
function("bit_count", [BYTEA], INT8)(lambda data: int.from_bytes(data).bit_count())


def _check_index(index: int, count: int) -> None:
    if not 0 <= index < count:
        raise errors.ArraySubscriptError(f"index {index} out of valid range, 0..{count - 1}")


@function("get_byte", [BYTEA, INT4], INT4)
def _get_byte(data: bytes, index: int) -> int:
    _check_index(index, len(data))
    return data[index]


@function("set_byte", [BYTEA, INT4, INT4], BYTEA)
def _set_byte(data: bytes, index: int, byte: int) -> bytes:
    _check_index(index, len(data))
    return data[:index] + bytes([byte % 256]) + data[index + 1 :]


@function("get_bit", [BYTEA, INT8], INT4)
def _get_bit(data: bytes, index: int) -> int:
    _check_index(index, 8 * len(data))
    return data[index // 8] >> index % 8 & 1


@function("set_bit", [BYTEA, INT8, INT4], BYTEA)
def _set_bit(data: bytes, index: int, bit: int) -> bytes:
    change = (_get_bit(data, index) ^ bit) << index % 8
    if bit not in (0, 1):
        raise errors.InvalidParameterValue("new bit must be 0 or 1")
    return _set_byte(data, index // 8, data[index // 8] ^ change)


def _to_integer(type: IntegerType, data: bytes) -> int:
    if len(data) > type.dtype.itemsize:
        raise type.out_of_range()
    return int.from_bytes(data, signed=len(data) == type.dtype.itemsize)


for _integer in INTEGERS:
    _to_bytes = partial(int.to_bytes, length=_integer.dtype.itemsize, signed=True)
    cast(_integer, BYTEA, CastContext.EXPLICIT)(_to_bytes)
    cast(BYTEA, _integer, CastContext.EXPLICIT)(partial(_to_integer, _integer))
