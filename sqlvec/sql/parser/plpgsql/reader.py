"""A cursor over a program's tokens, which knows the variables and labels that are in sight."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser import parse
from sqlvec.sql.parser.statements import Grammar
from sqlvec.sql.parser.tokens import Kind
from sqlvec.sql.syntax import plpgsql as pl

_NAMES = (Kind.WORD, Kind.QUOTED, Kind.PARAMETER)


class Header(NamedTuple):
    """What a program's text is read against."""

    name: str
    parameters: tuple[str | None, ...]  # all of them as declared, which are the first slots
    provided: tuple[str, ...]  # the variables that follow those, such as FOUND
    returns: Literal["value", "set", "void", "procedure"]
    has_outputs: bool


class ProgramReader(Grammar):
    def __init__(self, text: str, header: Header) -> None:
        super().__init__(text, False)
        self.text, self.header = text, header
        self.variables: list[pl.Variable] = []
        self.slots: pl.Slots = {}  # replaced, never changed
        self.labels: list[tuple[str | None, bool]] = []  # each with whether it is a loop's
        for number, name in enumerate(header.parameters, 1):
            slot = self.declare(pl.Variable(name or f"${number}"), header.name)
            self.give_name(f"${number}", slot, None)
        for name in header.provided:
            self.declare(pl.Variable(name), header.name)

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.token.start) + 1

    def failure(self, message: str, hint: str | None = None) -> errors.Error:
        return errors.SqlSyntaxError(message, hint=hint, position=self.token.position)

    def declare(self, variable: pl.Variable, label: str | None) -> int:
        self.variables.append(variable)
        self.give_name(variable.name, len(self.variables) - 1, label)
        return len(self.variables) - 1

    def give_name(self, name: str, slot: int, label: str | None) -> None:
        self.slots = {**self.slots, (name,): slot, **({(label, name): slot} if label else {})}

    @contextmanager
    def within(self, label: str | None, is_loop: bool) -> Iterator[None]:
        """Enter a block or a loop. What is declared meanwhile is then out of sight again."""
        slots = self.slots
        self.labels.append((label, is_loop))
        yield
        self.labels.pop()
        self.slots = slots

    def dotted(self) -> tuple[str, ...]:
        parts = [self.advance().text if self.token.kind is Kind.PARAMETER else self.label()]
        while self.accept("."):
            parts.append(self.label())
        return tuple(parts)

    def find(self, parts: tuple[str, ...]) -> pl.Target | None:
        if parts in self.slots:
            return pl.Target(self.slots[parts])
        return pl.Target(self.slots[parts[:-1]], parts[-1]) if parts[:-1] in self.slots else None

    def at_assignment(self) -> bool:
        ahead = 1
        while self.peek(ahead).key == ".":
            ahead += 2
        if self.token.kind not in _NAMES or self.peek(ahead).key not in (":=", "=", "["):
            return False
        return self.peek(ahead).key != "[" or ahead > 1 or (self.token.text,) in self.slots

    def target(self) -> pl.Target:
        parts = self.dotted()
        if (target := self.find(parts)) is None:
            if parts[:1] in self.slots:
                raise errors.unsupported("assignment to a field of a field")
            raise self.failure(f'"{".".join(parts)}" is not a known variable')
        if (variable := self.variables[target.slot]).constant:
            raise errors.ErrorInAssignment(f'variable "{variable.name}" is declared CONSTANT')
        return target

    def targets(self) -> tuple[pl.Target, ...]:
        return self.listed(lambda _: self.target())

    def into(self) -> pl.Into:
        strict = self.accept("strict")
        return pl.Into(self.targets(), strict)

    def skip_to(self, *ends: str) -> None:
        """Move to the first of `ends` that is outside brackets."""
        while self.token.key not in ends:
            if self.at_end():
                raise self.failure(f'missing "{ends[0].upper()}" at end of SQL expression')
            self.move_to(max(self.token.close, self.index) + 1)

    def words_since(self, start: int) -> frozenset[str]:
        tokens = self._tokens[start : self.index]
        return frozenset(token.text for token in tokens if token.kind in _NAMES)

    def text_to(self, *ends: str) -> str:
        first = self.token
        self.skip_to(*ends)
        if self.token is first:
            raise self.failure(f'missing expression at or near "{first.text}"')
        return self.text_since(first)

    def sql(self, text: str, start: int) -> pl.Sql:
        """Check the syntax of a statement that began at the token `start`.

        One that is not built is refused only if it is reached.
        """
        with suppress(errors.FeatureNotSupported):
            parse(text)
        return pl.Sql(text, self.slots, self.words_since(start))

    def selecting(self, expression: str, start: int, element: pl.Element | None = None) -> pl.Sql:
        with suppress(errors.FeatureNotSupported):
            (statement,) = parse(f"SELECT {expression}").statements
            if not isinstance(statement, s.Select if element else s.Query):
                raise self.failure(f'syntax error in expression "{expression}"')
        return pl.Sql(f"SELECT {expression}", self.slots, self.words_since(start), element)

    def value(self, *ends: str) -> pl.Sql:
        start = self.index
        return self.selecting(self.text_to(*ends), start)

    def values(self, *ends: str) -> tuple[pl.Sql, ...]:
        return self.listed(lambda _: self.value(*ends, ","))

    def rows(self, end: str) -> pl.Sql | pl.Dynamic:
        """Read a query, or EXECUTE."""
        start = self.index
        if not self.accept("execute"):
            return self.sql(self.text_to(end), start)
        text = self.value(end, "using")
        return pl.Dynamic(text, self.values(end) if self.accept("using") else ())
