"""The signatures of `ts_rank` and `ts_rank_cd`, over one vector or many."""

from collections.abc import Callable
from functools import partial

from sqlvec import errors
from sqlvec.types.arrays import array_of, is_nested
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.floats import FLOAT4
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Bulk, function
from sqlvec.types.text_search import bulk_ranking, ranking
from sqlvec.types.text_search.bulk_search import Documents, scan
from sqlvec.types.text_search.query import Query
from sqlvec.types.text_search.ranking import DEFAULT_WEIGHTS, Weights
from sqlvec.types.text_search.tsquery import TSQUERY
from sqlvec.types.text_search.tsvector import TSVECTOR


def _checked_weights(given: list[float | None]) -> Weights:
    if not given or is_nested(given):
        raise errors.ArraySubscriptError("array of weight must be one-dimensional")
    if len(given) < len(DEFAULT_WEIGHTS):
        raise errors.ArraySubscriptError("array of weight is too short")
    weights = [weight for weight in given if weight is not None]
    if len(weights) < len(given):
        raise errors.NullValueNotAllowed("array of weight must not contain nulls")
    chosen = tuple(w if w >= 0 else d for w, d in zip(weights, DEFAULT_WEIGHTS, strict=False))
    if max(chosen) > 1:
        raise errors.InvalidParameterValue("weight out of range")
    return chosen


def _register(
    name: str,
    rank: Callable[[Weights, Query, int, bytes], float],
    rank_all: Callable[[Weights, Query, int, Documents], Array],
) -> None:
    def one(weights: Weights, vector: bytes, query: Query, normalization: int = 0) -> float:
        return rank(weights, query, normalization, vector) if vector and query.root else 0.0

    def many(
        weights: Weights, vectors: Column, query: Query, normalization: int = 0
    ) -> Column | None:
        return scan(vectors, query, partial(rank_all, weights, query, normalization))

    for parameters in ([TSVECTOR, TSQUERY], [TSVECTOR, TSQUERY, INT4]):
        bulk = Bulk(0, partial(many, DEFAULT_WEIGHTS))
        function(name, parameters, FLOAT4, bulk=bulk)(partial(one, DEFAULT_WEIGHTS))
        bulk = Bulk(1, lambda weights, *rest: many(_checked_weights(weights), *rest))
        function(name, [array_of(FLOAT4), *parameters], FLOAT4, bulk=bulk)(
            lambda weights, *rest: one(_checked_weights(weights), *rest)
        )


_register("ts_rank", ranking.rank, bulk_ranking.rank)
_register("ts_rank_cd", ranking.rank_covers, bulk_ranking.rank_covers)
