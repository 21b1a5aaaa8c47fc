"""A model's files, all of one revision: in a folder, or on the Hugging Face hub."""

import hashlib
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from sqlvec import errors
from sqlvec.extras import require
from sqlvec.models.names import DEFAULT_MODEL, DEFAULT_REPOSITORY, DEFAULT_REVISION, Name

# The default's export leaves out how the original is to be used.
_DEFAULT_SETTINGS: dict[str, Any] = {
    "modules.json": [{"type": "Pooling", "path": "1_Pooling"}, {"type": "Normalize", "path": ""}],
    "1_Pooling/config.json": {"pooling_mode": "mean"},
    "sentence_bert_config.json": {"max_seq_length": 256},
}
_TRANSFORMERS_SETTINGS = ("config.json", "tokenizer_config.json")
_SENTENCE_SETTINGS = ("modules.json", "sentence_bert_config.json")
_SETTINGS = ("config_sentence_transformers.json", *_TRANSFORMERS_SETTINGS, *_SENTENCE_SETTINGS)
_USUAL_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_PYTORCH_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


class Files(ABC):
    def __init__(self, name: Name) -> None:
        self.name = name
        self._onnx_names = (name.weights,) if name.weights else _USUAL_WEIGHTS

    @property
    @abstractmethod
    def revision(self) -> str:
        """What tells these files from others of the same name."""

    @abstractmethod
    def find(self, name: str, is_needed: bool = False) -> Path | None:
        """Return the file's path on this machine, or None if the model has no such file."""

    @property
    def pinned_name(self) -> str:
        return str(self.name if self.name.is_pinned else self.name.at(self.revision))

    def settings(self, name: str, is_needed: bool = False) -> Any:
        """Return the content of a JSON file, which is empty if there is none."""
        if self.name.place == DEFAULT_MODEL:
            return _DEFAULT_SETTINGS.get(name, {})
        path = self.find(name, is_needed)
        return msgspec.json.decode(path.read_bytes()) if path else {}

    def modules(self) -> dict[str, str]:
        """Return the folder of each of sentence-transformers' layers, by its class."""
        return {each["type"].split(".")[-1]: each["path"] for each in self.settings("modules.json")}

    def tokenizer(self) -> Path:
        if path := self.find("tokenizer.json", is_needed=True):
            return path
        raise missing(self.name.place, "there is no tokenizer.json by that name")

    def weights(self) -> Path | None:
        """Return the ONNX file, or None for a model that has only other weights."""
        # It is fetched last, so that a download which was cut short does not look complete.
        settings = {name: self.settings(name) for name in _SETTINGS}
        for name in self._onnx_names:
            if self.name.place != DEFAULT_MODEL:
                self.find(f"{name}_data")  # where a large model keeps its numbers
            if path := self.find(name):
                return path
        if self.name.weights or not (settings["modules.json"] or settings["config.json"]):
            wanted = self.name.weights or "model.onnx or config.json"
            raise missing(self.name.place, f"there is no {wanted} by that name")
        return None

    def note_complete(self) -> None:  # noqa: B027
        """Note that the model has loaded, and so can do without the files that were not found."""


def open_files(name: Name, download: bool) -> Files:
    if not name.has_files:
        raise missing(str(name), "this process has not registered it")
    return _Folder(name) if os.path.isabs(name.place) else _Repository(name, download)


def missing(name: str, reason: str) -> errors.Error:
    return errors.UndefinedObject(
        f'model "{name}" was not found, as {reason}: name a folder or a Hugging Face model '
        "(owner/name), or call sqlvec.register_model first"
    )


def no_pooling(name: Name) -> errors.Error:
    return errors.InvalidParameterValue(
        f'model "{name}" has no pooling settings (modules.json, and the config.json of its Pooling '
        "layer): add them, or end its name with #pooling=mean or #pooling=cls, as its makers say"
    )


