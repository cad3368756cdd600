import numpy as np
import polars as pl
import pytest

from ripplerec.io import encoder
from tests.encoders import tiny_encoder

# A fitted item is named by one of a kind's first words. The last is kept for new items.
KINDS = [[f"{kind}{n}" for n in range(20)] + [new] for kind, new in [
    ("sofa", "couch"), ("lamp", "light"), ("mug", "cup"), ("rug", "carpet"), ("pan", "skillet"),
    ("tent", "bivouac"),
]]  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    return tiny_encoder(tmp_path / "encoder", KINDS)


@pytest.fixture(scope="session")
def products():
    """No two titles share a word, so only their meaning relates them."""
    titles = [word for words in KINDS for word in words[:-1]]
    return pl.DataFrame({"item": [f"P{n:03}" for n in range(len(titles))], "title": titles})


@pytest.fixture(scope="session")
def sales():
    """User n buys five items of kind n % 6."""
    rng = np.random.default_rng(0)
    rows = [
        (f"U{user}", f"P{20 * (user % 6) + item:03}")
        for user in range(120)
        for item in rng.permutation(20)[:5]
    ]
    return pl.DataFrame(rows, ["user", "item"], orient="row")


@pytest.fixture
def embedded(monkeypatch):
    """Every item text that an encoder is given."""
    texts, documents = [], encoder.Encoder.documents
    monkeypatch.setattr(
        encoder.Encoder, "documents", lambda self, some: texts.extend(some) or documents(self, some)
    )
    return texts
