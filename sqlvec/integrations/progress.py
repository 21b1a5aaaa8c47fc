"""The progress bar of long work."""

from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

PROGRESS_DELAY = 0.3  # seconds


def progress_bar(shown: bool, doing: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """Make a progress bar.

    It is drawn only on a terminal, and only once the work has taken a moment.
    """
    from tqdm import tqdm

    hidden = None if shown else True
    return tqdm(
        desc=doing,
        total=total,
        unit=unit,
        unit_scale=True,
        leave=False,
        delay=PROGRESS_DELAY,
        disable=hidden,
    )
