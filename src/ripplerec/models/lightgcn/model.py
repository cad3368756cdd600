"""LightGCN: vectors smoothed over the graph of likes (Equations 1-5 of the LGCNHS paper)."""

from typing import Any, ClassVar

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.models.factors import FactorScorer
from ripplerec.models.lightgcn.settings import PAPER, LightGCNSettings
from ripplerec.models.model import Run

LARGER_SIZE = {"dimensions": 96, "layers": 4}
# A large catalogue gains from a larger model, until the log is too long to afford enough steps.
LARGE_CATALOGUE, AFFORDABLE_EVENTS = 20_000, 2_000_000


class LightGCN(LightGCNSettings):
    """Light graph convolution, started from ids and attributes.

    Fitting it needs the `torch` extra.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.LightGCN(dimensions=16, steps=5))
    Recommender(lightgcn, 400 users, 241 items)
    """

    name = "lightgcn"
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": PAPER}

    def fit(self, data: Dataset, run: Run) -> FactorScorer:
        larger = {}
        if (
            np.count_nonzero(data.item_degrees) > LARGE_CATALOGUE
            and len(data.events) < AFFORDABLE_EVENTS
        ):
            larger = {
                name: size for name, size in LARGER_SIZE.items() if getattr(self, name) is None
            }
        run.chosen |= larger
        self.require_installed()
        from ripplerec.models.lightgcn.fitting import fit_vectors

        return fit_vectors(self.model_copy(update=larger), data, run)[0]
