"""Generated queries give the answers recorded from PostgreSQL. See tests/generated."""

import pytest

import sqlvec
from tests.generated.recorded import MODES, connect, digest, read_digests
from tests.generated.scenario import Scenario
from tests.oracle import answer

DIGESTS = read_digests()


@pytest.mark.parametrize(("rewrites", "execution"), MODES)
@pytest.mark.parametrize("seed", DIGESTS)
def test_generated(seed, rewrites, execution):
    with connect(rewrites, execution) as db:
        for (sql, _), expected in zip(Scenario(seed).statements(), DIGESTS[seed], strict=True):
            got = answer(db, sql, sqlvec.Error)
            assert digest(got) == expected, f"{sql}\n{got[:5]}"
