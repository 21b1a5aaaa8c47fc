"""What the suites of one run share: a data set, and each engine built once on it."""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.engines import OWN
from benchmarks.memory import PeakMemory
from benchmarks.tasks import NO_COLUMNS


class Build(NamedTuple):
    seconds: float
    private_bytes: int | None
    size: int


class Workbench(ExitStack):
    """`server` is a connection to PostgreSQL, or None. Leaving it removes all that it built."""

    def __init__(self, data, peers, server, options, report):
        super().__init__()
        self.data, self.peers, self.server = data, peers, server
        self.options, self.report = options, report
        self.builds = {}  # by name, of the tables with only an id and a vector
        self._engines = {}

    def seconds(self, usual):
        return usual * self.options.patience

    def new_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="sqlvec-benchmarks-", dir=self.options.scratch)
        return Path(self.enter_context(folder))

    def engines(self, kinds, columns=NO_COLUMNS):
        """By name, those of these kinds that are in this run and could be built."""
        found = {}
        for kind in kinds:
            key = kind, columns.name
            if key not in self._engines and (kind in OWN or kind.name in self.peers):
                self._engines[key] = None
                with self.report.attempt(f"Building {kind.name}"):
                    self._engines[key] = self._build(kind, columns)
            if self._engines.get(key):
                found[kind.name] = self._engines[key]
        return found

    def copy(self, kind, columns=NO_COLUMNS):
        """A copy of the plain table with these columns added, which the caller may change."""
        plain = self.engines([kind])[kind.name]
        engine = self._new(kind, columns)
        engine.copy_from(plain)
        return engine

    def _new(self, kind, columns):
        engine = kind(self.data, self.new_folder(), columns, self.server)
        self.callback(engine.close)
        return engine

    def _build(self, kind, columns):
        if columns is not NO_COLUMNS and kind.adds_columns:
            return self.copy(kind, columns)
        print(f"Building {kind.name} ({columns.name}) ...", end=" ", file=sys.stderr, flush=True)
        engine = self._new(kind, columns)
        engine.warm_up()
        with PeakMemory() as peak:
            start = time.perf_counter()
            engine.build()
            seconds = time.perf_counter() - start
        print(f"{seconds:.1f} s", file=sys.stderr)
        if columns is NO_COLUMNS:
            memory = None if kind.is_server else peak.bytes
            self.builds[kind.name] = Build(seconds, memory, engine.size())
        return engine
