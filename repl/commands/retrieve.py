"""Find the passages of a knowledge graph that answer a question, with the paths that led there."""

import json
import textwrap
from argparse import ArgumentParser, Namespace

from sqlvec import graph
from sqlvec.integrations.connections import opened
from sqlvec.repl.render import printable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("db", metavar="DB", help="a database that sqlvec ingest has filled")
    add("question", metavar="QUESTION", nargs="+")
    add("-k", type=int, default=10, metavar="N", help="how many passages (default: 10)")
    add("--hops", type=int, default=2, metavar="N", help="how many links to follow (default: 2)")
    add("--json", action="store_true", help="print an object a line, with the whole text")


def run(arguments: Namespace) -> int:
    with opened(arguments.db) as db:
        hits = graph.retrieve(db, " ".join(arguments.question), arguments.k, arguments.hops)
    for number, hit in enumerate(hits, 1):
        if arguments.json:
            print(json.dumps(hit._asdict() | {"path": [step._asdict() for step in hit.path]}))
            continue
        lines = [f"{number}. {hit.title}  (distance {hit.distance:.3f})"]
        if hit.path:
            lines.append("path: " + " > ".join(step.name for step in hit.path))
        lines += textwrap.wrap(" ".join(hit.text.split()), 96, max_lines=3)
        print(printable("\n   ".join(lines)), end="\n\n")
    return 0
