"""A sentence-transformers model, run from its ONNX export as its own settings say."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sqlvec import errors
from sqlvec.extras import require
from sqlvec.models.files import Files, no_pooling
from sqlvec.models.model import Embedded, Model, reporting
from sqlvec.types.base import Array
from sqlvec.types.vector import VECTOR
from sqlvec.types.vector_functions import normalize

_BATCH_TOKENS = 1024  # so that a batch stays in the CPU's cache, and a cancel is soon seen
_USUAL_MAX_TOKENS = 512
_ALL_TOKENS = 1 << 30
_PROBES = ("The old ferry crosses the bay 12 times a day, unless there is fog!", "a map")
_CHARACTERS_PER_TOKEN = 100  # at most; what lies beyond that many is not even tokenised

# From the states of one text's tokens. Several are joined end to end, in this order.
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}
_POOLING_FLAGS = {"cls": "cls_token", "max": "max_tokens", "mean": "mean_tokens"}


class OnnxModel(Model):
    max_tokens: int

    def __init__(self, files: Files, weights: Path) -> None:
        super().__init__(name := str(files.name), files.pinned_name)
        self._runtime = require("onnxruntime", "embed", "embed()")
        self._runtime.disable_telemetry_events()
        self._sessions: dict[int, Any] = {}
        self._read_settings(files, modules := files.modules())
        self._tokenizer = cache(partial(_tokenizer, files.tokenizer()))  # by the most tokens kept
        self._tokenizer(self.max_tokens + 1)
        self._weights = str(weights)
        session = self._session()
        self._inputs = {each.name for each in session.get_inputs()}
        outputs = [each.name for each in session.get_outputs()]
        # An export may hold the whole model, and then there is nothing left to do.
        self._is_whole = "sentence_embedding" in outputs
        self._output = "sentence_embedding" if self._is_whole else outputs[0]
        if not self._is_whole and (
            rest := modules.keys() - {"Transformer", "Pooling", "Normalize"}
        ):
            raise errors.unsupported(f'the {min(rest)} layer of model "{name}"')
        if not (self._is_whole or self._poolings):
            raise no_pooling(files.name)

    def _read_settings(self, files: Files, modules: dict[str, str]) -> None:
        settings = files.settings("sentence_bert_config.json")
        self.max_tokens = settings.get("max_seq_length") or min(
            int(files.settings("tokenizer_config.json").get("model_max_length", _USUAL_MAX_TOKENS)),
            files.settings("config.json").get("max_position_embeddings", _USUAL_MAX_TOKENS),
        )
        self._lowers = settings.get("do_lower_case", False)
        self._normalizes = "Normalize" in modules
        folder = modules.get("Pooling")
        pooling = files.settings(f"{folder}/config.json", is_needed=True) if folder else {}
        modes = [files.name.pooling] if files.name.pooling else _pooling_modes(pooling)
        if unknown := set(modes) - _POOLINGS.keys():
            raise errors.InvalidParameterValue(
                f'"{min(unknown)}" is not one of the pooling modes: {", ".join(_POOLINGS)}'
            )
        self._poolings = [_POOLINGS[mode] for mode in modes]
        usage = files.settings("config_sentence_transformers.json")
        prompt = usage.get("default_prompt_name")
        self._prompt = usage["prompts"][prompt] if prompt else ""
        if self._prompt and not pooling.get("include_prompt", True):
            raise errors.unsupported(
                f'leaving the prompt of model "{self.name}" out of its pooling'
            )

    def _session(self) -> Any:
        """Return this process's ONNX session.

        A fork loses a session's threads, and even to free it would wait for them.
        """
        if (process := os.getpid()) not in self._sessions:
            options = self._runtime.SessionOptions()
            options.log_severity_level = 4  # what goes wrong is raised
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._sessions[process] = self._runtime.InferenceSession(
                self._weights, options, ["CPUExecutionProvider"]
            )
        return self._sessions[process]

    @cached_property
    def _takes_batches(self) -> bool:
        """Find out whether a text gets the same vector in company as alone.

        It does not if the weights are quantised dynamically, to the range of a whole batch, or if
        the model reads its padding.
        """
        tokens = [self._tokenize(text)[0] for text in _PROBES]
        alone = np.concatenate([self._run([each]) for each in tokens])
        return bool(np.linalg.norm(self._run(tokens) - alone) <= 1e-4 * np.linalg.norm(alone))

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[Array, Embedded]]:
        with reporting(self.name, "cannot read a text"):
            tokens, truncated = zip(*map(self._tokenize, texts), strict=True)
        # Texts of like length need little padding. The longest of a batch is its first.
        by_length, start = np.argsort([-len(ids) for ids in tokens], kind="stable"), 0
        while start < len(texts):
            with reporting(self.name, "failed"):
                room = _BATCH_TOKENS if len(texts) > 1 and self._takes_batches else 0
                size = max(room // len(tokens[by_length[start]]), 1)
                rows = by_length[start : start + size]
                vectors = self._run([tokens[i] for i in rows])
            yield rows, Embedded(vectors, np.array([truncated[i] for i in rows]))
            start += size

    def _encode(self, text: str, max_tokens: int) -> Sequence[int]:
        read = self._prompt + text
        ids: Sequence[int] = (
            self._tokenizer(max_tokens).encode(read.lower() if self._lowers else read).ids
        )
        return ids

    def _count_tokens(self, text: str) -> int:
        with reporting(self.name, "cannot read a text"):
            count = len(self._encode(text := text.strip(), _ALL_TOKENS))
        return max(count, -(-len(text) // _CHARACTERS_PER_TOKEN))

    def _tokenize(self, text: str) -> tuple[Array, bool]:
        text, longest = text.strip(), self.max_tokens * _CHARACTERS_PER_TOKEN
        ids = self._encode(text[:longest], self.max_tokens + 1)
        if is_cut := len(ids) > self.max_tokens:
            ids = self._encode(text[:longest], self.max_tokens)
        return np.array(ids or [0], np.int32), is_cut or len(text) > longest

    def _run(self, tokens: list[Array]) -> Array:
        mask = np.arange(len(tokens[0])) < np.array([[len(each)] for each in tokens])
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        offered = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape, np.int64)[1],
        }
        feed = {name: value for name, value in offered.items() if name in self._inputs}
        (output,) = self._session().run([self._output], feed)
        if not self._is_whole:
            output = [
                np.concatenate([pool(states[: len(each)]) for pool in self._poolings])
                for states, each in zip(output, tokens, strict=True)
            ]
        vectors = VECTOR.narrow(VECTOR.numbers_of(output, 2))
        return normalize(vectors) if self._normalizes else vectors


def _tokenizer(path: Path, max_tokens: int) -> Any:
    """Load a tokenizer that truncates and does not pad.

    transformers holds `tokenizers` below version 1, so the options go in by way of the file.
    """
    cut = {"max_length": max_tokens, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    text = msgspec.json.encode({**parts, "padding": None, "truncation": cut}).decode()
    tokenizer = require("tokenizers", "embed", "embed()").Tokenizer.from_str(text)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _pooling_modes(settings: dict[str, Any]) -> list[str]:
    """Return the pooling modes that the settings ask for.

    Newer files name the modes, and older ones have a flag for each.
    """
    if named := settings.get("pooling_mode"):
        return [named] if isinstance(named, str) else list(named)
    flagged = (m for m in _POOLINGS if settings.get(f"pooling_mode_{_POOLING_FLAGS.get(m, m)}"))
    return list(flagged)
