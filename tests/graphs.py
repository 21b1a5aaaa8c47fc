"""A made-up corpus, a model that needs no download, and a graph as a value that can be compared."""

import io
import random
import re
import zlib

import numpy as np
import pypdf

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
    return {t: sorted(db.execute(f"SELECT * FROM graph.{t}").fetchtext(), key=repr) for t in TABLES}


def pdf(lines, title=None):
    """A page of text."""
    writer = pypdf.PdfWriter()
    page, name = writer.add_blank_page(612, 792), pypdf.generic.NameObject

    def entries(**values):
        return pypdf.generic.DictionaryObject({name(f"/{k}"): v for k, v in values.items()})

    font = entries(Type=name("/Font"), Subtype=name("/Type1"), BaseFont=name("/Helvetica"))
    page[name("/Resources")] = entries(Font=entries(F=font))
    stream = pypdf.generic.ContentStream(None, writer)
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    stream.set_data(f"BT /F 11 Tf 14 TL 72 720 Td {shown} ET".encode())
    page.replace_contents(stream)
    writer.add_metadata({"/Title": title} if title else {})
    writer.write(out := io.BytesIO())
    return out.getvalue()
