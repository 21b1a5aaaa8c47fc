"""A model that has no ONNX export, run by sentence-transformers if that is installed."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from sqlvec import errors
from sqlvec.models.files import Files, no_pooling
from sqlvec.models.model import Embedded, Model, batches_by_length, reporting
from sqlvec.types.base import Array
from sqlvec.types.vector import VECTOR

_BATCH = 16  # texts


class PyTorchModel(Model):
    max_tokens: int

    def __init__(self, files: Files, download: bool) -> None:
        super().__init__(name := str(files.name), files.pinned_name)
        if not find_spec("sentence_transformers"):  # with PyTorch, too large for an extra
            raise errors.FeatureNotSupported(
                f'model "{name}" has no ONNX export, so it needs: pip install sentence-transformers'
            )
        # Without settings, sentence-transformers would take the mean and only log it.
        if not (files.modules() or files.name.pooling):
            raise no_pooling(files.name)
        if files.name.pooling and (files.modules() or files.name.pooling != "mean"):
            raise errors.unsupported(
                f'choosing the pooling of model "{name}", which has no ONNX file,'
            )
        loader = import_module("sentence_transformers").SentenceTransformer
        load = partial(loader, files.name.place, revision=files.revision)
        try:
            self._model = load(local_files_only=True)
        except Exception:  # what it raises for a half-filled cache depends on the missing file
            if not download:
                raise
            self._model = load()
        self.max_tokens = self._model.max_seq_length

    def _count_tokens(self, text: str) -> int:
        prompt = self._model.prompts.get(self._model.default_prompt_name) or ""
        with reporting(self.name, "cannot read a text"):
            return len(self._model.tokenizer(prompt + text, verbose=False)["input_ids"])

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[Array, Embedded]]:
        for rows, some in batches_by_length(texts, _BATCH):
            with reporting(self.name, "failed"):
                vectors = self._model.encode(some, show_progress_bar=False)
            truncated = np.array([self._count_tokens(text) > self.max_tokens for text in some])
            yield rows, Embedded(VECTOR.narrow(vectors), truncated)
