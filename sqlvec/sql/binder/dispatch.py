"""Sends each syntax node to the function that binds it.

Expressions hold queries and queries hold expressions. Both go through here, so the modules that
bind them need not import each other.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.scope import Query, Relation, Scope

R = TypeVar("R")
N = TypeVar("N", bound=s.Node)


@dataclass(frozen=True, slots=True)
class Source:
    """A bound item of FROM, with the relations that it brings into scope."""

    plan: p.Plan
    relations: tuple[Relation, ...]


class Binder(Generic[R]):
    """A table of the functions that bind one family of nodes.

    An error without a position takes that of the node.
    """

    def __init__(self) -> None:
        self._by_kind: dict[type, Callable[[Any, Scope], R]] = {}

    def of(self, kind: type[N]) -> Callable[[Callable[[N, Scope], R]], Callable[[N, Scope], R]]:
        return lambda bind: self._by_kind.setdefault(kind, bind)

    def __call__(self, node: s.Node, scope: Scope) -> R:
        try:
            return scope.noted(node, self._by_kind[type(node)](node, scope))
        except errors.Error as error:
            error.position = error.position or node.position
            raise


bind_expression = Binder[e.Expr]()
bind_source = Binder[Source]()
# Its result columns may still be untyped literals; see `results.py`.
bind_statement = Binder[Query]()


@contextmanager
def located(node: s.Node) -> Iterator[None]:
    """Point errors at `node`, unless they have a position already."""
    try:
        yield
    except errors.Error as error:
        error.position = error.position or node.position
        raise


@contextmanager
def stored_text() -> Iterator[None]:
    """Drop the positions of errors in SQL from the catalog, which mean nothing to the client."""
    try:
        yield
    except errors.Error as error:
        error.position = None
        raise
