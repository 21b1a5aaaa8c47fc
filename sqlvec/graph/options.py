"""What one run of ingestion was asked to do."""

from __future__ import annotations

import asyncio
import threading
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlvec import errors
from sqlvec.graph.extraction import Extractor, extract

DEFAULT_EXTRACTOR = "default"


@dataclass
class Options:
    extractor: Extractor | None = None
    concurrency: int = 1
    retries: int = 0
    progress: bool = False
    loop: asyncio.AbstractEventLoop | None = None  # on which an async extractor runs
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def extractor_name(self) -> str:
        function: Any = self.extractor or extract
        while isinstance(function, partial):
            function = function.func
        if function is extract:
            return DEFAULT_EXTRACTOR
        named = function if hasattr(function, "__qualname__") else type(function)
        return f"{named.__module__}:{named.__qualname__}"

    def check_for_stop(self) -> None:
        if self.stop.is_set():
            raise errors.QueryCanceled("ingestion was cancelled")
