"""EASE (Steck, 2019): a linear items × items model with a closed form, and a strong baseline."""

from dataclasses import dataclass

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.query import Query
from ripplerec.errors import InputError
from ripplerec.kernels.csr import Array, CSRMatrix, CSRPattern
from ripplerec.kernels.dense import sum_rows, table_terms
from ripplerec.kernels.inverse import invert
from ripplerec.kernels.threads import in_blocks
from ripplerec.memory import require_memory
from ripplerec.models.model import Model, Run, Span, setting
from ripplerec.models.scorer import Contributions, Scorer

MAX_ITEMS = 45_000  # Time grows with the cube, and memory is 8 GiB here.
INSTEAD = "Use the model blend or hybrids, which stay sparse."


class EASE(Model):
    """Each item regressed on all the others. Memory grows with the square of the catalogue.

    This is the closed-form linear model of Steck (2019).

    Examples
    --------
    >>> rr.fit("sales.csv", rr.EASE(l2=100))
    Recommender(ease, 400 users, 241 items)
    """

    name = "ease"

    l2: float = setting(300.0, "The ridge penalty.", ge=0.01, le=1e9, tune=Span(1, 2e4, log=True))

    def fit(self, data: Dataset, run: Run) -> "EASEScorer":
        likes = data.histories.likes.rows.weighted()
        return EASEScorer(ease_solution(likes, data.n_items, self.l2))


def ease_solution(matrix_x: CSRMatrix, n: int, l2: float) -> Array:
    """B = I - P / diag(P), where P = (XᵀX + l2 · I)⁻¹. Row i holds what item i gives to each."""
    if n > MAX_ITEMS:
        raise InputError(f"EASE takes up to {MAX_ITEMS:,} items, and this has {n:,}. {INSTEAD}")
    require_memory(4.5 * n * n, f"EASE on {n:,} items", INSTEAD)
    likes = matrix_x.to_scipy(n)
    likers = likes.T.tocsr()
    matrix = np.empty((n, n), np.float32)
    in_blocks(lambda start, stop: (likers[start:stop] @ likes).toarray(out=matrix[start:stop]), n)
    matrix.flat[:: n + 1] += l2

    try:
        invert(matrix)
    except np.linalg.LinAlgError:
        raise InputError(f"EASE cannot be solved with l2={l2} on this log. Raise `l2`.") from None
    matrix /= -matrix.diagonal()
    np.fill_diagonal(matrix, 0)
    return matrix


@dataclass(frozen=True, eq=False)
class EASEScorer(Scorer, tag="scorer.ease"):
    """An item's score is the sum of its weights from the history's items."""

    additive = True

    weights: Array

    def score_all(self, query: Query, n_items: int) -> Array:
        return sum_rows(query.histories.likes, self.weights)

    def score(self, query: Query, pairs: CSRPattern) -> Array:
        return table_terms(query.histories.likes, self.weights, pairs, 0)[0]

    def contributions(self, query: Query, pairs: CSRPattern, n: int) -> Contributions:
        return Contributions(table_terms(query.histories.likes, self.weights, pairs, n)[1], {})
