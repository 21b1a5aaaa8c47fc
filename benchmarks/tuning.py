"""Find each engine's cheapest setting that reaches the recall, then race them there."""

from bisect import bisect_left
from functools import cache, partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.targets import RECALL
from benchmarks.timing import Contender, Round, alternate, timed

_STRIDE = 9  # steps of a ladder, over which the effort about doubles
_HOPELESS_RATE = 10  # an engine this slow that still misses the recall is tried no further


class Trial(NamedTuple):
    setting: dict
    recall: float
    short: int
    queries: int  # on which the recall was measured
    round: Round

    @property
    def rate(self):
        """Queries a second; None if it did not reach the recall."""
        return self.round.rate if self.recall >= RECALL else None

    @property
    def label(self):
        return ", ".join(f"{knob} = {value}" for knob, value in self.setting.items())


def one_thread():
    """For BLAS and OpenMP."""
    return threadpool_limits(1)


def trial(engine, task, setting, seconds, fewest, ids=None):
    call, answers = engine.searcher(task, setting), []
    call(*task.arguments[-1])
    round = timed(call, task.arguments, seconds, fewest, answers)
    return Trial(setting, *task.grade(list(map(ids or engine.ids, answers))), len(answers), round)


def _climb(ladder, attempt):
    """The first setting that reaches the recall, or else the last that was tried."""
    at = cache(lambda step: attempt(ladder[step]))
    low = high = 0
    while at(high).recall < RECALL:
        if high == len(ladder) - 1 or at(high).round.rate < _HOPELESS_RATE:
            return at(high)
        low, high = high + 1, min(high + _STRIDE, len(ladder) - 1)
    return at(bisect_left(range(high), True, low, key=lambda step: at(step).recall >= RECALL))


def tune(engine, task, seconds, fewest):
    attempt = partial(trial, engine, task, seconds=seconds, fewest=fewest)
    found = [_climb(ladder, attempt) for ladder in engine.ladders(task)]
    return max(found, key=lambda best: (best.rate or 0, best.recall))


def race(engines, task, report, seconds, fewest):
    """Each engine's tuned trial, with its median round. `seconds` bounds a trial's length."""
    tuned = {}
    _ = task.bounds  # worked out on all cores
    with one_thread():
        for name, engine in engines.items():
            with report.attempt(name):
                tuned[name] = tune(engine, task, seconds, fewest)
        contenders = {
            name: Contender(partial(engines[name].searcher, task, best.setting), task.arguments)
            for name, best in tuned.items()
            if best.rate
        }
        rounds = alternate(contenders, report, seconds / 3)
    return {
        name: best._replace(round=rounds.get(name, best.round))
        for name, best in tuned.items()
        if name in rounds or not best.rate
    }


def rate_of(trials, *names):
    """The best of these engines' rates; None if none of them reached the recall."""
    return max((trials[name].rate or 0 for name in names if name in trials), default=0) or None
