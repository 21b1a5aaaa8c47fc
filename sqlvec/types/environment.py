"""What a function may know of the statement that calls it, beyond its arguments."""

from contextvars import ContextVar
from typing import Protocol


class Environment(Protocol):
    """The running statement. Higher layers extend this with what they have to offer."""

    @property
    def transaction_time(self) -> int:
        """When the transaction began, in microseconds since 1970, UTC."""

    @property
    def statement_time(self) -> int:
        """When the statement began, in microseconds since 1970, UTC."""

    def setting(self, name: str) -> str:
        """Return a setting as SHOW prints it."""

    def notice(self, message: str) -> None:
        """Tell the client something that is not an error."""


# Set by the session while it binds or runs a statement, and while it converts the results.
environment: ContextVar[Environment] = ContextVar("environment")
