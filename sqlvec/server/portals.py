"""What the extended protocol keeps by name: statements, and portals, which are bound statements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlvec import errors
from sqlvec.server import messages
from sqlvec.server.requests import Bind, around_values
from sqlvec.session.named import NamedStatement
from sqlvec.session.parameters import BinaryValue
from sqlvec.session.results import Result
from sqlvec.session.statement import Statement
from sqlvec.session.transaction import OpenCursor
from sqlvec.types import wire
from sqlvec.types.base import Type
from sqlvec.types.integers import INTEGERS
from sqlvec.types.text import TEXT, VARCHAR
from sqlvec.types.vector import VECTOR
from sqlvec.types.wire.forms import NULL_FIELD

# These need nothing of the session to be read. Others are read when they are used.
_READ_AT_ONCE = frozenset((*INTEGERS, VECTOR))
_MOST_BINDINGS = 16


class Binding:
    """A statement with a choice of formats, which a client makes once and repeats.

    All that does not depend on the parameters' values is worked out here, once.
    """

    __slots__ = ("_head", "_readers", "_tail", "format", "no_rows", "openings", "statement")

    def __init__(self, statement: Statement, request: Bind) -> None:
        self.statement, self.no_rows = statement, Result("", 0, statement.shape)
        self._head, self._tail = around_values(request)
        each = messages.spread_formats(request.formats, len(statement.types), "parameter")
        self._readers = list(map(_reader, statement.types, each))
        shape = statement.shape
        self.format = messages.RowFormat(shape, request.result_formats) if shape else None
        description = self.format.description if self.format else messages.NO_DATA
        # The replies before the rows, by whether the portal is described.
        self.openings = messages.BIND_COMPLETE, messages.BIND_COMPLETE + description

    def portal(self, body: bytes) -> "Portal | None":
        """Read a Bind's values, or return None if it differs in more than those from the first."""
        if not body.startswith(self._head):
            return None
        at, values = len(self._head), []
        for read in self._readers:
            start = at + 4
            if (at := start + int.from_bytes(length := body[at:start])) < len(body):
                values.append(read(body[start:at]))
            elif length == NULL_FIELD:
                at = start
                values.append(None)
            else:
                return None
        return Portal(self, values) if body[at:] == self._tail else None


def _reader(type: Type, is_binary: int) -> Callable[[bytes], Any]:
    if type in (TEXT, VARCHAR):
        return wire.decode_text
    if type not in _READ_AT_ONCE:
        return BinaryValue if is_binary else wire.decode_text
    if is_binary and type is VECTOR:  # the session checks the elements
        return partial(wire.vector_elements, VECTOR)
    return wire.receiver(type) if is_binary else lambda data: type.parse(wire.decode_text(data))


class Portal(OpenCursor):
    """A statement with its parameters' values.

    With a name it is one of the session's cursors, and lasts as long as they do.
    """

    scrolls = holds = has_run = False
    failure: errors.Error | None = None  # met while reading ahead, and kept for Execute

    def __init__(self, binding: Binding, values: Sequence[Any]) -> None:
        self.binding, self.values, self.rows = binding, values, binding.no_rows


@dataclass(eq=False)
class Parsed(NamedStatement):
    """A statement that a Parse message prepared. SQL's EXECUTE and DEALLOCATE find it too."""

    latest: Binding | None = None  # to the unnamed portal
    _bindings: dict[Bind, Binding] = field(default_factory=dict)

    def bind(self, request: Bind, body: bytes) -> Portal:
        if request.width != (width := len(self.statement.types)):
            raise errors.ProtocolViolation(
                f"bind message supplies {request.width} parameters, "
                f"but prepared statement requires {width}"
            )
        unnamed = request._replace(portal=b"")  # some drivers give each portal a new name
        if (binding := self._bindings.get(unnamed)) is None:
            if len(self._bindings) >= _MOST_BINDINGS:
                self._bindings.clear()
            binding = self._bindings[unnamed] = Binding(self.statement, unnamed)
        self.latest = binding
        portal = binding.portal(body[len(request.portal) :])
        assert portal is not None
        return portal
