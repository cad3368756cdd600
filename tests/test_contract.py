"""Every registered model, with its defaults, keeps the contract. So does a minimal outside one."""

from dataclasses import dataclass

import numpy as np

import ripplerec as rr
from ripplerec.models.registry import MODELS, model_class
from ripplerec.testing import ModelContract

for name in MODELS:
    fields = {"model": model_class(name)(), "personal": name != "popular"}
    globals()[f"Test_{name}"] = type(f"Test_{name}", (ModelContract,), fields)


@dataclass(frozen=True)
class CosineScorer(rr.Scorer):
    """Only `score`, so that the default `top` and `contributions` are checked too."""

    cosines: np.ndarray

    def score(self, query, pairs):
        likes = query.histories.likes.to_scipy(len(self.cosines))
        return (likes @ self.cosines)[pairs.owners, pairs.indices]


class Cosine(rr.Model):
    name = "cosine"

    def fit(self, data, run):
        likes = data.histories.likes.to_scipy(data.n_items).toarray()
        unit = likes / np.maximum(np.linalg.norm(likes, axis=0), 1)
        return CosineScorer(unit.T @ unit)


class TestOutsideModel(ModelContract):
    model = Cosine()
