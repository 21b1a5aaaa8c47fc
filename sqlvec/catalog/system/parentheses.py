"""PostgreSQL's "pretty" form of an expression, without the parentheses that do nothing.

The input is a stored expression, in which every operator has a pair of its own.
"""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|OPERATOR\((?:"[^"]*"|[^)"])*\)|[\w$.]+|::|[-+*/<>=~!@#%^&|`?]+|.""",
    re.S,
)
_SYMBOLS = frozenset("-+*/<>=~!@#%^&|`?")
_LOGIC = {"OR": 0, "AND": 1, "NOT": 2}
_ARITHMETIC = {"+": 0, "-": 0, "*": 1, "/": 1, "%": 1}
LIST = ","  # stands for the operator around a function's arguments or an array's elements


def needs_parentheses(inner: str | None, outer: str | None, first: bool) -> bool:
    """Return whether `inner` needs parentheses as the `first` or a later operand of `outer`."""
    if inner is None or outer == LIST:
        return False
    if inner in _LOGIC:
        return outer not in _LOGIC or _LOGIC[inner] < _LOGIC[outer] or inner == outer == "NOT"
    if inner in _ARITHMETIC and outer in _ARITHMETIC:
        return _ARITHMETIC[inner] + first <= _ARITHMETIC[outer]
    return outer not in _LOGIC or inner in ("ANY", "ALL", "COLLATE")


def _is_operator(token: str) -> bool:
    return token[0] in _SYMBOLS or token.startswith("OPERATOR(")


@dataclass
class _Group:
    opener: str = ""
    optional: bool = False  # it groups, and is not part of a call or of other syntax
    parts: list["str | _Group"] = field(default_factory=list)

    @property
    def operator(self) -> str | None:
        """What joins the parts, or None for an operand that stands alone."""
        words = [part for part in self.parts if isinstance(part, str)]
        found = [word for word in ("IS", "ANY", "ALL", *_LOGIC, "COLLATE") if word in words]
        return next(iter(found or filter(_is_operator, words)), None)

    def text(self) -> str:
        own = self.operator if self.optional else LIST
        texts = []
        for i, part in enumerate(self.parts):
            if isinstance(part, str):
                texts.append(part)
                continue
            following = self.parts[i + 1] if i + 1 < len(self.parts) else ""
            selected = isinstance(following, _Group) or following.startswith(".")
            outer = following if following == "::" else own
            if (
                part.optional
                and not selected
                and not needs_parentheses(part.operator, outer, not i)
            ):
                texts.append(part.text())
            else:
                texts.append(part.opener + part.text() + (")" if part.opener == "(" else "]"))
        return "".join(texts)


def without_idle_parentheses(expression: str) -> str:
    open_groups = [_Group()]
    for token in _TOKEN.findall(expression):
        parts = open_groups[-1].parts
        if token in ("(", "["):
            is_call = bool(parts) and (parts[-1] != " " or parts[-2] in ("ANY", "ALL"))
            open_groups.append(_Group(token, optional=token == "(" and not is_call))
            parts.append(open_groups[-1])
        elif token in (")", "]") and len(open_groups) > 1:
            open_groups.pop()
        else:
            parts.append(token)
    return open_groups[0].text()
