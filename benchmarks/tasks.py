"""What an engine is asked: queries, perhaps with a filter, and how good its answers are."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

from benchmarks.datasets import CACHE, Dataset


class Columns(NamedTuple):
    """What a table holds beside its id and its vector: lists of integers, strings or dicts."""

    name: str
    values: dict[str, list]
    indexed: tuple[str, ...] = ()

    def types(self):
        names = {int: "integer", str: "text", dict: "jsonb"}
        return {name: names[type(values[0])] for name, values in self.values.items()}


NO_COLUMNS = Columns("plain", {})


def tag(code):
    return f"tag-{code}"


@dataclass(frozen=True)
class Filter:
    """Keeps the rows whose code is the query's. `form` is how the code is stored and tested."""

    name: str  # of the column, or of the key in the jsonb column `meta`
    codes: np.ndarray  # by row
    wanted: np.ndarray  # by query
    form: str = "integer"  # or "text", "->>" or "@>"

    def sql(self, placeholder):
        tests = {"->>": f"meta->>'{self.name}' =", "@>": "meta @>"}
        return f"{tests.get(self.form, f'{self.name} =')} {placeholder}"

    def parameter(self, code):
        if self.form == "@>":
            return json.dumps({self.name: tag(code)})
        return code if self.form == "integer" else tag(code)


class Grade(NamedTuple):
    recall: float
    short: int  # how many answers lacked rows


@dataclass(frozen=True)
class Task:
    data: Dataset
    k: int = 10
    filter: Filter | None = None

    @cached_property
    def arguments(self):
        """For each call: the query, then the filter's parameter if there is one."""
        if self.filter is None:
            return [(query,) for query in self.data.queries]
        parameters = map(self.filter.parameter, self.filter.wanted.tolist())
        return list(zip(self.data.queries, parameters, strict=True))

    @cached_property
    def bounds(self):
        """For each query, the distance to its true k-th neighbour. It is cached on disk."""
        digest = xxhash.xxh3_64(self.data.vectors)
        filtering = (self.filter.codes, self.filter.wanted) if self.filter else ()
        for array in (self.data.queries, *filtering):
            digest.update(array.tobytes())
        path = CACHE / "truth" / f"{self.data.name}-{self.k}-{digest.hexdigest()}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, self._filtered_bounds() if self.filter else self.data.nearest(self.k))
        return np.load(path)

    def _filtered_bounds(self):
        bounds = np.empty(len(self.data.queries))
        for code in np.unique(self.filter.wanted):
            asking = self.filter.wanted == code
            group = replace(self.data, queries=self.data.queries[asking])
            bounds[asking] = group.nearest(self.k, self.filter.codes == code)
        return bounds

    @cached_property
    def _sizes(self):
        """Of the right answers."""
        if self.filter is None:
            return np.full(len(self.data.queries), min(self.k, len(self.data.vectors)))
        return np.minimum(np.bincount(self.filter.codes)[self.filter.wanted], self.k)

    def grade(self, answers):
        """`answers` are the row numbers found for the first so many queries."""
        hits = short = 0
        for number, answer in enumerate(answers):
            ids = np.asarray(answer, np.int64)
            ids = np.unique(ids[ids >= 0])
            if self.filter:
                ids = ids[self.filter.codes[ids] == self.filter.wanted[number]]
            hits += self.data.hits(ids, self.data.queries[number], self.bounds[number])
            short += int(len(ids) < self._sizes[number])
        return Grade(hits / int(self._sizes[: len(answers)].sum()), short)
