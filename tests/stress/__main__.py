"""python -m tests.stress kills 1000 | interrupts 2000 | bank 600 | machine 100000 [--seed N]"""

import argparse
import importlib
import os
import tempfile

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("name", choices=["kills", "interrupts", "bank", "machine"])
    parser.add_argument("size", type=int, help="kills, interrupts, seconds or steps")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    run = importlib.import_module(f"tests.stress.{arguments.name}").run
    with tempfile.TemporaryDirectory() as folder:
        figures = run(os.path.join(folder, "stress.db"), arguments.size, arguments.seed)
    for name, figure in sorted(figures.items()):
        print(f"{name}: {figure}")
