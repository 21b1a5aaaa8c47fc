"""PostgreSQL's regular expressions, translated for the `regex` library.

The two differ in more than spelling. PostgreSQL takes the longest match where Perl takes the first
it finds, unless the first quantifier is non-greedy: then it takes the shortest.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from sqlvec import errors
from sqlvec.limits.pacing import aside
from sqlvec.limits.stack import make_room

if TYPE_CHECKING:
    import regex

_MAX_REPEATS = 255
_MAX_EXPANSION = 100_000  # the library unrolls counted repeats
_MAX_DEPTH, _USUAL_DEPTH = 200, 20  # of groups
_QUICK_STEPS, _QUICK_SECONDS = 10**7, 0.05  # a search that may take longer must be stoppable
_PATIENCE = 10.0  # seconds for one search

_WORD = r"[\p{Alphabetic}0-9_]"
_CLASSES = {
    "alnum": r"\p{Alphabetic}0-9",
    "alpha": r"\p{Alphabetic}",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\p{Cc}",
    "digit": "0-9",
    "graph": r"[^\p{White_Space}\p{Cc}\p{Cn}]",
    "lower": r"\p{Lowercase}",
    "print": r"[^\p{Cc}\p{Cn}\p{Zl}\p{Zp}]",
    "punct": r"[[\p{P}\p{S}]--\p{Alphabetic}]",
    "space": r"\p{White_Space}",
    "upper": r"\p{Uppercase}",
    "word": _WORD,
    "xdigit": "0-9A-Fa-f",
}
_SHORTHANDS = {"d": "[0-9]", "s": r"[\p{White_Space}]", "w": _WORD}
_SHORTHANDS |= {letter.upper(): f"[^{members[1:]}" for letter, members in _SHORTHANDS.items()}
_WORD_START, _WORD_END = f"(?<!{_WORD})(?={_WORD})", f"(?<={_WORD})(?!{_WORD})"
_CONSTRAINTS = {
    r"\A": r"\A",
    r"\Z": r"\Z",
    r"\m": _WORD_START,
    r"\M": _WORD_END,
    r"\y": f"(?:{_WORD_START}|{_WORD_END})",
    r"\Y": f"(?!{_WORD_START}|{_WORD_END})",
    "[[:<:]]": _WORD_START,
    "[[:>:]]": _WORD_END,
}
_CONTROLS = dict(zip("abBefnrtv", "\a\b\\\x1b\f\n\r\t\v", strict=True))

_ESCAPE = r"\\(?:x[0-9a-fA-F]+|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|c.|0[0-7]{0,2}|[0-9]+|.?)"
_TOKEN = re.compile(
    rf"\[\[:[<>]:\]\]|\(\?#[^)]*\)?|\(\?(?:[:=!]|<[=!])|[*+?]\??|\{{[0-9][0-9,]*\}}\??|\{{[0-9]"
    rf"|{_ESCAPE}|.",
    re.DOTALL,
)
_MEMBER = re.compile(rf"\[([:.=]).*?\1\]|{_ESCAPE}|.", re.DOTALL)
_BACK_REFERENCE = re.compile(r"\(\?\(\d+\)\|\(\?!\)\)\\g<(\d+)>")  # as translated
_BLANKS = re.compile(r"(?:\s|#.*)*")


def _invalid(problem: str) -> errors.Error:
    return errors.InvalidRegularExpression(f"invalid regular expression: {problem}")


@dataclass(frozen=True)
class _Options:
    ignore_case: bool = False
    dot_stops_at_newline: bool = False
    anchors_at_newline: bool = False
    expanded: bool = False
    literal: bool = False

    def then(self, letters: str) -> _Options:
        options = self
        for letter in letters:
            if letter in "ci":
                options = replace(options, ignore_case=letter == "i")
            elif letter in "tx":
                options = replace(options, expanded=letter == "x")
            elif letter in "mnpsw":
                dot, anchors = letter in "mnp", letter in "mnw"
                options = replace(options, dot_stops_at_newline=dot, anchors_at_newline=anchors)
            elif letter == "q":
                options = replace(options, literal=True)
            elif letter not in "be":
                raise errors.InvalidParameterValue(f'invalid regular expression option: "{letter}"')
        if "b" in letters or "e" in letters:
            raise errors.unsupported("the basic or extended flavor of regular expressions")
        return options


@dataclass
class _Quantifier:
    bounds: str
    greedy: bool

    def __str__(self) -> str:
        return self.bounds if self.greedy else self.bounds + "?"


@dataclass(frozen=True)
class _Group:
    start: int  # among the parts
    number: int | None  # if it captures
    looks_around: bool


class _Translator:
    def __init__(self, source: str, options: _Options) -> None:
        self.source, self.options, self.position = source, options, 0
        self.parts: list[str | _Quantifier] = []
        self.weights: list[int] = []  # how many copies of each part the repeats around it make
        self.open: list[_Group] = []
        self.captures = 0
        self.operand: int | None = None  # where the atom that a quantifier would repeat begins
        self.is_ambiguous = False  # whether the first match found may not be the longest
        self.repeats_a_group = False
        self.is_greedy, self.decided_at = True, len(source)

    def translate(self) -> None:
        while True:
            if self.options.expanded and (blanks := _BLANKS.match(self.source, self.position)):
                self.position = blanks.end()
            match = _TOKEN.match(self.source, self.position)
            if match is None:
                break
            self.position = match.end()
            self.read(match[0])
        if self.open:
            raise _invalid("parentheses () not balanced")

    def emit(self, part: str | _Quantifier, is_atom: bool = False) -> None:
        self.operand = len(self.parts) if is_atom else None
        self.parts.append(part)
        self.weights.append(1)

    def prefer(self, greedy: bool, start: int) -> None:
        """Note whether the expression is greedy.

        The leftmost, outermost quantifier or alternation decides for the whole expression.
        """
        if start <= self.decided_at:
            self.is_greedy, self.decided_at = greedy, start

    def read(self, token: str) -> None:
        lines = self.options.anchors_at_newline
        if token.startswith("(?#"):
            return
        if token[0] == "(":
            self.open_group(token)
        elif token == ")":
            if not self.open:
                raise _invalid("parentheses () not balanced")
            group = self.open.pop()
            self.emit(")")
            self.operand = None if group.looks_around else group.start
        elif token[0] in "*+?" or (token[0] == "{" and token[1:]):
            self.quantify(token)
        elif token == "|":
            self.is_ambiguous = True
            self.prefer(True, self.open[-1].start if self.open else -1)
            self.emit(token)
        elif token in "^$":
            self.emit(f"(?m:{token})" if lines else r"\A" if token == "^" else r"\Z")
        elif token in _CONSTRAINTS:
            self.emit(_CONSTRAINTS[token])
        else:
            self.emit(self.atom(token), is_atom=True)

    def open_group(self, token: str) -> None:
        if len(self.open) == _MAX_DEPTH:
            raise _invalid("regular expression is too complex")
        if len(self.open) > _USUAL_DEPTH:
            make_room()
        captures = token == "(" and not any(group.looks_around for group in self.open)
        self.captures += captures
        number = self.captures if captures else None
        self.open.append(_Group(len(self.parts), number, looks_around=token[-1] in "=!"))
        self.emit("(?:" if token == "(" and not captures else token)

    def quantify(self, token: str) -> None:
        if self.operand is None:
            raise _invalid("quantifier operand invalid")
        greedy = len(token) == 1 or token[-1] != "?"
        bounds = token if greedy else token[:-1]
        operand = self.parts[self.operand :]
        if bounds[0] == "{":
            self.count_repeats(bounds, self.operand)
        if bounds == "{1,1}":  # it exists to set the greed of what it encloses
            for part in operand:
                if isinstance(part, _Quantifier):
                    part.greedy = greedy
        elif len(operand) > 1:
            self.repeats_a_group = True
            # Trying every way to fill a counted group, as in `(\w+ ?){1,20}`, would never end.
            self.is_ambiguous |= bounds[0] != "{"
        if bounds[0] == "{" and "," not in bounds:
            self.emit(bounds)
        else:
            self.prefer(greedy, self.operand)
            self.emit(_Quantifier(bounds, greedy))

    def count_repeats(self, bounds: str, operand: int) -> None:
        match = re.fullmatch(r"\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}", bounds)
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= _MAX_REPEATS:
            raise _invalid("invalid repetition count(s)")
        self.weights[operand:] = [w * max(int(match[1]), 1) for w in self.weights[operand:]]
        if sum(self.weights[operand:]) > _MAX_EXPANSION:
            raise _invalid("regular expression is too complex")

    def atom(self, token: str) -> str:
        if token == ".":
            return "." if self.options.dot_stops_at_newline else "(?s:.)"
        if token == "[":
            return self.bracket()
        if token[1:] in _SHORTHANDS:
            return _SHORTHANDS[token[1:]]
        if re.fullmatch(r"\\[1-9][0-9]{0,8}", token):
            number = int(token[1:])
            if number <= self.captures or number < 10:
                if number > self.captures or any(
                    group.number == number or group.looks_around for group in self.open
                ):
                    raise _invalid("invalid backreference number")
                # Even under `*` or `?`, it fails if its group has taken no part.
                self.emit(f"(?({number})|(?!))")
                return f"\\g<{number}>"
        return _literal(_character(token))

    def bracket(self) -> str:
        negated = self.source.startswith("^", self.position)
        members: list[str] = []
        for match in _MEMBER.finditer(self.source, self.position + negated):
            if match[0] == "]" and members:
                self.position = match.end()
                newline = r"\n" if negated and self.options.dot_stops_at_newline else ""
                return f"[{'^' * negated}{newline}{''.join(_set_members(members))}]"
            members.append(match[0])
        raise _invalid("brackets [] not balanced")


def _set_members(members: list[str]) -> Iterator[str]:
    position = 0
    while position < len(members):
        first, *rest = members[position : position + 3]
        is_range = len(rest) == 2 and rest[0] == "-"
        if first == "-" and 0 < position < len(members) - 1 and not is_range:
            raise _invalid("invalid character range")
        if is_range:
            if _class(first) or _class(rest[1]) or _character(first) > _character(rest[1]):
                raise _invalid("invalid character range")
            yield f"{_literal(_character(first))}-{_literal(_character(rest[1]))}"
        else:
            yield _class(first) or _literal(_character(first))
        position += 3 if is_range else 1


def _class(member: str) -> str | None:
    if not member.startswith("[:"):
        return _SHORTHANDS.get(member[1:])
    if member[2:-2] not in _CLASSES:
        raise _invalid("invalid character class")
    return _CLASSES[member[2:-2]]


def _character(token: str) -> str:
    """Return the one character that a token stands for."""
    if token[0] == "[" and token[1:]:
        if len(token) != len("[.x.]"):
            raise errors.unsupported("a named collating element in a regular expression")
        return token[2]
    if token[0] != "\\":
        return token
    letter, rest = token[1:2], token[2:]
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter == "c" and rest:
        return chr(ord(rest) & 0x1F)
    if rest and letter in "xuU" and int(rest, 16) <= 0x10FFFF:
        return chr(int(rest, 16))
    if re.fullmatch("0|[0-7]{2}|[0-3][0-7]{2}", token[1:]):
        return chr(int(token[1:], 8))
    if not letter or (letter.isascii() and letter.isalnum()):
        raise _invalid("invalid escape \\ sequence")
    return letter


def _literal(character: str) -> str:
    return character if character.isalnum() else f"\\U{ord(character):08x}"


@dataclass(frozen=True)
class Pattern:
    compiled: regex.Pattern[str]
    quick_length: float  # of a text that even the worst search gets through at once
    # For a pattern with back references: where it would end one short of the text, if each of
    # them could match anything that its group can.
    near_miss: Pattern | None = None

    def search(self, text: str, start: int = 0) -> regex.Match[str] | None:
        match = self._search(text, start)
        # After a candidate has failed, PostgreSQL resumes past it, but never at the text's end.
        is_at_end = match and self.near_miss and start < match.start() == len(text)
        return (
            None if is_at_end and self.near_miss and self.near_miss.search(text, start) else match
        )

    def _search(self, text: str, start: int) -> regex.Match[str] | None:
        try:
            timeout = None if len(text) <= self.quick_length else _QUICK_SECONDS
            return self.compiled.search(text, start, timeout=timeout)
        except TimeoutError:
            patience = _PATIENCE + len(text) / 1e6
        try:
            return aside(lambda: self.compiled.search(text, start, timeout=patience))
        except TimeoutError:
            raise _invalid("regular expression is too complex") from None

    def matches(self, text: str, start: int = 0) -> Iterator[regex.Match[str]]:
        while start <= len(text) and (match := self.search(text, start)):
            yield match
            start = match.end() + (match.start() == match.end())


def in_short_runs(parts: Iterable[str]) -> str:
    """Return the parts joined, with a test that always holds between every hundred.

    The library takes cubic time, which no timeout bounds, to prepare a long run of characters.
    """
    pieces, due = [], 100
    for count, part in enumerate(parts):
        if count >= due and not part.startswith(("*", "+", "?", "{")):
            pieces.append("(?!(?!))")
            due = count + 100
        pieces.append(part)
    return "".join(pieces)


@lru_cache(maxsize=512)
def compile_pattern(source: str, flags: str = "", *, only_whether: bool = False) -> Pattern:
    """Compile a pattern. With `only_whether` any match will do, which is quicker to find."""
    import regex  # slow to import, and most programs never need it

    source, options = _read_prefixes(source, _Options().then(flags))
    modes = regex.VERSION1 | (regex.IGNORECASE if options.ignore_case else 0)
    if options.literal:
        return Pattern(regex.compile("(?-f)" + in_short_runs(map(_literal, source)), modes), 0)
    translator = _Translator(source, options)
    translator.translate()
    parts = translator.parts
    quantifiers = [part for part in parts if isinstance(part, _Quantifier)]
    if not only_whether and parts[-1:] != [r"\Z"]:
        if not translator.is_greedy:
            for quantifier in quantifiers:
                quantifier.greedy = False
        elif translator.is_ambiguous or not all(quantifier.greedy for quantifier in quantifiers):
            modes |= regex.POSIX
    # Each quantifier may try every length, at every start, and so may each choice both ways.
    steps = _QUICK_STEPS / (1 + sum(translator.weights)) / 2 ** min(source.count("|"), 64)
    quick_length = 0 if translator.repeats_a_group else steps ** (1 / (1 + len(quantifiers))) - 1
    translated, near_miss = in_short_runs(map(str, parts)), None
    relaxed = _BACK_REFERENCE.sub(r"(?\1)", translated)
    try:
        compiled = regex.compile(f"(?-f){translated}", modes)
        if relaxed != translated:
            near_miss = Pattern(regex.compile(rf"(?-f)(?:{relaxed})(?s:.)\Z", modes), 0)
    except (regex.error, RecursionError):
        raise _invalid("regular expression is too complex") from None
    return Pattern(compiled, quick_length, near_miss)


def _read_prefixes(source: str, options: _Options) -> tuple[str, _Options]:
    """Take `***=` and options such as `(?i)` off the front."""
    if options.literal:
        return source, options
    if source.startswith("***="):
        return source[4:], options.then("q")
    source = source.removeprefix("***:")
    if embedded := re.match(r"\(\?([bceimnpqstwx]+)\)", source):
        return source[embedded.end() :], options.then(embedded[1])
    return source, options
