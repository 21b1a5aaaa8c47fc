"""Generated queries give the answers recorded from PostgreSQL. See tests/generated."""

import pytest

import sqlvec
from tests.generated.recorded import MODES, connect, digest, read_digests
from tests.generated.scenario import Scenario
from tests.marks import slow
from tests.oracle import answer

DIGESTS = read_digests()


@pytest.mark.parametrize(
    ("seed", "rewrites", "execution"),
    [slow(seed, *mode, unless=mode == MODES[seed % 3]) for seed in DIGESTS for mode in MODES],
)
def test_generated(seed, rewrites, execution):
    with connect(rewrites, execution) as db:
        for (sql, _), expected in zip(Scenario(seed).statements(), DIGESTS[seed], strict=True):
            got = answer(db, sql, sqlvec.Error)
            assert digest(got) == expected, f"{sql}\n{got[:5]}"
