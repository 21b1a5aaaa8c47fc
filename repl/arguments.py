"""The arguments of backslash commands, read as psql reads them."""

import re
import subprocess
from collections.abc import Mapping

from sqlvec.repl.script import VARIABLE, substituted

_PIECE = re.compile(
    rf"""(?P<space>\s+)|'(?P<text>(?:[^'\\]|\\.|'')*)'|`(?P<command>[^`]*)`|{VARIABLE}"""
    r"""|"[^"]*"|::|(?P<unclosed>['"`])|.""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"''|\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_CONTROLS = dict(zip("ntbrf", "\n\t\b\r\f", strict=True))


class Mistake(Exception):
    """A backslash command was used wrongly."""


class Quit(Exception):
    """The user asked to leave."""


def _unescaped(escape: re.Match[str]) -> str:
    octal, hexadecimal, other = escape.groups()
    if octal or hexadecimal:
        return chr(int(octal, 8) if octal else int(hexadecimal, 16))
    return _CONTROLS.get(other, other) if other else "'"


def words(text: str, variables: Mapping[str, str]) -> list[str]:
    """Split a command's text into its arguments.

    Single quotes are removed, double quotes stay, and backquotes run a command.
    """
    found: list[list[str]] = [[]]
    for piece in _PIECE.finditer(text):
        if piece["unclosed"]:
            raise Mistake("unterminated quoted string")
        if piece["space"]:
            found.append([])
        elif piece["text"] is not None:
            found[-1].append(_ESCAPE.sub(_unescaped, piece["text"]))
        elif piece["command"] is not None:
            found[-1].append(subprocess.getoutput(piece["command"], errors="replace"))
        else:
            is_variable = piece["name"] or piece["asked"]
            found[-1].append(substituted(piece, variables) if is_variable else piece[0])
    return ["".join(pieces) for pieces in found if pieces]


def is_true(word: str, setting: str) -> bool:
    """Read `word` as a boolean.

    Any unambiguous start of true, false, yes, no, on or off will do, as will 1 and 0.
    """
    spellings = dict.fromkeys(("true", "yes", "on", "1"), True)
    spellings |= dict.fromkeys(("false", "no", "off", "0"), False)
    meanings = {value for name, value in spellings.items() if name.startswith(word.lower() or "1")}
    if len(meanings) != 1:
        raise Mistake(f'unrecognized value "{word}" for "{setting}": Boolean expected')
    return meanings.pop()
