"""The escapes of `E'...'` and `U&'...'`, with PostgreSQL's errors where sqlglot would guess."""

import re
from decimal import Decimal

from sqlvec import errors

_BACKSLASH = re.compile(
    rb"''|\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]{1,2})"
    rb"|(?P<points>(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})(?:\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8})*)"
    rb"|(?P<other>.))",
    re.DOTALL,
)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def decimal_digits(literal: str) -> str:
    """Return `0x1f` as "31".

    Decimal prints any number of digits, which `str` of an int does not.
    """
    return str(Decimal(int(literal, 0)))


def _characters(code_points: list[int], position: int) -> str:
    """Return the text of code points, among which surrogates must come in pairs."""
    if not all(0 < point <= 0x10FFFF for point in code_points):
        raise errors.SqlSyntaxError("invalid Unicode escape value", position=position)
    try:
        return "".join(map(chr, code_points)).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise errors.SqlSyntaxError("invalid Unicode surrogate pair", position=position) from None


def decode_backslashes(text: str, position: int) -> str:
    def replace(match: re.Match[bytes]) -> bytes:
        if match["octal"]:
            return bytes([int(match["octal"], 8) & 0xFF])
        if match["hex"]:
            return bytes([int(match["hex"], 16)])
        if match["points"]:
            points = [int(escape[1:], 16) for escape in match["points"].split(b"\\")]
            return _characters(points, position).encode()
        if match["other"] in (b"u", b"U"):
            raise errors.InvalidEscapeSequence(
                "invalid Unicode escape",
                hint="Unicode escapes must be \\uXXXX or \\UXXXXXXXX.",
                position=position,
            )
        return _CONTROLS.get(match["other"], match["other"] or b"'")

    data = _BACKSLASH.sub(replace, text.encode())
    try:
        if 0 not in data:
            return data.decode()
        bad = 0
    except UnicodeDecodeError as error:
        bad = data[error.start]
    raise errors.CharacterNotInRepertoire(
        f'invalid byte sequence for encoding "UTF8": 0x{bad:02x}', position=position
    )


def decode_unicode(text: str, escape: str, position: int) -> str:
    if not re.fullmatch(r"""[^0-9a-fA-F+'"\s]""", escape):
        raise errors.SqlSyntaxError("invalid Unicode escape character", position=position)
    mark = re.escape(escape)
    points = []
    for digits, plain, stray in re.findall(
        rf"{mark}([0-9a-fA-F]{{4}}|\+[0-9a-fA-F]{{6}})|({mark}{mark}|[^{mark}])|(.)", text
    ):
        if stray:
            raise errors.SqlSyntaxError(
                "invalid Unicode escape",
                hint="Unicode escapes must be \\XXXX or \\+XXXXXX.",
                position=position,
            )
        points.append(int(digits, 16) if digits else ord(plain[0]))
    return _characters(points, position)
