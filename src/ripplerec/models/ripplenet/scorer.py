"""The fitted RippleNet or NRH. It loads torch only when it is first asked for a score."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ripplerec.data.query import Query
from ripplerec.errors import require_extra
from ripplerec.kernels.credit import credit_history
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.topk import ItemFilter, Ranking, dense_top, listed_top
from ripplerec.models.ripplenet.candidates import PADDING, chunks, mean_length
from ripplerec.models.ripplenet.portraits import StaticPortraits, hybrid_score
from ripplerec.models.ripplenet.weights import NetworkConfig, Weights
from ripplerec.models.scorer import BLOCK_CELLS, Contributions, Scorer

if TYPE_CHECKING:
    from ripplerec.models.ripplenet.predictor import Predictor

MAX_WIDTH = 512  # candidates that share a pass over a ripple set


@dataclass(frozen=True, eq=False)
class RippleScorer(Scorer, tag="scorer.ripple", config="design"):
    """With `mix` at 0, a score is the probability of a click. Otherwise it is the hybrid score."""

    config: NetworkConfig
    weights: Weights
    shortlist: int
    portraits: StaticPortraits | None = None
    mix: float = 0.0
    shift: float = 0.0

    def require_installed(self) -> None:
        require_extra("torch", "torch", purpose="Scoring with ripplenet or nrh")

    @cached_property
    def predictor(self) -> "Predictor":
        self.require_installed()
        from ripplerec.models.ripplenet.predictor import Predictor

        return Predictor(self.config, self.weights, self.portraits)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        rows, items, real = _padded(pairs)
        parts = self.predictor.parts(query.histories.likes.rows, rows, items)
        return hybrid_score(*parts, self.mix, self.shift)[real]

    def top(self, query: Query, n: int, item_filter: ItemFilter) -> Ranking:
        """One matrix product picks a shortlist of the allowed items, and the full pass ranks it."""
        n_items = len(item_filter.boost)
        size, depth = max(min(256, BLOCK_CELLS // n_items), 1), max(self.shortlist, 2 * n)
        blocks = [Ranking.empty(0, n)]
        for start in range(0, query.n_rows, size):
            rows = slice(start, min(start + size, query.n_rows))
            some = query.take(rows)
            clicks, cosines, informed = self.predictor.approximate_parts(some.histories.likes.rows)
            approximate = hybrid_score(clicks, cosines, self.mix, self.shift)
            listed = dense_top(approximate, min(depth, n_items), item_filter.take(rows)).items
            listed[~informed] = PADDING
            pairs = CSRPattern.from_padded(listed)
            blocks.append(listed_top(pairs.weighted(self.score(some, pairs)), n, item_filter.boost))
        return Ranking.stack(blocks)

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        """A liked item gets the terms of the triples reached from it, and its share of a cosine."""
        likes, (rows, items, real) = query.histories.likes.rows, _padded(pairs)
        found = [Ranking.empty(0, n)]
        priors: list[Array] = [np.empty(0, np.float32)]
        vectors = self.predictor.vectors
        for block, (origins, terms, prior, gradients) in self.predictor.attributions(
            likes, rows, items
        ):
            terms, gradients = (1 - self.mix) * terms, self.mix * gradients
            best = credit_history(likes, rows[block], origins, terms, vectors, gradients, n)
            found.append(Ranking(*(part[real[block].ravel()] for part in best)))
            priors.append((1 - self.mix) * prior[real[block]])
        others = {"popularity": np.concatenate(priors)} if "popularity" in self.weights else {}
        return Contributions(Ranking.stack(found), others)


def _padded(pairs: CSRPattern) -> tuple[Array, Array, Array]:
    """Pairs in groups of one width: each group's row, its items, and which of them are real."""
    rows, places = chunks(pairs.indptr, mean_length(pairs.indptr, MAX_WIDTH))
    return rows, pairs.indices[places], places != PADDING
