"""Time calls one at a time, and compare contenders in alternating rounds."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

ROUNDS = 5


class Round(NamedTuple):
    latencies: np.ndarray  # in seconds

    @property
    def rate(self):
        return float(1 / self.latencies.mean())

    def milliseconds(self, percentile):
        return float(1000 * np.percentile(self.latencies, percentile))


class Contender(NamedTuple):
    """`start()` applies its settings, untimed, and returns what to call with the arguments."""

    start: Callable[[], Callable]
    arguments: Sequence[tuple]


def timed(call, arguments, seconds, fewest=1, answers=None):
    """Call until the `arguments` or the `seconds` run out, but at least `fewest` times."""
    latencies, clock = [], time.perf_counter
    deadline = clock() + seconds
    for values in arguments:
        start = clock()
        answer = call(*values)
        stop = clock()
        latencies.append(stop - start)
        if answers is not None:
            answers.append(answer)
        if stop > deadline and len(latencies) >= fewest:
            break
    return Round(np.array(latencies))


def median_round(rounds, key=lambda round: round.rate):
    return sorted(rounds, key=key)[len(rounds) // 2]


def alternate(contenders, report, seconds, rounds=ROUNDS, fewest=3):
    """The median round of each contender that did not fail, after a round of warming up.

    A round is one pass over the arguments. A slow contender gets through fewer of them in the
    `seconds` it has, and goes on in its next round from where it stopped.
    """
    results = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name in list(results):
            done, (start, arguments) = results.pop(name), contenders[name]
            with report.attempt(name):
                first = sum(len(round.latencies) for round in done) % len(arguments)
                turn = list(islice(cycle(arguments), first, first + len(arguments)))
                results[name] = [*done, timed(start(), turn, seconds, fewest)]
    return {name: median_round(done[1:]) for name, done in results.items()}
