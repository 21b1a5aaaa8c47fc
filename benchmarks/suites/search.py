"""Top 10 with no filter: speed, build time, memory and size, and a plot."""

from benchmarks import plot, targets
from benchmarks.engines import DATABASES, OWN, PEERS
from benchmarks.report import ratio
from benchmarks.tasks import Task
from benchmarks.tuning import one_thread, race, rate_of, trial

_GRAPH_LIBRARIES = ("faiss-hnsw", "hnswlib")
_DATABASES = tuple(kind.name for kind in DATABASES)
_PLOTTED_STEPS = (-12, -6, 0, 6, 12, 20)  # along a ladder, from the tuned setting


def run(bench):
    engines, task, report = bench.engines([*OWN, *PEERS]), Task(bench.data), bench.report
    trials = race(engines, task, report, bench.seconds(0.9), fewest=100)
    report.note(
        f"Each engine runs at its cheapest setting with recall@10 of at least {targets.RECALL}. "
        "A build includes the load; sqlvec's kernels were compiled before it was timed. Its memory "
        "is the peak growth of RssAnon, which is not measured for a server."
    )
    report.table([_row(name, best, bench) for name, best in trials.items()])
    _judge(trials, bench)
    report.verdicts()
    _plot(engines, trials, task, bench)


def _row(name, best, bench):
    build = bench.builds[name]
    return {
        "Engine": name,
        "Setting": best.label,
        "Recall": best.recall,
        "On queries": best.queries,
        "Queries/s": best.rate or "misses the recall",
        "P50 ms": best.round.milliseconds(50),
        "P99 ms": best.round.milliseconds(99),
        "Build s": build.seconds,
        "Build MB": ratio(build.private_bytes, 1e6),
        "Size / raw": build.size / bench.data.vectors.nbytes,
    }


def _judge(trials, bench):
    judge, builds, raw = bench.report.judge, bench.builds, bench.data.vectors.nbytes
    for target, own, peers in (
        (targets.HNSW_OVER_FAISS, "sqlvec-hnsw", ["faiss-hnsw"]),
        (targets.HNSW_OVER_SYMPHONY, "sqlvec-hnsw", ["symphonyqg"]),
        (targets.HNSW_OVER_DATABASES, "sqlvec-hnsw", _DATABASES),
        (targets.IVF_OVER_FAISS, "sqlvec-ivf", ["faiss-ivf"]),
        (targets.EXACT_OVER_NUMPY, "sqlvec-exact", ["numpy"]),
    ):
        if peer := max(trials.keys() & peers, key=lambda n: trials[n].rate or 0, default=None):
            judge(target, ratio(rate_of(trials, own), trials[peer].rate), peer)
    for target, own, peers in (
        (targets.HNSW_BUILD, "sqlvec-hnsw", [*_GRAPH_LIBRARIES, "symphonyqg", *_DATABASES]),
        (targets.HNSW_BUILD_OVER_LIBRARIES, "sqlvec-hnsw", _GRAPH_LIBRARIES),
        (targets.IVF_BUILD, "sqlvec-ivf", ["faiss-ivf"]),
    ):
        peer = min(builds.keys() & peers, key=lambda name: builds[name].seconds, default=None)
        if peer and own in builds:
            judge(target, builds[peer].seconds / builds[own].seconds, peer)
    for own in sorted(builds.keys() & {"sqlvec-hnsw", "sqlvec-ivf"}):
        judge(targets.FILE_SIZE, builds[own].size / raw, own)
        if len(bench.data.vectors) >= targets.BUILD_MEMORY_FROM_ROWS:
            judge(targets.BUILD_MEMORY, ratio(builds[own].private_bytes, raw), own)


def _plot(engines, trials, task, bench):
    """Each point is one short round; the engines take turns at each step."""
    curves = {name: {} for name, best in trials.items() if best.setting}
    with one_thread():
        for step in _PLOTTED_STEPS:
            for name, points in curves.items():
                tuned = trials[name]
                ladder = next(
                    steps for steps in engines[name].ladders(task) if tuned.setting in steps
                )
                at = min(max(ladder.index(tuned.setting) + step, 0), len(ladder) - 1)
                with bench.report.attempt(name):
                    if ladder[at] == tuned.setting:
                        points[at] = tuned
                    elif at not in points:
                        points[at] = trial(engines[name], task, ladder[at], bench.seconds(0.3), 100)
    points = {
        name: [(point.recall, point.round.rate) for point in curve.values()]
        for name, curve in curves.items()
        if curve
    }
    data, stem = bench.data, bench.report.stem
    path = stem.with_name(f"{stem.name}-{data.name}.png")
    plot.draw(
        points, "{}: {:,} vectors of {} dimensions".format(data.name, *data.vectors.shape), path
    )
    bench.report.picture(path, points)
