"""A made-up corpus, a model that needs no download, and a graph as a value that can be compared.

`python -m tests.graphs ARGUMENTS` is the `sqlvec` command with that model registered.
"""

import os
import random
import re
import signal
import sys
import zlib

import numpy as np

import sqlvec
from sqlvec.graph import Document

MODEL = "bag of words"
TABLES = ("settings", "documents", "chunks", "definitions", "entities", "aliases", "edges", "jobs")


def bag_of_words(texts):
    vectors = np.zeros((len(texts), 256), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w{4,}", text.lower()):
            vector[zlib.crc32(word.encode()) % 256] = 1
    return vectors + 1e-3


def register():
    return sqlvec.register_model(MODEL, bag_of_words)


def corpus(size, seed=0):
    """Documents that mention each other, in several spellings, with namesakes and acronyms."""
    choose = random.Random(seed).choice
    syllables = ["ka", "lo", "mé", "ru", "ti", "vo", "ne", "sa"]

    def word():
        return "".join(choose(syllables) for _ in range(3)).capitalize()

    names = [f"{word()} {word()}" for _ in range(size)]
    documents = []
    for number in range(size):
        name = names[number - (number % 7 == 1)]
        title = f"{name} ({choose(['river', 'poet'])})" if number % 7 < 2 else name
        other, outsider = choose(names), choose(names).split()[0] + " Trading Company"
        sentences = [
            f"{name} is known to the {choose(['river', 'poet', 'town'])} {other}.",
            f"It was named by {choose([str.upper, str])(choose(names))} and {other.split()[1]}.",
            f"It pays the {outsider} ({outsider[0]}TC), and never {choose('KLMR')}TC.",
            "Little else is recorded of it. " * choose([0, 0, 0, 50]),
        ]
        documents.append(Document(title, " ".join(sentences), f"document {number}"))
    return documents


def contents(db):
    found = {}
    for table in TABLES:
        found[table] = sorted(db.execute(f"SELECT * FROM graph.{table}").fetchtext(), key=repr)
    return found


def _die_at(statement):
    """As by kill -9, just before that statement of those that the process sends."""
    execute, sent = sqlvec.Cursor.execute, iter(range(sys.maxsize))

    def counted(*arguments, **options):
        if next(sent) == statement:
            os.kill(os.getpid(), signal.SIGKILL)
        return execute(*arguments, **options)

    sqlvec.Cursor.execute = counted


if __name__ == "__main__":
    from sqlvec.repl.cli import main

    register()
    sys.exit(main())
