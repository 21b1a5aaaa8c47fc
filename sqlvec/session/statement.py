"""The prepared statement, which is the same object for the DB-API, the server and the shards.

statement = session.prepare(sql, placeholders)
arguments = statement.bind(parameters)
result = session.run(statement, arguments)

A client of the server, or PREPARE, fixes the parameters' types beforehand. The statement is then
*described*, and its arguments have those types instead of their values' own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, Any, Self

import msgspec

from sqlvec import errors
from sqlvec.catalog.builtin_types import element_of
from sqlvec.session.arguments import Arguments
from sqlvec.session.parameters import Parameters, in_order, plain, type_if_plain, type_of
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Context, Result, Shape
from sqlvec.sql import syntax
from sqlvec.types.base import Type

Execute = Callable[[Any, Arguments], Result | None]  # it takes the session first

_LONGEST_SHOWN = 1023  # characters of a query, in pg_stat_activity


class StalePlan(errors.FeatureNotSupported):
    """A statement no longer returns the columns that its client was told of."""

    def __init__(self, message: str = "cached plan must not change result type") -> None:
        super().__init__(message)


class Statement(msgspec.Struct, eq=False):
    """A text, with all that has been worked out from it. It may hold several statements or none."""

    text: str  # its start
    execute: Execute
    script: syntax.Script = syntax.Script(())
    node: syntax.Statement | None = None  # if it is one statement
    plans: Plans | None = None  # if that is a query or a write
    width: int = 0  # of the tuple that holds its parameters, or -1 if they have names

    # Once it is described
    types: tuple[Type, ...] = ()
    shape: Shape | None = None
    context: Context | None = None  # that it was described under, if it depends on nothing else
    has_builtin_types: bool = True  # for all its parameters
    given_shape: Shape | None = None  # the latest that was found to be the same as `shape`

    @classmethod
    def of(
        cls, sql: str, script: syntax.Script, execute: Execute, plans: Plans | None = None
    ) -> Self:
        node = script.statements[0] if len(script.statements) == 1 else None
        width = -1 if script.style == "pyformat" else script.parameter_count
        return cls(sql[:_LONGEST_SHOWN], execute, script, node, plans, width)

    def described(
        self, types: tuple[Type, ...], shape: Shape | None = None, context: Context | None = None
    ) -> Self:
        are_builtin = not any(element_of(type).category in "CE" for type in types)
        return msgspec.structs.replace(
            self,
            types=types,
            shape=shape,
            context=context,
            has_builtin_types=are_builtin,
            given_shape=None,
        )

    def bind(self, parameters: Parameters, stream: IO[bytes] | None = None) -> Arguments:
        """Return the arguments for Python's values, whose classes decide their types."""
        if type(parameters) is not tuple or len(parameters) != self.width:
            parameters = in_order(self.script, parameters)
        types: tuple[Any, ...] = (*map(type_if_plain, parameters),)
        if not all(types):
            parameters = list(map(plain, parameters))
            types = tuple(map(type_of, parameters))
        return Arguments(parameters, types, stream)

    def gives(self, shape: Shape | None) -> bool:
        """Return whether these are the columns that it was described with."""
        told = self.shape
        return told is None or bool(
            shape and (told.types, told.names) == (shape.types, shape.names)
        )

    def require_shape(self, shape: Shape | None) -> None:
        if not self.gives(shape):
            raise StalePlan
        self.given_shape = shape
