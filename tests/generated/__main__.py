"""Run seeds on PostgreSQL and on sqlvec, and print every statement on which they differ."""

import argparse
import gc
import sys
from collections import Counter

import psycopg

import sqlvec
from tests.generated.recorded import RECORDED, connect, digest
from tests.generated.scenario import Scenario
from tests.oracle import answer, scratch_postgres


def outcome(lines):
    return lines[0] if lines[0].startswith("error") else "rows" if lines[1:] else "empty"


def report(title, sql, expected, got):
    print(f"-- {title}\n{sql};")
    for name, ours, theirs in (("PostgreSQL", expected, got), ("sqlvec", got, expected)):
        surplus = list(Counter(ours) - Counter(theirs)) or ["(no other lines)"]
        print(
            f"--   {name}, {len(ours)} lines:",
            *(line[:200] for line in surplus[:3]),
            sep="\n--     ",
        )
    print(flush=True)


def compare(postgres, seed, modes, execution, counts):
    """Run one seed under each setting of the rewrites. Returns the digests of the right answers."""
    script = [
        (sql, is_query, answer(postgres, sql, psycopg.Error))
        for sql, is_query in Scenario(seed).statements()
    ]
    counts.update(f"queries: {outcome(lines)}" for _, is_query, lines in script if is_query)
    for rewrites in modes:
        with connect(rewrites, execution) as db:
            for number, (sql, is_query, expected) in enumerate(script):
                counts[f"{'queries' if is_query else 'other statements'}, rewrites {rewrites}"] += 1
                if (got := answer(db, sql, sqlvec.Error)) != expected:
                    counts["differences"] += 1
                    report(
                        f"seed {seed}, statement {number}, rewrites {rewrites}", sql, expected, got
                    )
    return [digest(lines) for _, _, lines in script]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("url", help="a PostgreSQL server on which a scratch database may be made")
    parser.add_argument("--seeds", default="0:6", metavar="A:B", help="from A up to but not B")
    parser.add_argument(
        "--off-every",
        type=int,
        default=8,
        metavar="N",
        help="also run every Nth seed with the rewrites off",
    )
    parser.add_argument(
        "--record", action="store_true", help=f"write {RECORDED.name} for the tests"
    )
    parser.add_argument("--execution", default="auto", choices=["auto", "rows"])
    options = parser.parse_args()
    gc.set_threshold(100_000)  # Every query is planned afresh, which makes many short-lived nodes.
    counts, lines = Counter(differences=0), []
    with scratch_postgres(options.url) as postgres:
        postgres.execute("SET jit = off; SET synchronous_commit = off")
        for seed in range(*map(int, options.seeds.split(":"))):
            modes = ["on"] if seed % options.off_every else ["on", "off"]
            digests = compare(postgres, seed, modes, options.execution, counts)
            lines.append(f"{seed} {' '.join(digests)}\n")
    if options.record:
        RECORDED.write_text("".join(lines))
    for name, number in sorted(counts.items()):
        print(f"-- {name}: {number}")
    return counts["differences"] > 0


if __name__ == "__main__":
    sys.exit(main())
