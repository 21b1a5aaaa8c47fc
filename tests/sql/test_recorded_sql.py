"""sqlvec gives the answers recorded from PostgreSQL, with and without rewrites, and by rows."""

from pathlib import Path

import pytest

import sqlvec
from tests.generated.recorded import MODES
from tests.marks import slow
from tests.oracle import answer, read_cases

FILES = sorted(Path(__file__).parent.glob("*.sql"))


@pytest.mark.parametrize(("rewrites", "execution"), [slow(*m, unless=m[0] == "on") for m in MODES])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_recorded(path, rewrites, execution):
    differences = []
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute("CREATE EXTENSION vector; CREATE EXTENSION pg_trgm")
        db.execute(f"SET sqlvec.rewrites = {rewrites}; SET sqlvec.execution = {execution}")
        for sql, expected in read_cases(path):
            if (got := answer(db, sql, sqlvec.Error)) != expected:
                differences.append(f"{sql}\n  PostgreSQL: {expected}\n  sqlvec:     {got}")
    if differences:
        pytest.fail("\n\n".join(differences), pytrace=False)
