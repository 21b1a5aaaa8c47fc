"""A document as it is given or read, and what makes one unfit."""

from __future__ import annotations

import re
from typing import NamedTuple

LONGEST_TEXT = 10_000_000  # characters of one document


class Section(NamedTuple):
    heading: str
    text: str  # with a blank line between paragraphs


class Document(NamedTuple):
    """A text to ingest.

    `source` identifies it, so that a later version replaces it. The default is its title.
    """

    title: str
    text: str
    source: str | None = None


class Parsed(NamedTuple):
    source: str
    file: str | None
    title: str
    sections: list[Section]


class Failure(NamedTuple):
    source: str
    reason: str


class Unreadable(Exception):
    """A source cannot be read. The message says why."""


def check_length(characters: int) -> None:
    if characters > LONGEST_TEXT:
        raise Unreadable(f"it is too large: the limit is {LONGEST_TEXT:,} characters")


def checked(document: Parsed) -> Parsed:
    check_length(sum(len(section.text) for section in document.sections))
    if not any(re.search(r"[^\s\ufeff]", section.text) for section in document.sections):
        raise Unreadable("it is empty")
    for text in (document.source, document.title, *(t for s in document.sections for t in s)):
        if found := re.search("[\0\ud800-\udfff]", text):
            raise Unreadable(
                f"it holds {found[0]!r}, which is not text; if it is not UTF-8, give --encoding"
            )
    return document


def given(document: Document) -> Parsed | Failure:
    title, text, source = document
    try:
        if not all(isinstance(value, str) for value in (title, text, source or "")):
            raise Unreadable("its title, text and source must be strings")
        if not (source or title).strip():
            raise Unreadable("it needs a title or a source")
        source = source or title
        return checked(Parsed(source, None, title.strip() or source, [Section("", text)]))
    except Unreadable as error:
        return Failure(str(source or title), str(error))
