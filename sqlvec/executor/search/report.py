"""What a search tells EXPLAIN."""

from sqlvec.planner.metrics import Metrics


class Report:
    """The details that a search gives EXPLAIN.

    A keyword such as `rows_matched` is shown as "Rows Matched".
    """

    def __init__(self, metrics: Metrics) -> None:
        self._details = metrics.details

    def note(self, **details: object) -> None:
        self._details |= {_label(name): value for name, value in details.items()}

    def add(self, **counts: int) -> None:
        """Add to counts, which are totals over all the loops."""
        for name, count in counts.items():
            before = self._details.get(_label(name), 0)
            assert isinstance(before, int)
            self._details[_label(name)] = before + int(count)


def _label(name: str) -> str:
    return name.replace("_", " ").title()
