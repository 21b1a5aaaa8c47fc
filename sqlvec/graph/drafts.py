"""A document on its way into the graph, cut into chunks."""

from collections.abc import Iterator

import msgspec
import regex
import xxhash

from sqlvec.graph.documents import Parsed
from sqlvec.graph.extraction import Extraction
from sqlvec.graph.names import LONGEST_NAME
from sqlvec.graph.schema import DOCUMENT

CHUNK = 1200  # characters, which is about what the default model reads
_LONGEST_TITLE = 5 * LONGEST_NAME

# Where to cut, from the best place to the worst.
_CUTS = [
    regex.compile(pattern)
    for pattern in (
        r"\n\n",
        r"(?<!\b\p{Lu}\p{Ll}?)[.!?][\"'”’)]?\s(?!\p{Ll})|[。！？]",
        r"\n",
        r"\s(?!\p{Lu})",
        r"\s",
    )
]


class Chunk(msgspec.Struct, omit_defaults=True):
    heading: str  # the title, and then the section
    section: str
    text: str
    found: Extraction | None = None
    meanings: dict[str, tuple[str, str]] = {}  # the name and type for which a short name stands

    @property
    def passage(self) -> str:
        """What an extractor reads. A name may stand only in the section's heading."""
        return f"{self.section}\n\n{self.text}" if self.section else self.text

    @property
    def embedded_text(self) -> str:
        return f"{self.heading}\n{self.text}"


class Definition(msgspec.Struct, array_like=True):
    """A name for the document itself or, with a meaning, for another entity."""

    name: str
    meaning: str | None = None
    type: str | None = None


class Draft(msgspec.Struct, omit_defaults=True):
    title: str
    chunks: list[Chunk]
    extractor: str = ""
    type: str = DOCUMENT
    definitions: list[Definition] = []

    def digest(self) -> str:
        content = self.title, [(chunk.heading, chunk.text) for chunk in self.chunks]
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode(content))


def draft_of(document: Parsed) -> Draft:
    title = " ".join(document.title.split())[:_LONGEST_TITLE]
    chunks, above = [], list[str]()
    for heading, text in document.sections:
        # A heading with nothing under it belongs with the next.
        above += [heading[:LONGEST_NAME]] if heading not in ("", title) else []
        if parts := list(split(text)):
            section = " / ".join(above[-3:])
            chunks += [Chunk(f"{title} / {section}" if above else title, section, p) for p in parts]
            above = []
    if above:
        chunks.append(Chunk(title, "", "\n".join(above)[:CHUNK]))
    return Draft(title, chunks)


def split(text: str) -> Iterator[str]:
    """Pieces of up to CHUNK characters, which end with a paragraph or a sentence if they can."""
    text = regex.sub(r"\n\s*\n", "\n\n", text.replace("\r\n", "\n")).strip("\ufeff").strip()
    start = 0
    while len(text) - start > CHUNK:
        # The last piece is not left as a scrap.
        first, last = start + CHUNK // 3, min(start + CHUNK, len(text) - CHUNK // 6)
        places = ([match.end() for match in cut.finditer(text, first, last)] for cut in _CUTS)
        end = next(filter(None, places), [last])[-1]
        if piece := text[start:end].strip():
            yield piece
        start = end
    if piece := text[start:].strip():
        yield piece
