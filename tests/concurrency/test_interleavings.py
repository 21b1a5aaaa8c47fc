"""Connections wait, fail and answer as they did on PostgreSQL. See interleavings.py."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sqlvec import errors
from tests.concurrency import blockers, connect, pid_of
from tests.concurrency.interleavings import SETUP, play, scenarios
from tests.server.process import wait_for

REFUSED = "--> error 40001"


@pytest.mark.parametrize("scenario", scenarios(), ids=lambda text: text[2 : text.index("\n")])
def test_recorded(scenario, tmp_path):
    played, recorded = play(scenario, tmp_path / "test.db").splitlines(), scenario.splitlines()
    if scenario.startswith("# stricter:") and REFUSED in played:
        end = played.index(REFUSED)
        played, recorded = played[:end], recorded[:end]
    assert played == recorded


def test_create_index_concurrently_lets_writers_through_and_has_their_rows(pair, path):
    """It waits in short attempts, so the moments at which it is seen to wait cannot be recorded."""
    (holder, writer), insert = pair, "INSERT INTO t VALUES (?, ?)"
    holder.execute(SETUP)
    holder.execute("BEGIN; INSERT INTO t VALUES (4, 40)")
    with connect(Path(path)) as builder, ThreadPoolExecutor(1) as pool:
        pid = pid_of(builder)
        built = pool.submit(builder.execute, "CREATE UNIQUE INDEX CONCURRENTLY ON t (n)")
        wait_for(lambda: blockers(writer, pid))
        writer.execute(insert, (5, 50))
        holder.commit()
        built.result()
    for n in 40, 50:
        with pytest.raises(errors.UniqueViolation):
            writer.execute(insert, (6, n))
