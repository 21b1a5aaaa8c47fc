"""Matches and ranks over a batch are, to the bit, those of one row at a time."""

import random

import numpy as np
import pytest

from sqlvec.types.apply import on_columns, on_values
from sqlvec.types.arrays import array_of
from sqlvec.types.column import Column, Repeated
from sqlvec.types.floats import FLOAT4
from sqlvec.types.integers import INT4
from sqlvec.types.registry import FUNCTIONS
from sqlvec.types.text_search import bulk_search
from sqlvec.types.text_search.tsquery import TSQUERY
from sqlvec.types.text_search.tsvector import TSVECTOR

WORDS = ["a", "aa", "aaa", "ab", "abc", "b", "é", "été", "longer-than-a-window"]


def random_vector(rng):
    last = rng.choice([6, 12, 40, 3000, 16383])
    most = rng.choice([1, 3, 3, 40])
    entries = []
    for word in rng.sample(WORDS, rng.randrange(len(WORDS))):
        count = 0 if rng.random() < 0.1 else rng.randint(1, most)
        places = (
            f"{rng.randint(max(last - 150, 1), last)}{rng.choice('ABCDDD')}" for _ in range(count)
        )
        entries.append(f"{word}:{','.join(places)}".rstrip(":"))
    return " ".join(entries)


def random_query(rng, depth=2):
    def word(flags=("", "", "", ":AB", ":D")):
        return rng.choice(WORDS) + rng.choice(flags)

    kind = rng.choice(["word", "prefix", "phrase", *["!", "&", "&", "|", "|"] * depth])
    if kind in ("word", "prefix"):
        return word() if kind == "word" else word((":*", ":*AC"))
    if kind == "phrase":
        steps = (f" <{rng.choice([0, 1, 1, 2])}> {word()}" for _ in range(rng.randint(1, 2)))
        return word() + "".join(steps)
    if kind == "!":
        return f"!({random_query(rng, depth - 1)})"
    return kind.join(f"({random_query(rng, depth - 1)})" for _ in range(rng.randint(2, 3)))


def overload(name, types):
    return next(found for found in FUNCTIONS[name] if found.parameters == tuple(types))


@pytest.mark.parametrize("name", ["@@", "ts_rank", "ts_rank_cd"])
def test_a_batch_gives_what_each_row_does(name, monkeypatch):
    monkeypatch.setattr(bulk_search, "_BYTES_AT_ONCE", 15000)
    monkeypatch.setattr(bulk_search, "_WORDS_IN_CACHE", 700)
    rng = random.Random(name)
    vectors = [TSVECTOR.parse(random_vector(rng)) for _ in range(80)]
    for _ in range(80):
        types, values, at = [TSVECTOR, TSQUERY], [None, TSQUERY.parse(random_query(rng))], 0
        if name != "@@":
            weights = [FLOAT4.nearest(rng.choice([0, 1, -1, rng.random()])) for _ in range(4)]
            types, at = [array_of(FLOAT4), *types, INT4], 1
            values = [weights, *values, rng.choice([0, rng.randrange(64)])]
        function = overload(name, types)
        one = on_values(function, types, function.result)
        expected = [one(*values[:at], vector, *values[at + 1 :]) for vector in vectors]
        found = function.bulk.run(*values[:at], Column.of(TSVECTOR, vectors), *values[at + 1 :])
        assert found.values.dtype == function.result.dtype
        assert found.tolist() == expected, TSQUERY.format(values[at + 1])


@pytest.mark.parametrize("texts", [["a & b"], ["a", "b"], ["a <-> (b | aa)"], ["absent"], [""]])
def test_nulls_and_queries_that_vary_or_are_not_scanned(texts):
    rng, types = random.Random(1), [TSVECTOR, TSQUERY]
    vectors = [TSVECTOR.parse(random_vector(rng)) if row % 7 else None for row in range(200)]
    queries = np.resize(np.array(list(map(TSQUERY.parse, texts))), len(vectors))
    for name in ("@@", "ts_rank", "ts_rank_cd"):
        function = overload(name, types)
        expected = list(map(on_values(function, types, function.result), vectors, queries))
        call = on_columns(function, types, function.result)
        assert call([Column.of(TSVECTOR, vectors), Column(queries)], 200).tolist() == expected
        alike = call([Repeated(TSVECTOR, vectors[2], 100), Column(queries[:200:2])], 100)
        assert alike.tolist() == [expected[2]] * 100
