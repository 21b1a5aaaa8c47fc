"""Runs the recorded and the generated SQL with so little memory that every operator spills.

python -m tests.spilling [ALLOWANCE [FILE.sql | SEED ...]]

The allowance is in bytes. A smaller one spills more and takes longer, and changes the last digit of
one recorded sum of floats.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import sqlvec
from sqlvec.executor.spill import TemporaryFile, buffer, tape
from sqlvec.limits.account import Reservation
from sqlvec.session import results
from tests.generated.recorded import connect, digest, read_digests
from tests.generated.scenario import Scenario
from tests.oracle import answer, read_cases

RECORDED = Path(__file__).with_name("sql")


@contextmanager
def spilling(allowance):
    """Let an operator or a result hold only so many bytes. Yields a list that counts writes."""
    append = TemporaryFile.append
    with (
        patch.object(Reservation, "allowance", allowance),
        patch.multiple(buffer, FEW_ROWS=0, _BYTES_PER_ROW=8, _BYTES_PER_COLUMN=0),
        patch.multiple(
            results, _FEW_ROWS=0, account=lambda: SimpleNamespace(batch_bytes=allowance)
        ),
        patch.object(tape, "_LARGEST_FRAME_BYTES", allowance // 8),
        patch.object(TemporaryFile, "append", lambda *a: writes.append(None) or append(*a)),
    ):
        yield (writes := [])


def recorded_differences(path):
    with connect("on", "batches") as db:
        for sql, expected in read_cases(path):
            if (got := answer(db, sql, sqlvec.Error)) != expected:
                yield f"{sql}\n  PostgreSQL: {expected[:5]}\n  sqlvec:     {got[:5]}"


def generated_differences(seed):
    with connect("on", "rows" if seed % 2 else "batches") as db:
        for (sql, _), expected in zip(
            Scenario(seed).statements(), read_digests()[seed], strict=True
        ):
            if digest(got := answer(db, sql, sqlvec.Error)) != expected:
                yield f"{sql}\n  sqlvec: {got[:5]}"


def main(allowance="20000", *names):
    failed = False
    for name in names or [*sorted(RECORDED.glob("*.sql")), *read_digests()]:
        with spilling(int(allowance)) as writes:
            is_seed = str(name).isdigit()
            found = [
                *(generated_differences(int(name)) if is_seed else recorded_differences(Path(name)))
            ]
        print(f"-- {name}: {len(writes)} frames written", *found, sep="\n", flush=True)
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
