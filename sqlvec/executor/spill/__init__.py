"""What operators do with more rows than their statement has memory for.

An operator asks to `hold` its input. It gets one batch, or if that would be too large, *chunks*:
as many rows at a time as fit, with just the columns that it named. The functions here take chunks
through temporary files, and give back pieces on which the operator's usual code can work.
"""

from sqlvec.executor.spill.buffer import (
    Buffer,
    Chunks,
    chunks_of,
    detached,
    draining,
    hold,
    hold_all,
    is_small,
    pieces,
)
from sqlvec.executor.spill.file import TemporaryFile
from sqlvec.executor.spill.grouping import groups, reduce, whole_groups
from sqlvec.executor.spill.partitions import Partitions
from sqlvec.executor.spill.sorting import merge_sort, numbered, sort
from sqlvec.executor.spill.tape import Tape

__all__ = [
    "Buffer",
    "Chunks",
    "Partitions",
    "Tape",
    "TemporaryFile",
    "chunks_of",
    "detached",
    "draining",
    "groups",
    "hold",
    "hold_all",
    "is_small",
    "merge_sort",
    "numbered",
    "pieces",
    "reduce",
    "sort",
    "whole_groups",
]
