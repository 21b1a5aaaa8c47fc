import os
import signal

import pytest

import sqlvec
from tests.searches import library  # noqa: F401

# A shell starts a background job with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Or each of those many processes would compile all of sqlvec again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def db():
    with sqlvec.connect(":memory:", autocommit=True) as connection:
        yield connection


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "test.db")
