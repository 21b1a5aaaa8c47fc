import argparse
import os
import shutil

from tests.tools import __doc__, describing, editors, manual, moving
from tests.tools.databases import APPLICATION, on_postgres, on_sqlvec, restore, run


def check_every_psql(server, postgres, sqlvec):
    found = (shutil.which("psql", path=folder) for folder in os.get_exec_path())
    for psql in {run(each, "--version"): each for each in found if each}.values():
        describing.check(psql, postgres, sqlvec)


CHECKS = {
    "pg_dump": moving.check,
    "shorthand": lambda server, *_: moving.check_shorthand(server),
    "psql": check_every_psql,
    "pgcli": lambda _, *both: editors.check_pgcli(*both),
    "jdbc": lambda _, *both: editors.check_jdbc(*both),
    "moving.md": lambda server, postgres, _: manual.check_moving(server, postgres),
    "tools.md": lambda *_: manual.check_tools(),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("server", help="the URL of a PostgreSQL 18 server that has pgvector")
parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}; all by default")
arguments = parser.parse_args()
with on_postgres(arguments.server) as postgres, on_sqlvec() as sqlvec:
    for url in (postgres, sqlvec):
        restore(url, APPLICATION)
    for name in arguments.checks or CHECKS:
        CHECKS[name](arguments.server, postgres, sqlvec)
        print(f"{name}: passed", flush=True)
