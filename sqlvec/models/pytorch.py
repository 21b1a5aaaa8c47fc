"""A model that has no ONNX export, run by sentence-transformers if that is installed."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from sqlvec import errors
from sqlvec.models.model import Embedded, Model, batches_by_length, reporting
from sqlvec.types.base import Array
from sqlvec.types.vector import VECTOR

_BATCH = 16  # texts


class PyTorchModel(Model):
    max_tokens: int

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if not find_spec("sentence_transformers"):  # with PyTorch, too large for an extra
            raise errors.FeatureNotSupported(
                f'model "{name}" has no ONNX export, so it needs: pip install sentence-transformers'
            )
        load = import_module("sentence_transformers").SentenceTransformer
        try:
            self._model = load(name, local_files_only=True)
        except Exception:  # what it raises for a half-filled cache depends on the missing file
            self._model = load(name)
        self.max_tokens = self._model.max_seq_length

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[Array, Embedded]]:
        for rows, some in batches_by_length(texts, _BATCH):
            with reporting(self.name, "failed"):
                vectors = self._model.encode(some, show_progress_bar=False)
                tokens = self._model.tokenizer(
                    some, truncation=True, max_length=self.max_tokens + 1
                )
            truncated = np.array([len(ids) > self.max_tokens for ids in tokens["input_ids"]])
            yield rows, Embedded(VECTOR.narrow(vectors), truncated)
