"""LGCNHS: hybrid spreading in which LightGCN decides how much each item is allotted.

Equation numbers are those of its paper.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.query import Query
from ripplerec.kernels.allocation import Allocation
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking
from ripplerec.models.factors import LIST_LENGTH, PROFILE, FactorScorer, ValidationFit
from ripplerec.models.lightgcn.settings import PAPER, LightGCNSettings
from ripplerec.models.model import Run, setting
from ripplerec.models.neighbors import NeighborScorer
from ripplerec.models.scorer import Contributions, Scorer
from ripplerec.models.spreading import DEFAULT_MIX, HybridS, degree_power, transfer_matrix
from ripplerec.splitting.validation import Validation

DEFAULT_SHARPNESS = 4.0
SHARPNESSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
MIXES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)
NEAR_BEST = 0.01  # Of the λs this close to the best NDCG, the lowest gives the most varied lists.


@dataclass(frozen=True, eq=False)
class LGCNHSScorer(Scorer, tag="scorer.lgcnhs"):
    """Equation 12: the allocation weight times the resource that spreading brings.

    An empty history has no resource to spread, so the factors alone score it.
    """

    additive = True

    factors: FactorScorer
    spreading: NeighborScorer
    gain: float | None  # the weight is exp(gain × G / |user vector|); None for G itself

    @property
    def uses_user_attributes(self) -> bool:
        return self.factors.uses_user_attributes

    def forgetting(self, users: Array, others: pl.DataFrame | None) -> "LGCNHSScorer":
        return replace(self, factors=self.factors.forgetting(users, others))

    def allocation(self, query: Query) -> Allocation:
        """Equation 4, G, or the positive weight that stands in for it."""
        users = self.factors.user_vectors(query)
        if self.gain is not None:
            users *= self.gain / np.linalg.norm(users, axis=1, keepdims=True).clip(1e-12)
        return Allocation(users, self.factors.items, exponential=self.gain is not None)

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        likes = query.histories.likes
        ranking = self.allocation(query).top(likes, self.spreading.weights, n, item_filter)
        if len(bare := np.flatnonzero(likes.rows.lengths == 0)):
            alone = self.factors.top(query.take(bare), n, item_filter.take(bare))
            ranking.items[bare], ranking.scores[bare] = alone
        return ranking

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        spread = self.allocation(query).at(pairs) * self.spreading.score(query, pairs)
        return spread + self._without_history(query, pairs)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        items, resources = self.spreading.contributions(query, pairs, n).history
        terms = Ranking(items, resources * self.allocation(query).at(pairs)[:, None])
        return Contributions(terms, {PROFILE: self._without_history(query, pairs)})

    def _without_history(self, query: Query, pairs: CSRPattern) -> Array:
        scores = np.zeros(len(pairs.indices), np.float32)
        is_bare = query.histories.likes.rows.lengths == 0
        if len(bare := np.flatnonzero(is_bare)):
            scores[is_bare[pairs.owners]] = self.factors.score(query.take(bare), pairs.take(bare))
        return scores


class LGCNHS(HybridS, LightGCNSettings):
    """Hybrid spreading, weighted by LightGCN: accurate and varied.

    Fitting it needs the `torch` extra.

    Examples
    --------
    >>> data = rr.read("sales.csv", items="products.csv")
    >>> rr.fit(data, rr.LGCNHS(mix=0.3, steps=5))
    Recommender(lgcnhs, 400 users, 241 items)
    >>> rr.LGCNHS(preset="paper").loss
    'bpr'
    """

    name = "lgcnhs"
    # The paper prints λ = 0.88 for a transposed transfer matrix, which swaps λ for 1 - λ.
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": PAPER | {"mix": 0.12, "weight": "raw"}}

    weight: Literal["positive", "raw"] = setting(
        "positive", "An exponential of G, or G itself as in the paper, which can be negative."
    )
    sharpness: float | None = setting(
        None,
        "How far the positive weight overrules spreading; 0 is HybridS. "
        "Unset: chosen on held-out events.",
        ge=0,
        le=32,
    )

    def fit(self, data: Dataset, run: Run) -> LGCNHSScorer:
        self.require_installed()
        from ripplerec.models.lightgcn.fitting import fit_vectors

        factors, held_out = fit_vectors(self, data, run)
        mix = DEFAULT_MIX if self.mix is None else self.mix
        sharpness = DEFAULT_SHARPNESS if self.sharpness is None else self.sharpness
        if held_out is not None:
            mix, sharpness = self._choose(held_out, mix, sharpness, run)
        return LGCNHSScorer(factors, self.spread(data, mix), self._gain(factors, data, sharpness))

    def _choose(
        self, held_out: ValidationFit, mix: float, sharpness: float, run: Run
    ) -> tuple[float, float]:
        """Search λ and the sharpness in turn. Neither needs training or another transfer matrix."""
        factors, validation = held_out
        train, first_mix = validation.train, mix
        spreading = self.spread(train, first_mix)
        tried: dict[tuple[float, float], float] = {}

        def best(candidates: Iterable[tuple[float, float]]) -> tuple[float, float]:
            for mix, sharpness in sorted(set(candidates) - tried.keys()):
                scorer = LGCNHSScorer(factors, spreading, self._gain(factors, train, sharpness))
                ranking = _shifted_top(scorer, validation, mix - first_mix)
                tried[mix, sharpness] = validation.ndcg(ranking)
            return max(tried, key=tried.__getitem__)

        is_open = self.sharpness is None and self.weight == "positive"
        for _ in range(2):
            mix, sharpness = best((mix, s) for s in (SHARPNESSES if is_open else [sharpness]))
            mix, sharpness = best((m, sharpness) for m in (MIXES if self.mix is None else [mix]))
        good_enough = tried[mix, sharpness] * (1 - NEAR_BEST)
        mix = min(m for (m, s), ndcg in tried.items() if s == sharpness and ndcg >= good_enough)
        run.held_out = tried[mix, sharpness]
        if self.mix is None:
            run.chosen["mix"] = mix
        if is_open:
            run.chosen["sharpness"] = sharpness
        return mix, sharpness

    def _gain(self, factors: FactorScorer, data: Dataset, sharpness: float) -> float | None:
        """The sharpness, in units of the mean length of a liked item's vector."""
        if self.weight == "raw":
            return None
        lengths = np.linalg.norm(factors.items.vectors, axis=1)
        return sharpness / max(float(np.average(lengths, weights=data.item_degrees)), 1e-12)


def sweep_mix(
    scorer: LGCNHSScorer, data: Dataset, mixes: Iterable[float], neighbors: int | None = None
) -> Iterator[LGCNHSScorer]:
    """A scorer for each λ, with the vectors of one that was fitted on `data`."""
    for mix in mixes:
        yield replace(scorer, spreading=NeighborScorer(transfer_matrix(data, mix, neighbors)))


def _shifted_top(scorer: LGCNHSScorer, validation: Validation, change: float) -> Ranking:
    """The lists with Equation 11 at λ + change, for the neighbours that were kept at λ.

    That only scales what each item gives and what each receives, so the matrix is not copied.
    """
    query, degrees = validation.query, validation.train.item_degrees
    likes = query.histories.likes
    giving = likes.rows.weighted(likes.values * degree_power(degrees, change)[likes.indices])
    item_filter = ItemFilter(degree_power(degrees, -change), query.excluded)
    return scorer.allocation(query).top(giving, scorer.spreading.weights, LIST_LENGTH, item_filter)
