"""pgcli's completion and the JDBC driver's metadata."""

import os
import re
from urllib.parse import urlsplit

from tests.tools.databases import HERE, assert_same, run

JDBC_DRIVER = os.environ.get("JDBC_DRIVER", "/usr/share/java/postgresql.jar")
OWN_FUNCTIONS = ("slug", "match_chunks", "in_state", "halves")  # the built-in ones differ
TYPED = (
    "SELECT * FROM ch",
    "SELECT * FROM publ",
    'SELECT * FROM "Audit Log".',
    "SELECT * FROM chunks c WHERE c.",
    "SELECT * FROM near WHERE near.",
    "SELECT * FROM chunks JOIN doc",
    "SELECT * FROM chunks JOIN documents ON ",
    "SELECT * FROM match_ch",
    "SELECT * FROM match_chunks('[1,2,3]') m WHERE m.",
    "SELECT slu",
    "INSERT INTO tenants (",
    "SELECT 'gone'::statu",
)


def completions(url):
    from pgcli.completion_refresher import CompletionRefresher
    from pgcli.pgcompleter import PGCompleter
    from pgcli.pgexecute import PGExecute
    from prompt_toolkit.document import Document

    completer, connection = PGCompleter(smart_completion=True), PGExecute(dsn=url)
    for refresh in CompletionRefresher.refreshers.values():
        refresh(completer, connection)
    connection.conn.close()
    lines = []
    for text in TYPED:
        offered = completer.get_completions(Document(text), None)
        names = {
            found.text
            for found in offered
            if not re.search("pg_|information_schema", found.text)
            and (found.display_meta_text != "function" or found.text.startswith(OWN_FUNCTIONS))
        }
        assert names, f"nothing completes {text!r}"
        lines += [text, *sorted(f"    {name}" for name in names)]
    return "\n".join(lines)


def check_pgcli(postgres, sqlvec):
    assert_same(completions(postgres), completions(sqlvec), "pgcli's completion")


def metadata(url):
    parts = urlsplit(url)
    address = f"jdbc:postgresql://{parts.hostname}:{parts.port or 5432}{parts.path}"
    program = ("java", "-cp", JDBC_DRIVER, HERE / "Metadata.java")
    return run(*program, address, parts.username, parts.password or "")


def check_jdbc(postgres, sqlvec):
    actual = metadata(sqlvec)
    assert "chunks_document_fkey" in actual and "ERROR" not in actual
    assert_same(metadata(postgres), actual, "JDBC's metadata")
