"""What a model's name means, and where its files are: in a folder, or on the Hugging Face hub."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from sqlvec import errors
from sqlvec.extras import require

DEFAULT_MODEL = "all-MiniLM-L6-v2"

_DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # an ONNX export of the next
_DEFAULT_ALIASES = (_DEFAULT_REPOSITORY, "sentence-transformers/all-MiniLM-L6-v2")
# The export leaves out how the original is to be used.
_DEFAULT_SETTINGS: dict[str, Any] = {
    "modules.json": [{"type": "Normalize", "path": ""}],
    "sentence_bert_config.json": {"max_seq_length": 256},
}
_USUAL_WEIGHTS = ("onnx/model.onnx", "model.onnx")


def canonical_name(name: str) -> str:
    """A name is a place, and may end in `#` and the path of one of the ONNX files there."""
    place, mark, weights = name.partition("#")
    if place in (DEFAULT_MODEL, *_DEFAULT_ALIASES):
        place = DEFAULT_MODEL
    elif place.startswith((".", "~")) or os.path.isabs(place) or os.path.isdir(place):
        place = os.path.abspath(os.path.expanduser(place))
    return place + mark + weights


class Files(ABC):
    def __init__(self, place: str, weights: str) -> None:
        self.place = place
        self._weights = weights

    @abstractmethod
    def find(self, name: str) -> Path | None:
        """The file, on this machine; None if the model has no such file."""

    def settings(self, name: str) -> Any:
        """The content of a JSON file; empty if there is none."""
        if self.place == DEFAULT_MODEL:
            return _DEFAULT_SETTINGS.get(name, {})
        path = self.find(name)
        return msgspec.json.decode(path.read_bytes()) if path else {}

    def tokenizer(self) -> Path:
        if path := self.find("tokenizer.json"):
            return path
        raise missing(self.place, "there is no tokenizer.json by that name")

    def weights(self) -> Path | None:
        """The ONNX file; None for a model that has only other weights."""
        for name in (self._weights,) if self._weights else _USUAL_WEIGHTS:
            if path := self.find(name):
                if self.place != DEFAULT_MODEL:
                    self.find(f"{name}_data")  # where a large model keeps its numbers
                return path
        if self._weights or not (self.settings("modules.json") or self.settings("config.json")):
            wanted = self._weights or "model.onnx or config.json"
            raise missing(self.place, f"there is no {wanted} by that name")
        return None

    def note_complete(self) -> None:  # noqa: B027
        """The model has loaded, so it can do without the files that were not found."""


def open_files(name: str, download: bool) -> Files:
    """`name` is canonical."""
    place, _, weights = name.partition("#")
    if os.path.isabs(place):
        if not os.path.isdir(place):
            raise missing(place, "there is no such folder")
        return _Folder(place, weights)
    if place != DEFAULT_MODEL and "/" not in place:
        raise missing(place, "this process has not registered it")
    return _Repository(place, weights, download)


def missing(name: str, reason: str) -> errors.Error:
    return errors.UndefinedObject(
        f'model "{name}" was not found, as {reason}: name a folder or a Hugging Face model '
        "(owner/name), or call sqlvec.register_model first"
    )


class _Folder(Files):
    def find(self, name: str) -> Path | None:
        path = Path(self.place, name)
        return path if path.is_file() else None


class _Repository(Files):
    """The hub is asked only about a file that it has never been asked about."""

    def __init__(self, place: str, weights: str, download: bool) -> None:
        super().__init__(place, weights)
        self._hub = require("huggingface_hub", "embed", "embed()")
        self._id = _DEFAULT_REPOSITORY if place == DEFAULT_MODEL else place
        self._download = download
        self._absent: list[Path] = []

    def find(self, name: str) -> Path | None:
        cached = self._hub.try_to_load_from_cache(self._id, name)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        # The hub's client remembers a file's absence only if the server names a commit with it,
        # which mirrors do not.
        notes = Path(self._hub.constants.HF_ASSETS_CACHE, "sqlvec", self._id.replace("/", "--"))
        note = notes / f"no {name.replace('/', '--')}"
        if note.exists():
            return None
        path = self._fetch(name)
        if path is None:
            self._absent.append(note)
        return path

    def note_complete(self) -> None:
        for note in self._absent:
            with suppress(OSError):  # the cache may be read-only
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()

    def _fetch(self, name: str) -> Path | None:
        if not self._download:
            raise errors.UndefinedObject(
                f'model "{self.place}" has not been downloaded, which a view or function may not '
                "do: run SELECT embed('') to get it"
            )
        try:
            return Path(self._hub.hf_hub_download(self._id, name))
        except Exception as error:  # its HTTP library's errors come through too
            responses = (getattr(each, "response", None) for each in (error, error.__cause__))
            statuses = {getattr(response, "status_code", None) for response in responses}
            if 404 in statuses:
                return None
            if statuses & {401, 403}:
                raise missing(self.place, "the hub has no such model that you may read") from error
            raise errors.IoError(
                f'model "{self.place}" could not be downloaded ({type(error).__name__}): '
                f"try again when online, or copy {self._id} from the hub to a folder and name that"
            ) from error