class _Folder(Files):
    def __init__(self, name: Name) -> None:
        super().__init__(name)
        if not os.path.isdir(name.place):
            raise missing(name.place, "there is no such folder")
        if name.revision and name.revision != self.revision:
            raise errors.ObjectNotInPrerequisiteState(
                f'the files of model "{name.place}" have changed since revision {name.revision}: '
                "put the old ones back, or embed the column anew with ALTER COLUMN … SET EXPRESSION"
            )

    @cached_property
    def revision(self) -> str:
        """Digest the files that decide the vectors. Databases record this, so it cannot change."""
        layers = (f"{path}/config.json" for path in self.modules().values() if path)
        paths = [*map(self.find, (*_SETTINGS, "tokenizer.json", *layers))]
        if weights := self.weights():
            paths += [weights, self.find(f"{weights}_data")]
        else:
            folder = Path(self.name.place)
            paths += sorted([*folder.rglob("*.safetensors"), *folder.rglob("pytorch_model*.bin")])
        digest = xxhash.xxh3_128()
        for path in filter(None, paths):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    def find(self, name: str, is_needed: bool = False) -> Path | None:
        path = Path(self.name.place, name)
        return path if path.is_file() else None


class _Repository(Files):
    """A model's files on the hub.

    The hub is asked only about what the cache cannot answer, so a cached revision stays.
    """

    def __init__(self, name: Name, download: bool) -> None:
        super().__init__(name)
        self._hub = require("huggingface_hub", "embed", "embed()")
        self._id = DEFAULT_REPOSITORY if name.place == DEFAULT_MODEL else name.place
        self._download = download
        self._absent: list[Path] = []

    @cached_property
    def revision(self) -> str:
        if self.name.is_pinned:
            return self.name.revision or DEFAULT_REVISION
        branch = self.name.revision or "main"
        for look in (self._cached, self._fetch):
            for name in ("config.json", "modules.json", "tokenizer.json"):
                if path := look(name, branch):
                    return path.parent.name  # the cache has a folder for each commit
        raise missing(str(self.name), "there is no config.json or tokenizer.json by that name")

    @cached_property
    def _is_complete(self) -> bool:
        """Whether the cache has a whole model, whoever put it there."""

        def is_cached(name: str) -> bool:
            return self._cached(name, self.revision) is not None

        runs_on_pytorch = not self.name.weights and find_spec("sentence_transformers") is not None
        weights = (*self._onnx_names, *_PYTORCH_WEIGHTS * runs_on_pytorch)
        settings = _TRANSFORMERS_SETTINGS if self.name.pooling else _SENTENCE_SETTINGS
        return any(map(is_cached, weights)) and all(map(is_cached, settings))

    def _cached(self, name: str, revision: str) -> Path | None:
        cached = self._hub.try_to_load_from_cache(self._id, name, revision=revision)
        return Path(cached) if isinstance(cached, str) else None

    def find(self, name: str, is_needed: bool = False) -> Path | None:
        is_complete = self._is_complete  # as it was before this process fetched anything
        if (path := self._cached(name, self.revision)) or (is_complete and not is_needed):
            return path
        # The hub's client remembers a file's absence only if the server names a commit with it,
        # which mirrors do not.
        notes = Path(self._hub.constants.HF_ASSETS_CACHE, "sqlvec", self._id.replace("/", "--"))
        note = notes / self.revision / f"no {name.replace('/', '--')}"
        if note in self._absent or note.exists():
            return None
        if (path := self._fetch(name, self.revision)) is None:
            self._absent.append(note)
        return path

    def note_complete(self) -> None:
        for note in self._absent:
            with suppress(OSError):  # the cache may be read-only
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()

    def _fetch(self, name: str, revision: str) -> Path | None:
        place = self.name.place
        if not self._download:
            raise errors.UndefinedObject(
                f'model "{self.name}" has not been downloaded, which reading a database may not '
                "do: name it in SELECT embed('', name) or sqlvec.load_model(name) to get it"
            )
        try:
            return Path(self._hub.hf_hub_download(self._id, name, revision=revision))
        except Exception as error:  # its HTTP library's errors come through too
            responses = (getattr(each, "response", None) for each in (error, error.__cause__))
            statuses = {getattr(response, "status_code", None) for response in responses}
            if 404 in statuses:
                return None
            if statuses & {401, 403}:
                raise missing(place, "the hub has no such model that you may read") from error
            raise errors.IoError(
                f'model "{place}" could not be downloaded ({type(error).__name__}): '
                f"try again when online, or copy {self._id} from the hub to a folder and name that"
            ) from error
