"""`to_char` and `to_number` for numbers, with templates such as `FM999,990.00`, in the C locale."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from functools import lru_cache, partial

from sqlvec import errors
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import EXACT, NUMERIC, rounded
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT

_NAMES = ["EEEE", "FM", "MI", "PL", "PR", "RN", "SG", "SP", "TH", *"90.,BCDGLSV"]
_ITEM = re.compile(
    f"({'|'.join(re.escape(s) for name in _NAMES for s in (name, name.lower()))})"
    r'|"((?:\\.|[^"])*)"?|\\?(")|(.)',
    re.DOTALL,
)
_SYNONYMS = {"D": ".", "G": ","}
_SIGNS = {"S", "MI", "PL", "SG", "PR"}
_OWN_SIGNS = {"MI": ("-",), "PL": ("+",), "SG": ("-", "+")}  # what each reads where it stands

_NUMERAL_NAMES = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"]
_NUMERALS = dict(
    zip(_NUMERAL_NAMES, (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), strict=True)
)


def roman_numeral(number: int) -> str:
    text = ""
    for letters, value in _NUMERALS.items():
        count, number = divmod(number, value)
        text += letters * count
    return text


def ordinal_suffix(digits: str, pattern: str) -> str:
    """Return the "nd" of "2nd", in the case of `pattern`."""
    endings = {} if digits[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}
    suffix = endings.get(digits[-1], "th")
    return suffix.upper() if pattern.isupper() else suffix


@dataclass(frozen=True, slots=True)
class _Template:
    items: tuple[tuple[str, str], ...]  # each pattern's usual name, or nothing, and its text
    names: frozenset[str]
    slots: str  # the patterns that hold the number: digits and the point
    shift: int  # digits after `V`

    @property
    def whole(self) -> int:
        return len(self.slots.partition(".")[0])

    @property
    def decimals(self) -> int:
        return len(self.slots.partition(".")[2])


@lru_cache(256)
def _read_template(template: str) -> _Template:
    items = []
    for name, quoted, *other in _ITEM.findall(template):
        text = name or re.sub(r"\\(.)", r"\1", quoted) or "".join(other)
        items.append((_SYNONYMS.get(name.upper(), name.upper()), text))
    names = [name for name, _ in items if name]
    given = frozenset(names)

    def after(name: str) -> list[str]:
        return names[names.index(name) + 1 :] if name in given else []

    conflicts = {
        "multiple decimal points": "." in after("."),
        'cannot use "S" twice': "S" in after("S"),
        'cannot use "V" and decimal point together': {"V", "."} <= given,
        'cannot use "S" or "PR" with another sign': given & {"S", "PR"} and len(given & _SIGNS) > 1,
        'digits must be ahead of "PR"': {"9", "0"}.intersection(after("PR")),
        '"EEEE" must be the last pattern used': after("EEEE"),
        '"EEEE" is incompatible with other formats': "EEEE" in given
        and given & {*_SIGNS, "FM", "B", "RN", "V"},
        '"RN" is incompatible with other formats': "RN" in after("RN")
        or ("RN" in given and given & {*_SIGNS, "0", ".", "V"}),
    }
    for message, applies in conflicts.items():
        if applies:
            raise errors.SqlSyntaxError(message)
    slots = "".join(name for name in names if name in ("9", "0", "."))
    return _Template(tuple(items), given, slots, after("V").count("9"))


def _cells(digits: str, places: int, template: _Template) -> list[str]:
    """Return what each slot shows: a character, a space before the number or nothing after it."""
    whole, point, decimals = digits.partition(".")
    if len(whole) > template.whole:
        whole, point, decimals = "#" * template.whole, ".", "#" * places
    if "FM" in template.names:
        kept = template.slots.partition(".")[2].rfind("0") + 1
        decimals = decimals[:kept] + decimals[kept:].rstrip("0")
    if whole == "0" and template.decimals and decimals:
        whole = ""
    zeros = template.slots.partition(".")[0].lstrip("9")
    text = whole.rjust(len(zeros), "0").rjust(template.whole)
    text += point + decimals if "." in template.slots else ""
    return [*text, *[""] * (len(template.slots) - len(text))]


def _anchored_signs(template: _Template, is_negative: bool) -> tuple[str, str]:
    """Return what stands directly before the first digit shown and after the last."""
    blank = "" if "FM" in template.names else " "
    if "PR" in template.names:
        return ("<", ">") if is_negative else (blank, blank)
    if "S" in template.names:
        names = [name for name, _ in template.items]
        following = "".join(names[names.index("S") :]).partition(".")[0]
        is_leading = "." not in names[: names.index("S")] and re.search("[09]", following)
        sign = "-" if is_negative else "+"
        return (sign, "") if is_leading else ("", sign)
    if template.names & {"MI", "SG"}:
        return "", ""
    return "-" if is_negative else blank, ""


def _lay_out(digits: str, places: int, is_negative: bool, template: _Template) -> str:
    cells, blank = _cells(digits, places, template), "" if "FM" in template.names else " "
    before, after = _anchored_signs(template, is_negative)
    signs = {"MI": ("-", blank), "PL": (blank, "+"), "SG": ("-", "+")}
    pieces, slot, follows_digit = [], 0, False
    for name, text in template.items:
        if name in ("9", "0", "."):
            cell, slot = cells[slot], slot + 1
            follows_digit = cell not in ("", " ", ".")
            if cell == " ":
                pieces.append(blank)
            else:
                pieces.append(before + cell + (after if slot == len(cells) else ""))
                before = ""
        elif name == ",":
            pieces.append("," if follows_digit else blank)
        elif name in signs:
            pieces.append(signs[name][not is_negative])
        elif name == "TH" and not (is_negative or "." in template.slots or "#" in cells):
            pieces.append(ordinal_suffix(digits, text))
        elif name in ("L", ""):
            pieces.append(" " if name else text)
    return "".join(pieces)


def _scientific(number: Decimal, template: _Template, rounding: str) -> str:
    if not number.is_finite():
        return " " + "#" * template.whole + "." + "#" * (template.decimals + 4)
    exponent = number.adjusted() if number else 0
    if rounding == ROUND_HALF_EVEN:
        return f"{float(number): .{template.decimals}e}"
    mantissa = rounded(number.scaleb(-exponent, EXACT), template.decimals, rounding)
    return f"{mantissa: f}e{exponent:+03}"


def _to_char(value: Decimal | float, text: str, float_digits: int = 0) -> str:
    """Format a number by a template.

    Floats round as C does, and show no more digits than they hold.
    """
    template, number = _read_template(text), Decimal(value)
    rounding = ROUND_HALF_EVEN if float_digits else ROUND_HALF_UP
    if "EEEE" in template.names:
        return _scientific(number, template, rounding)
    if "RN" in template.names:
        whole = int(rounded(number, 0, rounding)) if number.is_finite() else 0
        numeral = roman_numeral(whole) if 1 <= whole <= 3999 else "#" * 15
        numeral = numeral if "FM" in template.names else numeral.rjust(15)
        spelled = {"RN": numeral, "rn": numeral.lower()}
        return "".join(spelled.get(text, "") if name else text for name, text in template.items)
    if not number.is_finite():
        word, is_negative = str(number).lstrip("-"), number.is_signed()
        places = max(float_digits - len(word), 0) if float_digits else template.decimals
        return _lay_out(word, min(places, template.decimals), is_negative, template)
    number, decimals = number.scaleb(template.shift, EXACT), template.decimals
    if float_digits:
        decimals = min(decimals, max(float_digits - len(f"{abs(value):.0f}"), 0))
    shown = rounded(number, decimals, rounding)
    is_negative = number.is_signed() and bool(shown or float_digits)
    return _lay_out(f"{shown.copy_abs():f}", decimals, is_negative, template)


for _type, _digits in ((NUMERIC, 0), (INT4, 0), (INT8, 0), (FLOAT4, 6), (FLOAT8, 15)):
    function("to_char", [_type, TEXT], TEXT, volatility=Volatility.STABLE)(
        partial(_to_char, float_digits=_digits)
    )


def _read_roman(text: str) -> Decimal:
    numeral = text.strip().upper()
    number = sum(_NUMERALS[part] for part in re.findall("C[MD]|X[CL]|I[XV]|[MDCLXVI]", numeral))
    if not 1 <= number <= 3999 or roman_numeral(number) != numeral:
        raise errors.InvalidTextRepresentation("invalid Roman numeral")
    return Decimal(number)


@function("to_number", [TEXT, TEXT], NUMERIC, volatility=Volatility.STABLE)
def _to_number(text: str, template_text: str) -> Decimal | None:
    """Read a number. Each pattern takes its share of the text, keeping a digit, point or sign."""
    if not template_text:
        return None
    template = _read_template(template_text)
    if "EEEE" in template.names:
        raise errors.FeatureNotSupported('"EEEE" not supported for input')
    if "RN" in template.names:
        return _read_roman(text)
    number, sign, at = "", "", 0
    leading = ("-", "+", "<") if "PR" in template.names else ("-", "+")
    for name, literal in template.items:
        if name in ("9", "0", "."):
            at += text.startswith(" ", at)
            # A sign may lead until there is a digit, and so even after the point.
            if name != "." and not (sign or number.strip(".")) and text.startswith(leading, at):
                sign, at = text[at], at + 1
            found, at, before = text[at : at + 1], at + 1, number
            if found.isascii() and found.isdigit():
                is_surplus = "." in number and len(number.partition(".")[2]) == template.decimals
                number += "" if is_surplus else found
            elif found == "." and "." in template.slots and "." not in number:
                number += found
            if sign or not number.strip("."):
                continue
            if number != before and "S" in template.names and text.startswith(("-", "+"), at):
                sign, at = text[at], at + 1
            elif found in ("-", "+") and template.names & {"MI", "PL", "SG"}:
                sign = found
        elif name == ",":
            at += text.startswith(",", at)
        elif name in _OWN_SIGNS and text.startswith(_OWN_SIGNS[name], at):
            sign, at = text[at], at + 1
        elif name in ("", "L", "TH", "MI", "PL", "SG"):
            for _ in range(len(literal) if name in ("", "TH") else 1):
                at += not name or text[at : at + 1] not in "0123456789.,+-"
    if not number.strip("."):
        raise NUMERIC.malformed(number or " ")
    if len(number.partition(".")[0].lstrip("0")) > template.whole:
        raise errors.NumericValueOutOfRange("numeric field overflow")
    value = Decimal(number)
    if template.shift:
        value = rounded(value.scaleb(-template.shift, EXACT), 16 + template.shift)
    return value.copy_negate() if value and sign in ("-", "<") else value
