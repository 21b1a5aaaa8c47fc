"""Cuts a text into chunks that a model reads whole."""

from collections.abc import Callable, Iterator

import regex

LONGEST_CHUNK = 1200  # characters, however many tokens a model reads: a chunk has one subject

# Where to cut, from the best place to the worst.
_CUTS = [
    regex.compile(pattern)
    for pattern in (
        r"\n\n",
        r"(?<!\b\p{Lu}\p{Ll}?)[.!?][\"'”’)]?\s(?!\p{Ll})|(?![.!?])\p{Sentence_Terminal}",
        r"\n",
        r"\s(?!\p{Lu})",
        r"\s",
        r"(?<!\u200d)(?=[^\p{Mark}\u200d])",  # not between a letter and its accent
    )
]


def split(text: str, share: Callable[[str], float]) -> Iterator[str]:
    """Yield all of `text` in pieces, which end with a paragraph or a sentence if they can.

    `share` tells what part of the model's room a piece takes. It is at most 1 for each, unless a
    single character takes more.
    """
    text = regex.sub(r"\n\s*\n", "\n\n", text.replace("\r\n", "\n")).strip("\ufeff").strip()
    start = 0
    while start < len(text):
        end = _end(text, start, LONGEST_CHUNK)
        while (taken := share(piece := text[start:end].strip())) > 1 and end - start > 1:
            end = _end(text, start, max(int((end - start) / taken), 1))
        if piece:
            yield piece
        start = end


def _end(text: str, start: int, size: int) -> int:
    """Choose where a piece of up to `size` characters ends. It leaves no scrap for the last."""
    if len(text) - start <= size:
        return len(text)
    first, last = start + max(size // 3, 1), min(start + size, len(text) - size // 6)
    places = ([match.end() for match in cut.finditer(text, first, last)] for cut in _CUTS)
    return next(filter(None, places), [last])[-1]
