"""Files to documents: text, Markdown, HTML, PDF and JSON Lines."""

from __future__ import annotations

import gzip
import io
import json
import logging
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import xxhash

from sqlvec import errors
from sqlvec.extras import require

LONGEST_TEXT = 10_000_000  # characters of one document
_LARGEST_PDF = 200_000_000  # bytes
_LARGEST_PAGE = 25_000_000
_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")


_PLAINER = str.maketrans({"\r": "\n", "\xa0": " ", "\0": None})


class Section(NamedTuple):
    heading: str
    text: str  # with a blank line between paragraphs


class Document(NamedTuple):
    """`source` identifies it, so that a later version replaces it. The default is its title."""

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
    """Its message says why."""


def _library(module: str) -> Any:
    return require(module, "graph", "reading documents")


def _decode(data: bytes, encoding: str | None) -> str:
    likely = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    detector = _library("charset_normalizer")
    match = detector.from_bytes(data, cp_isolation=likely, preemptive_behaviour=False).best()
    if match is None or (text := str(match)).count("\0") > max(len(text) // 50, 1):
        raise Unreadable("it is not text, or its encoding must be named, as in --encoding cp1251")
    return text.replace("\r\n", "\n").translate(_PLAINER)


def _text(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    return "", [Section("", _decode(data, encoding))]


_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\w[\w-]* *[:=].*?\n)\1[ \t]*\n", re.DOTALL)
_STATED_TITLE = re.compile(r"""^title *[:=] *(["']?)(.*\w.*?)\1 *$""", re.MULTILINE | re.IGNORECASE)


@cache
def _markdown_parser() -> Any:
    return _library("markdown_it").MarkdownIt("commonmark").enable(["table", "strikethrough"])


def _markdown(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    text, stated = _decode(data, encoding), None
    if front := _FRONT_MATTER.match(text):
        text, stated = text[front.end() :], _STATED_TITLE.search(front[2])
    page = _library("bs4").BeautifulSoup(_markdown_parser().render(text), "html.parser")
    heading, sections = _outline(page)
    return stated[2] if stated else heading, sections


def _html(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    bs4 = _library("bs4")
    declared = bs4.dammit.EncodingDetector.find_declared_encoding(data, is_html=True)
    if declared and not encoding:
        page = bs4.BeautifulSoup(io.BytesIO(data), "html.parser")
    else:
        page = bs4.BeautifulSoup(io.StringIO(_decode(data, encoding)), "html.parser")
    heading, sections = _outline(page)
    is_stated = page.title and not page.title.find_parent("svg")
    return (page.title.get_text().strip() if is_stated else "") or heading, sections


_UNSEEN = re.compile("title|script|style|template|noscript|nav|svg|iframe|select|button")
_HEADING = re.compile("h[1-6]")
_BLOCK = re.compile(
    "p|div|pre|blockquote|ul|ol|dl|table|section|article|main|header|footer|aside|figure|"
    "figcaption|caption|hr|form|address|details|summary"
)
# These tags need not be closed, so only where they open is sure.
_OPENINGS = {"br": "\n", "tr": "\n", "td": " | ", "th": " | "} | dict.fromkeys(
    ["li", "dt", "dd"], "\n- "
)


def _outline(page: Any) -> tuple[str, list[Section]]:
    """The first top heading, and the text that a reader sees under each heading."""
    string = _library("bs4").NavigableString
    sections: list[tuple[str, list[str]]] = [("", [])]
    title, stack = "", [(page, False)]
    while stack:  # not by recursion, since unclosed tags nest without end
        node, is_verbatim = stack.pop()
        parts = sections[-1][1]
        if type(node) is str:
            parts.append(node)
        elif type(node) is string:
            if node.strip() or node.parent.name != "tr":
                parts.append(str(node) if is_verbatim else re.sub(r"\s+", " ", node))
        elif not node.name or _UNSEEN.fullmatch(node.name) or node.has_attr("hidden"):
            continue
        elif _HEADING.fullmatch(node.name) and not node.find(("p", "div")):
            heading = " ".join(node.get_text().split()).rstrip("¶ ")
            title = title or (heading if node.name == "h1" else "")
            sections.append((heading, []))
        else:
            before, after = _marks(node.name, is_verbatim)
            parts.append(before)
            inner = is_verbatim or node.name == "pre"
            stack += [(after, False), *((child, inner) for child in reversed(node.contents))]
    return title, [Section(heading, _tidied("".join(parts))) for heading, parts in sections]


def _tidied(text: str) -> str:
    text = re.sub(r" {0,3}\n ?", "\n", text)
    return re.sub(r"(?m)^-[ \n]+(?=\w)|^-$", lambda mark: "- " * (mark[0] != "-"), text)


def _marks(tag: str, is_verbatim: bool) -> tuple[str, str]:
    if _BLOCK.fullmatch(tag):
        return "\n\n", "\n\n"
    if tag in _OPENINGS:
        return _OPENINGS[tag], ""
    return ("`", "`") if tag == "code" and not is_verbatim else ("", "")


# pypdf logs what it repairs, and Python would print that for want of a handler.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def _pdf(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    reader, pages, length = _library("pypdf").PdfReader(io.BytesIO(data)), [], 0
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password")
    for page in reader.pages:
        pages.append(page.extract_text())
        _check_length(length := length + len(pages[-1]))
    # A PDF has lines, not paragraphs, and a name may run from one to the next.
    text = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", "\n\n".join(pages).replace("\0", ""))
    if not text.strip():
        raise Unreadable("it has no text; a scan needs OCR first")
    title = str((reader.metadata and reader.metadata.title) or "")
    is_placeholder = re.fullmatch(r"(?i)\(?(untitled|anonymous)\)?|.*\.(docx?|dvi|tex|pdf)", title)
    return "" if is_placeholder else title, [Section("", text)]


_Reader = Callable[[bytes, str | None], tuple[str, list[Section]]]
_READERS: dict[str, tuple[_Reader, int]] = {
    **dict.fromkeys([".txt", ".text", ".rst"], (_text, LONGEST_TEXT)),
    **dict.fromkeys([".md", ".markdown"], (_markdown, LONGEST_TEXT)),
    **dict.fromkeys([".html", ".htm", ".xhtml"], (_html, _LARGEST_PAGE)),
    ".pdf": (_pdf, _LARGEST_PDF),
}


def _check_length(characters: int) -> None:
    if characters > LONGEST_TEXT:
        raise Unreadable(f"it is too large: the limit is {LONGEST_TEXT:,} characters")


def _checked(document: Parsed) -> Parsed:
    _check_length(sum(len(section.text) for section in document.sections))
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
        return _checked(Parsed(source or title, None, title or str(source), [Section("", text)]))
    except Unreadable as error:
        return Failure(str(source or title), str(error))


def files_in(path: str) -> Iterator[str | Failure]:
    """A file, or those of known kinds in a folder, without the hidden ones."""
    if not os.path.isdir(path):
        yield path
        return
    problems: list[OSError] = []
    count = 0
    for folder, folders, files in os.walk(path, onerror=problems.append):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in sorted(files):
            if name[0] != "." and name.lower().endswith((*_READERS, *_JSON_LINES)):
                count += 1
                yield os.path.join(folder, name)
    yield from (Failure(error.filename, str(error.strerror)) for error in problems)
    if not count and not problems:
        yield Failure(path, "it has no text, Markdown, HTML, PDF or JSON Lines file")


def is_collection(path: str) -> bool:
    return path.lower().endswith((*_JSON_LINES, ".json"))


def read(path: str, encoding: str | None = None) -> Iterator[Parsed | Failure]:
    """A file's documents. One of an unknown kind is read as text."""
    try:
        if not os.path.isfile(path):
            os.stat(path)
            raise Unreadable("it is not a regular file")
        if is_collection(path):
            yield from _records(path, encoding)
        else:
            yield _whole(path, encoding)
    except (OSError, EOFError, zlib.error, ValueError, Unreadable, errors.Error) as error:
        yield Failure(path, getattr(error, "strerror", None) or str(error))


def _whole(path: str, encoding: str | None) -> Parsed:
    file, name = os.path.realpath(path), Path(path)
    reader, limit = _READERS.get(name.suffix.lower(), _READERS[".txt"])
    if (size := os.path.getsize(file)) > limit:
        raise Unreadable(f"it is too large: {size:,} bytes, where the limit is {limit:,}")
    if not (data := name.read_bytes()).strip():
        raise Unreadable("it is empty")
    try:
        title, sections = reader(data, encoding)
    except (Unreadable, errors.Error):
        raise
    except Exception as error:  # the parsers raise all sorts on damaged files
        raise Unreadable(f"it cannot be read: {error or type(error).__name__}") from error
    return _checked(Parsed(file, file, title.strip() or name.stem.replace("_", " "), sections))


def _lines(path: str, encoding: str | None) -> Iterator[str]:
    """Of a line past the limit, only enough to show that it is."""
    with cast(IO[bytes], (gzip.open if path.lower().endswith(".gz") else open)(path, "rb")) as raw:
        encoding = encoding or json.detect_encoding(raw.read(4))
        raw.seek(0)
        with io.TextIOWrapper(raw, encoding, "surrogateescape") as stream:
            while line := (rest := stream.readline(LONGEST_TEXT + 1)):
                yield line
                while rest and not rest.endswith("\n"):
                    rest = stream.readline(LONGEST_TEXT)


def _records(path: str, encoding: str | None) -> Iterator[Parsed | Failure]:
    """A record is known by its id, or else its title. Namesakes are numbered."""
    file, taken, seen, is_empty = os.path.realpath(path), Counter[str](), set(), True
    for number, line in enumerate(_lines(path, encoding), 1):
        if not (line := line.lstrip("\ufeff")).strip():
            continue
        if is_empty and line.lstrip()[0] == "[":
            raise Unreadable("it is a JSON array, where JSON Lines has one object on each line")
        is_empty, name = False, ""
        try:
            _check_length(len(line))
            name, title, text = _fields(line)
            digest = xxhash.xxh3_128_hexdigest(ascii((name, title, text)).encode())
            if digest in seen:
                continue
            seen.add(digest)
            name = name or digest[:12]
            taken[name] += 1
            source = f"{file}#{name.replace('#', '##')}" + f" #{taken[name]}" * (taken[name] > 1)
            yield _checked(Parsed(source, file, title or name, [Section("", text)]))
        except Unreadable as error:
            yield Failure(f"{path}, line {number}" + f" ({name[:80]})" * bool(name), str(error))
    if is_empty:
        raise Unreadable("it is empty")


def _fields(line: str) -> tuple[str, str, str]:
    try:
        record = json.loads(line, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise Unreadable('each line must be one object, with "title" and "text"')
    record = {key.strip().lower(): value for key, value in record.items()} | record
    id, title, text = record.get("id", record.get("_id")), record.get("title"), record.get("text")
    if not isinstance(text, str):
        raise Unreadable('it has no "text" that is a string')
    if not isinstance(title, str | None):
        raise Unreadable('its "title" is not a string')
    title, text = (title or "").replace("\0", "").strip(), text.replace("\0", "")
    return id if id and isinstance(id, str) else title, title, text
