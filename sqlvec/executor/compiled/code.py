"""The text of one generated function, with the values that it refers to and a budget for its loops.

Constants, column ids and functions are passed to it as values, under numbered names.
So nothing that a user wrote is ever part of it, and equal shapes share their bytecode.

Costs are in units of about 50 ns. A loop pays for its rows out of the budget, and what batches
would also do a row at a time earns their cost back, so the budget bounds what is lost to batches.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

from sqlvec.executor.compiled import runtime

NULL = "None"
CALL = 3  # the cost of calling a small Python function
Stops = tuple[str, ...]  # tests, any of which ends the loops that supply a consumer with rows


@dataclass(slots=True)
class _Tally:
    """The cost of one pass through a loop's body, apart from the loops within it."""

    cost: int = 0


class Code:
    def __init__(self) -> None:
        self._constants: dict[str, object] = {}
        self._names: dict[int, str] = {}  # of the constants, by id()
        self._prologue: dict[str, str] = {}  # variables, by the expression that first sets them
        self._lines: list[str] = []
        self._indent = ""
        self._tallies = [_Tally()]
        self._numbers = count()
        self.budget = 0  # what batches would spend on all that is written, however few the rows

    @property
    def is_in_loop(self) -> bool:
        return len(self._tallies) > 1

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: object) -> str:
        """Return the name under which the function knows `value`."""
        if value is None:
            return NULL
        if id(value) not in self._names:
            name = self._names[id(value)] = f"k{len(self._constants)}"
            self._constants[name] = value
        return self._names[id(value)]

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def at_start(self, expression: str) -> str:
        """Return a variable that is set to `expression` when the function is entered."""
        if expression not in self._prologue:
            self._prologue[expression] = self.variable()
        return self._prologue[expression]

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.constant(function)}({', '.join(arguments)})"

    def line(self, text: str, cost: int = 1) -> None:
        self._lines.append(self._indent + text)
        self._tallies[-1].cost += cost

    def let(self, expression: str, cost: int = 1) -> str:
        """Return a new variable that holds `expression`."""
        self.line(f"{(name := self.variable())} = {expression}", cost)
        return name

    def earn(self, cost: int) -> None:
        """Note that batches would spend `cost` for each row that gets here."""
        self._tallies[-1].cost -= cost

    def hand_over_if(self, test: str) -> None:
        self.line(f"if {test}: raise NeedsBatches", 0)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:", 0)
        self._indent, start = self._indent + " ", len(self._lines)
        yield
        if len(self._lines) == start:
            self.line("pass", 0)
        self._indent = self._indent[:-1]

    @contextmanager
    def seldom(self) -> Iterator[None]:
        """Leave what is written here out of the enclosing loop's cost."""
        cost = self._tallies[-1].cost
        yield
        self._tallies[-1].cost = cost

    @contextmanager
    def loop(self, target: str, rows: str, stops: Stops = ()) -> Iterator[None]:
        """Write a loop over the list in the variable `rows`, and pay for it."""
        place, indent = len(self._lines), self._indent
        self._lines.append("")
        self._tallies.append(tally := _Tally(1))
        with self.block(f"for {target} in {rows}"):
            yield
            self.stop_if(stops)
            if stops and tally.cost > 0:  # it may well read only the first few
                self.hand_over_if(f"(budget := budget - {tally.cost}) < 0")
        self._tallies.pop()
        if tally.cost <= 0:
            self._lines[place] = f"{indent}budget += earned(run, len({rows}), {-tally.cost})"
        elif not stops:
            paid = f"(budget := budget - len({rows}) * {tally.cost})"
            self._lines[place] = f"{indent}if {paid} < 0: raise NeedsBatches"

    def stop_if(self, stops: Stops) -> None:
        if stops:
            self.line(f"if {' or '.join(stops)}: break", 0)

    def function(self) -> Callable[..., Any]:
        """Compile what has been written. It raises SyntaxError if that is nested too deeply."""
        prologue = [f"{name} = {expression}" for expression, name in self._prologue.items()]
        body = "\n  ".join([f"budget = {self.budget}", *prologue, *filter(None, self._lines)])
        header = f"def bind({', '.join(self._constants)}):\n def pipeline(run, given=None):"
        bind = _compiled(f"{header}\n  {body}\n return pipeline")
        return bind(*self._constants.values())  # type: ignore[no-any-return]


def tuple_of(names: Iterable[str]) -> str:
    """Return the text of a tuple, which also serves as the target of an assignment."""
    return f"({''.join(name + ', ' for name in names)})"


@lru_cache(maxsize=256)
def _compiled(text: str) -> Callable[..., Any]:
    # By the module's name, the watchdog knows that it may interrupt this code.
    namespace = {"__name__": __name__, **{name: getattr(runtime, name) for name in runtime.SHARED}}
    exec(compile(text, "<pipeline>", "exec"), namespace)
    return namespace["bind"]  # type: ignore[no-any-return]
