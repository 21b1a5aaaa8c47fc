"""How the functions that describe the catalog are registered."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlvec.catalog.system.session import session
from sqlvec.types.base import Type
from sqlvec.types.records import record_of
from sqlvec.types.registry import F, Form, Volatility, function

stable = partial(function, volatility=Volatility.STABLE)


def of_catalog(
    name: str, parameters: Sequence[Type], result: Type, **options: Any
) -> Callable[[F], F]:
    """Register a function whose implementation first takes the session's `Names`."""

    def register(run: F) -> F:
        stable(name, parameters, result, **options)(lambda *rest: run(session().names(), *rest))
        return run

    return register


def rows_function(name: str, parameters: Sequence[Type], /, **columns: Type) -> Callable[[F], F]:
    """Register a function that returns a set of rows."""
    fields = tuple(columns.items())
    return stable(name, parameters, record_of(fields), form=Form.SET, columns=fields)
