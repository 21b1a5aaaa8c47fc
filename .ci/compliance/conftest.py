import pytest

pytest.register_assert_rewrite("sqlalchemy.testing.assertions")

from sqlalchemy.testing.plugin.pytestplugin import *  # noqa: E402, F403
from sqlalchemy.testing.plugin.pytestplugin import pytest_sessionstart as _start  # noqa: E402


def pytest_sessionstart(session):
    import preparation  # noqa: F401 (it registers its hooks, once the plugin is configured)

    _start(session)
