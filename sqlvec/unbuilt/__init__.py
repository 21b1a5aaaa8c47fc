"""Names that PostgreSQL 18 and the extensions of `catalog.extensions` have, and sqlvec may lack.

They are refused by name with 0A000, where a name that nobody has is reported as undefined.
"""

from functools import cache
from pathlib import Path
from typing import Literal


@cache
def unbuilt(kind: Literal["functions", "settings"]) -> frozenset[str]:
    return frozenset(Path(__file__).with_name(f"{kind}.txt").read_text(encoding="ascii").split())
