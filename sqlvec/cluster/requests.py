"""What a client sends the coordinator to do, and what comes back."""

from __future__ import annotations

import io
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.cluster.protocol import CallContext, Changes
from sqlvec.executor.sequences import Drawn
from sqlvec.session import Session
from sqlvec.session.bulk import ColumnSource
from sqlvec.session.parameters import Parameters
from sqlvec.session.results import Result
from sqlvec.types.base import Type
from sqlvec.types.column import Column
from sqlvec.types.environment import State

CARRIED = Drawn, random.Random  # of `Session.state`, which the client keeps between statements


def carried_state(session: Session) -> State:
    return State((kind, value) for kind, value in session.state.items() if kind in CARRIED)


class Request(NamedTuple):
    work: Callable[..., Any]  # it takes the session first
    arguments: tuple[Any, ...]
    context: CallContext
    state: State
    catalog: int  # the digest of the client's copy
    is_repeatable: bool  # if so, the client may send it twice, and it must not write


class WouldWrite(errors.ReadOnlySqlTransaction):
    """The request has to come again, as one that is not repeatable."""


class Response(NamedTuple):
    value: Any  # or the error
    notices: list[str]
    settings: Changes
    state: State
    catalog: bytes | None  # if the client's copy is another


@dataclass(frozen=True)
class SentResult:
    """A `Result`, without what belongs to the session that made it."""

    tag: str
    count: int
    heading: tuple[Sequence[str], Sequence[Type]] | None
    columns: Sequence[Column]

    @staticmethod
    def of(result: Result) -> SentResult:
        heading = (shape.names, shape.types) if (shape := result.shape) else None
        return SentResult(result.tag, result.count, heading, result.columns)


# Work


def nothing(session: Session) -> None:
    """Do nothing. The response still brings the catalog."""


def execute(
    session: Session, sql: str, parameters: Parameters | None, data: bytes | None
) -> tuple[list[SentResult], bytes]:
    """Run `sql`, and return its results and COPY's output.

    `data` is COPY's input. Its output comes after the results.
    """
    stream, results = None if data is None else io.BytesIO(data), []
    result = session.execute(sql, parameters, stream)
    while result:
        results.append(SentResult.of(result))
        result = result.following
    return results, stream.getvalue()[len(data or b"") :] if stream else b""


def execute_many(session: Session, sql: str, rows: list[Parameters], returning: bool) -> SentResult:
    return SentResult.of(session.execute_many(sql, rows, returning))


def load(session: Session, table: str, data: Mapping[str, ColumnSource]) -> SentResult:
    return SentResult.of(session.load(table, data))
