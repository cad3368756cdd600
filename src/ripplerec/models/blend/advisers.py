"""Another model's score as a signal."""

from dataclasses import dataclass, replace

import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.histories import net_events
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.models.blend.signal import QueryContext, Signal
from ripplerec.models.model import Run
from ripplerec.models.registry import model_class
from ripplerec.models.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Adviser(Signal, tag="signal.adviser"):
    """It is fitted again for every holdout, or it would give the hidden events away."""

    share = 0.0

    topic: str
    scorer: Scorer

    @staticmethod
    def of(name: str, data: Dataset, run: Run) -> "Adviser":
        events = net_events(data.events, data.n_users)
        likes_alone = data.with_events(events.take(events.liked))
        return Adviser(
            name.upper(), model_class(name)().fit(likes_alone, Run(run.seed, run.device))
        )

    def values(self, context: QueryContext, pairs: CSRPattern) -> Array:
        # An anchor may be a candidate too, and a scorer takes each pair only once.
        distinct = CSRPattern.of(pairs.owners, pairs.indices, pairs.n_rows)
        scores = self.scorer.score(context.query, distinct)
        return scores[None, distinct.find(pairs.owners, pairs.indices)]

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "Adviser":
        return replace(self, scorer=self.scorer.forgetting(users, others))
