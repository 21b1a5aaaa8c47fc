"""Add text, Markdown, HTML, PDF and JSON Lines files to a database's knowledge graph.

A repeat changes nothing, and a changed file replaces what it gave. With no PATH, this finishes the
jobs that an earlier run left. The status is 1 if any document failed; the others go on.
"""

import os
import pkgutil
import runpy
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from sqlvec import errors, graph
from sqlvec.repl.render import counted, warn


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("db", metavar="DB", help="the database's file, created if need be")
    # With nargs="*", argparse would refuse an option between DB and the paths.
    add("paths", metavar="PATH", nargs="+", default=[], help="a file or a folder").required = False
    add("--remove", action="store_true", help="remove these paths' documents, or those so titled")
    add("--model", metavar="NAME", help="for a new graph: a name on the hub, or a folder")
    add("--encoding", help="of text that is not UTF-8, UTF-16 or Windows-1252")

    add = parser.add_argument_group("your own extractor").add_argument
    add("--extractor", metavar="NAME", help="FILE.py:FUNCTION, MODULE:FUNCTION or default")
    for kind in ("entity", "relation"):
        add(
            f"--{kind}-type",
            dest=f"{kind}_types",
            action="append",
            default=[],
            metavar="TYPE",
            help=f"declare a type of {kind}; may be repeated",
        )
    add("--concurrency", type=int, default=32, metavar="N", help="calls at once (default: 32)")
    add("--retries", type=int, default=2, metavar="N", help="of a call that fails (default: 2)")


def _extractor(name: str) -> Any:
    if name == "default":
        return graph.extract
    file, _, function = name.rpartition(":")
    try:
        if not file.endswith(".py"):
            sys.path.append(os.getcwd())
            return pkgutil.resolve_name(name)
        sys.path.append(os.path.dirname(os.path.realpath(file)))
        return runpy.run_path(file, run_name=os.path.basename(file)[:-3])[function]
    except Exception as error:
        raise errors.InvalidParameterValue(
            f'could not load the extractor "{name}": {type(error).__name__}: {error}',
            hint="Write it as FILE.py:FUNCTION or MODULE:FUNCTION.",
        ) from None


def run(arguments: Namespace) -> int:
    db, paths = arguments.db, arguments.paths
    if arguments.remove:
        if not paths:
            raise errors.InvalidParameterValue("--remove needs a path or a title")
        print(f"Removed {counted(graph.remove(db, paths), 'document')}.")
        return 0
    if not os.path.exists(db) and not any(map(os.path.exists, paths)):
        problem = f'"{paths[0]}" does not exist' if paths else f'database "{db}" does not exist'
        raise errors.UndefinedFile(problem, hint="The usage is: sqlvec ingest DB PATH...")
    result = graph.ingest(
        db,
        paths,
        extractor=arguments.extractor and _extractor(arguments.extractor),
        model=arguments.model,
        entity_types=arguments.entity_types,
        relation_types=arguments.relation_types,
        concurrency=arguments.concurrency,
        retries=arguments.retries,
        encoding=arguments.encoding,
        progress=True,
    )
    for source, reason in result.failures:
        warn(f"ERROR:  {source}: {reason}")
    others = {
        "unchanged": result.unchanged,
        "removed": result.removed,
        "failed": len(result.failures),
    }
    counts = "".join(f", {count:,} {what}" for what, count in others.items() if count)
    print(f"Ingested {counted(result.stored, 'document')}{counts}.")
    return 1 if result.failures else 0
