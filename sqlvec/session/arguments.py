"""What one execution of a statement is given."""

from collections.abc import Sequence
from typing import IO, Any

import msgspec

from sqlvec.types.base import Type


class Arguments(msgspec.Struct, eq=False):
    values: Sequence[Any] = ()  # plain ones, which the plan's readers convert
    types: tuple[Type, ...] = ()
    stream: IO[bytes] | None = None  # COPY's STDIN or STDOUT
    is_alone: bool = True  # if not, the statements sent together are a transaction block
    is_whole: bool = True  # whether nothing else belongs to its transaction, outside a block
