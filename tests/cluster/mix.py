"""Shards beside one file, on the generator's statements."""

import sqlvec
from tests.generated.scenario import Scenario
from tests.oracle import answer


def differences(shards, seed):
    """Each statement of the seed, with the two answers if they differ."""
    with sqlvec.connect(":memory:", autocommit=True) as file:
        for sql, _ in Scenario(seed).statements():
            expected, got = (answer(db, sql, sqlvec.Error) for db in (file, shards))
            yield sql, None if got == expected else (expected[:6], got[:6])
