import gc
import os
import signal

# Before numpy loads. After each product its idle threads spin, on the other worker's core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest

import sqlvec
from sqlvec.index import precompile
from tests.searches import libraries, library  # noqa: F401
from tests.vectors import calibrating_briefly

# A shell starts a background job with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Or each of those many processes would compile all of sqlvec again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Planning and compiling make many objects and little garbage.
gc.set_threshold(50_000)


def pytest_sessionstart():
    precompile.finish()  # Or what the first tests do would depend on how far it had come.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through every module and test again.


@pytest.fixture
def db():
    with sqlvec.connect(":memory:", autocommit=True) as connection:
        yield connection


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "test.db")


@pytest.fixture
def brief_calibration():
    with calibrating_briefly():
        yield


@pytest.fixture
def pair(path):
    with sqlvec.connect(path, autocommit=True) as one, sqlvec.connect(path, autocommit=True) as two:
        yield one, two
