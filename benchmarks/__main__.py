"""Run sqlvec beside its peers. Tables are printed as they come, and kept as Markdown and JSON."""

import argparse
import os
import sys
from contextlib import ExitStack
from importlib import import_module, metadata
from pathlib import Path

from benchmarks import datasets, postgres
from benchmarks.engines import PEERS
from benchmarks.engines.base import BUILD_THREADS
from benchmarks.report import Report
from benchmarks.workbench import Workbench

# In the order in which they run: `writes` changes a table that `search` reads.
SUITES = (
    "search",
    "batch",
    "filters",
    "planner",
    "recall",
    "hard",
    "bounds",
    "processes",
    "wire",
    "tools",
    "interfaces",
    "cluster",
    "writes",
    "store",
    "files",
    "sql",
    "everyday",
    "writers",
    "graph",
    "ingest",
    "hops",
)
_WITH_OWN_DATA = ("sql", "everyday", "writers", "graph", "ingest", "hops")
_FROM_FILES = {"hotpot": datasets.hotpot, "words": datasets.words}
PACKAGES = {**{peer.name: peer.packages for peer in PEERS}, "sqlite3": ()}


def suite(name):
    return import_module(f"benchmarks.suites.{name}")


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="suites:\n"
        + "\n".join(f"  {n:10} {suite(n).__doc__.splitlines()[0]}" for n in SUITES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: search; or all")
    add(
        "--data",
        nargs="+",
        choices=[*datasets.DATASETS, *_FROM_FILES],
        default=["small", "medium", "large"],
    )
    add(
        "--hotpot",
        type=Path,
        metavar="FILE",
        help="HotpotQA as .jsonl.gz: for hotpot, ingest, hops",
    )
    add("--words", type=Path, metavar="FILE", help="word vectors as .npy, for --data words")
    add("--peers", nargs="+", choices=[*PACKAGES, "none"], default=list(PACKAGES))
    add("--postgres", metavar="URL", help="a server with pgvector, for a scratch database")
    sizes = list(suite("everyday").SIZES)
    add("--sizes", nargs="+", choices=sizes, default=sizes, help="of the everyday applications")
    add("--rows", type=int, metavar="N", help="use only so many rows")
    add("--queries", type=int, metavar="N", help="use only so many queries")
    add("--churn", type=int, default=1, metavar="N", help="times that `recall` replaces the table")
    add("--patience", type=float, default=1, metavar="X", help="scales the length of each round")
    add("--scratch", type=Path, metavar="FOLDER", help="on a real disk; default: the temporary one")
    add("--results", type=Path, metavar="FOLDER", default=Path(__file__).parent / "results")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*SUITES, "all"}:
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for name in _FROM_FILES:
        if name in options.data and not getattr(options, name):
            parser.error(f"--data {name} needs --{name} FILE")
    asked = options.suites or ["search"]
    options.suites = [name for name in SUITES if name in asked or "all" in asked]
    return options


def available_peers(options, report):
    peers, versions = set(), set()
    for name in (name for name in PACKAGES if name in options.peers):
        try:
            versions |= {f"{package} {metadata.version(package)}" for package in PACKAGES[name]}
        except metadata.PackageNotFoundError as error:
            report.note(f"Skipped {name}: {error.name} is not installed.")
            continue
        if name == "pgvector" and not options.postgres:
            report.note("Skipped pgvector: no --postgres URL was given.")
        else:
            peers.add(name)
    if versions:
        report.note(f"Peers: {', '.join(sorted(versions))}.")
    return peers


def load(name, options):
    read = _FROM_FILES.get(name)
    data = read(getattr(options, name)) if read else datasets.DATASETS[name]()
    return data.cut(options.rows, options.queries)


def main():
    options = parse_arguments()
    if sys.platform == "linux":  # sqlvec and LanceDB would build on every core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:BUILD_THREADS])
    url = options.postgres  # which may hold a password
    arguments = [word.replace(url, "URL") if url else word for word in sys.argv[1:]]
    report = Report(options.results, arguments)
    peers, server = available_peers(options, report), None

    def run(names, data):
        with Workbench(data, peers, server, options, report) as bench:
            for name in names:
                shape = data and " on {}, {:,} x {}".format(data.name, *data.vectors.shape)
                report.heading(f"{name.capitalize()}{shape or ''}")
                with report.attempt(f"The {name} suite"):
                    suite(name).run(bench)
                report.verdicts()

    with ExitStack() as stack:
        if "pgvector" in peers:
            peers.remove("pgvector")
            with report.attempt("Connecting to PostgreSQL"):
                server = stack.enter_context(postgres.scratch_database(options.postgres))
                report.note(postgres.describe(server))
                peers.add("pgvector")
        if vector_suites := [name for name in options.suites if name not in _WITH_OWN_DATA]:
            for name in options.data:
                with report.attempt(f"The {name} data set"):
                    run(vector_suites, load(name, options))
        run([name for name in options.suites if name in _WITH_OWN_DATA], None)
    print(f"Written to {report.stem}.md and .json")
    return f"Failed: {'; '.join(report.failures)}" if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
