"""Run one fuzzer under a cap on memory, and print each kind of fault as it is found."""

import argparse
import faulthandler
import resource
import sys
import time
import warnings
from functools import partial
from random import Random

from tests.fuzz import copy, literals, sql
from tests.fuzz.harness import Trial

FUZZERS = {"sql": sql.fuzz, "literals": literals.fuzz, "copy": copy.fuzz}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("fuzzer", choices=FUZZERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    faulthandler.enable()
    warnings.simplefilter("error")
    trial = Trial(partial(print, flush=True), watches_time=True)
    deadline = time.monotonic() + options.seconds
    for _ in FUZZERS[options.fuzzer](Random(options.seed), trial):
        if time.monotonic() > deadline:
            break
    print(f"{trial.outcomes.total()} inputs, {time.process_time():.0f} s of CPU:", trial.outcomes)
    return bool(trial.faults)


if __name__ == "__main__":
    sys.exit(main())
