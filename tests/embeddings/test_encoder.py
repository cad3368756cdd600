import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import huggingface_hub.constants
import numpy as np
import pytest

import ripplerec as rr
from ripplerec.io import encoder
from ripplerec.io.encoder import EncoderMissing, installed_encoder, requested_encoder
from ripplerec.kernels.threads import using_threads
from tests.encoders import tiny_encoder, word_table

WORDS = [["sofa", "couch"], ["red"], ["query"]]
TABLE = word_table(WORDS)
COMMIT = "a" * 40


def unit(vector):
    return vector / np.linalg.norm(vector)


def with_settings(folder, file, settings):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize(
    ("file", "settings", "expected"),
    [
        ("unread.json", {}, TABLE["red"] + TABLE["sofa"]),
        (encoder.POOLING, {"pooling_mode_cls_token": True}, TABLE["red"]),
        (encoder.POOLING, {"pooling_mode": "max"}, np.maximum(TABLE["red"], TABLE["sofa"])),
        (encoder.LENGTH, {"max_seq_length": 1}, TABLE["red"]),
    ],
)
def test_pooling_follows_the_model_s_settings(tmp_path, file, settings, expected):
    model = requested_encoder(with_settings(tiny_encoder(tmp_path, WORDS), file, settings))
    assert model.documents(["Red sofa"])[0] == pytest.approx(unit(expected), abs=1e-6)


def test_a_query_gets_the_model_s_prompt(tmp_path):
    prompts = {"prompts": {"query": "query "}}
    model = requested_encoder(
        with_settings(tiny_encoder(tmp_path, WORDS), encoder.PROMPTS, prompts)
    )
    assert model.query("sofa") == pytest.approx(unit(TABLE["query"] + TABLE["sofa"]), abs=1e-6)
    assert model.documents(["sofa"])[0] == pytest.approx(unit(TABLE["sofa"]), abs=1e-6)


def test_what_is_no_sentence_model_is_named(tmp_path):
    with pytest.raises(rr.InputError, match="neither a folder nor the name"):
        requested_encoder(str(tmp_path / "absent"))
    with pytest.raises(rr.InputError, match=r"must hold tokenizer\.json"):
        requested_encoder(tmp_path)
    odd = {"pooling_mode_weightedmean_tokens": True}
    with pytest.raises(rr.InputError, match="its pooling is weightedmean"):
        requested_encoder(
            with_settings(tiny_encoder(tmp_path / "odd", WORDS), encoder.POOLING, odd)
        )
    (tiny_encoder(tmp_path, WORDS) / "onnx" / "model.onnx").write_text("a Git LFS pointer")
    with pytest.raises(rr.InputError, match=r"Cannot use .* as a sentence model"):
        requested_encoder(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub, with an empty cache. It records what is asked of it."""
    origin, asked = tiny_encoder(tmp_path / "origin", WORDS), []
    snapshot = tmp_path / "cache" / "models--shop--tiny" / "snapshots" / COMMIT

    def model_info(name, revision):
        asked.append(revision)
        files = ["modeling.py", "pytorch_model.bin", "tokenizer.json", "onnx/model.onnx"]
        return SimpleNamespace(sha=COMMIT, siblings=[SimpleNamespace(rfilename=f) for f in files])

    def download(name, file, revision):
        asked.append((file, revision))
        (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(origin / file, snapshot / file)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


def test_a_download_takes_no_code_and_is_pinned_from_then_on(hub):
    first = requested_encoder("shop/tiny").id
    assert first.revision == COMMIT
    assert hub == [None, ("onnx/model.onnx", COMMIT), ("tokenizer.json", COMMIT)]
    assert requested_encoder("shop/tiny", first).id == installed_encoder(first).id == first
    assert len(hub) == 3


def test_a_saved_model_s_encoder_is_never_downloaded(hub, tmp_path, monkeypatch):
    wanted = requested_encoder(tmp_path / "origin").id._replace(name="shop/tiny", revision="b" * 40)
    with pytest.raises(EncoderMissing, match="RIPPLEREC_ENCODER"):
        installed_encoder(wanted)
    monkeypatch.setenv("RIPPLEREC_ENCODER", str(tiny_encoder(tmp_path / "other", WORDS, seed=1)))
    with pytest.raises(EncoderMissing):
        installed_encoder(wanted)
    monkeypatch.setenv("RIPPLEREC_ENCODER", str(tmp_path / "origin"))
    assert installed_encoder(wanted).id == wanted
    assert not hub


def test_the_real_model_agrees_with_sentence_transformers():
    try:
        model = requested_encoder(encoder.SUGGESTED)
    except rr.InputError as error:
        pytest.skip(str(error))
    texts = ["A red leather sofa", "Crimson couch", "Stainless steel frying pan, 28 cm"]
    # From sentence-transformers with all-MiniLM-L6-v2, which is not quantised.
    first_numbers = [0.04, -0.037, -0.056, 0.034, -0.015, 0.015, 0.083, -0.031, 0.043, 0.06]
    cosines = [0.629, 0.020, 0.019]
    rows = model.documents(texts)
    assert rows[0, :10] == pytest.approx(first_numbers, abs=0.02)
    assert (rows @ rows.T)[np.triu_indices(3, 1)] == pytest.approx(cosines, abs=0.03)
    with using_threads(2):
        assert (model.documents(texts * 22)[-3:] == rows).all()
