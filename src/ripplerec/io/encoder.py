"""Sentence models in ONNX form: finding their files, and turning texts into vectors.

Only weights, a tokenizer and settings are read. No code from a model's repository runs.
"""

import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64

from ripplerec.data.embeddings import EncoderId, unit_rows
from ripplerec.errors import InputError, RipplerecError, require_extra
from ripplerec.kernels.csr import Array
from ripplerec.kernels.threads import in_blocks
from ripplerec.progress import track

SUGGESTED = "Xenova/all-MiniLM-L6-v2"
PINNED = {SUGGESTED: "751bff37182d3f1213fa05d7196b954e230abad9"}
FOLDER_VARIABLE = "RIPPLEREC_ENCODER"  # where this machine keeps a copy of a model's encoder
USUAL_TOKENS, MAX_TOKENS = 256, 512  # read of a text: if the model does not say, and at most

# The first of these that a model has is used. Quantised weights are faster, and a quarter the size.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING, LENGTH, PROMPTS = SETTINGS = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")


class EncoderMissing(RipplerecError):
    """The sentence model that made a model's vectors is not on this machine."""


class Encoder:
    """A sentence model, ready to run. Any number of threads may share it."""

    def __init__(self, folder: Path, name: str, revision: str | None) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights = _weights(folder, name)
        self.id = EncoderId(name, revision, _checksum(folder, weights))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts are shared among our own threads.
        options.log_severity_level = 4
        try:
            pooling, length, prompts = (_settings(folder / file) for file in SETTINGS)
            self._pooling, self._prompts = _pooling_mode(pooling), prompts.get("prompts") or {}
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(
                min(length.get("max_seq_length") or USUAL_TOKENS, MAX_TOKENS)
            )
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [given.name for given in self._session.get_inputs()]
            outputs = [made.name for made in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self.size = len(self._vector("a"))
        except Exception as error:  # Both libraries raise plain exceptions.
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise InputError(f"Cannot use {name} as a sentence model: {cause}.") from error

    def documents(self, texts: list[str]) -> Array:
        """A row of length 1 for each item's text."""
        prompt = self._prompts.get("document") or self._prompts.get("passage") or ""
        rows = np.empty((len(texts), self.size), np.float32)

        def embed(start: int, stop: int) -> None:
            rows[start:stop] = unit_rows(
                np.array([self._vector(prompt + text) for text in texts[start:stop]])
            )
            advance(stop - start)

        if texts:
            with track("Embedding text", len(texts)) as advance:
                in_blocks(embed, len(texts), 64)
        return rows

    def query(self, text: str) -> Array:
        """A vector of length 1 for what someone searches for."""
        return unit_rows(self._vector((self._prompts.get("query") or "") + text)[None])[0]

    def n_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def _vector(self, text: str) -> Array:
        """One text at a time: a quantised model rounds by the range of its whole batch, so there
        a text's vector would depend on the others."""
        tokens = self._tokenizer.encode(text)
        ids = np.array([tokens.ids or [0]], np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {name: known[name] for name in self._inputs if name in known}
        states = self._session.run([self._output], feed)[0][0].astype(np.float32)
        return states if states.ndim == 1 else _POOLS[self._pooling](states)


def requested_encoder(request: str | os.PathLike[str], known: EncoderId | None = None) -> Encoder:
    """The encoder that a user names: a folder, or NAME[@REVISION] on the Hub.

    This is the one place that may download. A name without a revision keeps that of `known`.
    """
    require_libraries()
    if not isinstance(request, str | os.PathLike):
        raise InputError(f"embed takes a folder or a model's name, such as {SUGGESTED!r}.")
    if (folder := Path(request).expanduser()).is_dir():
        return Encoder(folder, str(folder.absolute()), None)
    if not isinstance(request, str) or not (match := _HUB_NAME.fullmatch(request)):
        raise InputError(
            f"--embed: {os.fspath(request)!r} is neither a folder nor the name of a model on the "
            f"Hugging Face Hub, such as {SUGGESTED}."
        )
    name, revision = match.groups()
    revision = revision or (known.revision if known and known.name == name else PINNED.get(name))
    cached = _cached(name, revision) if revision and _COMMIT.fullmatch(revision) else None
    folder = cached or _downloaded(name, revision)
    return _loaded(folder, name, folder.name)


def installed_encoder(wanted: EncoderId) -> Encoder:
    """The encoder that made a model's vectors, from this machine alone."""
    return _installed(wanted, os.environ.get(FOLDER_VARIABLE))


@lru_cache(4)
def _installed(wanted: EncoderId, copy: str | None) -> Encoder:
    try:
        require_libraries()
    except RipplerecError as error:
        raise EncoderMissing(str(error)) from None
    own = _cached(wanted.name, wanted.revision) if wanted.revision else Path(wanted.name)
    for folder in filter(None, [Path(copy) if copy else None, own]):
        if (weights := _find_weights(folder)) and _checksum(folder, weights) == wanted.checksum:
            return Encoder(folder, wanted.name, wanted.revision)
    fetch = f"run `hf download {wanted.name} --revision {wanted.revision}`, or "
    raise EncoderMissing(
        f"The sentence model {wanted.name} is not on this machine, or has changed. To use it, "
        f"{fetch if wanted.revision else ''}set {FOLDER_VARIABLE} to a folder with a copy."
    )


_loaded = lru_cache(2)(Encoder)  # A commit's files never change.
_POOLS = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
}


def require_libraries() -> None:
    require_extra("embed", "onnxruntime", "tokenizers", "huggingface_hub", purpose="Embedding text")


def _cached(name: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    # The tokenizer is downloaded last, so it marks a whole download.
    file = try_to_load_from_cache(name, TOKENIZER, revision=revision)
    return Path(file).parent if isinstance(file, str) and _find_weights(Path(file).parent) else None


def _downloaded(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    try:
        info = model_info(name, revision=revision)
        files = {file.rfilename for file in info.siblings or ()}
        if weights := next((file for file in WEIGHTS if file in files), None):
            for file in (weights, *(file for file in SETTINGS if file in files), TOKENIZER):
                path = hf_hub_download(name, file, revision=info.sha)
            return Path(path).parent
    except Exception as error:  # of the Hub's client, or of its HTTP library
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"--embed: {name!r} is not a folder, and cannot be downloaded: {cause}."
        ) from error
    raise InputError(f"--embed: {name} has no ONNX weights. Try {SUGGESTED}.")


def _find_weights(folder: Path) -> Path | None:
    return next((folder / file for file in WEIGHTS if (folder / file).is_file()), None)


def _weights(folder: Path, name: str) -> Path:
    if not (weights := _find_weights(folder)) or not (folder / TOKENIZER).is_file():
        raise InputError(
            f"--embed: {name} must hold {TOKENIZER}, and model.onnx or onnx/model.onnx."
        )
    return weights


def _checksum(folder: Path, weights: Path) -> str:
    digest = xxh3_64()
    for path in (weights, *(folder / file for file in (TOKENIZER, *SETTINGS))):
        if path.is_file():
            with path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
    return digest.hexdigest()


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _pooling_mode(settings: dict[str, Any]) -> str:
    """Sentence Transformers has written this both as a name and as a flag for each mode."""
    flags = [
        re.sub(r"^pooling_mode_|_tokens?$", "", key)
        for key, is_set in settings.items()
        if key.startswith("pooling_mode_") and is_set
    ]
    mode = settings.get("pooling_mode") or " and ".join(flags) or "mean"
    if not isinstance(mode, str) or mode not in _POOLS:
        raise ValueError(f"its pooling is {mode}, and not one of {', '.join(_POOLS)}")
    return mode
