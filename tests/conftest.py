import pytest

import sqlvec
from tests.searches import library  # noqa: F401


@pytest.fixture
def db():
    with sqlvec.connect(":memory:", autocommit=True) as connection:
        yield connection


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "test.db")
