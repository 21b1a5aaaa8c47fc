"""`embed(text [, model])`: which models a statement may use, and what it is told of long texts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeGuard

import numpy as np

from sqlvec import errors, models
from sqlvec.executor.routines import is_in_stored_program
from sqlvec.executor.run import Host, current_host
from sqlvec.models import DEFAULT_MODEL, Model
from sqlvec.models.model import Ahead
from sqlvec.models.names import parse
from sqlvec.sql.expressions import Call, Const, Expr
from sqlvec.sql.tree import Node, transform
from sqlvec.types.base import Array
from sqlvec.types.column import Column, Repeated, Vectors
from sqlvec.types.registry import FUNCTIONS, Form, Function
from sqlvec.types.text import TEXT, quote_literal
from sqlvec.types.vector import VECTOR


@dataclass
class _EmbeddedAhead:
    """What one statement of a transaction has embedded ahead."""

    statement_time: int = 0
    stores: dict[Model, Ahead] = field(default_factory=dict)


def is_embed(node: object) -> TypeGuard[Call]:
    return isinstance(node, Call) and (node.function is EMBED or node.function is STORED_EMBED)


def find_model(host: Host, name: str, is_stored: bool) -> Model:
    """Return the model of this name, loading it if that is allowed.

    Neither a remote client nor a view or function in the file chooses what gets loaded.
    """
    if model := models.loaded(name):
        return model
    is_stored = is_stored or is_in_stored_program(host.state)
    _check_may_load(host, name, is_stored)
    return models.load_model(name, download=not is_stored)


def _check_may_load(host: Host, name: str, is_stored: bool) -> None:
    if models.identity(name) == DEFAULT_MODEL:
        return
    if host.is_remote:
        raise errors.InsufficientPrivilege(
            f'this server does not offer model "{name}": its owner can start it with --model'
        )
    if is_stored:
        raise errors.InsufficientPrivilege(
            f'a view or function cannot load model "{name}": if you trust it, first name it '
            "yourself, in embed('', name) or sqlvec.load_model(name)"
        )


def with_revisions(host: Host, expression: Expr, is_index: bool) -> Expr:
    """Give each model in a column's definition its present revision, which later writes keep to.

    An index must name the revision itself, since only a query that does so too can use it.
    """

    def pin(node: Node) -> Node:
        if not (is_embed(node) and isinstance(name := node.arguments[1], Const) and name.value):
            return node
        parts = parse(name.value)
        if parts.has_files and not parts.is_pinned and not models.loaded(name.value):
            _check_may_load(host, name.value, is_in_stored_program(host.state))
        if (pinned := models.pinned(name.value)) != name.value and is_index:
            raise errors.InvalidObjectDefinition(
                f'an index must name a revision of model "{name.value}"',
                hint=f"Write {quote_literal(pinned)}, here and in the queries that are to use it.",
            )
        return replace(node, arguments=(node.arguments[0], Const(TEXT, pinned)))

    return transform(expression, pin)


def embed_ahead(host: Host, texts: list[str], name: str, is_stored: bool) -> None:
    """Embed texts that the running statement is going to ask for."""
    model = find_model(host, name, is_stored)
    if (ahead := host.transaction.state[_EmbeddedAhead]).statement_time != host.statement_time:
        ahead.statement_time, ahead.stores = host.statement_time, {}
    stores = ahead.stores
    if new := model.not_ahead(texts):
        if model not in stores:
            stores[model] = model.ahead()
        stores[model].add(new, host.check_for_interrupt)


def _embed_one(is_stored: bool, text: str, name: str) -> Array:
    host = current_host()
    model = find_model(host, name, is_stored)
    vectors, truncated = model.compute_one(text)
    if truncated[0]:
        _report(host, model).add(host, [text])
    vector: Array = vectors[0].copy()
    return vector


def _embed_columns(is_stored: bool, texts: Column, names: Column) -> Column:
    present = ~(texts.null_mask() | names.null_mask())
    if not present.any():
        return Repeated(VECTOR, None, texts.size)
    host, all_texts, all_names = current_host(), texts.values, names.values
    parts = []
    for name in dict.fromkeys(all_names[present].tolist()):
        rows = np.flatnonzero(present & (all_names == name))
        model = find_model(host, name, is_stored)
        vectors, truncated = model.compute(all_texts[rows].tolist(), host.check_for_interrupt)
        if truncated.any():
            _report(host, model).add(host, all_texts[rows[truncated]])
        parts.append((rows, vectors))
    if len(parts) == 1 and present.all():
        return Vectors.of_matrix(parts[0][1])
    values = np.empty(texts.size, object)
    for rows, vectors in parts:
        values[rows] = np.fromiter(vectors, object, len(rows))
    return Column(values, ~present)


@dataclass
class _Report:
    """A statement has one notice for each model, which is brought up to date as it runs."""

    model: Model
    statement_time: int
    total: int = 0
    notice: str = ""
    counts: Counter[int] = field(default_factory=Counter)  # by the text's hash

    def add(self, host: Host, texts: Iterable[str]) -> None:
        """Count texts that were truncated.

        A query or an upserted row may come several times, and counts once.
        """
        for key, count in Counter(map(hash, texts)).items():
            self.total += max(count - self.counts[key], 0)
            self.counts[key] = max(count, self.counts[key])
        host.notices[:] = [notice for notice in host.notices if notice is not self.notice]
        counted = "1 text was" if self.total == 1 else f"{self.total} texts were"
        self.notice = (
            f"{counted} truncated to the {self.model.max_tokens} tokens "
            f'that model "{self.model.name}" reads'
        )
        host.notices.append(self.notice)


class _Reports(dict[str, _Report]):
    """A session's latest report for each model, by its name."""


def _report(host: Host, model: Model) -> _Report:
    report = host.state[_Reports].get(model.name)
    if report is None or report.statement_time != host.statement_time:
        report = host.state[_Reports][model.name] = _Report(model, host.statement_time)
    return report


def _function(is_stored: bool, when_stored: Function | None) -> Function:
    return Function(
        "embed",
        (TEXT, TEXT),
        VECTOR,
        partial(_embed_columns, is_stored),
        form=Form.COLUMNS,
        single=partial(_embed_one, is_stored),
        names=("text", "model"),
        defaults=(DEFAULT_MODEL,),
        costly=True,
        when_stored=when_stored,
    )


STORED_EMBED = _function(True, None)
EMBED = _function(False, STORED_EMBED)
FUNCTIONS["embed"].append(EMBED)
