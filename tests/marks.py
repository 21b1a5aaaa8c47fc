"""Mark the cases that only repeat a quick one, on another seed or in another mode."""

import pytest


def slow(*values, unless=False):
    """Return a case for `parametrize` that only `-m slow` runs."""
    return pytest.param(*values, marks=() if unless else pytest.mark.slow)
