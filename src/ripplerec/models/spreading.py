"""ProbS, HeatS and HybridS: resource spreads from items to their users, and on to other items.

Equation numbers are those of the LGCNHS paper.
"""

from functools import cache

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.kernels.csr import Array, CSRMatrix
from ripplerec.models.model import Model, Run, Span, setting
from ripplerec.models.neighbors import NeighborScorer, strongest_paths
from ripplerec.models.scorer import Scorer
from ripplerec.progress import track
from ripplerec.splitting.validation import Validation

EXACT_UP_TO = 5000  # items
DEFAULT_NEIGHBORS = 500
RESTORED = 0.4  # 1 would restore the whole total, but too much of it from too few neighbours.
DEFAULT_MIX = 0.4


def degree_power(degrees: Array, exponent: float) -> Array:
    """k ** -exponent, where a node without edges counts as having one."""
    return (np.maximum(degrees, 1) ** -exponent).astype(np.float32)


def transfer_matrix(data: Dataset, mix: float, neighbors: int | None) -> CSRMatrix:
    """Equation 11, transposed: row β holds what each item α receives from a unit on β.

    w = r / (k(α) ** (1 - λ) * k(β) ** λ), where r sums 1 / k(u) over the users of both items.
    """
    likes = data.histories.likes.rows
    source, target = degree_power(data.item_degrees, mix), degree_power(data.item_degrees, 1 - mix)
    middle = degree_power(likes.lengths, 1.0)
    is_large = data.n_items > EXACT_UP_TO
    n = neighbors or (DEFAULT_NEIGHBORS if is_large else data.n_items)
    # An item is its own neighbour too, which matters with repeats.
    kept = strongest_paths(likes, source, middle, target, n + 1, itself=True)
    if neighbors is None and is_large:
        # Cutting every row starves the items that get a little from very many others. So each
        # item's weights are raised toward the total that it would receive from all users.
        graph, degrees = likes.weighted().to_scipy(data.n_items), data.item_degrees
        due = target * (graph.T @ (middle * (graph @ (source * degrees))))
        received = kept.to_scipy(data.n_items).T @ degrees
        kept.values[:] *= ((due / np.maximum(received, 1e-30)) ** RESTORED)[kept.indices]
    return kept


class Spreading(Model):
    neighbors: int | None = setting(
        None,
        f"Strongest neighbours kept for each item. Unset: all of them up to {EXACT_UP_TO:,} "
        f"items, and {DEFAULT_NEIGHBORS} beyond.",
        ge=1,
        le=1_000_000,
        tune=Span(20, 2000, log=True),
    )

    def spread(self, data: Dataset, mix: float) -> NeighborScorer:
        """Equation 10 with g = 1."""
        return NeighborScorer(transfer_matrix(data, mix, self.neighbors))


class ProbS(Spreading):
    """Probabilistic spreading (λ = 1): accurate, and drawn to popular items.

    Each item of a history shares one unit among its users, and each user among their items.

    Examples
    --------
    >>> rr.fit("sales.csv", rr.ProbS(neighbors=100))
    Recommender(probs, 400 users, 241 items)
    """

    name = "probs"

    def fit(self, data: Dataset, run: Run) -> NeighborScorer:
        return self.spread(data, mix=1.0)


class HeatS(Spreading):
    """Heat spreading (λ = 0): very diverse, and drawn to rare items.

    A history's items are hot. Each user takes the mean of their items, and each item of its users.

    Examples
    --------
    >>> rr.fit("sales.csv", rr.HeatS())
    Recommender(heats, 400 users, 241 items)
    """

    name = "heats"

    def fit(self, data: Dataset, run: Run) -> NeighborScorer:
        return self.spread(data, mix=0.0)


class HybridS(Spreading):
    """Spreading between HeatS and ProbS.

    Its `mix` trades accuracy against diversity, and a score's parts add up exactly.

    Examples
    --------
    >>> rr.fit("sales.csv", rr.HybridS(mix=0.3))
    Recommender(hybrids, 400 users, 241 items)
    """

    name = "hybrids"

    mix: float | None = setting(
        None,
        "λ, from 0 (HeatS) to 1 (ProbS). Unset: chosen on held-out events.",
        ge=0,
        le=1,
        tune=Span(0, 1),
    )

    def fit(self, data: Dataset, run: Run) -> Scorer:
        return self.spread(data, self._best_mix(data, run) if self.mix is None else self.mix)

    def _best_mix(self, data: Dataset, run: Run) -> float:
        """Climb from the usual value in steps of 0.1. Accuracy has a single peak in λ."""
        validation = Validation.of(data, run.seed)
        if not validation.is_enough:
            run.notes.append(f"Too few events to choose the mix on, so it is {DEFAULT_MIX}.")
            return DEFAULT_MIX

        @cache
        def accuracy(mix: float) -> float:
            scorer = self.spread(validation.train, mix)
            advance(1)
            return validation.ndcg(scorer.top(validation.query, 20, validation.item_filter))

        mix = DEFAULT_MIX
        with track("Choosing the mix", 8) as advance:
            for step in (-0.1, 0.1):
                while 0 <= (near := round(mix + step, 1)) <= 1 and accuracy(near) > accuracy(mix):
                    mix = near
        run.chosen["mix"], run.held_out = mix, accuracy(mix)
        run.notes.append(
            f"Chose mix={mix} on held-out events, where NDCG@20 is {run.held_out:.3f}."
        )
        return mix
