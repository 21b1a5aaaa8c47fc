"""The examples of docs/moving.md and docs/tools.md, run as they stand."""

import os
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pexpect

from tests.tools.databases import HERE, assert_same, on_postgres, on_sqlvec, run
from tests.tools.editors import JDBC_DRIVER
from tests.tools.moving import contents

DOCS = HERE.parent.parent / "docs"
# Each cell of a notebook is a paragraph of standard input.
NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in sys.stdin.read().split("\\n\\n"):
    shell.run_cell(cell).raise_error()
"""


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found, f"{page} has no example in {language}"
    return found


def check_moving(server, postgres):
    into, back = examples("moving.md", "sh")
    with (
        on_sqlvec() as sqlvec,
        on_postgres(server) as empty,
        tempfile.TemporaryDirectory() as folder,
    ):
        for example, url in ((into, postgres), (back, empty)):
            variables = os.environ | {"POSTGRES": url, "SQLVEC": sqlvec}
            run("bash", "-e", "-c", example, env=variables, cwd=folder)
        assert_same(contents(postgres), contents(empty), "the database that moved both ways")


def check_tools():
    with on_sqlvec() as url, tempfile.TemporaryDirectory() as folder:
        parts = urlsplit(url)
        # JupySQL would otherwise report its use to its makers, and ask them for a newer release.
        quiet = {"PLOOMBER_STATS_ENABLED": "false", "PLOOMBER_VERSION_CHECK_DISABLED": "1"}
        home = {"HOME": folder, "XDG_CONFIG_HOME": folder}
        variables = os.environ | quiet | home | {"PGPASSWORD": parts.password}
        place = {"env": variables, "cwd": folder}

        def example(language, number=0):
            return examples("tools.md", language)[number].replace(":5432", f":{parts.port}")

        assert "notes_embedding_idx" in run("bash", "-e", "-c", example("sh", 1), **place)

        with pexpect.spawn(example("sh", 2).strip(), timeout=120, **place) as pgcli:
            pgcli.expect("app>")
            pgcli.sendline("SELECT upper(body) FROM notes;")
            pgcli.expect("PEARS")

        for number in range(len(examples("tools.md", "ipython"))):
            shown = run(sys.executable, "-c", NOTEBOOK, input=example("ipython", number), **place)
            assert "embedding" in shown and "apples" in shown, shown

        program = Path(folder, "Nearest.java")
        program.write_text(example("java"), encoding="utf-8")
        assert run("java", "-cp", JDBC_DRIVER, program, **place).split() == ["apples", "pears"]
