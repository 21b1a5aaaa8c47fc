"""The bounds on what clients can take from a server."""

from dataclasses import dataclass

from sqlvec import errors


@dataclass(frozen=True)
class Limits:
    connections: int = 500  # logged in; as many again may be logging in
    message_bytes: int = 256 * 2**20
    login_seconds: float = 30
    idle_seconds: float = 60  # in a transaction that has written, or in the middle of a message

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | float) and value > 0):
                message = f"the limit on {name.replace('_', ' ')} must be above zero, not {value!r}"
                raise errors.InvalidParameterValue(message)
