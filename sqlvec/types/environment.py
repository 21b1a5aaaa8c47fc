"""What a function may know of the statement that calls it, beyond its arguments."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

T = TypeVar("T")


class State(dict[type, Any]):
    """What the layers keep for a session or a transaction: one value of each class that they name.

    `state[Drawn]` is a `Drawn`, made when it is first asked for.
    """

    def __missing__(self, kind: type[T]) -> T:
        value = self[kind] = kind()
        return value

    if TYPE_CHECKING:

        def __getitem__(self, kind: type[T]) -> T: ...


class Environment(Protocol):
    """The running statement. Higher layers extend this with what they have to offer."""

    @property
    def transaction_time(self) -> int:
        """When the transaction began, in microseconds since 1970, UTC."""

    @property
    def statement_time(self) -> int:
        """When the statement began, in microseconds since 1970, UTC."""

    @property
    def state(self) -> State:
        """What is kept until the connection closes."""

    def setting(self, name: str) -> str:
        """Return a setting as SHOW prints it."""

    def notice(self, message: str) -> None:
        """Tell the client something that is not an error."""


# Set by the session while it binds or runs a statement, and while it converts the results.
environment: ContextVar[Environment] = ContextVar("environment")
