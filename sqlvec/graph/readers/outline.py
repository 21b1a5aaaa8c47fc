"""Extracts from a page of HTML the text that a reader sees, under its headings."""

from __future__ import annotations

import re
from typing import Any

from sqlvec.graph.documents import (
    Section,
)

UNSEEN = re.compile("title|script|style|template|noscript|nav|svg|iframe|select|button")
_HEADING = re.compile("h[1-6]")
_BLOCK = re.compile(
    "p|div|pre|blockquote|ul|ol|dl|table|section|article|main|header|footer|aside|figure|"
    "figcaption|caption|hr|form|address|details|summary"
)
# These tags need not be closed, so only where they open is sure.
_OPENINGS = {"br": "\n", "tr": "\n", "td": " | ", "th": " | "} | dict.fromkeys(
    ["li", "dt", "dd"], "\n- "
)


def outline(page: Any) -> tuple[str, list[Section]]:
    """Return the first top heading, and the text that a reader sees under each heading."""
    from bs4.element import NavigableString  # bs4 has parsed the page

    sections: list[tuple[str, list[str]]] = [("", [])]
    title, stack = "", [(page, False)]
    while stack:  # not by recursion, since unclosed tags nest without end
        node, is_verbatim = stack.pop()
        parts = sections[-1][1]
        if type(node) is str:
            parts.append(node)
        elif type(node) is NavigableString:
            if node.strip() or not node.parent or node.parent.name != "tr":
                parts.append(str(node) if is_verbatim else re.sub(r"\s+", " ", node))
        elif not node.name or UNSEEN.fullmatch(node.name) or node.has_attr("hidden"):
            continue
        elif node.name == "img":
            parts.append(node.get("alt", ""))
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
