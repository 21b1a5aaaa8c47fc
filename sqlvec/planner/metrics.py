"""What an operator reports to EXPLAIN."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Metrics:
    loops: int = 0
    rows: int = 0
    seconds: float = 0
    details: dict[str, object] = field(default_factory=dict)  # printed as "Label: value" lines
    # How other processes did its work, as `explain.Shown` trees, by their headings.
    elsewhere: dict[str, Any] = field(default_factory=dict)
