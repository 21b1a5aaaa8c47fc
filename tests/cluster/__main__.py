"""The long runs, on three shards over two Ray nodes. Run them under .ci/offline."""

import argparse
import random
import sys
import tempfile

import sqlvec.cluster
from tests.cluster.kills import kills
from tests.cluster.mix import differences
from tests.cluster.nodes import two_nodes


def run_mix(folder, address, count, first):
    statements = different = 0
    with sqlvec.cluster.connect(folder, 3, address) as db:
        for seed in range(first, first + count):
            for sql, difference in differences(db, seed):
                statements += 1
                if difference:
                    different += 1
                    file, shards = difference
                    print(f"-- seed {seed}\n{sql};\n-- file: {file}\n-- shards: {shards}\n")
    print(f"{statements} statements, {different} differences")
    return different > 0


def run_kills(folder, address, count, seed):
    kinds = ["shard"] * 4 + ["coordinator"] * 3 + ["client"] * 2 + ["both"]
    print(dict(kills(folder, address, random.Random(seed).choices(kinds, k=count), seed)))


def main():
    runs = {"mix": run_mix, "kills": run_kills}
    parser = argparse.ArgumentParser(prog="python -m tests.cluster", description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("count", type=int, help="of seeds, or of kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with two_nodes() as cluster, tempfile.TemporaryDirectory() as folder:
        return runs[options.run](folder, cluster.address, options.count, options.seed)


if __name__ == "__main__":
    sys.exit(main())
