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
class Loop:
    """A loop that is being written. Its header may change until its end."""

    target: str
    iterable: str
    depth: int  # of its body
    cost: int = 1  # of one pass through its body, apart from the loops within it


class Code:
    def __init__(self) -> None:
        self._constants: dict[str, object] = {}
        self._names: dict[int, str] = {}  # of the constants, by id()
        self._prologue: dict[str, str] = {}  # variables, by the expression that first sets them
        self._lines: list[str] = []
        self._indent = ""
        self._loops = [Loop("", "", 0)]
        self._numbers = count()
        self.budget = 0  # what batches would spend on all that is written, however few the rows

    @property
    def is_in_loop(self) -> bool:
        return len(self._loops) > 1

    @property
    def depth(self) -> int:
        """How many blocks are open."""
        return len(self._indent)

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
        self._loops[-1].cost += cost

    def let(self, expression: str, cost: int = 1) -> str:
        """Return a new variable that holds `expression`."""
        self.line(f"{(name := self.variable())} = {expression}", cost)
        return name

    def earn(self, cost: int) -> None:
        """Note that batches would spend `cost` for each row that gets here."""
        self._loops[-1].cost -= cost

    def hand_over_if(self, test: str) -> None:
        self.line(f"if {test}: raise NeedsBatches", 0)

    def pay_for(self, rows: str, cost: int) -> None:
        """Take `cost` out of the budget for each of a list's items."""
        self.hand_over_if(f"(budget := budget - len({rows}) * {cost}) < 0")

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
        cost = self._loops[-1].cost
        yield
        self._loops[-1].cost = cost

    @contextmanager
    def loop(
        self, target: str, rows: str, stops: Stops = (), is_short: bool = False
    ) -> Iterator[Loop]:
        """Write a loop over the list in the variable `rows`, and pay for it.

        One with `stops` pays as it goes, unless the list `is_short`: about what will be read.
        """
        pays_first = is_short or not stops
        place, indent = len(self._lines), self._indent
        self._lines.append("")
        self._loops.append(loop := Loop(target, rows, self.depth + 1))
        with self.block("for"):
            yield loop
            self.stop_if(stops)
            if not pays_first and loop.cost > 0:
                self.hand_over_if(f"(budget := budget - {loop.cost}) < 0")
        self._loops.pop()
        self._lines[place + 1] = f"{indent}for {loop.target} in {loop.iterable}:"
        if loop.cost <= 0:
            self._lines[place] = f"{indent}budget += earned(run, len({rows}), {-loop.cost})"
        elif pays_first:
            paid = f"(budget := budget - len({rows}) * {loop.cost})"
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
