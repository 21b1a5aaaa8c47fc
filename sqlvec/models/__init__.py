"""Embedding models, by name. This knows no SQL: `executor/embedding.py` makes `embed` of it."""

import os
import threading
from collections.abc import Callable
from typing import Any

from sqlvec import errors
from sqlvec.models.files import open_files
from sqlvec.models.model import Model, PythonModel, reporting
from sqlvec.models.names import DEFAULT_MODEL, parse
from sqlvec.models.onnx import OnnxModel
from sqlvec.models.pytorch import PyTorchModel

__all__ = [
    "DEFAULT_MODEL",
    "Model",
    "identity",
    "load_model",
    "loaded",
    "loaded_names",
    "pinned",
    "register_model",
]

_models: dict[str, Model] = {}  # by identity
_loading = threading.Lock()


def register_model(name: str, function: Callable[[list[str]], Any]) -> Model:
    """Let `embed(text, name)` call `function`, which gives a vector for each of a list of texts.

    It holds for this process. A database records only the name.

    >>> register_model("length", lambda texts: [[len(t), 1] for t in texts]).embed(["abc"])
    array([[3., 1.]], dtype=float32)
    """
    _check_name(name)
    if not callable(function):
        raise errors.InvalidParameterValue(
            f"a model must be a function, not {type(function).__name__}"
        )
    model = _models[name] = PythonModel(name, function)
    return model


def load_model(name: str | os.PathLike[str] | None = None, download: bool = True) -> Model:
    """Load the default model, a registered one, one in a folder, or one on the Hugging Face hub."""
    if isinstance(name, os.PathLike):
        name = os.path.abspath(name)
    key = identity(DEFAULT_MODEL if name is None else name)
    if key not in _models:
        with _loading:
            if key not in _models:
                _models[key] = _load(key, download)
    return _models[key]


def _load(name: str, download: bool) -> Model:
    with reporting(name, "cannot be loaded"):
        files = open_files(parse(name), download)
        if model := _models.get(files.pinned_name):
            return model
        weights = files.weights()
        model = OnnxModel(files, weights) if weights else PyTorchModel(files, download)
    files.note_complete()
    _models[model.pinned_name] = model
    return model


def pinned(name: str) -> str:
    """Add to a name the revision that it means now. This may ask the hub, but loads no model."""
    parts = parse(key := identity(name))
    if parts.is_pinned or not parts.has_files:
        return name
    if key in _models:
        return _models[key].pinned_name
    with reporting(name, "cannot be loaded"):
        return open_files(parts, download=True).pinned_name


def loaded(name: str) -> Model | None:
    return _models.get(identity(name))


def loaded_names() -> list[str] | None:
    """Return the names by which another process can load the same models, or None if it cannot."""
    known = _models.copy()
    return None if any(isinstance(model, PythonModel) for model in known.values()) else [*known]


def identity(name: str) -> str:
    """Return a key that all the names of one model share. Nothing is loaded to find it."""
    _check_name(name)
    return name if name in _models else str(parse(name))


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise errors.InvalidParameterValue(f"{name!r} is not the name of a model")


def _after_fork() -> None:
    global _loading
    _loading = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
