"""The README's tour, as it is written there, with the real model."""

import re
import shlex
import shutil
from pathlib import Path

from tests.terminal import Terminal

ROOT = Path(__file__).parent.parent


def tour():
    """The arguments of its two commands, its query, and the answer that it shows."""
    section = (ROOT / "README.md").read_text("utf-8").partition("## From a CSV file")[2]
    commands, session = re.findall(r"```\n(.*?)```", section, re.DOTALL)[:2]
    importing, opening = (shlex.split(line)[1:] for line in re.findall("(?m)^sqlvec .*", commands))
    typed, _, answer = session.partition(";\n")
    return importing, opening, re.sub(r"(?m)^(sqlvec=| *-)> ", "", typed) + ";", answer.strip("\n")


def test_the_tour(tmp_path):
    importing, opening, query, answer = tour()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with Terminal(*importing, folder=tmp_path, columns=120) as terminal:
        assert terminal.status() == 0, terminal.text
    printed = terminal.text
    assert "opened date" in printed
    assert "USING hnsw (embedding vector_cosine_ops)" in printed
    with Terminal(*opening, folder=tmp_path, columns=120) as terminal:
        terminal.type(until="sqlvec=>")
        assert answer in terminal.run(query.replace("\n", "\r"), r"rows\)")
        terminal.run(printed.splitlines()[-1], r"-\n +1 \| billing.*\(5 rows\)")
