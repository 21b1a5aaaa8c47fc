"""Generated queries give the answers recorded from PostgreSQL. See tests/generated."""

import pytest

import sqlvec
from tests.generated.recorded import connect, digest, read_digests
from tests.generated.scenario import Scenario
from tests.oracle import answer

DIGESTS = read_digests()


@pytest.mark.parametrize("rewrites", ["on", "off"])
@pytest.mark.parametrize("seed", DIGESTS)
def test_generated(seed, rewrites):
    with connect(rewrites) as db:
        for (sql, _), expected in zip(Scenario(seed).statements(), DIGESTS[seed], strict=True):
            got = answer(db, sql, sqlvec.Error)
            assert digest(got) == expected, f"{sql}\n{got[:5]}"
