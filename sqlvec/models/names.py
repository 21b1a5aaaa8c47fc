"""What a model's name means: `place[@revision][#file.onnx][#pooling=mode]`."""

import os
import re
from typing import NamedTuple

DEFAULT_MODEL = "all-MiniLM-L6-v2"
DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # an ONNX export of sentence-transformers' model
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

_DEFAULT_NAMES = (DEFAULT_MODEL, DEFAULT_REPOSITORY, "sentence-transformers/all-MiniLM-L6-v2")
_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}")  # of a folder's files, or a commit


class Name(NamedTuple):
    """A name's parts. As a string it is the same for all spellings of one model."""

    place: str  # the default model, an absolute path, or a repository on the hub
    revision: str = ""
    weights: str = ""
    pooling: str = ""

    def __str__(self) -> str:
        parts = zip(("", "@", "#", "#pooling="), self, strict=True)
        return "".join(mark + part for mark, part in parts if part)

    @property
    def is_pinned(self) -> bool:
        """Whether it can mean only one set of files."""
        return self.place == DEFAULT_MODEL or _DIGEST.fullmatch(self.revision) is not None

    @property
    def has_files(self) -> bool:
        """Whether it names a model that could be found without being registered."""
        return self.place == DEFAULT_MODEL or "/" in self.place or os.path.isabs(self.place)

    def at(self, revision: str) -> "Name":
        return self._replace(revision=revision)


def parse(text: str) -> Name:
    text, _, pooling = text.partition("#pooling=")
    whole, _, weights = text.partition("#")
    place, _, revision = whole.rpartition("@")
    if not place or (_is_folder(whole) and not _DIGEST.fullmatch(revision)):
        place, revision = whole, ""
    if place in _DEFAULT_NAMES and revision in ("", DEFAULT_REVISION):
        place, revision = DEFAULT_MODEL, ""
    elif place == DEFAULT_MODEL:
        place = DEFAULT_REPOSITORY
    elif _is_folder(place):
        place = os.path.abspath(os.path.expanduser(place))
    return Name(place, revision, weights, pooling)


def _is_folder(place: str) -> bool:
    return place.startswith((".", "~")) or os.path.isabs(place) or os.path.isdir(place)
