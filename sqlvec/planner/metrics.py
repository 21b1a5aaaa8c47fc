"""What an operator reports to EXPLAIN."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Metrics:
    loops: int = 0
    rows: int = 0
    seconds: float = 0
    details: dict[str, object] = field(default_factory=dict)  # printed as "Label: value" lines
