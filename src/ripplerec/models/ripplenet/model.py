"""RippleNet (Wang et al., 2018): attention over the triples near a history."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.models.model import Run
from ripplerec.models.node2vec import required_graph
from ripplerec.models.ripplenet.candidates import ValidationRows
from ripplerec.models.ripplenet.scorer import RippleScorer
from ripplerec.models.ripplenet.settings import TABLE_2, RippleModel, linked_note


class RippleNet(RippleModel):
    """Preferences spread from a history along the item graph. A score is a click's probability.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.RippleNet(hops=1, max_steps=5))
    Recommender(ripplenet, 400 users, 241 items)
    """

    name = "ripplenet"
    presets = TABLE_2

    def fit(self, data: Dataset, run: Run) -> RippleScorer:
        self.require_installed()
        graph = required_graph(data, self.name)
        from ripplerec.models.ripplenet.fitting import fit_weights

        run.notes.append(linked_note(graph))
        holdout = ValidationRows.of(data, run.seed)
        config, weights = self.initialize(holdout.train, graph, np.random.default_rng(run.seed))
        return RippleScorer(
            config, fit_weights(self, holdout, config, weights, run), self.shortlist
        )
