"""Cuts a document into chunks, on its way into the graph."""

import msgspec
import xxhash

from sqlvec import Model
from sqlvec.graph.documents import Parsed
from sqlvec.graph.extraction import Extraction
from sqlvec.graph.names import LONGEST_NAME
from sqlvec.graph.schema import DOCUMENT

_LONGEST_TITLE = 5 * LONGEST_NAME
_HEADINGS_KEPT = 3
_HEADING_SHARE = 0.5  # of the model's tokens, at most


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


class ChunkedDocument(msgspec.Struct, omit_defaults=True):
    title: str
    chunks: list[Chunk]
    extractor: str = ""
    type: str = DOCUMENT
    definitions: list[Definition] = []

    def digest(self) -> str:
        content = self.title, [(chunk.heading, chunk.text) for chunk in self.chunks]
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode(content))


def chunk_document(document: Parsed, model: Model) -> ChunkedDocument:
    """Cut a document into chunks that `model` reads whole, each with its title and heading."""
    whole_title = " ".join(document.title.split())
    title, chunks, above = whole_title[:_LONGEST_TITLE], list[Chunk](), list[str]()
    # What does not fit into a chunk's heading goes into the text, so that it is still embedded.
    unsaid = [whole_title] * (_shortened(title, model) != whole_title)

    for heading, text in document.sections:
        # A heading with nothing under it belongs with the next.
        above += [heading] if heading not in ("", title) else []
        if text.strip("\ufeff").strip():
            section = " / ".join(each[:LONGEST_NAME] for each in above[-_HEADINGS_KEPT:])
            heading = _shortened(f"{title} / {section}" if section else title, model)
            unsaid += [each for each in above if each not in heading]
            parts = model.split("\n\n".join([*unsaid, text]), f"{heading}\n")
            chunks += [Chunk(heading, section, part) for part in parts]
            above, unsaid = [], []
    heading = _shortened(title, model)
    chunks += [Chunk(heading, "", part) for part in model.split("\n".join(above), f"{heading}\n")]
    return ChunkedDocument(title, chunks)


def _shortened(heading: str, model: Model) -> str:
    """Cut a heading's end off until it leaves room for a text."""
    while heading and (share := model.share(heading)) > _HEADING_SHARE:
        heading = heading[: int(len(heading) * _HEADING_SHARE / share)]
    return heading
