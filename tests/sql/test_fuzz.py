from itertools import islice
from random import Random

import pytest

from tests.fuzz import copy, literals, sql
from tests.fuzz.harness import Trial


@pytest.mark.parametrize("fuzzer", [sql, literals, copy], ids=["sql", "literals", "copy"])
def test_only_errors_come_out(fuzzer):
    trial = Trial()
    for _ in islice(fuzzer.fuzz(Random(1), trial), 500):
        pass
    assert not trial.faults, "\n".join(trial.faults.values())
    assert min(trial.outcomes["accepted"], trial.outcomes["refused"]) > 20
