"""What the suites ask of an engine."""

from abc import ABC, abstractmethod

import numpy as np

from benchmarks.tasks import NO_COLUMNS

M, EF_CONSTRUCTION, BUILD_THREADS = 16, 100, 2


def ladder(knob, low=10, high=1000, **fixed):
    """Settings in which `knob` rises by about 8% a step."""
    steps = np.geomspace(low, high, 2 + int(np.log(high / low) / np.log(1.08)))
    return [{knob: value, **fixed} for value in np.unique(steps.round()).astype(int).tolist()]


def bytes_under(path):
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


class Engine(ABC):
    """One table of a data set, in which a row's id is its number. It may use all of `folder`.

    Peers search unit vectors by inner product, which is their quickest way to the cosine.
    """

    name: str
    packages: tuple[str, ...] = ()  # that must be installed
    filter_forms: tuple[str, ...] = ()
    is_server = False
    adds_columns = False  # to a copy of a built table, by `copy_from`

    def __init__(self, data, folder, columns=NO_COLUMNS, server=None):
        self.data, self.folder, self.columns, self.server = data, folder, columns, server
        self.is_cosine, self.dimensions = data.metric == "cosine", data.vectors.shape[1]

    def warm_up(self):  # noqa: B027
        """Import and compile, before the clock starts."""

    @abstractmethod
    def build(self):
        """Load the rows and index them."""

    def size(self):
        """In bytes, on disk."""
        return bytes_under(self.folder)

    def ladders(self, task):
        """Lists of settings, each from the cheapest to the most thorough."""
        return [ladder("ef")]

    @abstractmethod
    def searcher(self, task, setting):
        """Apply the setting. Return a function that takes one of the task's `arguments`."""

    def ids(self, answer):
        """Of the rows in what a searcher returned. This is not timed."""
        return [row[0] for row in answer]

    def close(self):  # noqa: B027
        """Let go of what the garbage collector does not."""
