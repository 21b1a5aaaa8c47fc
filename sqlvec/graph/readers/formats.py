"""Reads the title and sections of a file that is one document."""

from __future__ import annotations

import html
import io
import logging
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from sqlvec.extras import require
from sqlvec.graph.documents import (
    LONGEST_TEXT,
    Section,
    Unreadable,
    check_length,
)
from sqlvec.graph.readers.outline import UNSEEN, outline

_LARGEST_PDF = 200_000_000  # bytes
_LARGEST_PAGE = 25_000_000
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PLAINER = str.maketrans({"\r": "\n", "\xa0": " ", "\0": None})
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(\w[\w-]* *[:=].*?\n)\1[ \t]*\n", re.DOTALL)
_STATED_TITLE = re.compile(r"""^title *[:=] *(["']?)(.*\w.*?)\1 *$""", re.MULTILINE | re.IGNORECASE)
_DEEPEST_MARKDOWN = 100  # levels; markdown-it drops what is nested deeper
_OPENING_TAG = re.compile(r"<([A-Za-z][\w-]*)([^<>]*)>")
_NEVER_CLOSED = ("br", "hr", "img", "wbr")
_SELDOM_CLOSED = ("p", "li", "dt", "dd", "tr", "td", "th")

# pypdf logs what it repairs, and Python would print that for want of a handler.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def _library(module: str) -> Any:
    return require(module, "graph", "reading documents")


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding:
        decoded = data.decode(encoding).removeprefix("\ufeff")
    else:
        detect = _library("charset_normalizer").from_bytes
        decoded = detect(data, cp_isolation=_USUAL_ENCODINGS, preemptive_behaviour=False).best()
    if decoded is None or (text := str(decoded)).count("\0") > max(len(text) // 50, 1):
        raise Unreadable("it is not text, or its encoding must be named, as in --encoding cp1251")
    return text.replace("\r\n", "\n").translate(_PLAINER)


def _text(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    return "", [Section("", _decode(data, encoding))]


@cache
def _markdown_parser() -> Any:
    parser = _library("markdown_it").MarkdownIt("commonmark", {"maxNesting": _DEEPEST_MARKDOWN})
    parser.add_render_rule("html_block", _raw_html)
    parser.add_render_rule("html_inline", _raw_html)
    return parser.enable(["table", "strikethrough"])


def _raw_html(renderer: Any, tokens: Any, at: int, options: Any, env: dict[str, Any]) -> str:
    """Keep as text what only looks like a tag, as in `Vec<u8>`: nothing closes it."""

    def render(tag: re.Match[str]) -> str:
        name, is_set = tag[1], "=" in tag[2] and not UNSEEN.fullmatch(tag[1].lower())
        is_markup = name in env["closed"] or name.lower() in _NEVER_CLOSED or name in _SELDOM_CLOSED
        return tag[0] if is_markup or is_set else html.escape(tag[0])

    return _OPENING_TAG.sub(render, tokens[at].content)


def _markdown(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    text, stated = _decode(data, encoding), None
    if front := _FRONT_MATTER.match(text):
        text, stated = text[front.end() :], _STATED_TITLE.search(front[2])
    parser = _markdown_parser()
    blocks = parser.parse(text)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    raw = "".join(token.content for token in tokens if token.type.startswith("html"))
    env = {"closed": set(re.findall(r"</([\w-]+)", raw))}
    rendered = parser.renderer.render(blocks, parser.options, env)
    page = _library("bs4").BeautifulSoup(rendered, "html.parser")
    heading, sections = outline(page)
    return stated[2] if stated else heading, sections


def _html(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    bs4 = _library("bs4")
    declared = bs4.dammit.EncodingDetector.find_declared_encoding(data, is_html=True)
    if declared and not encoding:
        page = bs4.BeautifulSoup(io.BytesIO(data), "html.parser")
    else:
        page = bs4.BeautifulSoup(io.StringIO(_decode(data, encoding)), "html.parser")
    heading, sections = outline(page)
    is_stated = page.title and not page.title.find_parent("svg")
    return (page.title.get_text().strip() if is_stated else "") or heading, sections


def _pdf(data: bytes, encoding: str | None) -> tuple[str, list[Section]]:
    reader, pages, length = _library("pypdf").PdfReader(io.BytesIO(data)), [], 0
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password")
    for page in reader.pages:
        pages.append(page.extract_text())
        check_length(length := length + len(pages[-1]))
    # A PDF has lines, not paragraphs, and a name may run from one to the next.
    text = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", "\n\n".join(pages).replace("\0", ""))
    if not text.strip():
        raise Unreadable("it has no text; a scan needs OCR first")
    title = str((reader.metadata and reader.metadata.title) or "")
    is_placeholder = re.fullmatch(r"(?i)\(?(untitled|anonymous)\)?|.*\.(docx?|dvi|tex|pdf)", title)
    return "" if is_placeholder else title, [Section("", text)]


_Reader = Callable[[bytes, str | None], tuple[str, list[Section]]]
READERS: dict[str, tuple[_Reader, int]] = {
    **dict.fromkeys([".txt", ".text", ".rst"], (_text, LONGEST_TEXT)),
    **dict.fromkeys([".md", ".markdown"], (_markdown, LONGEST_TEXT)),
    **dict.fromkeys([".html", ".htm", ".xhtml"], (_html, _LARGEST_PAGE)),
    ".pdf": (_pdf, _LARGEST_PDF),
}
